//! Comparisons. Numbers of any two types compare by exact value, and NaN is neither equal to, less nor greater than
//! anything. Integers of one type, and strings, use DataFusion's own operators, which give the same answer.

use std::cmp::Ordering;

use arrow::buffer::BooleanBuffer;
use datafusion_expr::{Operator, binary_expr};
use rafthouse_types::{DataType, Result, TimeZone, Value, bail, calendar::SECONDS_PER_DAY};

use super::{Family, cast, parsing::parse_for_comparison};
use crate::{
    Context, Typed,
    call::Call,
    common_supertype,
    input::{Arg, Numbers, all},
    number::{self, Number, width},
    parameter::ANY,
};

pub fn register(family: &mut Family) {
    let operands = &[ANY.named("a"), ANY.named("b")];
    for (name, summary, operator) in [
        ("equals", "`a = b`. A constant string is read as the other side's type", Operator::Eq),
        ("notEquals", "`a != b`", Operator::NotEq),
        ("less", "`a < b`", Operator::Lt),
        ("lessOrEquals", "`a <= b`", Operator::LtEq),
        ("greater", "`a > b`", Operator::Gt),
        ("greaterOrEquals", "`a >= b`", Operator::GtEq),
    ] {
        family.add(name, operands, summary, move |call| compare(call, operator));
    }
    let summary = "`a <=> b`: like `equals`, but NULL equals NULL";
    family.add("isNotDistinctFrom", operands, summary, |call| same(call, true)).sees_nulls();
    family.add("isDistinctFrom", operands, "`a IS DISTINCT FROM b`", |call| same(call, false)).sees_nulls();
}

fn compare(mut call: Call, operator: Operator) -> Result<Typed> {
    adapt_constant(&mut call, 0, 1)?;
    adapt_constant(&mut call, 1, 0)?;
    let comparator = Comparator::new(&call, 0, 1)?;
    let (a, b) = (call.type_of(0), call.type_of(1));
    if a.to_arrow() == b.to_arrow() && !a.is_float() && !call.all_constant() {
        let nullable = call.any_nullable();
        let (right, left) = (call.args.remove(1).expr, call.args.remove(0).expr);
        return Ok(Typed::from_predicate(binary_expr(left, operator, right), nullable));
    }
    call.returns_truth(move |input| Ok(comparator.test(operator, input.arg(0), input.arg(1), input.rows)))
}

fn same(mut call: Call, wanted: bool) -> Result<Typed> {
    adapt_constant(&mut call, 0, 1)?;
    adapt_constant(&mut call, 1, 0)?;
    let comparator = Comparator::new(&call, 0, 1).map_err(|_| call.illegal_types())?;
    call.returns_truth(move |input| {
        let same = comparator.same(input.arg(0), input.arg(1), input.rows);
        Ok(if wanted { same } else { !&same })
    })
}

/// Gives the argument at `index`, if it is a constant, the type of the one at `other` where that changes no answer.
pub fn adapt_constant(call: &mut Call, index: usize, other: usize) -> Result<()> {
    let (constant, target) = (&call.args[index], call.type_of(other));
    let own = constant.data_type.non_nullable();
    let date_and_number = [(own, target), (target, own)].iter().any(|(a, b)| **a == DataType::Date && b.is_number());
    if constant.constant.is_none() || *target == DataType::Nothing || date_and_number {
        return Ok(());
    }
    let nullable = constant.data_type.is_nullable();
    if *own == DataType::String && *target != DataType::String {
        let parsed = read_string(constant, target, call.context)?;
        call.args[index] = Typed { data_type: parsed.data_type.nullable_if(nullable), ..parsed };
    }
    if call.constant(other).is_none()
        && let Some(value) = exact_value(&call.args[index], call.type_of(other), call.context)?
    {
        call.args[index] = Typed::constant(value, call.type_of(other).clone().nullable_if(nullable))?;
    }
    Ok(())
}

fn read_string(constant: &Typed, target: &DataType, context: &Context) -> Result<Typed> {
    match constant.constant.as_ref().and_then(Value::as_bytes) {
        Some(text) => parse_for_comparison(text, target, context),
        None => cast(constant.clone(), &target.clone().nullable(), context),
    }
}

/// A constant as the value of another type that compares equal to it: `'2024-01-02'` as a Date, `1.0` as an Int8.
///
/// `None` if there is no such value, and for NULL and what is not a constant. Fails on a string that cannot be read.
pub fn exact_value(constant: &Typed, data_type: &DataType, context: &Context) -> Result<Option<Value>> {
    let Some(value) = constant.constant.as_ref().filter(|value| !value.is_null()) else { return Ok(None) };
    let target = data_type.non_nullable();
    let zone_or_default = |zone: &Option<TimeZone>| zone.unwrap_or(context.time_zone);
    let seconds_or_days = value.as_i64().unwrap_or_default();
    let value = match (constant.data_type.non_nullable(), target) {
        (DataType::String, DataType::String) => return Ok(Some(value.clone())),
        (_, DataType::String | DataType::Nothing) => return Ok(None),
        (DataType::String, _) => return exact_value(&read_string(constant, target, context)?, target, context),
        (DataType::Date, DataType::DateTime(zone)) => zone_or_default(zone).start_of_day(seconds_or_days as i32).into(),
        (DataType::DateTime(zone), DataType::Date) => {
            let zone = zone_or_default(zone);
            let day = zone.to_local(seconds_or_days).div_euclid(SECONDS_PER_DAY);
            if zone.start_of_day(day as i32) != seconds_or_days {
                return Ok(None);
            }
            day.into()
        }
        _ => value.clone(),
    };
    let stored = value.to_array(target, 1).ok().map(|array| Value::from_array(&array, 0));
    Ok(stored.filter(|stored| *stored == value))
}

