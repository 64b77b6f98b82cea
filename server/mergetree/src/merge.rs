//! Merges sorted parts into one, as a stream.
//!
//! Rows with equal keys keep the order of their sources, and the writer does not care how rows are batched. The
//! result therefore depends on the sources' rows, the table's definition and the [`MergeOptions`] alone.

use std::sync::Arc;

use arrow::array::RecordBatch;
use rafthouse_types::{Result, bail};

use crate::block::Block;
use crate::disks::Room;
use crate::merger::{Merger, Source};
use crate::part::{Content, Home, PartReader, PartWriter, Shape};
use crate::rule::{Distinct, Output, Reduction};
use crate::ttl::Expiry;
use crate::{PartName, Rule};

/// Sources whose readers would need more than this together are merged in several passes.
const READERS_BYTES_MAX: u64 = if cfg!(test) { 1 << 20 } else { 192 << 20 };
const READ_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct MergeOptions {
    /// The merge's time in Unix seconds, for rules that go by the age of rows.
    pub now: i64,
    /// Of the rows that are equal in these columns only the first stays. They include all that the sorting key reads.
    pub deduplicate_by: Option<Vec<usize>>,
    /// Whether the result is a wide part however small it is, provided that it has rows.
    pub is_wide: bool,
    /// Whether TTL is applied, as of `now`. See [`Table::expires`](crate::Table::expires).
    pub expires: bool,
}

/// What becomes of the merged rows.
pub struct Course {
    pub shape: Shape,
    /// The time as of which TTL is applied.
    pub expiry: Option<i64>,
    /// Where the result goes, unless the storage policy is to say.
    pub room: Option<Room>,
}

impl From<Shape> for Course {
    fn from(shape: Shape) -> Self {
        Self { shape, expiry: None, room: None }
    }
}

/// Is told of the rows that were just read from a named part, and says whether to give up.
type Watcher<'a> = &'a (dyn Fn(usize) -> bool + Sync);

/// A part to merge, with its name if it has one.
type Input = (Option<PartName>, Arc<Content>);

/// Only the last pass reduces rows, since a rule may give something else for rows that it has been through in pieces.
pub fn merge(
    home: &Arc<Home>,
    inputs: impl Iterator<Item = Input>,
    reduction: Reduction,
    deduplicate_by: Option<&[usize]>,
    course: Course,
    cancelled: Watcher,
) -> Result<Arc<Content>> {
    let mut inputs: Vec<_> = inputs.collect();
    if let Some((now, (_, first))) = course.expiry.zip(inputs.first()) {
        let is_gone = |(_, content): &Input| content.deadline(&home.schema).whole <= now;
        if inputs.iter().all(is_gone) {
            return PartWriter::new(home, &first.layout.partition, Shape::Small)?.finish();
        }
        // Under any other rule, an expired row still bears on the others of its key.
        if matches!(home.schema.rule(), Rule::Plain) {
            inputs.retain(|input| !is_gone(input));
        }
    }
    loop {
        let groups = group(inputs);
        match &groups[..] {
            [] => bail!(LOGICAL_ERROR, "A merge needs at least one part"),
            [all] => return merge_at_once(home, all, reduction, deduplicate_by, course, cancelled),
            _ => {}
        }
        let merged = groups.into_iter().map(|mut group| match group.len() {
            1 => Ok(group.remove(0)),
            _ => Ok((None, merge_at_once(home, &group, Reduction::none(), None, Shape::Wide.into(), cancelled)?)),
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

fn merge_at_once(
    home: &Arc<Home>,
    inputs: &[Input],
    mut reduction: Reduction,
    deduplicate_by: Option<&[usize]>,
    course: Course,
    cancelled: Watcher,
) -> Result<Arc<Content>> {
    let columns: Arc<[usize]> = (0..home.schema.columns().len()).collect();
    let sources = inputs.iter().map(|input| -> Source {
        let granules = 0..input.1.layout.granules();
        let mut reader = PartReader::new(home, input.1.clone(), columns.clone(), granules, READ_BUFFER_BYTES);
        Box::new(move || {
            Ok(next_block(home, &mut reader, input, cancelled)?.map(|block| (block.clone(), 0..block.rows)))
        })
    });
    let mut merger = Merger::new(sources.collect())?;
    let mut distinct = deduplicate_by.map(|columns| Distinct::new(&home.schema, columns)).transpose()?;
    let contents = || inputs.iter().map(|(_, content)| &**content);
    let room = course.room.map_or_else(|| home.room_for(contents().map(|it| it.layout.bytes).sum(), contents()), Ok)?;
    let mut writer = PartWriter::new(home, &inputs[0].1.layout.partition, course.shape)?.within(room);
    let expiry = course.expiry.map(|now| Expiry::new(&home.schema, contents(), now));
    writer.ttl.expired_until = course.expiry;
    let mut write = |mut output: Output| {
        if let Some(expiry) = &expiry {
            output = output.map_or(Ok(None), |arrays| expiry.apply(&home.schema, arrays))?;
        }
        if let (Some(distinct), Some(arrays)) = (&mut distinct, &output) {
            output = distinct.push(arrays)?;
        }
        output.map_or(Ok(()), |arrays| writer.write(&arrays))
    };
    while let Some((blocks, picks)) = merger.next_window()? {
        write(reduction.push(&blocks, &picks)?)?;
    }
    write(reduction.finish()?)?;
    writer.finish()
}

fn next_block(
    home: &Home,
    reader: &mut PartReader,
    (name, _): &Input,
    cancelled: Watcher,
) -> Result<Option<Arc<Block>>> {
    let batch = reader.next_batch().map_err(|cause| match name {
        Some(name) => cause.context(format_args!("Cannot read part {name}")),
        None => cause,
    })?;
    if cancelled(batch.as_ref().filter(|_| name.is_some()).map_or(0, |(_, rows)| *rows)) {
        bail!(ABORTED, "The merge was cancelled");
    }
    let Some((arrays, _)) = batch else { return Ok(None) };
    let schema = &home.schema;
    Ok(Some(Arc::new(Block::new(schema, &RecordBatch::try_new(schema.arrow.clone(), arrays)?)?)))
}
