//! A table's columns, keys and settings, and what follows from them for its parts.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType as ArrowType, SchemaRef};
use arrow::row::{RowConverter, SortField};
use rafthouse_types::frame::{Codec, Compression};
use rafthouse_types::hash::sip_hash_128;
use rafthouse_types::{Column, DataType, Result, Value, arrow_schema, bail, codec, text};

use crate::revision::Lineage;
use crate::{Rule, Settings, SkipIndex, partition};

/// ClickHouse replaces a longer stream name by its hash.
const STREAM_NAME_BYTES_MAX: usize = 127;
const FILE_NAME_BYTES_MAX: usize = 255;

type Evaluate = Arc<dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync>;

/// One element of a key.
#[derive(Clone)]
pub struct KeyExpr {
    pub text: String,
    pub data_type: DataType,
    /// The table's columns that it reads.
    pub columns: Vec<usize>,
    /// Takes a batch of all the table's columns. Must be deterministic.
    pub evaluate: Evaluate,
}

impl KeyExpr {
    /// The element that is just a column.
    pub fn column(columns: &[Column], index: usize) -> Self {
        let Column { name, data_type } = columns[index].clone();
        let evaluate = Arc::new(move |batch: &RecordBatch| Ok(batch.column(index).clone()));
        Self { text: name, data_type, columns: vec![index], evaluate }
    }

    pub(crate) fn run(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let array = (self.evaluate)(batch)?;
        if array.len() != batch.num_rows() || *array.data_type() != self.data_type.to_arrow() {
            bail!(LOGICAL_ERROR, "The key {} gave {} values of {}", self.text, array.len(), array.data_type());
        }
        Ok(array)
    }

    /// The column that this element is, if it is no more than that.
    pub(crate) fn as_column(&self, columns: &[Column]) -> Option<usize> {
        match self.columns[..] {
            [index] if columns[index].name == self.text => Some(index),
            _ => None,
        }
    }
}

pub struct Schema {
    pub(crate) lineage: Lineage,
    columns: Vec<Column>,
    partition_key: Vec<KeyExpr>,
    sorting_key: Vec<KeyExpr>,
    primary_len: usize,
    rule: Rule,
    pub(crate) indexes: Vec<SkipIndex>,
    pub(crate) ttl: Vec<crate::Ttl>,
    minmax_columns: Vec<usize>,
    settings: Settings,
    columns_text: String,
    pub(crate) columns_hash: u64,
    pub(crate) arrow: SchemaRef,
    /// The file name, without its extension, of each stream of each column.
    pub(crate) stream_names: Vec<String>,
    /// How new parts compress each of `stream_names`. A frame names its own method, so this may change.
    pub(crate) compressions: Vec<Compression>,
    /// Each column's range of `stream_names`.
    pub(crate) column_streams: Vec<Range<usize>>,
    /// For each column, the earlier one whose first stream is its first too. The arrays of a Nested, such as `n.a` and
    /// `n.b`, share their sizes.
    pub(crate) sizes_from: Vec<Option<usize>>,
    /// Turn keys into bytes that compare as the keys do.
    pub(crate) partition_encoder: RowConverter,
    pub(crate) sorting_encoder: RowConverter,
}

impl Schema {
    /// The primary key is the first `primary_len` elements of the sorting key.
    pub fn new(
        columns: Vec<Column>,
        partition_key: Vec<KeyExpr>,
        sorting_key: Vec<KeyExpr>,
        primary_len: usize,
        settings: Settings,
    ) -> Result<Self> {
        check_keys(&columns, &partition_key, &sorting_key, &settings)?;
        if primary_len > sorting_key.len() {
            bail!(BAD_ARGUMENTS, "The primary key must be a prefix of the sorting key");
        }
        let sizes_from = shared_sizes(&columns);
        let (stream_names, column_streams) = name_streams(&columns, &sizes_from)?;
        let minmax_columns: BTreeSet<_> = partition_key.iter().flat_map(|key| key.columns.iter().copied()).collect();
        let columns_text = describe(&columns);
        let schema = Self {
            lineage: Lineage::first(columns.len()),
            arrow: arrow_schema(&columns),
            partition_encoder: encoder(&partition_key)?,
            sorting_encoder: encoder(&sorting_key)?,
            minmax_columns: minmax_columns.into_iter().collect(),
            columns_hash: sip_hash_128(columns_text.as_bytes()) as u64,
            compressions: vec![Compression::default(); stream_names.len()],
            columns_text,
            columns,
            partition_key,
            sorting_key,
            primary_len,
            rule: Rule::Plain,
            indexes: Vec::new(),
            ttl: Vec::new(),
            settings,
            stream_names,
            column_streams,
            sizes_from,
        };
        if let Some((name, _)) = schema.minmax_files().find(|(name, _)| name.len() > FILE_NAME_BYTES_MAX) {
            bail!(BAD_ARGUMENTS, "A column of the partition key has too long a name for the file {name}");
        }
        Ok(schema)
    }