/// Compares the values of two types.
#[derive(Clone, Copy)]
pub struct Comparator {
    domain: Domain,
    /// For each side, the zone in which it becomes a time, if it is a Date beside a DateTime.
    day_zones: [Option<TimeZone>; 2],
}

/// What both sides are converted to, without loss.
#[derive(Clone, Copy)]
enum Domain {
    /// A side is always NULL.
    Nothing,
    Bytes,
    Unsigned,
    Signed,
    Float,
    /// No machine number holds both sides.
    Mixed,
}

impl Comparator {
    /// For two arguments of a call.
    pub fn new(call: &Call, left: usize, right: usize) -> Result<Self> {
        let sides = [call.type_of(left), call.type_of(right)];
        let both = |test: fn(&DataType) -> bool| sides.iter().all(|side| test(side));
        let mut day_zones = [None; 2];
        let domain = match sides {
            [DataType::Nothing, _] | [_, DataType::Nothing] => Domain::Nothing,
            [DataType::String, DataType::String] => Domain::Bytes,
            [DataType::String, _] | [_, DataType::String] => {
                let no_supertype = common_supertype(&sides.map(DataType::clone)).err();
                return Err(no_supertype.unwrap_or_else(|| call.illegal_types()));
            }
            [DataType::Date, DataType::DateTime(zone)] | [DataType::DateTime(zone), DataType::Date] => {
                day_zones = sides.map(|side| (*side == DataType::Date).then(|| zone.unwrap_or(call.context.time_zone)));
                Domain::Signed
            }
            [DataType::Date, other] | [other, DataType::Date] if *other != DataType::Date => {
                return Err(call.illegal_types());
            }
            [DataType::Interval(a), DataType::Interval(b)] if a != b => {
                bail!(NOT_IMPLEMENTED, "Comparing intervals of different units is not supported")
            }
            _ if both(|side| !side.is_float() && *side != DataType::UInt64) => Domain::Signed,
            _ if both(DataType::is_unsigned_integer) => Domain::Unsigned,
            _ if both(|side| side.is_float() || width(side) < 8) => Domain::Float,
            _ => Domain::Mixed,
        };
        Ok(Self { domain, day_zones })
    }

    /// The bits of NULL rows mean nothing.
    pub fn test(&self, operator: Operator, left: &Arg, right: &Arg, rows: usize) -> BooleanBuffer {
        let wanted = |order: Option<Ordering>| match operator {
            Operator::Eq => order.is_some_and(Ordering::is_eq),
            Operator::Lt => order.is_some_and(Ordering::is_lt),
            Operator::LtEq => order.is_some_and(Ordering::is_le),
            Operator::Gt => order.is_some_and(Ordering::is_gt),
            Operator::GtEq => order.is_some_and(Ordering::is_ge),
            _ => !order.is_some_and(Ordering::is_eq),
        };
        match self.domain {
            Domain::Nothing => all(false, rows),
            Domain::Unsigned => test_numbers::<u64>(operator, &left.numbers(), &right.numbers(), rows),
            Domain::Float => test_numbers::<f64>(operator, &left.numbers(), &right.numbers(), rows),
            Domain::Signed => test_numbers(operator, &self.signed(0, left), &self.signed(1, right), rows),
            Domain::Bytes => {
                let (left, right) = (left.strings(), right.strings());
                BooleanBuffer::collect_bool(rows, |row| wanted(left.at(row).partial_cmp(right.at(row))))
            }
            Domain::Mixed => BooleanBuffer::collect_bool(rows, |row| {
                let [a, b] = [left, right].map(|side| Value::from_array(&side.0, row.min(side.0.len() - 1)));
                wanted((!a.is_nan() && !b.is_nan()).then(|| a.cmp(&b)))
            }),
        }
    }

    /// The rows where both sides are NULL, or neither is and they are equal.
    pub fn same(&self, left: &Arg, right: &Arg, rows: usize) -> BooleanBuffer {
        let (has_left, has_right) = (left.is_not_null(rows), right.is_not_null(rows));
        let equal = &self.test(Operator::Eq, left, right, rows) & &(&has_left & &has_right);
        &equal | &!&(&has_left | &has_right)
    }

    fn signed(&self, side: usize, arg: &Arg) -> Numbers<i64> {
        let Some(zone) = self.day_zones[side] else { return arg.numbers() };
        let starts: Vec<_> = number::values::<u16>(&arg.0).iter().map(|&day| zone.start_of_day(day.into())).collect();
        Arg(number::array::<i64>(starts)).numbers()
    }
}

fn test_numbers<T: Number>(operator: Operator, left: &Numbers<T>, right: &Numbers<T>, rows: usize) -> BooleanBuffer {
    match operator {
        Operator::Eq => left.test(right, rows, |a, b| a == b),
        Operator::Lt => left.test(right, rows, |a, b| a < b),
        Operator::LtEq => left.test(right, rows, |a, b| a <= b),
        Operator::Gt => test_numbers(Operator::Lt, right, left, rows),
        Operator::GtEq => test_numbers(Operator::LtEq, right, left, rows),
        _ => !&test_numbers(Operator::Eq, left, right, rows),
    }
}
