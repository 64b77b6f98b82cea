//! From an insert's rows to one sorted part for each partition, in bounded memory.
//!
//! Rows stay where they arrived until a part is written: only their positions are split and sorted. When too many
//! have gathered, they are spilled as sorted runs, which are merged at the end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use foldhash::{HashMap, HashMapExt};
use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_types::{Result, Value, bail, nested};
use rayon::prelude::*;

use crate::block::{Block, KeyPrefix, PARALLEL_ROWS_MIN, Pick, compact};
use crate::merge::merge;
use crate::part::{Content, Extent, Home, PartWriter, Shape, Token};
use crate::rule::{Purpose, Reduction};
use crate::{NewPart, Schema};

/// The most that an insert holds as rows, and again as finished small parts.
pub const MEMORY_BYTES_MAX: u64 = 256 << 20;
/// What a row costs while it is being split and sorted.
const ROW_OVERHEAD_BYTES: u64 = (size_of::<u32>() + size_of::<SortEntry>()) as u64;
const WRITE_ROWS: usize = 65_536;

/// Rows of one table, split by partition.
#[derive(Clone)]
pub struct Prepared {
    block: Arc<Block>,
    partitions: Arc<[Arc<Share>]>,
    /// Whether the engine's rule is applied as the rows are stored, as it is by default.
    pub applies_rule: bool,
}

/// The rows of a block that belong to one partition.
struct Share {
    id: String,
    values: Vec<Value>,
    rows: Vec<u32>,
}

impl Prepared {
    pub(crate) fn new(schema: &Schema, batch: &RecordBatch) -> Result<Self> {
        if u32::try_from(batch.num_rows()).is_err() {
            bail!(TOO_MANY_ROWS, "A block of {} rows is too large to insert", batch.num_rows());
        }
        let arrays = batch.columns().iter().map(|array| nested::map_leaves(array, &compact));
        // This also checks the arrays' types and NULLs against the table's columns.
        let batch = RecordBatch::try_new(schema.arrow.clone(), arrays.collect())?;
        schema.check_sizes(|column| Some(batch.column(column)))?;
        schema.check_rule(|column| Some(batch.column(column)))?;
        let partitions = split(schema, &batch)?.into_iter().map(Arc::new).collect();
        Ok(Self { block: Arc::new(Block::new(schema, &batch)?), partitions, applies_rule: true })
    }

    pub fn rows(&self) -> u64 {
        self.block.rows as u64
    }

    /// The size of the values in memory.
    pub fn bytes(&self) -> u64 {
        self.block.bytes
    }

    /// All the rows, of which there are some, with the id and the values of the first one's partition.
    pub(crate) fn first_partition(&self) -> (&Arc<Block>, &str, &[Value]) {
        (&self.block, &self.partitions[0].id, &self.partitions[0].values)
    }

    pub fn partition_ids(&self) -> impl Iterator<Item = &str> {
        self.partitions.iter().map(|share| share.id.as_str())
    }

    /// Leaves the rows of the other partitions out of what is built of it.
    pub fn retain_partitions(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.partitions = self.partitions.iter().filter(|share| is_kept(&share.id)).cloned().collect();
    }
}

fn split(schema: &Schema, batch: &RecordBatch) -> Result<Vec<Share>> {
    let elements = schema.partition_key().iter().map(|element| element.run(batch)).collect::<Result<Vec<_>>>()?;
    let share_of = |row: u32| -> Result<Share> {
        let values: Vec<_> = elements.iter().map(|array| Value::from_array(array, row as usize)).collect();
        Ok(Share { id: schema.partition_id(&values)?, values, rows: Vec::new() })
    };
    let rows = 0..batch.num_rows() as u32;
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    if elements.is_empty() {
        return Ok(vec![Share { rows: rows.collect(), ..share_of(0)? }]);
    }
    let keys = schema.partition_encoder.convert_columns(&elements)?;
    let (mut shares, mut places) = (Vec::new(), HashMap::new());
    let mut current: (&[u8], usize) = (&[], 0);
    for row in rows {
        let key = keys.row(row as usize).data();
        if key != current.0 {
            current = (key, *places.entry(key).or_insert(shares.len()));
            if current.1 == shares.len() {
                shares.push(share_of(row)?);
            }
        }
        shares[current.1].rows.push(row);
    }
    Ok(shares)
}

/// Gathers one insert. Dropped unfinished, it leaves nothing on disk.
pub struct InsertBuilder {
    home: Arc<Home>,
    blocks: Vec<Arc<Block>>,
    held_bytes: u64,
    pub(crate) memory_bytes_max: u64,
    partitions: BTreeMap<String, Partition>,
    spill: Option<Spill>,
    /// If any of the rows ask for it. To others that share their parts, it is as if a merge had come at once.
    applies_rule: bool,
}

#[derive(Default)]
struct Partition {
    /// Each with the index of its block.
    shares: Vec<(u32, Arc<Share>)>,
    runs: Vec<Arc<Content>>,
}

/// A file without a name, which vanishes with its last run.
struct Spill {
    file: Arc<File>,
    bytes: AtomicU64,
}

impl InsertBuilder {
    pub(crate) fn new(home: Arc<Home>) -> Self {
        let (blocks, partitions) = (Vec::new(), BTreeMap::new());
        Self {
            home,
            blocks,
            held_bytes: 0,
            memory_bytes_max: MEMORY_BYTES_MAX,
            partitions,
            spill: None,
            applies_rule: false,
        }
    }

