//! Reads JSON values into a column of any type, by the lenient rules of `JSONExtract`.

use rafthouse_types::{
    ColumnBuilder, DataType, Result, TimeZone, Value,
    text::{DateTimeInput, TextInput, parse_decimal, parse_float, parse_wide_integer},
};

use super::document::{Json, Kind};
use crate::{memory::admit, number};

pub fn cannot_be_read(data_type: &DataType) -> bool {
    match data_type {
        DataType::Map(key, _) => key.plain() != DataType::String,
        other => matches!(other, DataType::Nothing | DataType::Interval(_) | DataType::AggregateFunction(_)),
    }
}

/// What even the default value takes. A short document can ask for many of them.
pub fn least_bytes(data_type: &DataType) -> usize {
    match data_type.non_nullable() {
        DataType::Tuple(elements) => elements.iter().map(|element| least_bytes(&element.data_type)).sum(),
        other => other.fixed_width().unwrap_or(size_of::<u128>()),
    }
}

/// A number within the type's range, less its fraction.
pub fn integer(value: Kind, data_type: &DataType) -> Option<i128> {
    let range = number::range(data_type);
    let exact = match value {
        Kind::Integer(integer) => Some(integer),
        Kind::String(string) => parse_wide_integer(&string.text()).ok(),
        _ => None,
    };
    let fits = |float: &f64| (*range.start() as f64..=*range.end() as f64).contains(float);
    exact.or_else(|| float(value).filter(fits).map(|float| float as i128)).filter(|whole| range.contains(whole))
}

pub fn float(value: Kind) -> Option<f64> {
    match value {
        Kind::Integer(integer) => Some(integer as f64),
        Kind::Float(float) => Some(float),
        Kind::String(string) => parse_float(&string.text()).ok(),
        _ => None,
    }
}

/// Each `push` says whether the value suited the column. If not, the caller cuts off what was pushed.
pub struct Reader {
    dates: TextInput,
    scratch: Vec<u8>,
}

impl Reader {
    pub fn new(zone: TimeZone) -> Self {
        Self { dates: TextInput { zone, dates: DateTimeInput::BestEffort }, scratch: Vec::new() }
    }

    /// It recurses as deep as the type is.
    pub fn push(&mut self, value: Json, column: &mut ColumnBuilder) -> Result<bool> {
        let kind = value.kind();
        match (column.data_type().non_nullable(), kind) {
            (_, Kind::Null) => {
                column.push_null();
                Ok(column.data_type().is_nullable())
            }
            (DataType::Array(_) | DataType::Nested(_), Kind::Array) => {
                let (mut any_suited, item_bytes) = (false, least_bytes(column.items().data_type()));
                for item in value.items() {
                    admit(item_bytes)?;
                    any_suited |= self.push_or_default(item, column.items())?;
                }
                column.end_list()?;
                Ok(any_suited || value.items().next().is_none())
            }
            (DataType::Map(..), Kind::Object) => self.push_members(value, column, true),
            (DataType::Tuple(_), Kind::Array | Kind::Object) => self.push_tuple(value, column),
            (composite, _) if composite.is_composite() => Ok(false),
            _ => Ok(self.push_scalar(value, kind, column).is_some()),
        }
    }

    fn push_or_default(&mut self, value: Json, column: &mut ColumnBuilder) -> Result<bool> {
        let rows = column.len();
        let suited = self.push(value, column)?;
        if !suited {
            column.truncate(rows);
            column.push_default();
        }
        Ok(suited)
    }

    /// A named element takes the first member of its name that suits it. Others go by position.
    fn push_tuple(&mut self, value: Json, column: &mut ColumnBuilder) -> Result<bool> {
        let (mut any_suited, rows) = (false, column.len());
        for (position, (key, child)) in value.children().enumerate() {
            let DataType::Tuple(elements) = column.data_type().non_nullable() else { break };
            let index = if value.is_object() && elements.iter().all(|element| element.name.is_some()) {
                let key = key.text();
                elements.iter().position(|element| element.name.as_ref().is_some_and(|name| name.as_bytes() == &*key))
            } else {
                Some(position)
            };
            let Some(element) = index.and_then(|index| column.elements().get_mut(index)) else { continue };
            if element.len() == rows {
                let suited = self.push(child, element)?;
                element.truncate(rows + usize::from(suited));
                any_suited |= suited;
            }
        }
        column.elements().iter_mut().filter(|element| element.len() == rows).for_each(ColumnBuilder::push_default);
        column.end_tuple();
        Ok(any_suited)
    }

