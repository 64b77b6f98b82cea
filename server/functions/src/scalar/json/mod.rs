//! Extracting values from JSON text. Text that is not JSON, like a path that leads nowhere, gives the default value.

mod document;
mod path;
mod simple;
mod typed;

use rafthouse_types::{
    ColumnBuilder, DataType, Result, bail,
    format::{FormatSettings, json_writer},
};

use self::{
    document::{Escaped, Json, Kind},
    typed::Reader,
};
use super::Family;
use crate::{
    Typed,
    call::Call,
    input::{Input, Numbers, Strings, set_nulls},
    number::Number,
    parameter::{ANY, Parameter, STRING},
};

const JSON: Parameter = STRING.named("json");
const STEPS: Parameter = Parameter::new("step", "a String or an integer", |t| {
    *t == DataType::String || t.is_integer() || *t == DataType::Bool
})
.repeated();
/// The result of `JSONType`.
const KINDS: &str = "Enum8('Null' = 0, 'String' = 34, 'Array' = 91, 'Bool' = 98, 'Double' = 100, 'Int64' = 105, \
                     'UInt64' = 117, 'Object' = 123)";

pub fn register(family: &mut Family) {
    family.add("isValidJSON", &[JSON], "Whether it is JSON, nested at most 1,024 deep", has);
    let path = &[JSON, STEPS];
    let summary = "Whether the steps lead to a value. Each is a key, or an index from 1 or, if negative, from the end";
    family.add("JSONHas", path, summary, has);
    family.add("JSONLength", path, "The number of items or members", |call| {
        number(call, DataType::UInt64, |value| Some(value.children().count() as u64))
    });
    family.add("JSONType", path, "The kind of value, as an Enum", |call| number(call, DataType::parse(KINDS)?, kind));
    family.add("JSONKey", path, "The key of the member that the steps lead to", |call| {
        text(call, |key, _, out| out.extend_from_slice(&key.map(Escaped::text).unwrap_or_default()))
    });
    family.add("JSONExtractInt", path, "An Int64, from a number or a string", |call| {
        number(call, DataType::Int64, |value| Some(typed::integer(value.kind(), &DataType::Int64)? as i64))
    });
    family.add("JSONExtractUInt", path, "A UInt64, from a number or a string", |call| {
        number(call, DataType::UInt64, |value| Some(typed::integer(value.kind(), &DataType::UInt64)? as u64))
    });
    family.add("JSONExtractFloat", path, "A Float64, from a number or a string", |call| {
        number(call, DataType::Float64, |value| typed::float(value.kind()))
    });
    family.add("JSONExtractBool", path, "1 for `true` and for an integer other than 0", |call| {
        number(call, DataType::UInt8, |value| {
            Some(u8::from(matches!(value.kind(), Kind::Bool(true) | Kind::Integer(..=-1 | 1..))))
        })
    });
    family.add("JSONExtractString", path, "A string's text; another value as JSON; `''` for null", |call| {
        text(call, |_, value, out| {
            if !matches!(value.kind(), Kind::Null) {
                value.write_text(out);
            }
        })
    });
    family
        .add("JSONExtractRaw", path, "The value as JSON", |call| text(call, |_, value, out| value.write_compact(out)));
    register_typed(family);
    // The results of those so far are never LowCardinality.
    family.functions.iter_mut().for_each(|function| function.sees_wrappers = true);
    family
        .add("JSONArrayLength", &[JSON], "The number of items; NULL if it is not an array", array_length)
        .sql_aliases(&["JSON_ARRAY_LENGTH"]);
    path::register(family);
    simple::register(family);
    family.add("toJSONString", &[ANY], "The value as the JSON formats write it", |call| {
        let (data_type, settings) = (call.type_of(0).clone(), FormatSettings::new(call.context.time_zone));
        call.returns(DataType::String, move |input| {
            let values = input.arg(0);
            crate::memory::admit_text(&data_type, &values.0)?;
            let write = json_writer(&data_type, &values.0, &settings);
            input.write_rows(|row, out| {
                write(out, values.index(row));
                Ok(())
            })
        })
    });
}

fn register_typed(family: &mut Family) {
    let (path, strings) = (&[JSON, STEPS], || DataType::array(DataType::String));
    let pairs = |value| DataType::array(DataType::tuple([DataType::String, value]));
    family.add("JSONExtractArrayRaw", path, "An array's items, each as JSON", move |call| {
        build(call, strings(), 0, |reader, value, column| reader.push_raw_items(value, column))
    });
    family.add("JSONExtractKeys", path, "An object's keys", move |call| {
        build(call, strings(), 0, |reader, value, column| reader.push_keys(value, column))
    });
    family.add("JSONExtractKeysAndValuesRaw", path, "An object's keys, each with its value as JSON", move |call| {
        build(call, pairs(DataType::String), 0, |reader, value, column| reader.push_raw_members(value, column))
    });
    let parameters = &[JSON, STEPS.named("step_or_type")];
    let summary = "An object's keys, with those of their values that suit the type which the last argument names";
    family.add("JSONExtractKeysAndValues", parameters, summary, move |call| {
        let data_type = pairs(named_type(&call)?);
        build(call, data_type, 1, |reader, value, column| reader.push_members(value, column, false))
    });
    family.add("JSONExtract", parameters, "The value as the type that the last argument names", |call| {
        let data_type = named_type(&call)?;
        build(call, data_type, 1, |reader, value, column| reader.push(value, column))
    });
}

