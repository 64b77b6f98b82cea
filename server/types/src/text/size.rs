//! Weighs the text of values before it is written. A writer cannot stop inside a value, and an array's text may be
//! thousands of times its size: each item repeats the name of its Enum value, and in JSON those of its tuple's elements.

use std::ops::Range;

use arrow::{
    array::{Array, AsArray},
    datatypes::{Int8Type, Int16Type},
};

use crate::DataType;

/// A separator and a pair of quotes or brackets.
const PUNCTUATION_BYTES: usize = 3;
/// An Enum with no longer name is weighed without a look at its values.
const SHORT_NAME_BYTES: usize = 64;

type Weigh = fn(&DataType, &dyn Array, Range<usize>) -> usize;

/// About the most that a format writes for a column.
pub fn text_bytes(data_type: &DataType, array: &dyn Array) -> usize {
    sum(data_type, array, 0..array.len(), |data_type, array, rows| {
        rows.len() * PUNCTUATION_BYTES + names(data_type, array, rows.clone()) + values(data_type, array, rows)
    })
}

/// The part of [`text_bytes`] that comes from the type, and so is not in the column's size. Quick to find.
pub fn name_bytes(data_type: &DataType, array: &dyn Array) -> usize {
    sum(data_type, array, 0..array.len(), names)
}

/// Of the rows themselves, and of all that they are made of.
fn sum(data_type: &DataType, array: &dyn Array, rows: Range<usize>, weigh: Weigh) -> usize {
    let within = match (data_type.non_nullable(), data_type.item_type()) {
        (DataType::Tuple(elements), _) => {
            let arrays = elements.iter().zip(array.as_struct().columns());
            arrays.map(|(element, array)| sum(&element.data_type, array, rows.clone(), weigh)).sum()
        }
        (_, Some(item)) => {
            let list = array.as_list::<i32>();
            sum(&item, list.values(), list.offsets()[rows.start] as usize..list.offsets()[rows.end] as usize, weigh)
        }
        _ => 0,
    };
    within + weigh(data_type.non_nullable(), array, rows)
}

fn names(data_type: &DataType, array: &dyn Array, rows: Range<usize>) -> usize {
    match data_type {
        DataType::Tuple(elements) => {
            let names = elements.iter().filter_map(|element| element.name.as_ref());
            rows.len() * names.map(|name| escaped(name.as_bytes()) + PUNCTUATION_BYTES).sum::<usize>()
        }
        DataType::Enum(names) => {
            let sizes: Vec<_> = names.items().iter().map(|(name, _)| escaped(name)).collect();
            let longest = sizes.iter().copied().max().unwrap_or(0);
            if longest <= SHORT_NAME_BYTES {
                return rows.len() * longest;
            }
            let size = |value: i16| names.items().binary_search_by_key(&value, |it| it.1).map_or(0, |at| sizes[at]);
            match names.bits() {
                8 => array.as_primitive::<Int8Type>().values()[rows].iter().map(|&value| size(value.into())).sum(),
                _ => array.as_primitive::<Int16Type>().values()[rows].iter().map(|&value| size(value)).sum(),
            }
        }
        _ => 0,
    }
}

fn values(data_type: &DataType, array: &dyn Array, rows: Range<usize>) -> usize {
    let widest = match data_type {
        DataType::String | DataType::FixedString(_) | DataType::AggregateFunction(_) => {
            let strings = array.as_binary_view();
            return rows.map(|row| escaped(strings.value(row))).sum();
        }
        DataType::Uuid | DataType::Ipv6 => 39,
        DataType::Date | DataType::Date32 => 10,
        DataType::DateTime(_) | DataType::DateTime64 { .. } => 30,
        DataType::Bool | DataType::Nothing => 5,
        _ => 3 * array.data_type().primitive_width().unwrap_or(0),
    };
    rows.len() * widest
}

/// In JSON, which takes the most.
fn escaped(text: &[u8]) -> usize {
    let bytes = |&byte: &u8| match byte {
        ..b' ' => 6,
        b'"' | b'\'' | b'\\' | b'/' => 2,
        _ => 1,
    };
    text.iter().map(bytes).sum()
}