    /// Appends an array of pairs. A member whose value does not suit is left out, or else kept with the default.
    pub fn push_members(&mut self, object: Json, column: &mut ColumnBuilder, keep_all: bool) -> Result<bool> {
        let pairs = column.items();
        for (key, value) in object.members() {
            let rows = pairs.len();
            admit(least_bytes(pairs.data_type()))?;
            self.push_text(&key.text(), &mut pairs.elements()[0]);
            if self.push_or_default(value, &mut pairs.elements()[1])? || keep_all {
                pairs.end_tuple();
            } else {
                pairs.truncate(rows);
            }
        }
        column.end_list().map(|()| true)
    }

    pub fn push_keys(&mut self, object: Json, column: &mut ColumnBuilder) -> Result<bool> {
        for (key, _) in object.members() {
            self.push_text(&key.text(), column.items());
        }
        column.end_list().map(|()| true)
    }

    pub fn push_raw_items(&mut self, array: Json, column: &mut ColumnBuilder) -> Result<bool> {
        for item in array.items() {
            self.push_written(column.items(), |out| item.write_compact(out));
        }
        column.end_list().map(|()| true)
    }

    pub fn push_raw_members(&mut self, object: Json, column: &mut ColumnBuilder) -> Result<bool> {
        let pairs = column.items();
        for (key, value) in object.members() {
            self.push_text(&key.text(), &mut pairs.elements()[0]);
            self.push_written(&mut pairs.elements()[1], |out| value.write_compact(out));
            pairs.end_tuple();
        }
        column.end_list().map(|()| true)
    }

    fn push_text(&self, text: &[u8], column: &mut ColumnBuilder) -> Option<()> {
        column.push_text(text, self.dates).ok()
    }

    fn push_written(&mut self, column: &mut ColumnBuilder, write: impl Fn(&mut Vec<u8>)) -> Option<()> {
        self.scratch.clear();
        write(&mut self.scratch);
        self.push_text(&self.scratch, column)
    }

    fn push_scalar(&mut self, value: Json, kind: Kind, column: &mut ColumnBuilder) -> Option<()> {
        let as_number = if let Kind::Bool(truth) = kind { Kind::Integer(truth.into()) } else { kind };
        let decimal = |text: &[u8], precision, scale| parse_decimal(text, precision, scale).ok();
        let number = match (column.data_type().non_nullable(), kind) {
            (DataType::String | DataType::FixedString(_), _) => {
                return self.push_written(column, |out| value.write_text(out));
            }
            (DataType::Bool, _) => (integer(as_number, &DataType::UInt8)? != 0).into(),
            (DataType::Float32, _) => Value::Float((float(as_number)? as f32).into()),
            (DataType::Float64, _) => Value::Float(float(as_number)?),
            (data_type, _) if data_type.is_integer() => whole(integer(as_number, data_type)?),
            (&DataType::Decimal { precision, scale }, _) => {
                // As in ClickHouse, what counts is the width that holds the type, and not its own precision.
                let precision = [9, 18, 38].into_iter().find(|&held| held >= precision)?;
                whole(match kind {
                    Kind::String(string) => decimal(&string.text(), precision, scale),
                    _ => decimal(value.source(), precision, scale),
                }?)
            }
            (DataType::Enum(names), Kind::String(string)) => Value::Int(names.value_of(&string.text())?.into()),
            (DataType::Enum(names), Kind::Integer(number)) => {
                names.name_of(number.try_into().ok()?).map(|_| whole(number))?
            }
            (DataType::DateTime(_), Kind::Integer(_) | Kind::Float(_)) => Value::UInt((float(kind)? as u32).into()),
            (&DataType::DateTime64 { scale, .. }, Kind::Integer(_) | Kind::Float(_)) => {
                whole(decimal(value.source(), 18, scale)?)
            }
            (_, Kind::String(string)) => return self.push_text(&string.text(), column),
            _ => return None,
        };
        column.push_value(&number).ok()
    }
}

fn whole(number: i128) -> Value {
    i64::try_from(number).map(Value::Int).or(u64::try_from(number).map(Value::UInt)).unwrap_or(Value::Wide(number))
}