    pub fn push(&mut self, prepared: Prepared) -> Result<()> {
        self.applies_rule |= prepared.applies_rule;
        for share in prepared.partitions.iter() {
            let partition = self.partitions.entry(share.id.clone()).or_default();
            partition.shares.push((self.blocks.len() as u32, share.clone()));
        }
        self.held_bytes += prepared.block.memory_bytes() + prepared.rows() * ROW_OVERHEAD_BYTES;
        self.blocks.push(prepared.block);
        if self.held_bytes > self.memory_bytes_max { self.spill() } else { Ok(()) }
    }

    /// One part for each partition, in the order of their ids. The engine's rule may leave one without rows.
    pub fn finish(self) -> Result<Vec<NewPart>> {
        self.finish_while(&|| Ok(()))
    }

    /// As [`Self::finish`], but gives up with the error of `check`, since merging the runs takes as long as making them.
    pub fn finish_while(mut self, check: &(dyn Fn() -> Result<()> + Sync)) -> Result<Vec<NewPart>> {
        if self.spill.is_some() {
            self.spill()?;
        }
        let (small_bytes, now) = (AtomicU64::new(0), SystemClock.now_ms() / 1000);
        let build = |partition: &Partition| -> Result<NewPart> {
            check()?;
            let has_room = small_bytes.load(Ordering::Relaxed) < self.memory_bytes_max;
            let shape = if has_room { Shape::BySize } else { Shape::Wide };
            let reduction = match self.applies_rule {
                true => Reduction::new(&self.home.schema, Purpose::Store, now),
                false => Reduction::none(),
            };
            let part = NewPart(match &partition.runs[..] {
                [] => write_sorted(&self.home, &self.blocks, &partition.shares, reduction, shape)?,
                runs => {
                    let runs = runs.iter().map(|run| (None, run.clone()));
                    merge(&self.home, runs, reduction, None, shape.into(), &|_| check().is_err())
                        .map_err(|cause| check().err().unwrap_or(cause))?
                }
            });
            small_bytes.fetch_add(if part.is_small() { part.bytes() } else { 0 }, Ordering::Relaxed);
            Ok(part)
        };
        // Merges of runs go one at a time, since each may take its full share of memory.
        if self.blocks.iter().map(|block| block.rows).sum::<usize>() < PARALLEL_ROWS_MIN {
            self.partitions.values().map(build).collect()
        } else {
            self.partitions.values().collect::<Vec<_>>().into_par_iter().map(build).collect()
        }
    }

    fn spill(&mut self) -> Result<()> {
        let spill = match self.spill.take() {
            Some(spill) => spill,
            None => {
                let path = Token::random().path(&self.home.dir);
                let file = File::options().read(true).write(true).create_new(true).open(&path)?;
                fs::remove_file(path)?;
                Spill { file: Arc::new(file), bytes: AtomicU64::new(0) }
            }
        };
        let spill = &*self.spill.insert(spill);
        let (home, blocks) = (&self.home, &self.blocks);
        let partitions = self.partitions.par_iter_mut().filter(|(_, partition)| !partition.shares.is_empty());
        partitions.try_for_each(|(_, partition)| -> Result<()> {
            let run = write_sorted(home, blocks, &partition.shares, Reduction::none(), Shape::Small)?;
            let packed = run.packed()?;
            let offset = spill.bytes.fetch_add(packed.len() as u64, Ordering::Relaxed);
            spill.file.write_all_at(&packed, offset)?;
            partition.runs.push(run.stored_at(Extent { file: spill.file.clone(), offset }));
            partition.shares.clear();
            Ok(())
        })?;
        self.blocks.clear();
        self.held_bytes = 0;
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct SortEntry {
    prefix: KeyPrefix,
    block: u32,
    row: u32,
}

/// Rows with equal keys stay in the order in which they came.
fn write_sorted(
    home: &Arc<Home>,
    blocks: &[Arc<Block>],
    shares: &[(u32, Arc<Share>)],
    mut reduction: Reduction,
    shape: Shape,
) -> Result<Arc<Content>> {
    let used: Vec<_> = shares.iter().map(|(block, _)| blocks[*block as usize].clone()).collect();
    let mut entries = Vec::with_capacity(shares.iter().map(|(_, share)| share.rows.len()).sum());
    for ((index, block), (_, share)) in (0..).zip(&used).zip(shares) {
        entries.extend(share.rows.iter().map(|&row| SortEntry {
            prefix: block.key_prefix(row as usize),
            block: index,
            row,
        }));
    }
    let rest = |entry: &SortEntry| used[entry.block as usize].key_rest(entry.row as usize);
    let order = |a: &SortEntry, b: &SortEntry| {
        a.prefix.cmp(&b.prefix).then_with(|| rest(a).cmp(&rest(b))).then((a.block, a.row).cmp(&(b.block, b.row)))
    };
    if entries.len() < PARALLEL_ROWS_MIN {
        entries.sort_unstable_by(order);
    } else {
        entries.par_sort_unstable_by(order);
    }
    let mut writer = PartWriter::new(home, &shares[0].1.values, shape)?;
    // A run that spills is no part of the table's yet.
    if shape != Shape::Small {
        let sizes = used.iter().zip(shares).map(|(it, (_, share))| it.bytes * share.rows.len() as u64 / it.rows as u64);
        writer = writer.within(home.room_for(sizes.sum(), [])?);
    }
    for chunk in entries.chunks(WRITE_ROWS) {
        let picks: Vec<Pick> = chunk.iter().map(|entry| (entry.block as usize, entry.row as usize)).collect();
        reduction.push(&used, &picks)?.map_or(Ok(()), |arrays| writer.write(&arrays))?;
    }
    reduction.finish()?.map_or(Ok(()), |arrays| writer.write(&arrays))?;
    writer.finish()
}
