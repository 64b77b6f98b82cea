//! The Arrow arrays that hold Array, Map and Tuple. Arrow compares field names and nullability, so all are made here.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, ListArray, StructArray},
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::{DataType as ArrowType, Field, FieldRef, Fields},
    downcast_primitive_array,
};

use crate::{Result, error};

pub(crate) fn item_field(item: ArrowType) -> FieldRef {
    Arc::new(Field::new("item", item, true))
}

pub(crate) fn element_fields(elements: impl Iterator<Item = ArrowType>) -> Fields {
    elements.zip(1usize..).map(|(element, position)| Field::new(position.to_string(), element, true)).collect()
}

/// An Array, or a Map if the items are pairs. Panics if the offsets reach past the items.
pub fn list(offsets: OffsetBuffer<i32>, items: ArrayRef) -> ArrayRef {
    Arc::new(ListArray::new(item_field(items.data_type().clone()), offsets, items, None))
}

/// Panics unless every element has `rows` rows.
pub fn tuple(elements: Vec<ArrayRef>, rows: usize) -> ArrayRef {
    nullable_tuple(elements, rows, None)
}

/// A `Nullable(Tuple(..))`.
pub fn nullable_tuple(elements: Vec<ArrayRef>, rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    let fields = element_fields(elements.iter().map(|element| element.data_type().clone()));
    Arc::new(StructArray::try_new_with_length(fields, elements, nulls, rows).expect("elements of equal length"))
}

/// A list's offsets, counted from 0, and just the items that they cover.
pub fn parts(list: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let list = list.as_list::<i32>();
    let offsets = list.offsets();
    let (first, last) = (offsets[0], offsets[list.len()]);
    let items = list.values().slice(first as usize, (last - first) as usize);
    match first {
        0 => (offsets.clone(), items),
        _ => (OffsetBuffer::new(offsets.iter().map(|offset| offset - first).collect()), items),
    }
}

/// The values of an array of numbers as they lie in memory, and the width of each.
pub fn number_bytes(array: &dyn Array) -> Option<(&[u8], usize)> {
    let bytes = downcast_primitive_array!(array => array.values().inner().as_slice(), _ => return None);
    Some((bytes, array.data_type().primitive_width()?))
}

/// What a string and an array take besides their bytes and items.
#[derive(Clone, Copy)]
pub struct Overhead {
    pub string: usize,
    pub list: usize,
}

/// The bytes of some rows, with nothing shared between them.
pub fn size(array: &dyn Array, rows: Range<usize>, overhead: Overhead) -> usize {
    match array.data_type() {
        ArrowType::BinaryView => {
            array.as_binary_view().views()[rows].iter().map(|&view| overhead.string + view as u32 as usize).sum()
        }
        ArrowType::List(_) => {
            let list = array.as_list::<i32>();
            let items = list.offsets()[rows.start] as usize..list.offsets()[rows.end] as usize;
            rows.len() * overhead.list + size(list.values(), items, overhead)
        }
        ArrowType::Struct(_) => array.as_struct().columns().iter().map(|it| size(it, rows.clone(), overhead)).sum(),
        other => rows.len() * other.primitive_width().unwrap_or(0),
    }
}

/// The [`size`] of all rows, leaving out the views of strings.
pub fn value_bytes(array: &dyn Array) -> usize {
    size(array, 0..array.len(), Overhead { string: 0, list: size_of::<i32>() })
}

/// Replaces each array of numbers or strings, at any depth. `change` keeps an array's length.
pub fn map_leaves(array: &ArrayRef, change: &dyn Fn(&ArrayRef) -> ArrayRef) -> ArrayRef {
    match array.data_type() {
        ArrowType::List(_) if array.null_count() == 0 => {
            let (offsets, items) = parts(array);
            list(offsets, map_leaves(&items, change))
        }
        ArrowType::Struct(_) => {
            let elements = array.as_struct().columns().iter().map(|element| map_leaves(element, change));
            nullable_tuple(elements.collect(), array.len(), array.nulls().cloned())
        }
        _ => change(array),
    }
}

/// A count of items as an offset, which limits the items of all the arrays in one batch.
#[inline]
pub fn offset(items: impl TryInto<i32>) -> Result<i32> {
    items.try_into().map_err(|_| error!(TOO_LARGE_ARRAY_SIZE, "The arrays of one block hold over {} items", i32::MAX))
}
