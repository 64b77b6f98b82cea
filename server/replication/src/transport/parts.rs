//! Parts on the wire: frames of bytes, ended by an empty one.

use std::sync::Arc;

use bytes::Bytes;
use rafthouse_common::peer::Connection;
use rafthouse_mergetree::{Export, Import, NewPart, Table};
use rafthouse_types::Result;

use super::promptly;
use crate::replica::Replica;
use crate::revisions::Revisions;

/// Less than this waits for what follows, to share a system call or a hand-over to another thread.
const SMALL_SIZE_MAX: usize = 128 << 10;

/// Leaves the last frames queued, for the caller to flush.
pub async fn send_part(
    connection: &mut Connection,
    replica: &Replica,
    mut export: Export,
    in_memory: bool,
) -> Result<()> {
    loop {
        let chunk;
        (chunk, export) = match in_memory {
            true => (export.next_chunk()?, export),
            false => replica.tasks.blocking(move || Ok((export.next_chunk()?, export))).await?,
        };
        match chunk {
            None => return Ok(connection.writer.queue_bytes(&[])?),
            Some(chunk) if chunk.is_empty() => {}
            Some(chunk) => connection.writer.queue_bytes(&chunk)?,
        }
        if connection.writer.queued_size() > SMALL_SIZE_MAX {
            promptly(connection.writer.flush()).await?;
        }
    }
}

/// What has arrived of some parts and is not yet handed to storage.
struct Intake {
    revisions: Arc<Revisions>,
    frames: Vec<Bytes>,
    size: usize,
    import: Option<Import>,
    parts: Vec<NewPart>,
}

impl Intake {
    fn digest(&mut self) -> Result<()> {
        self.size = 0;
        for frame in self.frames.drain(..) {
            let mut import = self.import.take().unwrap_or_else(|| {
                let revisions = self.revisions.clone();
                Import::new(move |number| revisions.under(number))
            });
            if frame.is_empty() {
                self.parts.push(import.finish()?);
            } else {
                import.push(&frame)?;
                self.import = Some(import);
            }
        }
        Ok(())
    }
}

/// Receives `count` parts and gives them to `finish`. A small insert takes one visit to the disk's threads.
pub async fn receive_parts<T: Send + 'static>(
    connection: &mut Connection,
    replica: &Replica,
    mut count: usize,
    finish: impl FnOnce(&Table, Vec<NewPart>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let mut intake =
        Intake { revisions: replica.revisions.clone(), frames: Vec::new(), size: 0, import: None, parts: Vec::new() };
    while count > 0 {
        if intake.size > SMALL_SIZE_MAX {
            intake = replica.tasks.blocking(move || intake.digest().map(|()| intake)).await?;
        }
        let frame = promptly(connection.reader.receive_bytes()).await?;
        count -= usize::from(frame.is_empty());
        intake.size += frame.len();
        intake.frames.push(frame);
    }
    replica.on_disk(move |storage| intake.digest().and_then(|()| finish(storage, intake.parts))).await
}
