//! Reads a table with FINAL: its parts are merged by the engine's rule as they are read.
//!
//! All the rows of a key must meet, so the work is divided by ranges of the primary key, the *layers*.
//!
//! A condition that holds for all the rows of a key or for none skips rows as usual. Any other could skip a key's new
//! row and so show an old one. It is of use only under a rule that gives one of a key's rows as it is: a key none of
//! whose rows meets the condition then has no result that does, whichever of them are read.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter;
use arrow::datatypes::{DataType as ArrowType, Field, Schema as ArrowSchema, SchemaRef};
use arrow::row::Rows;
use rafthouse_types::{Result, array_from_values};

use crate::block::{Block, comparable_rows};
use crate::merger::{Merger, Source};
use crate::part::{Home, PartReader};
use crate::rule::{Purpose, Reduction};
use crate::scan::{projected, with_virtuals};
use crate::select::{Piece, Sifting};
use crate::{Formula, KeyCondition, KeyExpr, Part, Rule, ScanFilter, Schema, Sieve};

const LAYERS_PER_THREAD: usize = 2;
const LAYER_ROWS_MIN: u64 = if cfg!(test) { 20 } else { 65_536 };
/// Two layers that meet both read a granule of each part, so a layer has several for each part.
const LAYER_GRANULES_PER_PART_MIN: usize = if cfg!(test) { 1 } else { 4 };
const READ_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct FinalOptions<'a> {
    pub threads: usize,
    /// Whether rows of different partitions count as different whatever their keys are.
    pub by_partition: bool,
    /// Unix seconds.
    pub now: i64,
    pub prewhere: Option<&'a Prewhere>,
}

/// A condition on the stored rows. The rule never sees those that fail it.
pub struct Prewhere {
    /// Gives Booleans. It may read the virtual columns.
    pub condition: Formula,
    /// What follows from it.
    pub filter: ScanFilter,
}

/// What all the tasks of a read share.
struct Reading {
    home: Arc<Home>,
    wanted: Vec<usize>,
    result: SchemaRef,
    /// The wanted columns and those that the key, the rule and `prewhere` need, ascending.
    read: Vec<usize>,
    /// Those of them that are not virtual.
    stored: Arc<[usize]>,
    prewhere: Option<Formula>,
    /// Has all the table's columns, and the type Null for those that are not read.
    padded: SchemaRef,
    now: i64,
}

/// The keys from `low` on and below `high`, each an encoded start of a key.
#[derive(Clone, Default)]
struct Bounds {
    low: Option<Arc<[u8]>>,
    high: Option<Arc<[u8]>>,
}

