//! Choosing between values, and handling NULLs.
//!
//! Computing every branch and then picking is the faster way. A branch that may fail goes into DataFusion's CASE
//! instead, which evaluates it only for the rows that take it.

use std::cmp::Ordering;

use arrow::{
    array::{Array, ArrayRef},
    buffer::{BooleanBuffer, NullBuffer},
};
use datafusion_expr::{Expr, Operator, expr::Case, lit};
use rafthouse_types::{DataType, Result, Value, bail, error};

use super::{
    Family,
    array::{Order, keys},
    cast,
    constants::adapt_constant,
    set::comparators,
};
use crate::{
    Typed,
    call::Call,
    compare::Comparator,
    input::{Arg, Input, all, choose, set_nulls},
    number,
    parameter::{ANY, CONDITION, NUMERIC, is_text},
    resolve_scalar,
    supertype::{low_cardinality, nullable, unify},
    udf::{may_fail, repeat},
};

pub fn register(family: &mut Family) {
    let (then, otherwise) = (ANY.named("then"), ANY.named("else"));
    let summary = "`condition ? then : else`. NULL counts as false, and the branch not taken raises no error";
    family.add("if", &[CONDITION, then, otherwise], summary, multi_if).sees_nulls().sees_wrappers().any_case();
    let summary = "`CASE WHEN condition THEN then ... ELSE else END`";
    family
        .add("multiIf", &[CONDITION, then, otherwise, ANY.repeated()], summary, multi_if)
        .sees_nulls()
        .sees_wrappers();
    let parameters = &[ANY, ANY.named("when"), then, otherwise, ANY.repeated()];
    let summary = "`CASE x WHEN when THEN then ... ELSE else END`. NULL matches NULL";
    family.add("caseWithExpression", parameters, summary, case).sees_nulls();
    family.add("coalesce", &[ANY.repeated()], "The first argument that is not NULL", coalesce).sees_nulls().any_case();
    family.add("ifNull", &[ANY, otherwise], "`x`, or `else` where it is NULL", coalesce).sees_nulls().any_case();
    family.add("nullIf", &[ANY, ANY.named("y")], "`x`, or NULL where it equals `y`", null_if).sees_nulls().any_case();
    family.add("assumeNotNull", &[ANY], "`x` without Nullable; NULL becomes 0 or `''`", assume_not_null).sees_nulls();
    family
        .add("toNullable", &[ANY], "`x` as a Nullable", |mut call| {
            let target = nullable(call.args[0].data_type.clone())?;
            cast(call.args.remove(0), &target, call.context)
        })
        .sees_nulls();
    let parameters = &[NUMERIC.named("x"), NUMERIC.named("else")];
    family.add("ifNotFinite", parameters, "`x`, or `else` where it is infinite or NaN", if_not_finite).sees_nulls();
    let summary = "`x`, or the nearer bound if it lies outside them";
    family.add("clamp", &[ANY, ANY.named("min"), ANY.named("max")], summary, clamp);
    for (name, order) in [("greatest", Ordering::Greater), ("least", Ordering::Less)] {
        let summary = format!("The {name} argument, leaving out NULL and NaN");
        family.add(name, &[ANY, ANY.repeated()], &summary, move |call| extreme(call, order)).sees_nulls().any_case();
    }
}

/// Splits `when, then, when, then, ..., else` into the `when`s and the others.
fn split_branches(name: &str, mut args: Vec<Typed>) -> Result<(Vec<Typed>, Vec<Typed>)> {
    if args.len().is_multiple_of(2) {
        bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function {name} needs pairs of arguments, and then one for ELSE");
    }
    let otherwise = args.pop();
    let (mut whens, mut branches) = (Vec::new(), Vec::new());
    for (index, arg) in args.into_iter().enumerate() {
        if index.is_multiple_of(2) { whens.push(arg) } else { branches.push(arg) }
    }
    branches.extend(otherwise);
    Ok((whens, branches))
}

