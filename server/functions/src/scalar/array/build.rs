//! Making arrays out of values, and reading one item.

use std::{iter::repeat_n, ops::Range};

use arrow::{array::ArrayRef, buffer::OffsetBuffer, datatypes::DataType as ArrowType};
use rafthouse_types::{DataType, Result, Value, bail, error, nested};

use super::{ARRAY, ARRAY_OR_MAP, Family, Found, cast_all, integers, search, unless_null};
use crate::{
    Typed,
    call::Call,
    common_supertype,
    input::Input,
    lists::{Lists, Picks, check_items, index_in, item_type, pick_one},
    number,
    parameter::{ANY, INTEGER},
    supertype::unify,
};

pub fn register(family: &mut Family) {
    family
        .add("array", &[ANY.repeated()], "`[x, ...]`, of the values' common type", array)
        .sees_nulls()
        .sees_wrappers();
    let parameters = &[ARRAY_OR_MAP, ANY.named("position")];
    let summary = "`array[position]`, from the end if negative, or `map[key]`. The type's default if there is none";
    family.add("arrayElement", parameters, summary, |call| unless_null(call, |call| element(call, false))).sees_nulls();
    let summary = "`arrayElement`, but NULL if there is none";
    family
        .add("arrayElementOrNull", parameters, summary, |call| unless_null(call, |call| element(call, true)))
        .sees_nulls();
    let parameters = &[INTEGER.named("start"), INTEGER.named("end").optional(), INTEGER.named("step").optional()];
    family
        .add("range", parameters, "The integers from `start` to before `end`. A lone argument is `end`", range)
        .sees_nulls();
    family.add("arrayWithConstant", &[INTEGER.named("length"), ANY], "That many copies of `x`", copies).sees_nulls();
    family.add("arrayEnumerate", &[ARRAY], "`[1, 2, ..., length]`", |call| {
        call.returns(DataType::array(DataType::UInt32), |input| {
            let lists = Lists::expanded(input.arg(0), input.rows)?;
            let positions = lists.offsets.lengths().flat_map(|length| 1..=length as u32);
            Ok(lists.with_items(number::array(positions.collect::<Vec<_>>())))
        })
    });
    let names = "UInt8 UInt16 UInt32 UInt64 Int8 Int16 Int32 Int64 Float32 Float64 Date DateTime String";
    for name in names.split(' ') {
        family.add(&format!("emptyArray{name}"), &[], &format!("`[]` as an Array({name})"), move |_| {
            Typed::constant(Value::List(Vec::new()), DataType::array(DataType::parse(name)?))
        });
    }
}

fn array(mut call: Call) -> Result<Typed> {
    if call.args.is_empty() {
        return Typed::constant(Value::List(Vec::new()), DataType::array(DataType::Nothing));
    }
    let item;
    (call.args, item) = unify(call.args, call.context)?;
    call.returns(DataType::array(item), |input| {
        let sources: Vec<_> = input.args.iter().map(|arg| &arg.0).collect();
        Picks::lists(&sources, input.rows, |row, picks| {
            input.args.iter().enumerate().try_for_each(|(source, arg)| picks.add(source, [index_in(arg, row)]))
        })
    })
}

