//! Functions on arrays. Positions count from 1.

mod build;
mod distinct;
mod keys;
mod reshape;
mod search;

pub use keys::{Order, keys};
pub use reshape::concat;
pub use search::{Found, search};

use arrow::datatypes::DataType as ArrowType;
use rafthouse_types::{DataType, Result, Value};

use super::{Family, cast};
use crate::{
    Typed,
    call::Call,
    common_supertype,
    input::Input,
    lists::{Lists, item_type},
    parameter::{ARRAY, Parameter},
};

pub const ARRAY_OR_MAP: Parameter =
    Parameter::new("array", "an Array or a Map", |t| matches!(t, DataType::Array(_) | DataType::Map(..)));

/// The function that stands in for a string function of this name, if its arguments are arrays or maps.
pub fn for_collections(name: &str, args: &[Typed]) -> Option<&'static str> {
    let all =
        |kind: fn(&DataType) -> bool| !args.is_empty() && args.iter().all(|arg| kind(arg.data_type.non_nullable()));
    let (arrays, maps) = (all(|t| matches!(t, DataType::Array(_))), all(|t| matches!(t, DataType::Map(..))));
    let has_array = args.iter().any(|arg| matches!(arg.data_type.non_nullable(), DataType::Array(_)));
    Some(match name {
        "length" if arrays || maps => "cardinality",
        "empty" if arrays || maps => "arrayEmpty",
        "notEmpty" if arrays || maps => "arrayNotEmpty",
        "reverse" if arrays => "arrayReverse",
        "startsWith" if has_array => "arrayStartsWith",
        "endsWith" if has_array => "arrayEndsWith",
        "concat" if arrays => "arrayConcat",
        "concat" if maps => "mapConcat",
        _ => return None,
    })
}

pub fn register(family: &mut Family) {
    let summary = "The number of items or pairs. `length` gives it too";
    family
        .add("cardinality", &[ARRAY_OR_MAP], summary, |call| {
            call.returns(DataType::UInt64, |input| {
                let lists = Lists::of(input.arg(0));
                Ok(input.map_rows(|row| lists.at(row).len() as u64))
            })
        })
        .any_case();
    for (name, summary, empty) in [
        ("arrayEmpty", "`empty`: whether it has no items", true),
        ("arrayNotEmpty", "`notEmpty`: whether it has items", false),
    ] {
        family.add(name, &[ARRAY_OR_MAP], summary, move |call| {
            call.returns_truth(move |input| {
                let lists = Lists::of(input.arg(0));
                Ok(input.test_rows(|row| lists.at(row).is_empty() == empty))
            })
        });
    }
    build::register(family);
    reshape::register(family);
    search::register(family);
    distinct::register(family);
}

/// Casts every argument, each an array, to their supertype, which it returns.
fn unify_arrays(call: &mut Call) -> Result<DataType> {
    let items: Vec<_> = call.args.iter().map(|arg| item_type(&arg.data_type)).collect();
    let target = DataType::array(common_supertype(&items)?);
    cast_all(call, &target)?;
    Ok(target)
}

pub fn cast_all(call: &mut Call, target: &DataType) -> Result<()> {
    call.args = call.args.drain(..).map(|arg| cast(arg, target, call.context)).collect::<Result<_>>()?;
    Ok(())
}

/// Lets a function whose first argument is an array see NULLs in the others, and gives NULL for a NULL array.
fn unless_null(call: Call, resolve: impl FnOnce(Call) -> Result<Typed>) -> Result<Typed> {
    if call.args[0].is_null_literal() { Ok(Typed::literal(Value::Null)) } else { resolve(call) }
}

/// An integer argument by row: `None` where it is NULL or was not given. A UInt64 is never read as negative.
fn integers(input: &Input, index: usize) -> impl Fn(usize) -> Option<i64> {
    let arg = input.args.get(index);
    let unsigned = arg.is_some_and(|arg| *arg.0.data_type() == ArrowType::UInt64);
    let given = arg.map(|arg| (arg.numbers::<i64>(), arg.is_not_null(input.rows)));
    move |row| {
        let (numbers, _) = given.as_ref().filter(|(_, valid)| valid.value(row))?;
        Some(if unsigned && numbers.at(row) < 0 { i64::MAX } else { numbers.at(row) })
    }
}
