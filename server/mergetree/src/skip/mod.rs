//! Skip indexes: for each run of a part's granules an *entry*, which may show that none of its rows meets a condition.
//!
//! Entries have ClickHouse's formats. They depend on the rows alone, not on how those were cut into batches. A part
//! may lack any index, and then none of its granules is skipped by it.

mod bloom;
mod extremes;
mod set;
mod text;

use std::collections::HashSet;

use arrow::array::{ArrayRef, RecordBatch};
use rafthouse_types::codec::StreamName;
use rafthouse_types::{Column, DataType, Result, bail};

pub use self::bloom::Bloom;
pub use self::text::{Terms, TextFilter};
use crate::schema::stream_file_name;
use crate::{Descent, Formula, KeyCondition, Schema};

#[derive(Clone)]
pub struct SkipIndex {
    pub name: String,
    pub kind: IndexKind,
    /// How many granules an entry covers; at least 1.
    pub granularity: usize,
    pub elements: Vec<IndexElement>,
}

#[derive(Clone)]
pub struct IndexElement {
    pub data_type: DataType,
    /// Must be deterministic. Over the same columns, the same text must mean the same values.
    pub formula: Formula,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IndexKind {
    MinMax,
    /// An entry with more distinct rows than this says nothing. 0 is no limit.
    Set {
        rows_max: u64,
    },
    Bloom(Bloom),
    Text(TextFilter),
}

impl IndexKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::MinMax => "minmax",
            Self::Set { .. } => "set",
            Self::Bloom(_) => "bloom_filter",
            Self::Text(TextFilter { terms: Terms::Tokens, .. }) => "tokenbf_v1",
            Self::Text(_) => "ngrambf_v1",
        }
    }
}

/// Gathers one entry after another.
pub(crate) trait Builder: Send {
    /// Takes an array for each element, with at least one row.
    fn add(&mut self, elements: &[ArrayRef]) -> Result<()>;

    /// Appends the entry of the rows since the last call.
    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()>;
}

/// Tells whether a row of the entry that some bytes start with may meet a condition.
pub(crate) type Probe<'a> = Box<dyn Fn(&[u8]) -> Result<bool> + Sync + 'a>;

impl SkipIndex {
    /// Whether the condition, which is on its elements, can rule out an entry.
    pub fn serves(&self, condition: &KeyCondition) -> bool {
        self.probe(condition).is_some()
    }

    pub(crate) fn probe<'a>(&'a self, condition: &'a KeyCondition) -> Option<Probe<'a>> {
        match self.kind {
            IndexKind::MinMax => extremes::probe(self.types(), condition),
            IndexKind::Set { .. } => set::probe(self.types(), condition),
            IndexKind::Bloom(bloom) => bloom.probe(self.types(), condition),
            IndexKind::Text(filter) => filter.probe(self.elements.len(), condition),
        }
    }

    pub(crate) fn builder(&self) -> Box<dyn Builder> {
        match self.kind {
            IndexKind::MinMax => extremes::builder(self.types()),
            IndexKind::Set { rows_max } => set::builder(self.types(), rows_max),
            IndexKind::Bloom(bloom) => bloom.builder(self.types()),
            IndexKind::Text(filter) => filter.builder(self.elements.len()),
        }
    }

    fn types(&self) -> Vec<DataType> {
        self.elements.iter().map(|element| element.data_type.clone()).collect()
    }

    /// The table's columns that it reads. Some may repeat.
    pub(crate) fn reads(&self) -> impl Iterator<Item = usize> {
        self.elements.iter().flat_map(|element| element.formula.reads.iter().copied())
    }

    pub(crate) fn evaluate(&self, column: impl Fn(usize) -> ArrayRef, rows: usize) -> Result<Vec<ArrayRef>> {
        let arrays = self.elements.iter().map(|element| element.formula.run(&column, rows));
        arrays.collect::<Result<_>>().map_err(|cause| cause.context(format_args!("Index {}", self.name)))
    }

    pub(crate) fn entries(&self, granules: usize) -> usize {
        granules.div_ceil(self.granularity)
    }

    fn stream_name(&self) -> String {
        let stream = StreamName { path: self.name.clone(), ending: String::new(), values: None };
        stream_file_name("skp_idx_", &stream)
    }

    /// In a wide part: the file of its frames, and that of its marks.
    pub(crate) fn files(&self) -> [String; 2] {
        let frames = if self.kind == IndexKind::MinMax { "idx2" } else { "idx" };
        [frames, "mrk2"].map(|extension| format!("{}.{extension}", self.stream_name()))
    }

    fn check(&self) -> Result<()> {
        let is_state = |part: &DataType| matches!(part, DataType::AggregateFunction(_));
        self.elements.iter().try_for_each(|IndexElement { data_type, formula }| match self.kind {
            IndexKind::Bloom(_) if !bloom::takes(data_type) => {
                bail!(ILLEGAL_COLUMN, "A bloom filter cannot hold values of the type {data_type}")
            }
            IndexKind::Text(_) if !text::takes(data_type) => {
                bail!(BAD_ARGUMENTS, "A filter of tokens or n-grams needs strings that are not Nullable: {data_type}")
            }
            _ if data_type.contains(&is_state) => bail!(BAD_ARGUMENTS, "An index cannot hold the type {data_type}"),
            _ => Column::new(&formula.text, data_type.clone()).check_storable(),
        })
    }
}

impl Schema {
    pub fn with_indexes(mut self, indexes: Vec<SkipIndex>) -> Result<Self> {
        let mut names = HashSet::new();
        for index in &indexes {
            if !names.insert(&index.name) {
                bail!(ILLEGAL_INDEX, "There is more than one index {}", index.name);
            }
            if self.stream_names.contains(&index.stream_name()) {
                bail!(BAD_ARGUMENTS, "Index {} would share the file {} with a column", index.name, index.files()[1]);
            }
            index.check().map_err(|cause| cause.context(format_args!("Index {}", index.name)))?;
        }
        self.indexes = indexes;
        Ok(self)
    }

    pub fn indexes(&self) -> &[SkipIndex] {
        &self.indexes
    }

    /// Fails if an index cannot be computed for rows that have all the table's columns.
    pub fn check_indexable(&self, batch: &RecordBatch) -> Result<()> {
        let column = |column| batch.column(column).clone();
        self.indexes.iter().try_for_each(|index| index.evaluate(column, batch.num_rows()).map(drop))
    }

    /// For each index, the position of the one in an earlier revision that has the same entries for the same rows.
    pub(crate) fn indexes_from(&self, earlier: &Schema) -> Vec<Option<usize>> {
        if self.indexes.is_empty() {
            return Vec::new();
        }
        let descents = self.descents_from(earlier);
        let is_kept = |column: usize| matches!(descents[column], Descent::Kept(from) if earlier.columns()[from] == self.columns()[column]);
        let find = |index: &SkipIndex| {
            let is_same = |old: &SkipIndex| {
                let [old_texts, texts] = [old, index].map(|it| it.elements.iter().map(|it| &it.formula.text));
                (&old.name, old.kind, old.granularity) == (&index.name, index.kind, index.granularity)
                    && old_texts.eq(texts)
            };
            earlier.indexes.iter().position(is_same).filter(|_| index.reads().all(is_kept))
        };
        self.indexes.iter().map(find).collect()
    }
}
