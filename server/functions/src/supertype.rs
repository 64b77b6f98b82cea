//! The least type that holds every value of several others, by ClickHouse's rules.

use rafthouse_types::{DataType, Result, Value, error};

use crate::{
    Context, Typed,
    call::Call,
    cast,
    number::{integer, width},
};

/// 2106-02-06, the last day that a DateTime covers in every zone.
const LAST_WHOLE_DAY: u16 = 49_709;

/// The type of `if`'s branches or of a UNION's columns. Fails where a value could be lost, as for Int64 and Float64.
pub fn common_supertype(types: &[DataType]) -> Result<DataType> {
    let nullable = types.iter().any(DataType::is_nullable);
    let inner: Vec<_> = types.iter().map(DataType::non_nullable).filter(|t| **t != DataType::Nothing).collect();
    let supertype = match inner.first() {
        None => Some(DataType::Nothing),
        Some(&first) if inner.iter().all(|t| t.to_arrow() == first.to_arrow() && is_like(t, first)) => {
            Some(first.clone())
        }
        _ if inner.iter().all(|t| t.is_date_or_date_time()) => {
            inner.iter().copied().find(|t| **t != DataType::Date).cloned()
        }
        _ if inner.iter().all(|t| t.is_number()) => number_supertype(&inner),
        _ => None,
    };
    supertype.map(|supertype| supertype.nullable_if(nullable)).ok_or_else(|| {
        let names: Vec<_> = types.iter().map(DataType::to_string).collect();
        error!(NO_COMMON_TYPE, "There is no supertype for types {}", names.join(", "))
    })
}

/// Of Bool and UInt8, the first one given wins.
fn is_like(a: &DataType, b: &DataType) -> bool {
    a == b || (a.is_integer() && b.is_integer())
}

fn number_supertype(types: &[&DataType]) -> Option<DataType> {
    let widest = |kind: fn(&DataType) -> bool| types.iter().filter(|t| kind(t)).map(|t| width(t)).max().unwrap_or(0);
    let (unsigned, signed) = (widest(DataType::is_unsigned_integer), widest(DataType::is_signed_integer));
    match widest(DataType::is_float) {
        0 if signed == 0 => Some(integer(false, unsigned)),
        0 => (unsigned < 8).then(|| integer(true, signed.max(2 * unsigned))),
        4 if unsigned.max(signed) <= 2 => Some(DataType::Float32),
        _ => (unsigned.max(signed) <= 4).then_some(DataType::Float64),
    }
}

/// Casts values to their supertype, which it also returns. A value that was not Nullable stays so.
pub fn unify(values: Vec<Typed>, context: &Context) -> Result<(Vec<Typed>, DataType)> {
    let supertype = |type_of: fn(&Typed) -> DataType| common_supertype(&values.iter().map(type_of).collect::<Vec<_>>());
    // A large literal is a UInt64, but may stand beside negative numbers if an Int64 holds it.
    let as_signed = |value: &Typed| match value.constant.as_ref().and_then(Value::as_i64) {
        Some(number) if value.data_type == DataType::UInt64 && number > u32::MAX.into() => DataType::Int64,
        _ => value.data_type.clone(),
    };
    let supertype = supertype(|value| value.data_type.clone()).or_else(|_| supertype(as_signed))?;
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
