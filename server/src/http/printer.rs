//! A result's bytes, piece by piece: in its format, then in ClickHouse's frames, then in HTTP's encoding.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::TryStreamExt;
use rafthouse_protocol::write_frames;
use rafthouse_sql::{Batches, Counts, Output, Progress, without_panic};
use rafthouse_types::Result;
use rafthouse_types::format::{Encoder, Statistics};
use rafthouse_types::frame::Method;

use super::encoding::{self, Encoding};
use super::sessions::Hold;

const PIECE_BYTES: usize = 256 << 10;

pub struct Printer {
    encoder: Encoder,
    /// Absent once the result has ended or failed.
    source: Option<Source>,
    pub wrapping: Wrapping,
}

struct Source {
    batches: Batches,
    progress: Arc<Progress>,
    started: Instant,
    /// Free again before the client has the result's end, and so for its next request.
    _session: Option<Hold>,
}

impl Source {
    /// Hands over what is known only once the rows have ended.
    fn conclude(&self, encoder: &mut Encoder) {
        if let Some(totals) = self.progress.totals() {
            encoder.totals(totals);
        }
        let Counts { read_rows: rows_read, read_bytes: bytes_read, rows_before_limit, .. } = self.progress.counts();
        encoder.statistics(Statistics { elapsed: self.started.elapsed(), rows_read, bytes_read, rows_before_limit });
    }
}

impl Printer {
    pub fn new(
        output: Output,
        progress: Arc<Progress>,
        started: Instant,
        session: Option<Hold>,
        wrapping: Wrapping,
    ) -> Result<Self> {
        let encoder = Encoder::new(output.format, &output.columns, &output.format_settings)?;
        let source = Source { batches: output.batches, progress, started, _session: session };
        Ok(Self { encoder, source: Some(source), wrapping })
    }

    pub fn is_done(&self) -> bool {
        self.source.is_none()
    }

    /// Also gives the size of the piece before its compression.
    pub async fn next_piece(&mut self) -> Result<(Bytes, usize)> {
        let printed = without_panic(self.print()).await.inspect_err(|_| self.source = None)?;
        let size = printed.len();
        Ok((self.wrapping.wrap(printed, self.source.is_none()).await?, size))
    }

    async fn print(&mut self) -> Result<Vec<u8>> {
        let mut printed = Vec::new();
        while printed.len() < PIECE_BYTES
            && let Some(source) = &mut self.source
        {
            match source.batches.try_next().await? {
                Some(batch) => source.progress.counting(|| self.encoder.write(&batch, &mut printed))?,
                None => {
                    source.conclude(&mut self.encoder);
                    self.encoder.finish(&mut printed)?;
                    self.source = None;
                }
            }
        }
        Ok(printed)
    }
}

/// The compression of a response's body.
pub struct Wrapping {
    frames: Option<Method>,
    encoder: Option<encoding::Encoder>,
}

impl Wrapping {
    pub fn new(frames: Option<Method>, encoding: Option<Encoding>) -> Self {
        Self { frames, encoder: encoding.map(Encoding::encoder) }
    }

    pub async fn wrap(&mut self, mut piece: Vec<u8>, is_last: bool) -> Result<Bytes> {
        if let Some(method) = self.frames {
            piece = framed(&piece, method);
        }
        if let Some(encoder) = &mut self.encoder {
            piece = encoder.encode(&piece, is_last).await?;
        }
        Ok(piece.into())
    }
}

pub fn framed(data: &[u8], method: Method) -> Vec<u8> {
    let mut frames = Vec::new();
    write_frames(&mut frames, method, data);
    frames
}
