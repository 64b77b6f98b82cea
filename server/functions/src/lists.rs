//! Array and Map arguments as kernels read them, and the means to build such columns.

use std::{borrow::Cow, ops::Range};

use arrow::{
    array::{Array, ArrayRef, AsArray, UInt32Array},
    buffer::OffsetBuffer,
};
use rafthouse_types::{DataType, Result, Value, bail, nested};

use crate::{
    copying::{interleave, interleave_items, take},
    input::Arg,
    memory::admit,
};

/// The most items that one call may make for a batch.
const MAX_BATCH_ITEMS: usize = 1 << 26;

/// An argument's arrays, read by row whether or not it is constant.
#[derive(Clone)]
pub struct Lists {
    /// From 0.
    pub offsets: OffsetBuffer<i32>,
    pub items: ArrayRef,
}

impl Lists {
    pub fn of(arg: &Arg) -> Self {
        let (offsets, items) = nested::parts(&arg.0);
        Self { offsets, items }
    }

    /// With an array of its own for every row.
    pub fn expanded(arg: &Arg, rows: usize) -> Result<Self> {
        Ok(Self::of(&Arg(arg.expand(rows)?)))
    }

    /// The arrays of several arguments, which must have equal lengths in every row.
    pub fn aligned(args: &[Arg], rows: usize) -> Result<Vec<Self>> {
        let all = args.iter().map(|arg| Self::expanded(arg, rows)).collect::<Result<Vec<_>>>()?;
        if all.windows(2).any(|pair| pair[0].offsets != pair[1].offsets) {
            bail!(SIZES_OF_ARRAYS_DONT_MATCH, "The arrays passed to a function must have equal sizes");
        }
        Ok(all)
    }

    /// Whether one array serves all rows.
    pub fn is_shared(&self) -> bool {
        self.offsets.len() == 2
    }

    /// The indexes of a row's items.
    #[inline]
    pub fn at(&self, row: usize) -> Range<usize> {
        let row = if self.is_shared() { 0 } else { row };
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }

    /// Arrays of the same lengths with other items.
    pub fn with_items(&self, items: ArrayRef) -> ArrayRef {
        nested::list(self.offsets.clone(), items)
    }

    /// A Map's keys (0) or values (1).
    pub fn entries(&self, element: usize) -> Self {
        Self { offsets: self.offsets.clone(), items: self.items.as_struct().column(element).clone() }
    }

    /// A row's value once for each of the row's items. A constant stays one value.
    pub fn spread(&self, arg: &Arg) -> Result<Arg> {
        if arg.0.len() == 1 {
            return Ok(arg.clone());
        }
        let rows = self.offsets.lengths().enumerate().flat_map(|(row, length)| std::iter::repeat_n(row as u32, length));
        Ok(Arg(take(&arg.0, &UInt32Array::from_iter_values(rows))?))
    }
}

/// Whether a call may make `count` items, and then `more` of `item_bytes` each.
pub fn check_items(count: usize, more: usize, item_bytes: usize) -> Result<()> {
    let count = count.saturating_add(more);
    if count > MAX_BATCH_ITEMS {
        bail!(
            TOO_LARGE_ARRAY_SIZE,
            "A function would make more than {MAX_BATCH_ITEMS} array items for one batch of rows"
        );
    }
    admit(more * item_bytes)
}

/// The items chosen for a result, each as the index of a source column and an index in it.
pub struct Picks {
    items: Vec<(usize, usize)>,
}

impl Picks {
    /// Builds an array for each row from what `pick` adds. The sources have one type.
    pub fn lists(
        sources: &[&ArrayRef],
        rows: usize,
        mut pick: impl FnMut(usize, &mut Self) -> Result<()>,
    ) -> Result<ArrayRef> {
        let (mut picks, mut offsets) = (Self { items: Vec::new() }, Vec::with_capacity(rows + 1));
        offsets.push(0);
        for row in 0..rows {
            pick(row, &mut picks)?;
            offsets.push(picks.items.len() as i32);
        }
        Ok(nested::list(OffsetBuffer::new(offsets.into()), interleave_items(sources, &picks.items)?))
    }

    pub fn add(&mut self, source: usize, indexes: impl IntoIterator<Item = usize>) -> Result<()> {
        let indexes = indexes.into_iter();
        check_items(self.items.len(), indexes.size_hint().0, size_of::<(usize, usize)>())?;
        self.items.extend(indexes.map(|index| (source, index)));
        check_items(self.items.len(), 0, 0)
    }
}

/// Arrays of some of each row's own items, in the order that `select` gives their indexes.
pub fn select<I: IntoIterator<Item = usize>>(
    lists: &Lists,
    rows: usize,
    mut select: impl FnMut(usize, Range<usize>) -> I,
) -> Result<ArrayRef> {
    Picks::lists(&[&lists.items], rows, |row, picks| picks.add(0, select(row, lists.at(row))))
}

/// One item for each row, or else the default of `result`, which is the items' type or that made Nullable.
pub fn pick_one(items: &ArrayRef, result: &DataType, indexes: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef> {
    let picks: Vec<_> = indexes.map(|index| index.map_or((1, 0), |index| (0, index))).collect();
    interleave(&[items, &default_item(result)?], &picks)
}

pub fn default_item(data_type: &DataType) -> Result<ArrayRef> {
    filler(data_type).to_array(data_type, 1)
}

/// What takes the place of a missing item or row: the type's default, except that a Date32 is day 0.
pub fn filler(data_type: &DataType) -> Value {
    match data_type.plain() {
        DataType::Date32 => Value::Int(0),
        DataType::Tuple(elements) => Value::List(elements.iter().map(|element| filler(&element.data_type)).collect()),
        other => other.default_value(),
    }
}

/// The index of a row's value in an argument.
pub fn index_in(arg: &Arg, row: usize) -> usize {
    row.min(arg.0.len() - 1)
}

/// The type of an Array's items, or of a Map's pairs. A bare NULL has none.
pub fn item_type(data_type: &DataType) -> DataType {
    data_type.item_type().map_or(DataType::Nothing, Cow::into_owned)
}