enum Step<'a> {
    Key(Strings<'a>),
    /// As floats, so that a huge UInt64 stays huge.
    Index(Numbers<f64>),
}

/// A call's documents, and the steps into them.
struct Lookup<'a> {
    input: &'a Input,
    documents: Strings<'a>,
    steps: Vec<Step<'a>>,
}

impl<'a> Lookup<'a> {
    /// The last `ignored` arguments are not steps.
    fn new(input: &'a Input, ignored: usize) -> Self {
        let steps = input.args[1..input.args.len() - ignored].iter().map(|arg| match arg.0.data_type().is_numeric() {
            true => Step::Index(arg.numbers()),
            false => Step::Key(arg.strings()),
        });
        Self { input, documents: input.arg(0).strings(), steps: steps.collect() }
    }

    /// The value, with its key unless it is the whole document.
    fn find(&self, row: usize) -> Option<(Option<Escaped<'a>>, Json<'a>)> {
        let document = Json::parse(self.documents.at(row)).filter(|_| !self.input.is_null(row))?;
        self.steps.iter().try_fold((None, document), |(_, value), step| {
            let (key, child) = match step {
                Step::Key(names) => value.member(names.at(row)),
                Step::Index(indexes) => value.children().nth(match indexes.at(row) as i64 {
                    index @ 0.. => (index as usize).checked_sub(1)?,
                    from_end => value.children().count().checked_sub(from_end.unsigned_abs() as usize)?,
                }),
            }?;
            Some((Some(key), child))
        })
    }
}

fn has(call: Call) -> Result<Typed> {
    call.returns_truth(|input| {
        let lookup = Lookup::new(input, 0);
        Ok(input.test_rows(|row| lookup.find(row).is_some()))
    })
}

fn number<R: Number>(call: Call, data_type: DataType, read: fn(Json) -> Option<R>) -> Result<Typed> {
    call.returns(data_type, move |input| {
        let lookup = Lookup::new(input, 0);
        Ok(input.map_rows(|row| lookup.find(row).and_then(|(_, value)| read(value)).unwrap_or(R::ZERO)))
    })
}

fn text(call: Call, write: fn(Option<Escaped>, Json, &mut Vec<u8>)) -> Result<Typed> {
    call.returns(DataType::String, move |input| {
        let lookup = Lookup::new(input, 0);
        input.write_rows(|row, out| {
            if let Some((key, value)) = lookup.find(row) {
                write(key, value, out);
            }
            Ok(())
        })
    })
}

/// A value of [`KINDS`].
fn kind(value: Json) -> Option<i8> {
    Some(match value.kind() {
        Kind::Null => 0,
        Kind::String(_) => b'"',
        Kind::Array => b'[',
        Kind::Bool(_) => b'b',
        Kind::Float(_) => b'd',
        Kind::Integer(integer) if integer <= i64::MAX.into() => b'i',
        Kind::Integer(_) => b'u',
        Kind::Object => b'{',
    } as i8)
}

fn array_length(call: Call) -> Result<Typed> {
    call.returns(DataType::UInt64.nullable(), |input| {
        let (documents, mut are_arrays) = (input.arg(0).strings(), Vec::with_capacity(input.rows));
        let lengths = input.map_rows(|row| {
            let array = Json::parse(documents.at(row)).filter(|value| value.is_array());
            are_arrays.push(array.is_some());
            array.map_or(0, |array| array.items().count() as u64)
        });
        set_nulls(lengths, Some(are_arrays.into()))
    })
}

fn named_type(call: &Call) -> Result<DataType> {
    let last = call.args.len() - 1;
    if last == 0 {
        bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function {} needs the name of a type", call.name);
    }
    if call.constant(last).is_none() || *call.type_of(last) != DataType::String {
        bail!(ILLEGAL_COLUMN, "The last argument of function {} must be a constant that names a type", call.name);
    }
    let data_type = DataType::parse(&call.text(last))?;
    if data_type.contains(&typed::cannot_be_read) {
        bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Function {} cannot give the type {data_type}", call.name);
    }
    Ok(data_type)
}

/// Ends a call with the values that `push` appends, or the default where it says that it found none.
fn build(
    mut call: Call,
    data_type: DataType,
    ignored: usize,
    push: fn(&mut Reader, Json, &mut ColumnBuilder) -> Result<bool>,
) -> Result<Typed> {
    call.propagates_nulls = data_type.non_nullable().can_be_nullable();
    let zone = call.context.time_zone;
    call.returns(data_type.clone(), move |input| {
        let (lookup, mut reader) = (Lookup::new(input, ignored), Reader::new(zone));
        let mut column = ColumnBuilder::new(&data_type);
        crate::memory::admit(input.rows.saturating_mul(typed::least_bytes(&data_type)))?;
        for row in 0..input.rows {
            if !lookup.find(row).map_or(Ok(false), |(_, value)| push(&mut reader, value, &mut column))? {
                column.truncate(row);
                column.push_default();
            }
        }
        Ok(column.finish())
    })
}
