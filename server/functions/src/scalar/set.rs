//! `IN` with a list. NULLs in the list match nothing, so `2 NOT IN (1, NULL)` is true, unlike in standard SQL.

use datafusion_expr::{Expr, Operator, expr::InList};
use rafthouse_types::{DataType, Result, Value};

use super::{
    cast,
    comparison::{Comparator, adapt_constant, exact_value},
};
use crate::{
    Context, Typed,
    call::Call,
    input::{all, set_nulls},
    resolve_scalar,
};

/// `value IN (list)`, or `NOT IN`. It is NULL only where `value` is.
pub fn in_list(value: Typed, mut list: Vec<Typed>, negated: bool, context: &Context) -> Result<Typed> {
    if value.is_null_literal() {
        return Ok(Typed::literal(Value::Null));
    }
    if list.iter().any(|element| element.constant.is_none()) {
        list.insert(0, value);
        let found = in_expressions(Call::new("in", list, context))?;
        return if negated { resolve_scalar("not", vec![found], context) } else { Ok(found) };
    }
    let (data_type, nullable) = (value.data_type.non_nullable().clone(), value.data_type.is_nullable());
    let mut members = Vec::new();
    for element in list {
        members.extend(member(element, &data_type, context)?);
    }
    members.sort_unstable();
    members.dedup();
    if members.is_empty() || value.constant.is_some() {
        // DataFusion's empty list forgets NULLs.
        let truth = value.constant.as_ref().is_some_and(|value| members.contains(value)) != negated;
        let call = Call::new(if truth { "alwaysTrue" } else { "alwaysFalse" }, vec![value], context);
        return call.returns_truth(move |input| Ok(all(truth, input.rows)));
    }
    let key = |value: Typed| -> Result<Expr> {
        Ok(if data_type.is_float() { float_key(value, context)? } else { value }.expr)
    };
    let list = members.into_iter().map(|member| key(Typed::constant(member, data_type.clone())?));
    let list = InList::new(Box::new(key(value)?), list.collect::<Result<_>>()?, negated);
    Ok(Typed::from_predicate(Expr::InList(list), nullable))
}

/// The value of a type that an element of the list stands for, if any.
fn member(element: Typed, data_type: &DataType, context: &Context) -> Result<Option<Value>> {
    match (element.data_type.non_nullable(), data_type) {
        (_, DataType::String) | (DataType::DateTime(_), DataType::Date) => {
            Ok(cast(element, &data_type.clone().nullable(), context)?.constant.filter(|value| !value.is_null()))
        }
        _ => exact_value(&element, data_type, context),
    }
}

/// A float as an integer, with one for both zeros and one for all NaNs: in a set, NaN matches NaN.
fn float_key(value: Typed, context: &Context) -> Result<Typed> {
    let key = |number: f64| if number.is_nan() { u64::MAX } else { (number + 0.0).to_bits() };
    Call::new("floatKey", vec![value], context).returns(DataType::UInt64, move |input| Ok(input.map(key)))
}

/// Whether the first argument equals any other.
fn in_expressions(mut call: Call) -> Result<Typed> {
    let comparators = comparators(&mut call)?;
    let result = DataType::UInt8.nullable_if(call.args[0].data_type.is_nullable());
    call.seeing_nulls().returns(result, move |input| {
        let (value, rows) = (input.arg(0), input.rows);
        let found = comparators.iter().zip(&input.args[1..]).fold(all(false, rows), |found, (comparator, element)| {
            &found | &(&comparator.test(Operator::Eq, value, element, rows) & &element.is_not_null(rows))
        });
        set_nulls(input.map_rows(|row| u8::from(found.value(row))), value.nulls(rows))
    })
}

/// Prepares to compare the first argument with each of the others.
pub fn comparators(call: &mut Call) -> Result<Vec<Comparator>> {
    let others = 1..call.args.len();
    let comparator = |index| {
        adapt_constant(call, index, 0)?;
        Comparator::new(call, 0, index)
    };
    others.map(comparator).collect()
}
