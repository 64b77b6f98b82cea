//! What a function accepts. One description drives both the argument checks and the reference.

use rafthouse_types::{DataType, Result, TimeZone, bail};

use crate::Typed;

#[derive(Clone, Copy)]
pub struct Parameter {
    #[cfg_attr(not(test), expect(dead_code))]
    pub name: &'static str,
    /// Completes "it must be ...".
    expected: &'static str,
    accepts: fn(&DataType) -> bool,
    constant: bool,
    pub occurs: Occurs,
}

/// Only a function's last parameters may be optional, and only the very last repeated.
#[derive(Clone, Copy, PartialEq)]
pub enum Occurs {
    Once,
    Optional,
    /// Any number of times, or not at all.
    Repeated,
}

pub const ANY: Parameter = Parameter::new("x", "a value", |_| true);
pub const NUMBER: Parameter = Parameter::new("number", "a number", DataType::is_number);
pub const INTEGER: Parameter = Parameter::new("integer", "an integer", DataType::is_integer);
pub const STRING: Parameter = Parameter::new("string", "a String", |t| *t == DataType::String);
pub const TEXT: Parameter = Parameter::new("string", "a String or FixedString", is_text);
pub const NUMERIC: Parameter = Parameter::new("number", "a number or Decimal", is_numeric);
pub const ARRAY: Parameter = Parameter::new("array", "an Array", |t| matches!(t, DataType::Array(_)));
pub const TUPLE: Parameter = Parameter::new("tuple", "a Tuple", |t| matches!(t, DataType::Tuple(_)));
pub const MAP: Parameter = Parameter::new("map", "a Map", |t| matches!(t, DataType::Map(..)));
pub const UUID: Parameter = Parameter::new("uuid", "a UUID", |t| *t == DataType::Uuid);
pub const CONDITION: Parameter = Parameter::new("condition", "a UInt8", is_condition);
pub const DATE: Parameter = Parameter::new("date", "a date or a time", is_day_or_time);
pub const TIME: Parameter = Parameter::new("time", "a DateTime or DateTime64", is_time);
pub const TIME_64: Parameter = Parameter::new("time", "a DateTime64", |t| matches!(t, DataType::DateTime64 { .. }));
pub const INTERVAL: Parameter = Parameter::new("interval", "an interval", |t| matches!(t, DataType::Interval(_)));
pub const ZONE: Parameter = STRING.named("zone").constant().optional();

pub fn is_condition(data_type: &DataType) -> bool {
    matches!(data_type, DataType::UInt8 | DataType::Bool | DataType::Nothing)
}

pub fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::String | DataType::FixedString(_))
}

pub fn is_numeric(data_type: &DataType) -> bool {
    data_type.is_number() || data_type.is_decimal()
}

/// Date and Date32.
pub fn is_day(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Date32)
}

/// DateTime and DateTime64.
pub fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::DateTime(_) | DataType::DateTime64 { .. })
}

pub fn is_day_or_time(data_type: &DataType) -> bool {
    is_day(data_type) || is_time(data_type)
}

/// The zone that a time's type names.
pub fn zone_of(data_type: &DataType) -> Option<TimeZone> {
    match *data_type.non_nullable() {
        DataType::DateTime(zone) | DataType::DateTime64 { zone, .. } => zone,
        _ => None,
    }
}

/// The zone in which a day meets a time, if a type names it. A Date32 and a DateTime meet in a type that names none.
pub fn zone_between(a: &DataType, b: &DataType) -> Option<TimeZone> {
    match [a, b].map(DataType::non_nullable) {
        [DataType::Date32, DataType::DateTime(_)] | [DataType::DateTime(_), DataType::Date32] => None,
        _ => zone_of(a).or(zone_of(b)),
    }
}

impl Parameter {
    /// `accepts` sees a type without its `Nullable`. A bare NULL is always accepted.
    pub const fn new(name: &'static str, expected: &'static str, accepts: fn(&DataType) -> bool) -> Self {
        Self { name, expected, accepts, constant: false, occurs: Occurs::Once }
    }

    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub const fn constant(self) -> Self {
        Self { constant: true, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { occurs: Occurs::Optional, ..self }
    }

    pub const fn repeated(self) -> Self {
        Self { occurs: Occurs::Repeated, ..self }
    }

    /// Checks the argument at an index.
    pub fn check(&self, function: &str, index: usize, arg: &Typed) -> Result<()> {
        let (position, data_type) = (index + 1, &arg.data_type);
        if !arg.is_null_literal() && !(self.accepts)(data_type.non_nullable()) {
            bail!(
                ILLEGAL_TYPE_OF_ARGUMENT,
                "Illegal type {data_type} of argument {position} of function {function}: it must be {}",
                self.expected
            );
        }
        if self.constant && arg.constant.is_none() {
            bail!(ILLEGAL_COLUMN, "Argument {position} of function {function} must be a constant");
        }
        Ok(())
    }
}

/// Checks the number of arguments, their types, and that those which must be constant are.
pub fn check(function: &str, parameters: &[Parameter], args: &[Typed]) -> Result<()> {
    let least = parameters.iter().filter(|parameter| parameter.occurs == Occurs::Once).count();
    let repeated = parameters.last().filter(|last| last.occurs == Occurs::Repeated);
    let (given, most) = (args.len(), parameters.len());
    if given < least || (given > most && repeated.is_none()) {
        let expected = match repeated {
            Some(_) => format!("at least {least}"),
            None if least == most => least.to_string(),
            None => format!("{least} to {most}"),
        };
        bail!(
            NUMBER_OF_ARGUMENTS_DOESNT_MATCH,
            "Number of arguments for function {function} doesn't match: passed {given}, should be {expected}"
        );
    }
    let parameters = parameters.iter().chain(repeated.into_iter().cycle());
    parameters.zip(args).enumerate().try_for_each(|(index, (parameter, arg))| parameter.check(function, index, arg))
}
