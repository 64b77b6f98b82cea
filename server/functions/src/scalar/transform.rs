//! `transform`: replaces values by a constant table.

use arrow::{array::UInt32Array, buffer::BooleanBuffer};
use rafthouse_types::{DataType, Result, Value, array_from_values, bail};

use super::{
    Family, cast,
    conditional::among_constants,
    set::{Lookup, member, spread},
};
use crate::{
    Typed,
    call::Call,
    copying::take,
    input::{Arg, choose},
    parameter::{ANY, ARRAY},
    type_of_values,
};

pub fn register(family: &mut Family) {
    let parameters =
        &[ANY, ARRAY.named("from").constant(), ARRAY.named("to").constant(), ANY.named("default").optional()];
    let summary =
        "The element of `to` at the place of `x` in `from`, or else the default, or else `x`. NULL matches NULL";
    family
        .add("transform", parameters, summary, |call| {
            let all_constant = call.constant(3).is_some();
            Ok(among_constants(transform(call)?, all_constant))
        })
        .sees_nulls();
}

fn transform(mut call: Call) -> Result<Typed> {
    let context = call.context;
    let (Some(from), Some(to)) = (spread(&call.args[1])?, spread(&call.args[2])?) else {
        return Err(call.illegal_types());
    };
    if from.len() != to.len() {
        bail!(BAD_ARGUMENTS, "The two arrays of function transform must have the same size");
    }
    let item = call.type_of(2).item_type().map_or(DataType::Nothing, |item| item.into_owned());
    if call.args.len() == 3 && call.args[0].data_type.is_nullable() && !item.is_nullable() {
        return Err(call.illegal_types());
    }
    let default = call.args.split_off(3).pop().unwrap_or_else(|| call.args[0].clone());

    let result =
        type_of_values(&[Typed::new(Default::default(), item), default.clone()]).map_err(|_| call.illegal_types())?;
    call.args.push(cast(default, &result, context)?);

    let key_type = call.args[0].data_type.clone();
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for (key, value) in from.into_iter().zip(to) {
        let matches_null = key_type.is_nullable() && key.constant == Some(Value::Null);
        let key = if matches_null { Some(Value::Null) } else { member(key, &key_type, context).ok().flatten() };
        if let Some(key) = key {
            keys.push(key);
            values.extend(cast(value, &result, context)?.constant);
        }
    }
    if keys.is_empty() {
        return Ok(call.args.remove(3));
    }
    let (lookup, values) = (Lookup::new(&key_type, &keys)?, array_from_values(&result, &values)?);
    call.returns(result, move |input| {
        let places = lookup.find(&input.arg(0).expand(input.rows)?)?;
        let found = BooleanBuffer::collect_bool(input.rows, |row| places[row].is_some());
        let replaced = take(&values, &UInt32Array::from_iter_values(places.iter().map(|place| place.unwrap_or(0))))?;
        Ok(choose(&found, &Arg(replaced), input.arg(3))?.0)
    })
}
