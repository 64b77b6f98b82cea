//! Reads the rows of a part in any layout that ClickHouse writes by default, from the first to the last.
//!
//! Its indexes, projections and statistics follow from its rows, so they are checked against their hashes but not read.

mod description;
mod files;

use std::path::Path;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::filter;
use arrow::datatypes::UInt8Type;
use rafthouse_types::codec::ForeignDecoder;
use rafthouse_types::{Column, DataType, Error, Result, bail, error};

use self::description::Serializations;
use self::files::{Files, Stream};
use super::wide::{COLUMNS, COUNT, frames_file};
use crate::schema::{nested_name, stream_file_name};
use crate::{Conversion, Schema};

const COMPACT_STREAM: &str = "data";
const SERIALIZATION: &str = "serialization.json";
const SUBSTREAMS: &str = "columns_substreams.txt";
/// `DELETE FROM` hides a row by a 0 in this column, unless the table has its own of that name.
const ROW_EXISTS: &str = "_row_exists";
const WIDE_BATCH_ROWS: u64 = 8192;
/// A compact part's granule is read whole, and a few bytes of a sparse column can stand for any number of rows.
const COMPACT_GRANULE_ROWS_MAX: u64 = 1 << 22;

pub struct ForeignPart {
    files: Files,
    /// The table's columns and then [`ROW_EXISTS`], each if the part has it.
    columns: Vec<Option<ColumnReader>>,
    granules: Granules,
    next_granule: usize,
    unread_rows: u64,
}

struct ColumnReader {
    /// As the part has it.
    column: Column,
    /// The table's type and the way to it, unless the stored bytes serve.
    conversion: Option<(DataType, Conversion)>,
    position: usize,
    decoder: ForeignDecoder,
    /// A wide part's.
    streams: Vec<Stream>,
}

enum Granules {
    /// The unread rows of each. They only keep a batch of long rows short.
    Wide(Vec<u64>),
    /// For each granule and for the end: a frame and an offset for each column or stream, and the rows.
    /// `firsts` has where each column's marks start among those, and then where the rows are.
    Compact { marks: Vec<u64>, firsts: Vec<usize> },
}

impl ForeignPart {
    /// Columns that the part has and `schema` lacks are left out.
    pub fn open(dir: &Path, schema: &Schema) -> Result<Self> {
        let (files, wanted) = (Files::verify(dir)?, schema.columns());
        let stored = description::columns(&files.read(COLUMNS)?).map_err(|cause| cause.context(COLUMNS))?;
        let serializations = match files.is_listed(SERIALIZATION) {
            true => Serializations::parse(&files.read(SERIALIZATION)?).map_err(|cause| cause.context(SERIALIZATION))?,
            false => Serializations::default(),
        };
        let row_exists = Column::new(ROW_EXISTS, DataType::UInt8);
        let mask = Some(&row_exists).filter(|_| wanted.iter().all(|column| column.name != ROW_EXISTS));
        let columns = wanted.iter().map(Some).chain([mask]).map(|wanted| {
            let Some(wanted) = wanted else { return Ok(None) };
            let position = stored.iter().position(|(name, _)| *name == wanted.name);
            let reader = position.map(|at| ColumnReader::new(schema, wanted, at, &stored[at].1, &serializations));
            reader.transpose().map_err(in_column(wanted))
        });
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let granules = if files.is_listed(&frames_file(COMPACT_STREAM)) && files.marks(COMPACT_STREAM, 2)?.is_none() {
            compact_granules(&files, stored.len())?
        } else {
            open_wide(&files, &mut columns)?
        };
        if columns[..wanted.len()].iter().all(Option::is_none) {
            bail!(INCOMPATIBLE_COLUMNS, "The part has none of the table's columns");
        }
        files.size(COUNT)?;
        let count = String::from_utf8_lossy(&files.read(COUNT)?).parse();
        let unread_rows = count.map_err(|_| error!(CORRUPTED_DATA, "{COUNT} holds no number"))?;
        Ok(Self { files, columns, granules, next_granule: 0, unread_rows })
    }

