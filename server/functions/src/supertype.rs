//! The least type that holds every value of several others, by ClickHouse's rules.

use datafusion_expr::Expr;
use rafthouse_types::{DataType, Element, IntervalUnit, Result, Value, bail, error};

use crate::{
    Context, Typed,
    call::Call,
    cast,
    decimal::{self, MAX_PRECISION, precision_of_width, scale_of},
    labels,
    number::{integer, width},
    parameter::{is_day_or_time, is_text},
};

/// 2106-02-06, the last day that a DateTime covers in every zone.
const LAST_WHOLE_DAY: u16 = 49_709;

/// The type of `if`'s branches or of a UNION's columns. Fails where a value could be lost, as for Int64 and Float64.
pub fn common_supertype(types: &[DataType]) -> Result<DataType> {
    supertype(&types.iter().collect::<Vec<_>>()).map(|found| labels::keep(found, types)).ok_or_else(|| {
        let names: Vec<_> = types.iter().map(DataType::to_string).collect();
        error!(NO_COMMON_TYPE, "There is no supertype for types {}", names.join(", "))
    })
}

/// `Nullable(data_type)`, if there can be one.
pub fn nullable(data_type: DataType) -> Result<DataType> {
    if !data_type.can_be_nullable() {
        bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Type {data_type} cannot be inside Nullable");
    }
    Ok(data_type.nullable())
}

/// `LowCardinality(data_type)` if there can be one, and else the type itself.
pub fn low_cardinality(data_type: DataType) -> DataType {
    if data_type.can_be_low_cardinality() { DataType::LowCardinality(Box::new(data_type.plain())) } else { data_type }
}

fn supertype(types: &[&DataType]) -> Option<DataType> {
    let types: Vec<_> = types.iter().copied().filter(|t| **t != DataType::Nothing).collect();
    let Some(&first) = types.first() else { return Some(DataType::Nothing) };
    if types.iter().all(|t| *t == first) {
        return Some(first.clone());
    }
    let inner: Vec<_> = types.iter().map(|t| t.non_nullable()).filter(|t| **t != DataType::Nothing).collect();
    let mut supertype = if inner.is_empty() { DataType::Nothing } else { supertype_of_values(&inner)? };
    if types.iter().any(|t| t.is_nullable()) {
        supertype = nullable(supertype).ok()?;
    }
    let all_low = types.iter().all(|t| t.is_low_cardinality());
    Some(if all_low { low_cardinality(supertype) } else { supertype })
}

/// Of types without a wrapper, of which there is at least one.
fn supertype_of_values(types: &[&DataType]) -> Option<DataType> {
    use DataType::*;
    let (first, all) = (types[0], |test: fn(&DataType) -> bool| types.iter().all(|t| test(t)));
    // Of Bool and UInt8, the first one given wins.
    if types.iter().all(|t| *t == first) || all(|t| matches!(t, Bool | UInt8)) {
        return Some(first.clone());
    }
    let of_parts = |part: &dyn Fn(&DataType) -> Option<&DataType>| {
        supertype(&types.iter().map(|t| part(t)).collect::<Option<Vec<_>>>()?)
    };
    match first {
        Array(_) => of_parts(&|t| if let Array(item) = t { Some(item) } else { None }).map(DataType::array),
        Map(..) => {
            let key = of_parts(&|t| if let Map(key, _) = t { Some(key) } else { None })?;
            let value = of_parts(&|t| if let Map(_, value) = t { Some(value) } else { None })?;
            Some(Map(Box::new(key), Box::new(value)))
        }
        Tuple(_) => tuple_supertype(types),
        Interval(_) => interval_supertype(types),
        _ if all(is_day_or_time) => Some(moment_supertype(types)),
        _ if types.iter().any(|t| is_text(t)) => all(|t| is_text(t) || matches!(t, Enum(_))).then_some(String),
        _ if types.iter().any(|t| t.is_decimal()) => decimal_supertype(types),
        _ => all(|t| t.is_number() || matches!(t, Enum(_) | Ipv4)).then(|| number_supertype(types))?,
    }
}