/// Yields the rows of one layer, in batches that may be empty. It does no I/O until it is asked.
pub struct FinalTask {
    reading: Arc<Reading>,
    bounds: Bounds,
    /// Those not yet opened, in the order of their parts.
    pieces: Vec<Piece>,
    running: Option<(Merger<'static>, Reduction)>,
    rows: u64,
}

pub(crate) fn plan(
    home: &Arc<Home>,
    parts: &[Arc<Part>],
    columns: &[usize],
    filter: &ScanFilter,
    options: FinalOptions,
) -> Result<Vec<FinalTask>> {
    let schema = &home.schema;
    let (stable, by_partition) = (stable_key(schema), keeps_partitions_apart(schema, options));
    let pieces = select(schema, parts, filter, options)?.pieces();
    let reading = Arc::new(Reading::new(home, columns, options));
    let layer_count = options.threads.max(1).saturating_mul(LAYERS_PER_THREAD);
    let layer_rows = if options.threads > 1 { rows_in(&pieces) / layer_count as u64 } else { u64::MAX };
    let key = &stable[..stable.len().min(schema.primary_key().len())];
    let mut tasks = Vec::new();
    for together in pieces.chunk_by(|(a, _), (b, _)| !by_partition || a.name.partition_id == b.name.partition_id) {
        for (bounds, pieces) in layers(together, key, layer_rows.max(LAYER_ROWS_MIN))? {
            tasks.push(FinalTask { reading: reading.clone(), bounds, rows: rows_in(&pieces), pieces, running: None });
        }
    }
    Ok(tasks)
}

pub(crate) fn select<'a>(
    schema: &'a Schema,
    parts: &'a [Arc<Part>],
    filter: &ScanFilter,
    options: FinalOptions,
) -> Result<Sifting<'a>> {
    let stable = stable_key(schema);
    let is_stable = |column: usize| has_column(stable, column, schema);
    let only_if =
        |is_safe: bool, condition: &KeyCondition| if is_safe { condition.clone() } else { Default::default() };
    let indexes = schema.indexes().iter().zip(&filter.skip);
    let safe = ScanFilter {
        primary: filter.primary.rekeyed(&|key| (key < stable.len()).then_some(key)),
        partition: only_if(keeps_partitions_apart(schema, options), &filter.partition),
        minmax: only_if(schema.minmax_columns().iter().copied().all(is_stable), &filter.minmax),
        skip: indexes.map(|(index, condition)| only_if(index.reads().all(is_stable), condition)).collect(),
        ..ScanFilter::default()
    };
    let mut selection = Sifting::new(schema, parts);
    options.prewhere.map_or(Ok(()), |prewhere| selection.narrow(&prewhere.filter))?;
    let mut matching = selection.clone();
    selection.narrow(&safe)?;
    if !matches!(schema.rule(), Rule::Folding { .. } | Rule::Graphite(_)) {
        matching.narrow(filter)?;
        let is_narrower = matching.rows() < selection.rows();
        selection.stages = matching.stages.clone();
        if is_narrower {
            keep_overlapping(&mut selection, &matching.pieces(), &stable[..schema.primary_key().len()])?;
        }
    }
    Ok(selection)
}

fn keeps_partitions_apart(schema: &Schema, options: FinalOptions) -> bool {
    options.by_partition || partition_follows_from(stable_key(schema), schema)
}

/// The elements of the sorting key that are the same in all the rows that the rule may combine.
fn stable_key(schema: &Schema) -> &[KeyExpr] {
    let key = schema.sorting_key();
    &key[..key.len() - usize::from(matches!(schema.rule(), Rule::Graphite(_)))]
}

/// Whether rows with one key have one value in the column. Of floats, 0 and -0 are one key.
fn has_column(key: &[KeyExpr], column: usize, schema: &Schema) -> bool {
    key.iter().any(|it| it.as_column(schema.columns()) == Some(column) && !it.data_type.contains(&|it| it.is_float()))
}

fn partition_follows_from(key: &[KeyExpr], schema: &Schema) -> bool {
    schema.partition_key().iter().all(|element| {
        key.iter().any(|it| it.text == element.text && !it.data_type.contains(&|it| it.is_float()))
            || element.columns.iter().all(|&column| has_column(key, column, schema))
    })
}

/// Of `all`, the granules whose range of `key` meets that of one of `wanted`, which are among them.
fn keep_overlapping(all: &mut Sifting, wanted: &[Piece], key: &[KeyExpr]) -> Result<()> {
    if key.is_empty() {
        all.retain(Sieve::Overlaps, || !wanted.is_empty());
        return Ok(());
    }
    let (pieces, ends) = (all.pieces(), encode_edges(wanted, key)?);
    let mut ends = ends.iter().map(|edge| edge.data());
    let ranges = wanted.iter().filter_map(|(_, granules)| Some((ends.next()?, ends.nth(granules.len() - 1)?)));
    let mut ranges: Vec<_> = ranges.collect();
    ranges.sort_unstable();
    // Each then ends where the last of those up to it does.
    (1..ranges.len()).for_each(|at| ranges[at].1 = ranges[at].1.max(ranges[at - 1].1));

    let (edges, mut first, mut stays) = (encode_edges(&pieces, key)?, 0, Vec::new());
    for (_, granules) in &pieces {
        stays.extend((first..first + granules.len()).map(|edge| {
            let (low, high) = (edges.row(edge).data(), edges.row(edge + 1).data());
            ranges[..ranges.partition_point(|range| range.0 <= high)].last().is_some_and(|range| range.1 >= low)
        }));
        first += granules.len() + 1;
    }
    let mut stays = stays.into_iter();
    all.retain(Sieve::Overlaps, || stays.next() == Some(true));
    Ok(())
}