    pub fn file(&self, name: &str) -> Result<Vec<u8>> {
        self.files.size(name).and_then(|_| self.files.read(name))
    }

    /// The next rows that are not deleted, which may be none, and how many they are.
    pub fn next_batch(&mut self) -> Result<Option<(Vec<Option<ArrayRef>>, usize)>> {
        let Some(mut rows) = self.advance()? else { return Ok(None) };
        let read = |reader: &mut ColumnReader| match &self.granules {
            Granules::Wide(_) => reader.read_wide(rows, self.unread_rows == 0),
            Granules::Compact { marks, firsts } => {
                let width = firsts[firsts.len() - 1] + 1;
                reader.read_compact(rows, &self.files, &marks[(self.next_granule - 1) * width..], firsts)
            }
        };
        let arrays = self
            .columns
            .iter_mut()
            .map(|reader| reader.as_mut().map(|reader| read(reader).map_err(in_column(&reader.column))).transpose());
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        if let Some(exists) = arrays.pop().flatten() {
            let exists = BooleanArray::from_unary(exists.as_primitive::<UInt8Type>(), |exists| exists != 0);
            for array in arrays.iter_mut().flatten() {
                *array = filter(array, &exists)?;
            }
            rows = exists.true_count();
        }
        for (array, reader) in arrays.iter_mut().zip(&self.columns) {
            if let (Some(array), Some(reader)) = (array, reader) {
                *array = reader.convert(array).map_err(in_column(&reader.column))?;
            }
        }
        Ok(Some((arrays, rows)))
    }

    /// Moves past the next batch, and returns its rows.
    fn advance(&mut self) -> Result<Option<usize>> {
        let rows = match &mut self.granules {
            Granules::Wide(granules) => {
                self.next_granule += usize::from(granules.get(self.next_granule) == Some(&0));
                let mut beyond = WIDE_BATCH_ROWS;
                let left = granules.get_mut(self.next_granule).filter(|left| **left > 0).unwrap_or(&mut beyond);
                let rows = self.unread_rows.min(*left).min(WIDE_BATCH_ROWS);
                *left -= rows;
                rows
            }
            Granules::Compact { marks, firsts } => {
                self.next_granule += 1;
                marks.get(self.next_granule * (firsts[firsts.len() - 1] + 1) - 1).copied().unwrap_or(0)
            }
        };
        if rows > self.unread_rows || (rows == 0 && self.unread_rows > 0) {
            bail!(CORRUPTED_DATA, "{COUNT} disagrees with the marks");
        }
        if rows > COMPACT_GRANULE_ROWS_MAX {
            bail!(TOO_MANY_ROWS, "A granule of {rows} rows is over the limit of {COMPACT_GRANULE_ROWS_MAX}");
        }
        self.unread_rows -= rows;
        Ok((rows > 0).then_some(rows as usize))
    }
}

fn in_column(column: &Column) -> impl FnOnce(Error) -> Error {
    |cause| cause.context(format_args!("Column {}", column.name))
}

fn unconvertible(stored: &DataType, wanted: &DataType, cause: &str) -> Error {
    error!(INCOMPATIBLE_COLUMNS, "The part has the type {stored}, and the table {wanted}: {cause}")
}

fn compact_granules(files: &Files, columns: usize) -> Result<Granules> {
    let (marks, counts) = match (files.marks(COMPACT_STREAM, 4)?, files.marks(COMPACT_STREAM, 3)?) {
        (Some(marks), _) => (marks, description::stream_counts(&files.read(SUBSTREAMS)?)),
        (_, Some(marks)) => (marks, vec![1; columns]),
        _ => bail!(NO_FILE_IN_DATA_PART, "The compact part has no marks of version 3 or 4"),
    };
    let mut firsts = vec![0];
    counts.iter().for_each(|count| firsts.push(firsts[firsts.len() - 1] + 2 * count));
    if counts.len() != columns || counts.contains(&0) || !marks.len().is_multiple_of(firsts[columns] + 1) {
        bail!(CORRUPTED_DATA, "The marks, {SUBSTREAMS} and {COLUMNS} disagree");
    }
    Ok(Granules::Compact { marks, firsts })
}