/// The names stay if all the tuples have the same ones.
fn tuple_supertype(types: &[&DataType]) -> Option<DataType> {
    let tuples = types.iter().map(|t| if let DataType::Tuple(elements) = t { Some(elements) } else { None });
    let tuples = tuples.collect::<Option<Vec<_>>>()?;
    let first = tuples[0];
    if tuples.iter().any(|tuple| tuple.len() != first.len()) {
        return None;
    }
    let named_alike = tuples.iter().all(|tuple| tuple.iter().zip(first).all(|(a, b)| a.name == b.name));
    let element = |(index, own): (usize, &Element)| {
        let data_type = supertype(&tuples.iter().map(|tuple| &tuple[index].data_type).collect::<Vec<_>>())?;
        Some(Element { name: own.name.clone().filter(|_| named_alike), data_type })
    };
    first.iter().enumerate().map(element).collect::<Option<_>>().map(DataType::Tuple)
}

/// The finest unit. A month is no fixed number of days.
fn interval_supertype(types: &[&DataType]) -> Option<DataType> {
    let units = types.iter().map(|t| if let DataType::Interval(unit) = t { Some(*unit) } else { None });
    let units = units.collect::<Option<Vec<_>>>()?;
    let (finest, coarsest) = (*units.iter().min()?, *units.iter().max()?);
    (finest >= IntervalUnit::Month || coarsest < IntervalUnit::Month).then_some(DataType::Interval(finest))
}

fn moment_supertype(types: &[&DataType]) -> DataType {
    let is_fine = |t: &&&DataType| matches!(t, DataType::DateTime64 { .. });
    // Of types that differ only in their zones the first wins, and else the last of the finest.
    if types.iter().all(|t| is_fine(&t) && scale_of(t) == scale_of(types[0])) {
        return types[0].clone();
    }
    let finest = types.iter().filter(is_fine).max_by_key(|t| scale_of(t));
    let time = types.iter().find(|t| matches!(t, DataType::DateTime(_)));
    match (finest, time) {
        (Some(&finest), _) => finest.clone(),
        (_, Some(_)) if types.contains(&&DataType::Date32) => DataType::DateTime64 { scale: 0, zone: None },
        (_, Some(&time)) => time.clone(),
        _ => DataType::Date32,
    }
}

/// To ClickHouse, Decimals that differ only in their precision are one type.
pub fn are_held_alike(a: &DataType, b: &DataType) -> bool {
    a.non_nullable().is_decimal()
        && b.non_nullable().is_decimal()
        && (width(a), scale_of(a), a.is_nullable()) == (width(b), scale_of(b), b.is_nullable())
}

fn decimal_supertype(types: &[&DataType]) -> Option<DataType> {
    if types.iter().all(|t| are_held_alike(t, types[0])) {
        return Some(types[0].clone());
    }
    let scale = types.iter().map(|t| scale_of(t)).max()?;
    let digits = |data_type: &&DataType| match data_type {
        DataType::Decimal { .. } => Some(precision_of_width(width(data_type))),
        // ClickHouse lets an Int32 or an Int64 into the Decimal of its own width, if there is no fraction.
        DataType::Int32 | DataType::Int64 if scale == 0 => Some(precision_of_width(width(data_type))),
        _ if data_type.is_integer() => Some(scale + crate::number::range(data_type).end().ilog10() as u8 + 1),
        _ => None,
    };
    let needed = types.iter().map(digits).collect::<Option<Vec<_>>>()?.into_iter().max()?;
    let width = [4, 8, 16].into_iter().find(|&width| precision_of_width(width) >= needed);
    width.filter(|_| needed <= MAX_PRECISION).map(|width| decimal::of_width(width, scale))
}

fn number_supertype(types: &[&DataType]) -> Option<DataType> {
    use arrow::datatypes::DataType as ArrowType;
    let widest = |kind: fn(&ArrowType) -> bool| {
        types.iter().filter(|t| kind(&t.to_arrow())).map(|t| width(t)).max().unwrap_or(0)
    };
    let (unsigned, signed) = (widest(ArrowType::is_unsigned_integer), widest(ArrowType::is_signed_integer));
    match widest(ArrowType::is_floating) {
        0 if signed == 0 => Some(integer(false, unsigned)),
        0 => (unsigned < 8).then(|| integer(true, signed.max(2 * unsigned))),
        4 if unsigned.max(signed) <= 2 => Some(DataType::Float32),
        _ => (unsigned.max(signed) <= 4).then_some(DataType::Float64),
    }
}