fn element(call: Call, or_null: bool) -> Result<Typed> {
    if call.args[1].is_null_literal() {
        return Ok(Typed::literal(Value::Null));
    }
    let item = match call.type_of(0) {
        DataType::Map(_, value) => (**value).clone(),
        array => item_type(array),
    };
    let nullable = (or_null || call.args[1].data_type.is_nullable()) && item.can_be_nullable();
    let (missing, result) = (item.clone().nullable_if(or_null && nullable), item.nullable_if(nullable));
    // A missing Enum is the number 0, if that has a name.
    let missing = match &missing {
        DataType::Enum(names) if names.name_of(0).is_some() => number::integer(true, number::width(&missing)),
        _ => missing,
    };
    if matches!(call.type_of(0), DataType::Map(..)) {
        return search(call, Found::Value { missing, result });
    }
    INTEGER.check(call.name, 1, &call.args[1])?;
    let is_zero = call.type_of(1).is_unsigned_integer() && call.constant(1).and_then(Value::as_u64) == Some(0);
    if is_zero && !or_null && call.constant(0).is_none() {
        return call.refused(result, || error!(ZERO_ARRAY_OR_TUPLE_INDEX, "The positions in an array count from 1"));
    }
    call.returns(result, move |input| {
        let (lists, positions) = (Lists::of(input.arg(0)), integers(input, 1));
        let indexes = (0..input.rows).map(|row| at_position(lists.at(row), positions(row)?));
        let items = pick_one(&lists.items, &missing, indexes)?;
        if nullable { input.with_nulls(items) } else { Ok(items) }
    })
}

fn at_position(mut items: Range<usize>, position: i64) -> Option<usize> {
    let skipped = (position.unsigned_abs() as usize).checked_sub(1)?;
    if position > 0 { items.nth(skipped) } else { items.nth_back(skipped) }
}

fn range(mut call: Call) -> Result<Typed> {
    if call.args.iter().any(Typed::is_null_literal) {
        return Ok(Typed::literal(Value::Null));
    }
    let item = common_supertype(&call.args.iter().map(|arg| arg.data_type.non_nullable().clone()).collect::<Vec<_>>())?;
    let target = item.clone().nullable_if(call.any_nullable());
    cast_all(&mut call, &target)?;
    let arrow_type = item.to_arrow();
    call.may_fail(true).returns(DataType::array(item), move |input| ranges(input, &arrow_type))
}

fn ranges(input: &Input, item: &ArrowType) -> Result<ArrayRef> {
    if input.args.iter().any(|arg| arg.nulls(input.rows).is_some()) {
        bail!(BAD_ARGUMENTS, "An argument of function range is NULL");
    }
    let args: Vec<_> = input.args.iter().map(|arg| arg.numbers::<i64>()).collect();
    let widen = |bits: i64| if *item == ArrowType::UInt64 { i128::from(bits as u64) } else { bits.into() };
    let (mut items, mut lengths) = (Vec::<i64>::new(), Vec::with_capacity(input.rows));
    for row in 0..input.rows {
        let arg = |index: usize| args.get(index).map(|numbers| widen(numbers.at(row)));
        let (start, end) = if args.len() == 1 { (None, arg(0)) } else { (arg(0), arg(1)) };
        let (start, end, step) = (start.unwrap_or(0), end.unwrap_or(0), arg(2).unwrap_or(1));
        if step == 0 {
            bail!(ARGUMENT_OUT_OF_BOUND, "The step of function range is zero");
        }
        let length = ((end - start + step - step.signum()) / step).clamp(0, usize::MAX as i128) as usize;
        check_items(items.len(), length, size_of::<i64>())?;
        items.extend((0..length as i64).map(|index| (start as i64).wrapping_add(index.wrapping_mul(step as i64))));
        lengths.push(length);
    }
    let items = number::convert(&number::array(items), item);
    Ok(nested::list(OffsetBuffer::from_lengths(lengths), items))
}

fn copies(call: Call) -> Result<Typed> {
    if call.args[0].data_type.is_nullable() {
        return Err(call.illegal_types());
    }
    let result = DataType::array(call.args[1].data_type.clone());
    call.may_fail(true).returns(result, |input| {
        let (lengths, value) = (integers(input, 0), input.arg(1));
        Picks::lists(&[&value.0], input.rows, |row, picks| {
            let Ok(length) = usize::try_from(lengths(row).unwrap_or(0)) else {
                bail!(TOO_LARGE_ARRAY_SIZE, "The length given to function arrayWithConstant is negative");
            };
            picks.add(0, repeat_n(index_in(value, row), length))
        })
    })
}
