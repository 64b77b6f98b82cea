//! Functions on maps. A Map is held as an array of pairs, so most are array functions under another type.

use datafusion_expr::col;
use foldhash::HashSet;
use rafthouse_types::{Column, DataType, Result, bail};

use super::{
    Family, Lambda,
    array::{ARRAY_OR_MAP, Found, Order, cast_all, concat, keys, search},
    lambda_parameters, resolve_higher_order,
};
use crate::{
    Typed,
    call::Call,
    common_supertype,
    lists::{Lists, Picks, item_type},
    parameter::{ANY, MAP, STRING},
    resolve_scalar,
};

pub fn register(family: &mut Family) {
    family
        .add("map", &[ANY.repeated()], "A map of the arguments: a key, its value, and so on", map)
        .sees_nulls()
        .sees_wrappers();
    let parameters = &[ARRAY_OR_MAP.named("keys"), ARRAY_OR_MAP.named("values")];
    family
        .add("mapFromArrays", parameters, "Pairs the items of two arrays", from_arrays)
        .aliases(&["MAP_FROM_ARRAYS"])
        .sees_wrappers();
    family.add("mapKeys", &[MAP], "The keys, as an array", |call| entries(call, 0));
    family.add("mapValues", &[MAP], "The values, as an array", |call| entries(call, 1));
    family
        .add("mapContainsKey", &[MAP, ANY.named("key")], "Whether it has the key", |call| search(call, Found::Whether))
        .aliases(&["mapContains"])
        .sees_wrappers()
        .sees_nulls();
    family
        .add("mapContainsValue", &[MAP, ANY.named("value")], "Whether it has the value", |mut call| {
            let values = resolve_scalar("mapValues", vec![call.args.remove(0)], call.context)?;
            resolve_scalar("has", vec![values, call.args.remove(0)], call.context)
        })
        .sees_nulls()
        .sees_wrappers();
    for (side, index) in [("Key", 0), ("Value", 1)] {
        let (parameters, noun) = (&[MAP, STRING.named("pattern")], side.to_lowercase());
        let summary = format!("Whether some {noun} is `LIKE` the pattern");
        family.add(&format!("mapContains{side}Like"), parameters, &summary, move |call| like(call, "mapExists", index));
        let summary = format!("The pairs whose {noun} is `LIKE` the pattern");
        family.add(&format!("mapExtract{side}Like"), parameters, &summary, move |call| like(call, "mapFilter", index));
    }
    family
        .add("mapConcat", &[MAP, MAP.repeated()], "The pairs of all the maps, even of equal keys", concat_maps)
        .sees_wrappers();
    family.add("mapUpdate", &[MAP, MAP.named("other")], "The pairs whose keys `other` lacks, then its own", update);
}

/// The type of a Map whose pairs have this type.
pub fn map_of(pair: &DataType) -> Result<DataType> {
    match pair {
        DataType::Tuple(pair) if pair.len() == 2 => {
            let (key, value) = (&pair[0].data_type, &pair[1].data_type);
            if key.is_nullable() {
                bail!(BAD_ARGUMENTS, "A Map cannot have keys of type {key}");
            }
            Ok(DataType::Map(Box::new(key.clone()), Box::new(value.clone())))
        }
        other => bail!(BAD_ARGUMENTS, "A Map is made of tuples of a key and a value, not of {other}"),
    }
}

fn map(call: Call) -> Result<Typed> {
    if !call.args.len().is_multiple_of(2) {
        bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function map needs a value for every key");
    }
    let side =
        |first| resolve_scalar("array", call.args.iter().skip(first).step_by(2).cloned().collect(), call.context);
    resolve_scalar("mapFromArrays", vec![side(0)?, side(1)?], call.context)
}

fn from_arrays(call: Call) -> Result<Typed> {
    let pair = DataType::tuple(call.args.iter().map(|arg| item_type(&arg.data_type)));
    let as_array = |arg: Typed| retyped(DataType::array(item_type(&arg.data_type)), arg);
    let pairs = resolve_scalar("arrayZip", call.args.into_iter().map(as_array).collect(), call.context)?;
    Ok(retyped(map_of(&pair)?, pairs))
}

/// The same column as another type that is held in the same way.
fn retyped(data_type: DataType, typed: Typed) -> Typed {
    Typed { data_type, ..typed }
}

fn entries(call: Call, element: usize) -> Result<Typed> {
    let DataType::Map(key, value) = call.type_of(0) else { return Err(call.illegal_types()) };
    let result = DataType::Array([key, value][element].clone());
    call.returns(result, move |input| {
        let lists = Lists::expanded(input.arg(0), input.rows)?.entries(element);
        Ok(lists.with_items(lists.items.clone()))
    })
}

/// Calls a function on the map, with a lambda that matches each key (0) or value (1) against the pattern.
fn like(mut call: Call, function: &str, side: usize) -> Result<Typed> {
    let (mut pattern, mut captures) = (call.args.remove(1), Vec::new());
    if pattern.constant.is_none() {
        let inside = Typed::new(col("pattern"), pattern.data_type.clone());
        captures.push(("pattern".to_owned(), std::mem::replace(&mut pattern, inside)));
    }
    let types = lambda_parameters(function, &call.args)?;
    let parameters: Vec<_> = ["key", "value"].into_iter().zip(types).map(|(name, t)| Column::new(name, t)).collect();
    let subject = Typed::new(col(&parameters[side].name), parameters[side].data_type.clone());
    let body = resolve_scalar("like", vec![subject, pattern], call.context)?;
    resolve_higher_order(function, Lambda { parameters, body, captures }, call.args, call.context)
}

fn unify_maps(call: &mut Call) -> Result<DataType> {
    let result = common_supertype(&call.args.iter().map(|arg| arg.data_type.clone()).collect::<Vec<_>>())?;
    cast_all(call, &result)?;
    Ok(result)
}

fn concat_maps(mut call: Call) -> Result<Typed> {
    let result = unify_maps(&mut call)?;
    concat(call, result)
}

fn update(mut call: Call) -> Result<Typed> {
    let is_untyped = |index| call.type_of(index).contains(&|part| *part == DataType::Nothing);
    if call.type_of(0) != call.type_of(1) && !is_untyped(0) && !is_untyped(1) {
        return Err(call.illegal_types());
    }
    let result = unify_maps(&mut call)?;
    call.returns(result, |input| {
        let (old, new) = (Lists::of(input.arg(0)), Lists::of(input.arg(1)));
        let keys_of = |lists: &Lists| keys(&[&lists.entries(0).items], Order::Identity);
        let (old_keys, new_keys) = (keys_of(&old)?, keys_of(&new)?);
        Picks::lists(&[&old.items, &new.items], input.rows, |row, picks| {
            let replaced: HashSet<_> = new.at(row).map(|pair| new_keys.row(pair).data()).collect();
            picks.add(0, old.at(row).filter(|&pair| !replaced.contains(old_keys.row(pair).data())))?;
            picks.add(1, new.at(row))
        })
    })
}
