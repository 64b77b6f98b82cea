//! One shard's rows of an insert, kept until it ends: its id is known only then, and a replica may fail.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt, stream};
use rafthouse_types::Result;
use rafthouse_types::frame::Method;

use super::block::{Block, encode};
use crate::node::blocking;

#[derive(Default)]
pub struct Spool {
    /// These come before those in the file.
    held: Vec<RecordBatch>,
    file: Option<Arc<File>>,
    /// Where each block in the file ends.
    ends: Vec<u64>,
}

impl Spool {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.ends.is_empty()
    }

    /// Only before the first [`Spool::write`].
    pub fn hold(&mut self, batch: RecordBatch) {
        self.held.push(batch);
    }

    /// Blocks.
    pub fn write(&mut self, batch: &RecordBatch, directory: &Path, method: Method) -> Result<()> {
        let mut file = match &self.file {
            Some(file) => &**file,
            None => &**self.file.insert(Arc::new(tempfile::tempfile_in(directory)?)),
        };
        let frames = encode(batch, method)?;
        file.write_all(&frames)?;
        self.ends.push(self.ends.last().unwrap_or(&0) + frames.len() as u64);
        Ok(())
    }

    pub fn blocks(&self) -> impl Stream<Item = Result<Block>> + Send + use<> {
        let ranges = [0].into_iter().chain(self.ends.clone()).zip(self.ends.clone());
        let places: Vec<_> = self.file.iter().cycle().cloned().zip(ranges).collect();
        let written = stream::iter(places).then(|(file, (start, end))| {
            blocking(move || {
                let mut frames = vec![0; (end - start) as usize];
                file.read_exact_at(&mut frames, start)?;
                Ok(Block::Encoded(frames.into()))
            })
        });
        stream::iter(self.held.clone()).map(|batch| Ok(Block::Batch(batch))).chain(written)
    }
}
