//! States that grow with their input: a set or a list for each group.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, LargeBinaryArray},
    buffer::{OffsetBuffer, ScalarBuffer},
    datatypes::ArrowNativeType,
};
use datafusion_expr::EmitTo;
use rafthouse_types::{DataType, Result};

use super::{
    Plan,
    states::{Rows, States},
};

pub trait Collection: Default + Send + Sync + 'static {
    type Item: ArrowNativeType;

    fn insert(&mut self, item: Self::Item);

    /// Appends the partial state. It lives only as long as its query, so it has no version.
    fn write(&self, bytes: &mut Vec<u8>);

    /// Adds what [`Collection::write`] wrote.
    fn merge(&mut self, bytes: &[u8]);

    fn heap_bytes(&self) -> usize;
}

/// `items` gives one item for each row of the arguments, and `finish` one result for each collection.
pub fn plan<C: Collection>(
    result: DataType,
    items: fn(&[ArrayRef]) -> ScalarBuffer<C::Item>,
    finish: impl Fn(Vec<C>) -> ArrayRef + Send + Sync + 'static,
) -> Result<Plan> {
    let finish: Finish<C> = Arc::new(finish);
    Plan::new(result, move || Collections { groups: Vec::new(), item_bytes: 0, items, finish: finish.clone() })
}

type Finish<C> = Arc<dyn Fn(Vec<C>) -> ArrayRef + Send + Sync>;

struct Collections<C: Collection> {
    groups: Vec<C>,
    /// The sum of the collections' own `heap_bytes`.
    item_bytes: usize,
    items: fn(&[ArrayRef]) -> ScalarBuffer<C::Item>,
    finish: Finish<C>,
}

impl<C: Collection> Collections<C> {
    #[inline]
    fn change(&mut self, group: usize, change: impl FnOnce(&mut C)) {
        let collection = &mut self.groups[group];
        let before = collection.heap_bytes();
        change(collection);
        self.item_bytes = self.item_bytes - before + collection.heap_bytes();
    }

    fn take(&mut self, groups: EmitTo) -> Vec<C> {
        let taken = groups.take_needed(&mut self.groups);
        self.item_bytes -= taken.iter().map(C::heap_bytes).sum::<usize>();
        taken
    }
}

impl<C: Collection> States for Collections<C> {
    fn resize(&mut self, groups: usize) {
        self.groups.resize_with(groups, C::default);
    }

    fn add(&mut self, args: &[ArrayRef], rows: Rows) {
        let items = (self.items)(args);
        rows.for_each(|row, group| self.change(group, |collection| collection.insert(items[row])));
    }

    fn merge(&mut self, partials: &[ArrayRef], rows: Rows) {
        let partials = partials[0].as_binary::<i64>();
        rows.for_each(|row, group| self.change(group, |collection| collection.merge(partials.value(row))));
    }

    fn partial(&mut self, groups: EmitTo) -> Vec<ArrayRef> {
        let (mut bytes, mut ends) = (Vec::new(), vec![0]);
        for collection in self.take(groups) {
            collection.write(&mut bytes);
            ends.push(bytes.len() as i64);
        }
        vec![Arc::new(LargeBinaryArray::new(OffsetBuffer::new(ends.into()), bytes.into(), None))]
    }

    fn finish(&mut self, groups: EmitTo) -> ArrayRef {
        let collections = self.take(groups);
        (self.finish)(collections)
    }

    fn heap_bytes(&self) -> usize {
        self.groups.capacity() * size_of::<C>() + self.item_bytes
    }
}

/// Appends numbers in the machine's layout.
pub fn write_items<T: ArrowNativeType>(bytes: &mut Vec<u8>, items: impl Iterator<Item = T>) {
    use arrow::datatypes::ToByteSlice;
    items.for_each(|item| bytes.extend_from_slice(item.to_byte_slice()));
}

/// Reads what [`write_items`] wrote.
pub fn read_items<T: ArrowNativeType>(bytes: &[u8]) -> impl ExactSizeIterator<Item = T> {
    // SAFETY: each chunk has the size of a `T`, and every bit pattern is a value of Arrow's native types.
    bytes.chunks_exact(size_of::<T>()).map(|chunk| unsafe { chunk.as_ptr().cast::<T>().read_unaligned() })
}