/// [`common_supertype`], but a large literal may be signed.
pub fn type_of_values(values: &[Typed]) -> Result<DataType> {
    let mut types: Vec<_> = values.iter().map(|value| value.data_type.clone()).collect();
    common_supertype(&types).or_else(|_| {
        let known: Vec<_> = values.iter().map(|value| known_parts(&value.expr)).collect();
        sign_large_literals(types.iter_mut().zip(&known).map(|(own, known)| (own, vec![known])).collect());
        common_supertype(&types)
    })
}

/// Keeps a constant that a function has computed from passing for a large literal, unless the function only chose it.
pub fn computed(function: &str, mut result: Typed) -> Typed {
    const CHOOSING: &str = "if multiIf caseWithExpression coalesce ifNull nullIf toNullable assumeNotNull identity \
        arrayElement tupleElement toLowCardinality round roundBankers floor ceil trunc";
    if matches!(result.constant, Some(Value::UInt(number)) if number > u32::MAX.into())
        && matches!(result.expr, Expr::Literal(..))
        && !CHOOSING.split(' ').any(|name| name == function)
    {
        result.expr = result.expr.alias("computed");
    }
    result
}

/// Casts values to their supertype, which it also returns. A value that was not Nullable stays so.
pub fn unify(values: Vec<Typed>, context: &Context) -> Result<(Vec<Typed>, DataType)> {
    let supertype = type_of_values(&values)?;
    let values = values.into_iter().map(|mut value| {
        if *value.data_type.non_nullable() == DataType::Date
            && matches!(supertype.non_nullable(), DataType::DateTime(_))
        {
            // A cast alone would wrap.
            let clamp = Call::new("clampToDateTime", vec![value], context);
            value = clamp.returns(DataType::Date, |input| Ok(input.map(|day: u16| day.min(LAST_WHOLE_DAY))))?;
        }
        let target = supertype.non_nullable().clone().nullable_if(value.data_type.is_nullable());
        cast(value, &target, context)
    });
    Ok((values.collect::<Result<_>>()?, supertype))
}

/// A constant's value, or the constants among a tuple's elements. NULL stands for the rest.
fn known_parts(expr: &Expr) -> Value {
    match expr {
        Expr::Literal(scalar, _) => scalar.to_array().map_or(Value::Null, |array| Value::from_array(&array, 0)),
        Expr::ScalarFunction(call) if call.name().starts_with("tuple[") => {
            Value::List(call.args.iter().map(known_parts).collect())
        }
        _ => Value::Null,
    }
}

/// A large literal is a UInt64, but may stand beside negative numbers if an Int64 holds it, at any depth.
/// Takes the types that meet at one place, each with the values that it is known to have there.
fn sign_large_literals(place: Vec<(&mut DataType, Vec<&Value>)>) {
    if supertype(&place.iter().map(|(own, _)| &**own).collect::<Vec<_>>()).is_some() {
        return;
    }
    let is_large = |value: &&Value| value.as_i64().is_some_and(|number| number > u32::MAX.into());
    let mut inner_places: Vec<Vec<_>> = Vec::new();
    for (own, mut values) in place {
        values.retain(|value| !value.is_null());
        if *own.non_nullable() == DataType::UInt64 && !values.is_empty() && values.iter().all(is_large) {
            *own = DataType::Int64.nullable_if(own.is_nullable());
        }
        for (index, part) in parts_with_values(own, values).into_iter().enumerate() {
            inner_places.resize_with(inner_places.len().max(index + 1), Vec::new);
            inner_places[index].push(part);
        }
    }
    inner_places.into_iter().for_each(sign_large_literals);
}

/// The types directly inside a type, each with its share of the values.
fn parts_with_values<'t, 'v>(
    whole: &'t mut DataType,
    values: Vec<&'v Value>,
) -> Vec<(&'t mut DataType, Vec<&'v Value>)> {
    let items = || values.iter().flat_map(|&value| value.as_list().unwrap_or_default()).collect::<Vec<_>>();
    let at = |tuples: &[&'v Value], index: usize| -> Vec<&'v Value> {
        tuples.iter().filter_map(|&tuple| tuple.as_list()?.get(index)).collect()
    };
    match whole {
        DataType::Array(item) => vec![(&mut **item, items())],
        DataType::Map(key, value) => vec![(&mut **key, at(&items(), 0)), (&mut **value, at(&items(), 1))],
        DataType::Tuple(elements) => {
            elements.iter_mut().enumerate().map(|(index, it)| (&mut it.data_type, at(&values, index))).collect()
        }
        _ => Vec::new(),
    }
}
