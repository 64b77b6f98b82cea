//! One skip index's share of a part's writer.

use arrow::array::ArrayRef;
use rafthouse_types::Result;

use super::{Piece, StreamWriter};
use crate::Schema;
use crate::part::Directory;
use crate::skip::Builder;

pub struct IndexWriter {
    /// Its position in the schema.
    pub index: usize,
    pub(in crate::part) stream: StreamWriter,
    builder: Box<dyn Builder>,
    /// How many the open entry has.
    granules: usize,
}

impl IndexWriter {
    pub fn new(schema: &Schema, index: usize) -> Self {
        Self { index, stream: StreamWriter::default(), builder: schema.indexes()[index].builder(), granules: 0 }
    }

    /// `pieces` cover all the rows.
    pub(super) fn write(
        &mut self,
        schema: &Schema,
        column: impl Fn(usize) -> ArrayRef,
        pieces: &[Piece],
    ) -> Result<()> {
        let index = &schema.indexes()[self.index];
        let elements = index.evaluate(column, pieces.last().map_or(0, |piece| piece.rows.end))?;
        for Piece { rows, starts_granule } in pieces {
            if *starts_granule && self.granules == index.granularity {
                self.end_entry(schema)?;
            }
            self.granules += usize::from(*starts_granule);
            self.builder.add(&Vec::from_iter(elements.iter().map(|array| array.slice(rows.start, rows.len()))))?;
        }
        Ok(())
    }

    pub fn finish(&mut self, schema: &Schema) -> Result<()> {
        if self.granules > 0 {
            self.end_entry(schema)?;
        }
        self.stream.cut_frames(1, schema.settings());
        Ok(())
    }

    pub fn flush(&mut self, schema: &Schema, directory: &Directory, least: usize) -> Result<()> {
        if self.stream.frames.len() < least {
            return Ok(());
        }
        self.stream.flush_to(directory, &schema.indexes()[self.index].files()[0])
    }

    fn end_entry(&mut self, schema: &Schema) -> Result<()> {
        self.stream.mark(schema.settings());
        self.granules = 0;
        self.builder.finish(&mut self.stream.pending)
    }
}