/// `branches` has one more element than `whens`: the ELSE.
fn lazy_case(operand: Option<Expr>, whens: Vec<Expr>, mut branches: Vec<Typed>, result: DataType) -> Typed {
    let otherwise = branches.pop().map(|branch| Box::new(branch.into_column()));
    let pairs = whens.into_iter().zip(branches).map(|(when, then)| (Box::new(when), Box::new(then.into_column())));
    Typed::new(Expr::Case(Case::new(operand.map(Box::new), pairs.collect(), otherwise)), result)
}

/// Beside a string of another type, a FixedString becomes a String with its zero bytes, which a cast would drop.
fn keep_padding(branches: &mut [Typed]) {
    let types = || branches.iter().map(|branch| branch.data_type.non_nullable());
    if types().all(is_text) && types().any(|own| own != branches[0].data_type.non_nullable()) {
        for branch in branches {
            branch.data_type = DataType::String.nullable_if(branch.data_type.is_nullable());
        }
    }
}

/// As in ClickHouse, a choice among constant strings is LowCardinality.
pub fn among_constants(choice: Typed, all_constant: bool) -> Typed {
    let is_low = all_constant && choice.constant.is_none() && *choice.data_type.non_nullable() == DataType::String;
    if is_low { Typed { data_type: low_cardinality(choice.data_type), ..choice } } else { choice }
}

fn multi_if(mut call: Call) -> Result<Typed> {
    call.args.iter_mut().for_each(|arg| arg.data_type = arg.data_type.plain());
    let branches = || call.args.iter().skip(1).step_by(2).chain(call.args.last());
    let is_string = |branch: &Typed| matches!(branch.data_type.non_nullable(), DataType::String | DataType::Nothing);
    let is_choice = branches().all(|branch| branch.constant.is_some() && is_string(branch))
        && branches().any(|branch| branch.constant != call.args[1].constant);
    // ClickHouse makes an `if` of a lone condition that it has not folded.
    if call.name == "if" || (call.args.len() == 3 && !call.all_constant()) {
        keep_padding(&mut call.args[1..]);
    }
    Ok(among_constants(choose_branch(call)?, is_choice))
}

fn choose_branch(call: Call) -> Result<Typed> {
    let (all_conditions, all_branches) = split_branches(call.name, call.args)?;
    for (index, condition) in all_conditions.iter().enumerate() {
        CONDITION.check(call.name, 2 * index, condition)?;
    }
    let (all_branches, result) = unify(all_branches, call.context)?;

    let (mut conditions, mut branches) = (Vec::new(), Vec::new());
    for (condition, branch) in all_conditions.into_iter().chain([Typed::literal(1u8)]).zip(all_branches) {
        if condition.truth() == Some(true) {
            branches.push(branch);
            break;
        }
        if condition.constant.is_none() && !condition.is_null_literal() {
            let data_type = condition.data_type.clone();
            conditions.push(Typed::new(condition.into_predicate()?, data_type));
            branches.push(branch);
        }
    }
    if conditions.is_empty() {
        return cast(branches.remove(0), &result, call.context);
    }
    if conditions[1..].iter().chain(&branches).any(|arg| may_fail(&arg.expr)) {
        return Ok(lazy_case(None, conditions.into_iter().map(|condition| condition.expr).collect(), branches, result));
    }
    let count = conditions.len();
    conditions.extend(branches);
    Call::new("multiIf", conditions, call.context).seeing_nulls().returns(result, move |input| {
        let pairs = input.args[..count].iter().zip(&input.args[count..]);
        let otherwise = input.arg(2 * count).clone();
        let pick = |otherwise, (when, then): (&Arg, _)| choose(&when.is_true(input.rows), then, &otherwise);
        Ok(pairs.rev().try_fold(otherwise, pick)?.0)
    })
}

fn case(mut call: Call) -> Result<Typed> {
    let context = call.context;
    let (whens, branches) = split_branches(call.name, call.args.split_off(1))?;
    let (mut branches, result) = unify(branches, context)?;
    let count = whens.len() as u32;
    call.args.extend(whens);
    let comparators = comparators(&mut call)?;
    let taken = call.returns(DataType::UInt32, move |input| {
        let mut taken = vec![count; input.rows];
        for (index, comparator) in comparators.iter().enumerate().rev() {
            let matches = comparator.same(input.arg(0), input.arg(index + 1), input.rows);
            matches.set_indices().for_each(|row| taken[row] = index as u32);
        }
        Ok(number::array::<u32>(taken))
    })?;
    match taken.constant.and_then(|index| index.as_u64()) {
        Some(index) => cast(branches.swap_remove(index as usize), &result, context),
        None => Ok(lazy_case(Some(taken.expr), (0..count).map(lit).collect(), branches, result)),
    }
}