fn rows_in(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|(part, granules)| part.content.layout.rows_in(granules)).sum()
}

/// Cuts the range of `key`, a start of the primary key, into layers of about `layer_rows` rows.
fn layers(pieces: &[Piece], key: &[KeyExpr], layer_rows: u64) -> Result<Vec<(Bounds, Vec<Piece>)>> {
    let part_count = pieces.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(a, b)).count();
    let granules: usize = pieces.iter().map(|(_, granules)| granules.len()).sum();
    let count = ((rows_in(pieces) / layer_rows) as usize).min(granules / (part_count * LAYER_GRANULES_PER_PART_MIN));
    if key.is_empty() || count < 2 {
        return Ok(vec![(Bounds::default(), pieces.to_vec())]);
    }
    let edges = encode_edges(pieces, key)?;
    let edges: Vec<&[u8]> = edges.iter().map(|edge| edge.data()).collect();
    let mut sorted = edges.clone();
    sorted.sort_unstable();
    let mut cuts: Vec<_> = (1..count).map(|layer| Some(Arc::from(sorted[layer * sorted.len() / count]))).collect();
    cuts.dedup();
    let cuts: Vec<Option<Arc<[u8]>>> = [None].into_iter().chain(cuts).chain([None]).collect();

    let layer = |ends: &[Option<Arc<[u8]>>]| {
        let (bounds, mut rest) = (Bounds { low: ends[0].clone(), high: ends[1].clone() }, &edges[..]);
        let within = pieces.iter().filter_map(|(part, granules)| {
            let edges = rest.split_off(..granules.len() + 1).expect("each piece has its edges");
            // The granule that ends at the first edge within the bounds may have rows within them too.
            let Range { start, end } = bounds.find(edges.len(), |edge| edges[edge]);
            let granules = granules.start + start.saturating_sub(1)..granules.start + end.min(granules.len());
            (!granules.is_empty()).then(|| (part.clone(), granules))
        });
        let within = within.collect();
        (bounds, within)
    };
    Ok(cuts.windows(2).map(layer).collect())
}

/// For each piece, the key at the start of each granule and at the end of the last.
fn encode_edges(pieces: &[Piece], key: &[KeyExpr]) -> Result<Rows> {
    let edges = || pieces.iter().flat_map(|(part, it)| &part.content.layout.index[it.start..=it.end]);
    let element = |(at, element): (usize, &KeyExpr)| array_from_values(&element.data_type, edges().map(|it| &it[at]));
    comparable_rows(&key.iter().enumerate().map(element).collect::<Result<Vec<_>>>()?)
}