/// Opens each column's streams. A column that has no files at all is one that the part lacks.
fn open_wide(files: &Files, columns: &mut [Option<ColumnReader>]) -> Result<Granules> {
    let mut marks = None;
    for slot in columns {
        let Some(reader) = slot else { continue };
        let names = reader.stream_names(files);
        let is_shared = |index: usize| index == 0 && nested_name(&reader.column).is_some();
        if !names.iter().enumerate().any(|(index, name)| !is_shared(index) && files.is_listed(&frames_file(name))) {
            *slot = None;
            continue;
        }
        reader.streams = names.iter().map(|name| files.stream(&frames_file(name))).collect::<Result<_>>()?;
        reader.decoder.begin(&mut reader.streams).map_err(in_column(&reader.column))?;
        if marks.is_none() {
            marks = files.marks(&names[0], 2)?;
        }
    }
    Ok(Granules::Wide(marks.into_iter().flatten().skip(2).step_by(3).collect()))
}

impl ColumnReader {
    fn new(
        schema: &Schema,
        wanted: &Column,
        position: usize,
        type_name: &str,
        serializations: &Serializations,
    ) -> Result<Self> {
        let column = Column::new(&wanted.name, type_name.parse()?);
        column.check_storable()?;
        let (stored, to) = (&column.data_type, &wanted.data_type);
        let plan = || schema.compiler()?.conversion(stored, wanted).map(|convert| (to.clone(), convert));
        let conversion = (!description::fits(stored, to)).then(plan).transpose();
        let conversion = conversion.map_err(|cause| unconvertible(stored, to, &cause.message))?;
        let serialization = serializations.of(&column.name)?;
        let decoder = ForeignDecoder::new(&column.data_type, &serialization, serializations.string_sizes())?;
        Ok(Self { column, conversion, position, decoder, streams: Vec::new() })
    }

    /// Fails where a value would change, as a change of the column's type does.
    fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let Some((to, convert)) = &self.conversion else { return Ok(array.clone()) };
        if array.logical_null_count() > 0 && !to.is_nullable() {
            return Err(unconvertible(&self.column.data_type, to, "It has a NULL"));
        }
        convert(array).map_err(|cause| unconvertible(&self.column.data_type, to, &cause.message))
    }

    /// The arrays of a Nested have one stream of sizes, unless the part gives each its own.
    fn stream_names(&self, files: &Files) -> Vec<String> {
        let streams = self.decoder.streams();
        let mut names: Vec<_> = streams.iter().map(|stream| stream_file_name(&self.column.name, stream)).collect();
        if let Some(nested) = nested_name(&self.column).filter(|_| !files.is_listed(&frames_file(&names[0]))) {
            names[0] = stream_file_name(nested, &streams[0]);
        }
        names
    }

    fn read_wide(&mut self, rows: usize, is_last: bool) -> Result<ArrayRef> {
        let array = self.decoder.decode(rows, &mut self.streams)?;
        if is_last {
            self.decoder.end(&mut self.streams)?;
        }
        Ok(array)
    }

    /// `marks` start with the granule's. A column's frames end where the next column's, or granule's, start.
    fn read_compact(&mut self, rows: usize, files: &Files, marks: &[u64], firsts: &[usize]) -> Result<ArrayRef> {
        let name = frames_file(COMPACT_STREAM);
        let (size, is_last) = (files.size(&name)?, self.position + 2 == firsts.len());
        let mark = |at: usize| marks.get(at..at + 2).map_or((size, 0), |mark| (mark[0], mark[1]));
        let ((start, 0), (end, 0)) =
            (mark(firsts[self.position]), mark(firsts[self.position + 1] + usize::from(is_last)))
        else {
            bail!(NOT_IMPLEMENTED, "A compact part whose columns share frames is not supported");
        };
        if start > end || end > size {
            bail!(CORRUPTED_DATA, "The marks lie outside {name}");
        }
        let source = &mut [files.frames(&name, start..end)];
        self.decoder.begin(source)?;
        let array = self.decoder.decode(rows, source)?;
        self.decoder.end(source).map(|()| array)
    }
}