fn coalesce(mut call: Call) -> Result<Typed> {
    let context = call.context;
    call.args.retain(|arg| !arg.is_null_literal());
    let never_null = call.args.iter().position(|arg| !arg.data_type.is_nullable());
    call.args.truncate(never_null.map_or(usize::MAX, |index| index + 1));
    if call.args.len() < 2 {
        return Ok(call.args.pop().unwrap_or_else(|| Typed::literal(Value::Null)));
    }
    keep_padding(&mut call.args);
    let (mut args, supertype) = unify(call.args, context)?;
    let result = supertype.non_nullable().clone().nullable_if(never_null.is_none());
    if args[1..].iter().any(|arg| may_fail(&arg.expr)) {
        let last = args.pop();
        let whens = args.iter().map(|arg| Ok(repeat(&arg.expr)?.is_not_null())).collect::<Result<_>>()?;
        let branches = args.into_iter().map(|arg| resolve_scalar("assumeNotNull", vec![arg], context));
        return Ok(lazy_case(None, whens, branches.chain(last.map(Ok)).collect::<Result<_>>()?, result));
    }
    call.args = args;
    call.returns(result, |input| reduce(input, |first, next| choose(&first.is_not_null(input.rows), first, next)))
}

fn reduce(input: &Input, combine: impl Fn(&Arg, &Arg) -> Result<Arg>) -> Result<ArrayRef> {
    input.args[1..].iter().try_fold(input.arg(0).clone(), |so_far, next| combine(&so_far, next))?.expand(input.rows)
}

fn null_if(mut call: Call) -> Result<Typed> {
    adapt_constant(&mut call, 1, 0)?;
    let comparator = Comparator::new(&call, 0, 1)?;
    let result = nullable(call.args[0].data_type.clone())?;
    call.returns(result, move |input| {
        let (value, other, rows) = (input.arg(0), input.arg(1), input.rows);
        let equal = &comparator.test(Operator::Eq, value, other, rows) & &other.is_not_null(rows);
        set_nulls(value.expand(rows)?, Some(NullBuffer::new(&value.is_not_null(rows) & &!&equal)))
    })
}

fn assume_not_null(call: Call) -> Result<Typed> {
    let result = call.type_of(0).clone();
    if result == DataType::Nothing {
        bail!(ILLEGAL_COLUMN, "Function assumeNotNull cannot make a value of type Nothing");
    }
    // What a NULL's slot holds may differ between replicas, so it must not show.
    let default = Arg(result.default_value().to_array(&result, 1)?);
    call.returns(result, move |input| match input.arg(0).nulls(input.rows) {
        Some(nulls) => Ok(choose(nulls.inner(), input.arg(0), &default)?.0),
        None => set_nulls(input.arg(0).expand(input.rows)?, None),
    })
}

fn if_not_finite(mut call: Call) -> Result<Typed> {
    let result;
    (call.args, result) = unify(call.args, call.context)?;
    call.returns(result, move |input| {
        let (numbers, rows) = (input.arg(0).numbers::<f64>(), input.rows);
        let finite = &input.test_rows(|row| numbers.at(row).is_finite()) & &input.arg(0).is_not_null(rows);
        Ok(choose(&finite, input.arg(0), input.arg(1))?.0)
    })
}

fn clamp(mut call: Call) -> Result<Typed> {
    let result;
    (call.args, result) = unify(call.args, call.context)?;
    let comparator = Comparator::new(&call, 0, 0)?;
    call.may_fail(true).returns(result, move |input| {
        let [value, least, most] = [0, 1, 2].map(|index| input.arg(index));
        let less = |a, b| comparator.truth(Operator::Lt, a, b, input.rows).yes;
        if less(most, least).count_set_bits() > 0 {
            bail!(BAD_ARGUMENTS, "The lower bound of function clamp is above the upper one");
        }
        Ok(choose(&less(value, least), least, &choose(&less(most, value), most, value)?)?.0)
    })
}