impl Bounds {
    /// Which of `count` ascending keys are within the bounds.
    fn find<'a>(&self, count: usize, key_at: impl Fn(usize) -> &'a [u8]) -> Range<usize> {
        let first_from = |bound: &[u8]| {
            let (mut low, mut high) = (0, count);
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if key_at(middle) < bound { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        self.low.as_deref().map_or(0, first_from)..self.high.as_deref().map_or(count, first_from)
    }
}

impl Reading {
    fn new(home: &Arc<Home>, wanted: &[usize], options: FinalOptions) -> Self {
        let schema = &home.schema;
        let mut read = schema.rule().columns_for(wanted);
        read.extend(schema.sorting_key().iter().flat_map(|element| &element.columns).chain(wanted));
        let prewhere = options.prewhere.map(|prewhere| prewhere.condition.clone());
        read.extend(prewhere.iter().flat_map(|condition| &condition.reads));
        read.sort_unstable();
        read.dedup();
        let unread = Arc::new(Field::new("", ArrowType::Null, true));
        let mut fields = vec![unread; schema.columns().len()];
        let stored: Arc<[usize]> = read.iter().copied().filter(|&column| column < fields.len()).collect();
        stored.iter().for_each(|&column| fields[column] = schema.arrow.fields()[column].clone());
        let (result, padded) = (projected(schema, wanted), Arc::new(ArrowSchema::new(fields)));
        Self { home: home.clone(), wanted: wanted.to_vec(), result, read, stored, prewhere, padded, now: options.now }
    }

    /// Reads pieces of one part.
    fn source(self: &Arc<Self>, pieces: &[Piece], bounds: &Bounds) -> Source<'static> {
        let (reading, bounds, part) = (self.clone(), bounds.clone(), pieces[0].0.clone());
        let open = |(part, granules): &Piece| {
            PartReader::new(&self.home, part.content.clone(), self.stored.clone(), granules.clone(), READ_BUFFER_BYTES)
        };
        let mut readers: VecDeque<_> = pieces.iter().map(open).collect();
        Box::new(move || {
            while let Some(reader) = readers.front_mut() {
                let batch =
                    reader.next_batch().map_err(|it| it.context(format_args!("Cannot read part {}", part.name)));
                let Some((arrays, rows)) = batch? else {
                    readers.pop_front();
                    continue;
                };
                let block = reading.block(&part, arrays, rows)?;
                let rows = bounds.find(block.rows, |row| block.key(row));
                if !rows.is_empty() {
                    return Ok(Some((Arc::new(block), rows)));
                }
            }
            Ok(None)
        })
    }

    /// The virtual columns that are read become its last arrays.
    fn block(&self, part: &Part, stored: Vec<ArrayRef>, mut rows: usize) -> Result<Block> {
        let mut arrays = with_virtuals(&self.home.schema, part, &self.read, stored, rows)?;
        if let Some(condition) = &self.prewhere {
            let stays = condition.run(|column| arrays[self.read.partition_point(|&it| it < column)].clone(), rows)?;
            arrays = arrays.iter().map(|array| filter(array, stays.as_boolean())).collect::<Result<_, _>>()?;
            rows = stays.as_boolean().true_count();
        }
        let virtuals = arrays.split_off(self.stored.len());
        let mut padded = vec![Arc::new(NullArray::new(rows)) as ArrayRef; self.padded.fields().len()];
        self.read.iter().zip(arrays).for_each(|(&column, array)| padded[column] = array);
        Block::new(&self.home.schema, &RecordBatch::try_new(self.padded.clone(), padded)?)
            .map(|it| it.carrying(virtuals))
    }

    fn batch(&self, output: Option<Vec<ArrayRef>>) -> Result<RecordBatch> {
        let Some(arrays) = output else { return Ok(RecordBatch::new_empty(self.result.clone())) };
        let options = RecordBatchOptions::new().with_row_count(Some(arrays[0].len()));
        let from_end = |column: usize| self.read.iter().filter(|&&other| other >= column).count();
        let slot =
            |column: usize| if column < self.padded.fields().len() { column } else { arrays.len() - from_end(column) };
        let wanted = self.wanted.iter().map(|&column| arrays[slot(column)].clone());
        Ok(RecordBatch::try_new_with_options(self.result.clone(), wanted.collect(), &options)?)
    }
}

impl FinalTask {
    /// How many rows the task reads. It yields no more.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (reading, pieces) = (&self.reading, std::mem::take(&mut self.pieces));
        if !pieces.is_empty() {
            let parts = pieces.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(a, b));
            let merger = Merger::new(parts.map(|pieces| reading.source(pieces, &self.bounds)).collect())?;
            self.running = Some((merger, Reduction::new(&reading.home.schema, Purpose::Read, reading.now)));
        }
        let Some((mut merger, mut reduction)) = self.running.take() else { return Ok(None) };
        let Some((blocks, picks)) = merger.next_window()? else { return reading.batch(reduction.finish()?).map(Some) };
        let batch = reading.batch(reduction.push(&blocks, &picks)?)?;
        self.running = Some((merger, reduction));
        Ok(Some(batch))
    }
}

impl Iterator for FinalTask {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
