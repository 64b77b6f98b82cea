//! Merges sorted parts into one, as a stream.
//!
//! Rows with equal keys keep the order of their sources, and the writer does not care how rows are batched. The
//! result therefore depends on the sources' rows and the table's settings alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use rafthouse_types::{Result, bail};

use crate::PartName;
use crate::block::{Block, KeyPrefix, Pick, gather};
use crate::part::{Content, Home, PartReader, PartWriter, Shape};

/// Sources whose readers would need more than this together are merged in several passes.
const READERS_BYTES_MAX: u64 = if cfg!(test) { 1 << 20 } else { 192 << 20 };
const READ_BUFFER_BYTES: usize = 64 << 10;
/// Picked rows are written once they are this many, or once the blocks used up for them are this large.
const WRITE_ROWS: usize = 32_768;
const WRITE_BYTES: u64 = 16 << 20;

/// A part to merge, with its name if it has one.
type Input = (Option<PartName>, Arc<Content>);

pub fn merge(
    home: &Arc<Home>,
    inputs: impl Iterator<Item = Input>,
    shape: Shape,
    cancelled: &AtomicBool,
) -> Result<Arc<Content>> {
    let mut inputs: Vec<_> = inputs.collect();
    loop {
        let groups = group(inputs);
        match &groups[..] {
            [] => bail!(LOGICAL_ERROR, "A merge needs at least one part"),
            [all] => return merge_at_once(home, all, shape, cancelled),
            _ => {}
        }
        let merged = groups.into_iter().map(|mut group| match group.len() {
            1 => Ok(group.remove(0)),
            _ => Ok((None, merge_at_once(home, &group, Shape::Wide, cancelled)?)),
        });
        inputs = merged.collect::<Result<_>>()?;
    }
}

/// Cuts the inputs into runs that fit in memory. Each but the last has at least two, so every pass makes progress.
fn group(inputs: Vec<Input>) -> Vec<Vec<Input>> {
    let (mut groups, mut held): (Vec<Vec<Input>>, u64) = (Vec::new(), 0);
    for input in inputs {
        let bytes = PartReader::memory_bytes(&input.1, READ_BUFFER_BYTES);
        held += bytes;
        match groups.last_mut() {
            Some(last) if last.len() < 2 || held <= READERS_BYTES_MAX => last.push(input),
            _ => {
                groups.push(vec![input]);
                held = bytes;
            }
        }
    }
    groups
}

struct Cursor<'a> {
    reader: PartReader,
    input: &'a Input,
    /// Breaks ties.
    rank: usize,
    block: Arc<Block>,
    row: usize,
    prefix: KeyPrefix,
    /// Where `block` is in the list that picks refer to.
    slot: usize,
}

impl Cursor<'_> {
    #[inline]
    fn precedes(&self, other: &Self) -> bool {
        if self.prefix != other.prefix {
            return self.prefix < other.prefix;
        }
        (self.block.key_rest(self.row), self.rank) < (other.block.key_rest(other.row), other.rank)
    }
}

fn merge_at_once(home: &Arc<Home>, inputs: &[Input], shape: Shape, cancelled: &AtomicBool) -> Result<Arc<Content>> {
    let columns: Arc<[usize]> = (0..home.schema.columns().len()).collect();
    let (mut cursors, mut blocks) = (Vec::new(), Vec::new());
    for (rank, input) in inputs.iter().enumerate() {
        let granules = 0..input.1.layout.granules();
        let mut reader = PartReader::new(input.1.clone(), columns.clone(), granules, READ_BUFFER_BYTES);
        if let Some(block) = next_block(&mut reader, input, cancelled)? {
            let (prefix, slot) = (block.key_prefix(0), blocks.len());
            cursors.push(Cursor { reader, input, rank, block: block.clone(), row: 0, prefix, slot });
            blocks.push(block);
        }
    }
    let mut heap: Vec<_> = cursors.iter_mut().collect();
    (0..heap.len()).rev().for_each(|at| sift_down(&mut heap, at));

    let mut writer = PartWriter::new(home, &inputs[0].1.layout.partition, shape)?;
    let (mut picks, mut used_bytes): (Vec<Pick>, u64) = (Vec::new(), 0);
    while let Some(least) = heap.first_mut() {
        picks.push((least.slot, least.row));
        least.row += 1;
        if least.row == least.block.rows {
            used_bytes += least.block.memory_bytes();
            if let Some(block) = next_block(&mut least.reader, least.input, cancelled)? {
                (least.block, least.row, least.slot) = (block.clone(), 0, blocks.len());
                blocks.push(block);
            } else {
                heap.swap_remove(0);
            }
        }
        if let Some(moved) = heap.first_mut() {
            moved.prefix = moved.block.key_prefix(moved.row);
        }
        sift_down(&mut heap, 0);
        if picks.len() == WRITE_ROWS || used_bytes >= WRITE_BYTES || heap.is_empty() {
            writer.write(&gather(&blocks, &picks)?)?;
            picks.clear();
            blocks.clear();
            used_bytes = 0;
            for cursor in &mut heap {
                cursor.slot = blocks.len();
                blocks.push(cursor.block.clone());
            }
        }
    }
    writer.finish()
}

fn next_block(reader: &mut PartReader, (name, content): &Input, cancelled: &AtomicBool) -> Result<Option<Arc<Block>>> {
    if cancelled.load(Ordering::Relaxed) {
        bail!(ABORTED, "The merge was cancelled");
    }
    let batch = reader.next_batch().map_err(|cause| match name {
        Some(name) => cause.context(format_args!("Cannot read part {name}")),
        None => cause,
    })?;
    let Some((arrays, _)) = batch else { return Ok(None) };
    let schema = &content.home.schema;
    Ok(Some(Arc::new(Block::new(schema, &RecordBatch::try_new(schema.arrow.clone(), arrays)?)?)))
}

#[inline]
fn sift_down(heap: &mut [&mut Cursor], mut at: usize) {
    loop {
        let mut child = 2 * at + 1;
        if child + 1 < heap.len() && heap[child + 1].precedes(heap[child]) {
            child += 1;
        }
        if child >= heap.len() || heap[at].precedes(heap[child]) {
            return;
        }
        heap.swap(at, child);
        at = child;
    }
}
