//! Carries the label `SimpleAggregateFunction` from the types of a call's arguments to the type of its result.
//!
//! Functions are resolved without labels. In ClickHouse a label is another name of the type, so it stays wherever a
//! function takes its result's type from an argument. It changes no value.

use rafthouse_types::DataType;

use crate::{Typed, aggregate, lists::item_type};

pub fn has_label(data_type: &DataType) -> bool {
    data_type.contains(&|part| matches!(part, DataType::SimpleAggregateFunction { .. }))
}

/// The type of a result that is made of the values of `sources`. It has the first one's labels wherever all the
/// sources already have the result's type.
pub fn keep(mut result: DataType, sources: &[DataType]) -> DataType {
    let mut sources: Vec<_> = match sources {
        _ if !sources.iter().any(has_label) => return result,
        [whole @ DataType::SimpleAggregateFunction { inner, .. }, ..]
            if **inner == result && sources.iter().all(|source| source.plain() == result.plain()) =>
        {
            return whole.clone();
        }
        _ => sources.to_vec(),
    };
    let mut places = scalars(&mut result);
    let sources: Vec<_> = sources.iter_mut().map(scalars).filter(|own| own.len() == places.len()).collect();
    for (index, place) in places.iter_mut().enumerate() {
        let mut types = sources.iter().map(|own| &*own[index]).filter(|own| *own.non_nullable() != DataType::Nothing);
        if types.clone().all(|own| own.non_nullable() == place.non_nullable())
            && let Some(label) = types.next().and_then(label_of)
            && (place.is_nullable() || !label.is_nullable())
        {
            **place = label.clone().nullable_if(place.is_nullable());
        }
    }
    result
}

/// A function that takes `Nullable` off its argument's type loses a label that is outside it.
pub fn without_label_of_nulls(data_type: &DataType) -> DataType {
    match data_type {
        DataType::SimpleAggregateFunction { inner, .. } if inner.is_nullable() => (**inner).clone(),
        _ => data_type.clone(),
    }
}

fn label_of(scalar: &DataType) -> Option<&DataType> {
    match scalar {
        DataType::Nullable(inner) => label_of(inner),
        DataType::SimpleAggregateFunction { inner, .. } if !inner.is_low_cardinality() => Some(scalar),
        _ => None,
    }
}

/// The types in a type that are made of no others, in order, each with its `Nullable` and its label.
fn scalars(whole: &mut DataType) -> Vec<&mut DataType> {
    use DataType::*;
    if !whole.non_nullable().is_composite() && !matches!(whole, LowCardinality(_)) {
        return vec![whole];
    }
    match whole {
        Array(inner) | Nullable(inner) | LowCardinality(inner) | SimpleAggregateFunction { inner, .. } => {
            scalars(inner)
        }
        Map(key, value) => scalars(key).into_iter().chain(scalars(value)).collect(),
        Tuple(elements) | Nested(elements) => elements.iter_mut().flat_map(|it| scalars(&mut it.data_type)).collect(),
        _ => Vec::new(),
    }
}

/// The labels that a scalar function's result takes from its arguments.
pub fn of_call(name: &str, args: &[Typed], result: DataType) -> DataType {
    let types: Vec<_> = args.iter().map(|arg| arg.data_type.clone()).collect();
    let branches = |first| types.iter().skip(first).step_by(2).chain(types.last()).cloned().collect();
    let pair = || match item_type(&types[0]) {
        DataType::Tuple(pair) => pair.into_iter().map(|element| element.data_type).collect(),
        _ => vec![DataType::Nothing; 2],
    };
    let is_map = matches!(types[0].non_nullable(), DataType::Map(..));
    let sources = match name {
        "round" | "roundBankers" | "floor" | "ceil" | "trunc" | "roundToExp2" | "nullIf" | "toNullable"
        | "assumeNotNull" | "toLowCardinality" | "arraySlice" | "arrayResize" => vec![types[0].clone()],
        "arrayElement" | "arrayElementOrNull" | "mapValues" if is_map => pair().split_off(1),
        "mapKeys" => vec![pair().swap_remove(0)],
        "arrayElement" | "arrayElementOrNull" | "arrayDistinct" | "arrayFlatten" | "arrayPopBack" | "arrayPopFront"
        | "arrayReverse" | "arrayRotateLeft" | "arrayRotateRight" => vec![item_type(&types[0])],
        "arrayIntersect" => types.iter().map(item_type).collect(),
        "arrayPushBack" | "arrayPushFront" => vec![item_type(&types[0]), types[1].clone()],
        "arrayWithConstant" => vec![types[1].clone()],
        "arrayZip" | "tupleConcat" => vec![DataType::tuple(types)],
        // Two numbers follow the rules of arithmetic.
        "greatest" | "least" if types.len() == 2 && types.iter().all(is_number) => Vec::new(),
        "greatest" | "least" | "clamp" | "ifNotFinite" | "range" | "arrayConcat" | "mapUpdate" => types,
        "coalesce" | "ifNull" => {
            let never_null = types.iter().position(|own| !own.is_nullable());
            types[..never_null.map_or(types.len(), |index| index + 1)].iter().map(without_label_of_nulls).collect()
        }
        "if" | "multiIf" => branches(1),
        "caseWithExpression" => branches(2),
        "arrayReduce" | "initializeAggregation" => return aggregate::labels_within_row(args, result),
        _ => Vec::new(),
    };
    keep(result, &sources)
}

fn is_number(data_type: &DataType) -> bool {
    !data_type.is_nullable() && data_type.non_nullable().is_number()
}