fn extreme(mut call: Call, order: Ordering) -> Result<Typed> {
    if let [a, b] = &call.args[..] {
        // Two numbers follow the rules of arithmetic.
        match (a.data_type.non_nullable().clone(), b.data_type.non_nullable().clone()) {
            (a, b) if a.is_float() || b.is_float() => (0..2).try_for_each(|index| call.floats(index))?,
            (decimal @ DataType::Decimal { .. }, b) if b.is_integer() => call.cast_argument(1, decimal)?,
            (a, decimal @ DataType::Decimal { .. }) if a.is_integer() => call.cast_argument(0, decimal)?,
            _ => {}
        }
    }
    let are_two_numbers =
        !call.any_nullable() && matches!(&call.args[..], [a, b] if a.data_type.is_number() && b.data_type.is_number());
    if let [a, b] = &call.args[..]
        && are_two_numbers
        && a.data_type != b.data_type
        && [a, b].iter().all(|arg| matches!(arg.data_type.non_nullable(), DataType::UInt64 | DataType::Int64))
    {
        return extreme_of_opposite_signs(call, order);
    }
    let mismatch = are_two_numbers.then(|| match (0..2).all(|index| call.type_of(index).is_integer()) {
        true => error!(NOT_IMPLEMENTED, "Function {} would give an Int128, which is not supported", call.name),
        false => call.illegal_types(),
    });
    let result;
    (call.args, result) = unify(call.args, call.context).map_err(|cause| mismatch.unwrap_or(cause))?;
    let result = if are_two_numbers && result == DataType::Bool { DataType::UInt8 } else { result };
    if result.non_nullable().is_composite() {
        return extreme_of_composites(call, order, result);
    }
    if are_two_numbers {
        // Of 0 and -0, the second wins.
        call.args.reverse();
    }
    let comparator = Comparator::new(&call, 0, 0)?;
    let is_float = result.non_nullable().is_float();
    call.returns(result, move |input| {
        reduce(input, |best, next| {
            let mut beaten = all(false, input.rows);
            if is_float {
                beaten = comparator.test(Operator::NotEq, best, best, input.rows);
            }
            choose(&replaces(&comparator, order, next, best, &beaten), next, best)
        })
    })
}

/// Inside an array or a tuple too, NULL and NaN lose to any value.
fn extreme_of_composites(call: Call, order: Ordering, result: DataType) -> Result<Typed> {
    let order = if order.is_lt() { Order::Ascending } else { Order::Descending };
    call.returns(result, move |input| {
        reduce(input, |best, next| {
            let (of_best, of_next) = (keys(&[&best.0], order)?, keys(&[&next.0], order)?);
            choose(&input.test_rows(|row| of_next.row(next.index(row)) < of_best.row(best.index(row))), next, best)
        })
    })
}

/// The rows in which `next` is not NULL, and `best` is NULL, further from the wanted end, or `beaten` anyway.
fn replaces(comparator: &Comparator, order: Ordering, next: &Arg, best: &Arg, beaten: &BooleanBuffer) -> BooleanBuffer {
    let rows = beaten.len();
    let better = comparator.test(if order.is_lt() { Operator::Lt } else { Operator::Gt }, next, best, rows);
    &(&(&better | beaten) | &!&best.is_not_null(rows)) & &next.is_not_null(rows)
}

/// UInt64 and Int64 have no supertype, but the greater of the two fits the first, and the lesser the second.
fn extreme_of_opposite_signs(call: Call, order: Ordering) -> Result<Typed> {
    let result = if order.is_lt() { DataType::Int64 } else { DataType::UInt64 };
    let (comparator, target) = (Comparator::new(&call, 0, 1)?, result.to_arrow());
    let result = result.nullable_if(call.any_nullable());
    call.returns(result, move |input| {
        let convert = |arg: &Arg| Arg(number::convert_with_nulls(&arg.0, &target, arg.0.logical_nulls()));
        let (first, second) = (input.arg(0), input.arg(1));
        let taken = replaces(&comparator, order, second, first, &all(false, input.rows));
        Ok(choose(&taken, &convert(second), &convert(first))?.0)
    })
}
