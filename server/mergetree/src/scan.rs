//! Deals the granules that a query needs into tasks that can run side by side.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};
use rafthouse_types::{DataType, Result, Value};

use crate::part::{Home, PartReader};
use crate::select::Sifting;
use crate::{Part, ScanFilter, Schema};

/// The columns that a scan or a mutation can read after the table's own. Both hold strings.
pub const VIRTUAL_COLUMNS: [&str; 2] = ["_part", "_partition_id"];

/// Several tasks for each thread, so that the threads end at about the same time.
const TASKS_PER_THREAD: u64 = 4;
/// Two tasks that meet inside a frame both decode it, so a task is not tiny.
const TASK_ROWS: Range<u64> = 65_536..1 << 20;
const READ_BUFFER_BYTES: usize = 256 << 10;

/// Yields the rows of some granules, in batches. It keeps its parts readable, and does no I/O until it is asked.
pub struct ScanTask {
    home: Arc<Home>,
    wanted: Arc<[usize]>,
    /// Those of `wanted` that are not virtual.
    columns: Arc<[usize]>,
    schema: SchemaRef,
    pieces: VecDeque<(Arc<Part>, Range<usize>)>,
    current: Option<(Arc<Part>, PartReader)>,
    rows: u64,
}

impl ScanTask {
    /// Exactly how many rows the task yields in all.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((part, reader)) = &mut self.current {
                let name = part.name();
                let batch = reader.next_batch().map_err(|cause| cause.context(format_args!("Cannot read part {name}")));
                if let Some((arrays, rows)) = batch? {
                    let arrays = with_virtuals(&self.home.schema, part, &self.wanted, arrays, rows)?;
                    let options = RecordBatchOptions::new().with_row_count(Some(rows));
                    return Ok(Some(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?));
                }
            }
            self.current = None;
            let Some((part, granules)) = self.pieces.pop_front() else { return Ok(None) };
            let reader =
                PartReader::new(&self.home, part.content.clone(), self.columns.clone(), granules, READ_BUFFER_BYTES);
            self.current = Some((part, reader));
        }
    }
}

impl Iterator for ScanTask {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch();
        if batch.is_err() {
            self.current = None;
            self.pieces.clear();
        }
        batch.transpose()
    }
}

impl Part {
    /// Its value in one of the [`VIRTUAL_COLUMNS`].
    pub(crate) fn virtual_value(&self, column: usize) -> Value {
        if column == 0 { self.name.to_string().into() } else { self.name.partition_id.as_str().into() }
    }
}

/// The Arrow schema of some columns, stored or virtual.
pub(crate) fn projected(schema: &Schema, columns: &[usize]) -> SchemaRef {
    let stored = schema.arrow.fields();
    let field = |&column: &usize| match stored.get(column) {
        Some(field) => field.clone(),
        None => Arc::new(DataType::String.to_field(VIRTUAL_COLUMNS[column - stored.len()])),
    };
    Arc::new(ArrowSchema::new(Vec::from_iter(columns.iter().map(field))))
}

/// The arrays of `wanted`, given those of its stored columns.
pub(crate) fn with_virtuals(
    schema: &Schema,
    part: &Part,
    wanted: &[usize],
    stored: Vec<ArrayRef>,
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    if stored.len() == wanted.len() {
        return Ok(stored);
    }
    let mut stored = stored.into_iter();
    let array = |&column: &usize| match column.checked_sub(schema.columns().len()) {
        Some(column) => part.virtual_value(column).to_array(&DataType::String, rows),
        None => Ok(stored.next().expect("an array for each stored column")),
    };
    wanted.iter().map(array).collect()
}

/// The tasks, run one after another, give the rows in the order of the parts.
pub(crate) fn plan(
    home: &Arc<Home>,
    parts: &[Arc<Part>],
    columns: &[usize],
    filter: &ScanFilter,
    threads: usize,
) -> Result<Vec<ScanTask>> {
    let (projected, wanted) = (projected(&home.schema, columns), Arc::<[usize]>::from(columns));
    let columns: Arc<[usize]> = columns.iter().copied().filter(|&it| it < home.schema.columns().len()).collect();
    let mut selection = Sifting::new(&home.schema, parts);
    selection.narrow(filter)?;
    let selected = selection.pieces();
    let rows: u64 = selected.iter().map(|(part, granules)| part.content.layout.rows_in(granules)).sum();
    let share = rows / (threads.max(1) as u64).saturating_mul(TASKS_PER_THREAD);
    let task_rows = share.clamp(TASK_ROWS.start, TASK_ROWS.end);

    let mut tasks: Vec<ScanTask> = Vec::new();
    for (part, mut granules) in selected {
        let layout = &part.content.layout;
        while !granules.is_empty() {
            if tasks.last().is_none_or(|task| task.rows >= task_rows) {
                let (home, wanted, columns, schema) =
                    (home.clone(), wanted.clone(), columns.clone(), projected.clone());
                tasks.push(ScanTask { home, wanted, columns, schema, pieces: VecDeque::new(), current: None, rows: 0 });
            }
            let task = tasks.last_mut().expect("one was just added");
            let wanted = layout.granule_starts[granules.start] + task_rows - task.rows;
            let end = granules.start + layout.granule_starts[granules.clone()].partition_point(|&row| row < wanted);
            task.rows += layout.rows_in(&(granules.start..end));
            task.pieces.push_back((part.clone(), granules.start..end));
            granules.start = end;
        }
    }
    Ok(tasks)
}