    /// `codecs` has an entry for each column.
    pub fn with_codecs(mut self, codecs: &[Option<Codec>]) -> Result<Self> {
        for ((column, streams), codec) in self.columns.iter().zip(&self.column_streams).zip(codecs) {
            if let Some(codec) = codec {
                let all = codec.compressions(&column.data_type)?;
                self.compressions[streams.clone()].clone_from_slice(&all[all.len() - streams.len()..]);
            }
        }
        Ok(self)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The caller has checked that the rule's columns have the types that it needs, and that no key reads those that
    /// it folds.
    pub fn with_rule(self, rule: Rule) -> Self {
        Self { rule, ..self }
    }

    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    pub fn partition_key(&self) -> &[KeyExpr] {
        &self.partition_key
    }

    pub fn sorting_key(&self) -> &[KeyExpr] {
        &self.sorting_key
    }

    pub fn primary_key(&self) -> &[KeyExpr] {
        &self.sorting_key[..self.primary_len]
    }

    /// The columns that the partition key reads, in the table's order.
    pub fn minmax_columns(&self) -> &[usize] {
        &self.minmax_columns
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The content of a part's `columns.txt`.
    pub fn columns_text(&self) -> &str {
        &self.columns_text
    }

    /// The id of the partition whose key has these values.
    pub fn partition_id(&self, values: &[Value]) -> Result<String> {
        partition::id(&self.partition_key, values)
    }

    /// The indexes in `stream_names` of all the streams that a column is read from.
    pub(crate) fn streams_of(&self, column: usize) -> impl Iterator<Item = usize> + use<> {
        let shared = self.sizes_from[column].map(|owner| self.column_streams[owner].start);
        shared.into_iter().chain(self.column_streams[column].clone())
    }

    /// A column, and the other elements of its Nested if it is in one.
    pub(crate) fn sharing_sizes(&self, column: usize) -> impl Iterator<Item = usize> {
        let owner = move |column: usize| self.sizes_from[column].unwrap_or(column);
        (owner(column)..self.columns.len()).filter(move |&other| owner(other) == owner(column))
    }

    /// Arrays that share their stored sizes must have the same. `array` gives those of the columns that are at hand.
    pub(crate) fn check_sizes<'a>(&self, array: impl Fn(usize) -> Option<&'a ArrayRef>) -> Result<()> {
        let lengths = |column: usize| Some(array(column)?.as_list::<i32>().offsets().lengths());
        for (column, owner) in self.sizes_from.iter().enumerate() {
            let differs = |&owner: &usize| lengths(owner).zip(lengths(column)).is_some_and(|(a, b)| !a.eq(b));
            if let Some(owner) = owner.filter(differs) {
                let [a, b] = [owner, column].map(|index| &self.columns[index].name);
                bail!(SIZES_OF_ARRAYS_DONT_MATCH, "Elements {a} and {b} of a Nested have different array sizes");
            }
        }
        Ok(())
    }

    /// The file and the type of each of [`Self::minmax_columns`].
    pub(crate) fn minmax_files(&self) -> impl Iterator<Item = (String, &DataType)> {
        let columns = self.minmax_columns.iter().map(|&index| &self.columns[index]);
        columns.map(|column| (format!("minmax_{}.idx", escape_file_name(&column.name)), &column.data_type))
    }
}

fn check_keys(columns: &[Column], partition: &[KeyExpr], sorting: &[KeyExpr], settings: &Settings) -> Result<()> {
    for (name, key) in [("Partition", partition), ("Sorting", sorting)] {
        for KeyExpr { text, data_type, columns: read, .. } in key {
            if read.iter().any(|&index| index >= columns.len()) {
                bail!(LOGICAL_ERROR, "{name} key {text} reads a column that the table lacks");
            }
            let is_state = |part: &DataType| {
                matches!(part, DataType::AggregateFunction(_) | DataType::SimpleAggregateFunction { .. })
            };
            if Column::new(text, data_type.clone()).check_storable().is_err() || data_type.contains(&is_state) {
                bail!(DATA_TYPE_CANNOT_BE_USED_IN_KEY, "{name} key {text} has the type {data_type}");
            }
            if data_type.contains(&DataType::is_nullable) && !settings.allow_nullable_key {
                bail!(ILLEGAL_COLUMN, "{name} key {text} is nullable, but the setting allow_nullable_key is off");
            }
        }
    }
    match partition.iter().find(|key| key.data_type.non_nullable().is_float()) {
        Some(key) if !settings.allow_floating_point_partition_key => bail!(
            BAD_ARGUMENTS,
            "Partition key {} is a float, but the setting allow_floating_point_partition_key is off",
            key.text
        ),
        _ => Ok(()),
    }
}

/// The `n` of a column `n.a` that holds arrays.
pub fn nested_name(column: &Column) -> Option<&str> {
    let (outer, inner) = column.name.split_once('.')?;
    (!outer.is_empty() && !inner.is_empty() && column.data_type.item_type().is_some()).then_some(outer)
}

fn shared_sizes(columns: &[Column]) -> Vec<Option<usize>> {
    let mut owners = HashMap::new();
    let owner = |(index, column)| Some(*owners.entry(nested_name(column)?).or_insert(index)).filter(|&it| it != index);
    columns.iter().enumerate().map(owner).collect()
}

fn name_streams(columns: &[Column], sizes_from: &[Option<usize>]) -> Result<(Vec<String>, Vec<Range<usize>>)> {
    if columns.is_empty() {
        bail!(EMPTY_LIST_OF_COLUMNS_PASSED, "A table needs at least one column");
    }
    let (mut names, mut ranges, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (column, sizes_from) in columns.iter().zip(sizes_from) {
        column.check_storable()?;
        let first = names.len();
        for (index, stream) in codec::stream_names(&column.data_type).iter().enumerate().skip(sizes_from.iter().len()) {
            let owner = nested_name(column).filter(|_| index == 0).unwrap_or(&column.name);
            let name = stream_file_name(owner, stream);
            if !seen.insert(name.clone()) {
                bail!(DUPLICATE_COLUMN, "Column {} would share the file {name}.bin with another", column.name);
            }
            names.push(name);
        }
        ranges.push(first..names.len());
    }
    Ok((names, ranges))
}

/// Without its extension. `owner` is the column, or for the sizes that a Nested shares, that.
pub(crate) fn stream_file_name(owner: &str, stream: &codec::StreamName) -> String {
    let name = escape_file_name(&format!("{owner}{}", stream.path)) + &stream.ending;
    if name.len() > STREAM_NAME_BYTES_MAX { format!("{:032x}", sip_hash_128(name.as_bytes())) } else { name }
}

fn encoder(key: &[KeyExpr]) -> Result<RowConverter> {
    Ok(RowConverter::new(key.iter().map(|element| sort_field(element.data_type.to_arrow())).collect())?)
}

pub(crate) fn sort_field(data_type: ArrowType) -> SortField {
    SortField::new_with_options(data_type, SortOptions { descending: false, nulls_first: false })
}

fn describe(columns: &[Column]) -> String {
    let lines = columns.iter().map(|column| {
        let mut name = Vec::new();
        text::write_escaped(&mut name, column.name.as_bytes());
        let name = String::from_utf8_lossy(&name).replace("\\'", "'").replace('`', "\\`");
        format!("`{name}` {}\n", column.data_type)
    });
    format!("columns format version: 1\n{} columns:\n{}", columns.len(), lines.collect::<String>())
}

/// Writes every byte outside `[A-Za-z0-9_]` as `%XX`, so the result is one harmless path component.
pub fn escape_file_name(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'_' {
            escaped.push(byte.into());
        } else {
            escaped += &format!("%{byte:02X}");
        }
    }
    escaped
}
