//! How far the log has been synced, noted outside it. This is what tells a torn tail from the loss of synced writes.
//!
//! It is written after each sync and never synced itself, so a power cut can leave it behind but never ahead.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rafthouse_common::codec::Format;
use rafthouse_common::durable;

use super::damage::read_aid;

pub(super) const FILE: &str = "synced";
const FORMAT: Format = Format { name: "the keeper's count of synced records", version: 1 };

pub(super) struct Witness(File);

/// The number, and its complement as a check.
fn encode(sequence: u64) -> Vec<u8> {
    [&[FORMAT.version][..], &sequence.to_le_bytes(), &(!sequence).to_le_bytes()].concat()
}

impl Witness {
    /// RocksDB's sequence number at the last sync. `None` if the file is missing or damaged.
    pub fn read(dir: &Path) -> io::Result<Option<u64>> {
        let Some(bytes) = read_aid(&dir.join(FILE), FORMAT)? else { return Ok(None) };
        let sequence = bytes.get(1..).and_then(<[u8]>::first_chunk).copied().map(u64::from_le_bytes);
        Ok(sequence.filter(|&sequence| bytes == encode(sequence)))
    }

    pub fn create(dir: &Path, sequence: u64) -> io::Result<Witness> {
        durable::write_atomic(&dir.join(FILE), &encode(sequence))?;
        File::options().write(true).open(dir.join(FILE)).map(Witness)
    }

    pub fn note(&self, sequence: u64) {
        // A witness that lags only detects less.
        let _ = self.0.write_all_at(&encode(sequence), 0);
    }
}
