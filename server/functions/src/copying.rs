//! Arrow's `take` and `interleave`, for kernels that may pick one value many times. One call could otherwise ask for
//! more memory than there is, so it is weighed first.

use arrow::{
    array::{Array, ArrayRef, UInt32Array},
    compute,
    datatypes::DataType as ArrowType,
};
use rafthouse_types::{
    Result,
    nested::{self, Overhead},
};

use crate::memory::admit;

/// Copies of a string share its bytes, but count in full, since whatever stores or prints them does copy them.
const COPY: Overhead = Overhead { string: size_of::<u128>(), list: size_of::<i32>() };

pub fn take(source: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    admit_picks(&[source], rows.len(), rows.iter().flatten().map(|row| (0, row as usize)), ArrowType::is_nested)?;
    Ok(compute::take(source, rows, None)?)
}

/// Each pick is the index of a source and a row of it.
pub fn interleave(sources: &[&ArrayRef], picks: &[(usize, usize)]) -> Result<ArrayRef> {
    interleave_weighing(sources, picks, ArrowType::is_nested)
}

/// [`interleave`], for picks that become the items of arrays. No operator can cut those up, so strings are weighed too.
pub fn interleave_items(sources: &[&ArrayRef], picks: &[(usize, usize)]) -> Result<ArrayRef> {
    interleave_weighing(sources, picks, |data_type| !data_type.is_primitive())
}

type IsWeighed = fn(&ArrowType) -> bool;

fn interleave_weighing(sources: &[&ArrayRef], picks: &[(usize, usize)], is_weighed: IsWeighed) -> Result<ArrayRef> {
    admit_picks(sources, picks.len(), picks.iter().copied(), is_weighed)?;
    Ok(compute::interleave(&sources.iter().map(|source| source.as_ref()).collect::<Vec<_>>(), picks)?)
}

fn admit_picks(
    sources: &[&ArrayRef],
    count: usize,
    picks: impl Iterator<Item = (usize, usize)>,
    is_weighed: IsWeighed,
) -> Result<()> {
    let Some(data_type) = sources.first().map(|source| source.data_type()) else { return Ok(()) };
    if !is_weighed(data_type) {
        return admit(count * data_type.primitive_width().unwrap_or(COPY.string));
    }
    // Asked as the sum grows, since weighing terabytes takes long too.
    let mut total = 0;
    for (source, row) in picks {
        total += nested::size(sources[source], row..row + 1, COPY);
        admit(total)?;
    }
    Ok(())
}

/// What a copy of one row of some columns takes.
pub fn row_bytes(columns: &[ArrayRef], row: usize) -> usize {
    columns.iter().map(|column| nested::size(column, row..row + 1, COPY)).sum()
}
