//! `INSERT INTO FUNCTION file(...)`. The rows go to a temporary file, and reach the folder only at the commit.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use parking_lot::Mutex;
use rafthouse_common::durable;
use rafthouse_replication::Inserted;
use rafthouse_types::format::{DataFile, Encoder, Format};
use rafthouse_types::text::shown;
use rafthouse_types::{Result, bail};
use tempfile::NamedTempFile;

use super::{Files, folder::Folder, glob};
use crate::printing::Scales;
use crate::process::Process;
use crate::progress::Progress;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::storage::Writer;

/// One commit at a time, so that two never mix their rows or both find a file new.
static COMMITTING: Mutex<()> = Mutex::new(());

pub struct FileWriter {
    folder: Folder,
    path: String,
    format: Format,
    replaces: bool,
    encoder: Encoder,
    scales: Scales,
    progress: Arc<Progress>,
    bytes: Vec<u8>,
    rows: NamedTempFile,
}

impl FileWriter {
    pub fn new(files: &Files, settings: &Settings) -> Result<Self> {
        if glob::is_pattern(&files.path) {
            bail!(DATABASE_ACCESS_DENIED, "A path with a pattern can only be read");
        }
        if DataFile::is_compressed(&files.path) {
            bail!(NOT_IMPLEMENTED, "A compressed file can only be read");
        }
        files.folder.locate(&files.path)?;
        Ok(Self {
            folder: files.folder.clone(),
            path: files.path.clone(),
            format: files.format,
            replaces: settings.engine_file_truncate_on_insert,
            encoder: Encoder::new(files.format, &files.columns, &settings.format)?,
            scales: Scales::new(&files.columns, &settings.format),
            progress: Arc::default(),
            bytes: Vec::new(),
            rows: NamedTempFile::new_in(&files.temporary_directory)?,
        })
    }

    fn publish(mut self) -> Result<()> {
        self.encoder.finish(&mut self.bytes)?;
        self.rows.write_all(&self.bytes)?;
        let _turn = COMMITTING.lock();
        let path = self.folder.prepare(&self.path)?;
        if !self.replaces && path.metadata().is_ok_and(|file| file.len() > 0) {
            if !self.format.can_append() {
                bail!(
                    CANNOT_APPEND_TO_FILE,
                    "{} exists, and rows cannot be added to a file in {}. To replace it, set \
                     engine_file_truncate_on_insert=1",
                    shown(self.path.as_bytes()),
                    self.format.name()
                );
            }
            return Ok(append(self.rows.as_file_mut(), &path, self.format)?);
        }
        self.rows.as_file().set_permissions(Permissions::from_mode(0o644))?;
        durable::sync_file(self.rows.as_file())?;
        self.rows.persist(&path).map_err(|refusal| refusal.error)?;
        Ok(durable::sync_parent(&path)?)
    }
}

/// A failure leaves the file as it was.
fn append(rows: &mut File, path: &Path, format: Format) -> io::Result<()> {
    let (mut file, mut last) = (OpenOptions::new().read(true).append(true).open(path)?, [0]);
    let length = file.metadata()?.len();
    file.read_exact_at(&mut last, length - 1)?;
    // The last line may lack its end.
    let gap: &[u8] = if format.is_binary() || last == *b"\n" { b"" } else { b"\n" };
    let appended = file.write_all(gap).and_then(|()| rows.rewind()).and_then(|()| io::copy(rows, &mut file));
    appended.and_then(|_| durable::sync_file(&file)).or_else(|cause| file.set_len(length).and(Err(cause)))
}

#[async_trait]
impl Writer for FileWriter {
    /// An export of no rows must not leave the last one's in place.
    fn commits_without_rows(&self) -> bool {
        true
    }

    fn work_for(&mut self, process: &Arc<Process>) {
        self.progress = process.progress.clone();
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.progress.counting(|| self.scales.admit(self.format, batch))?;
        self.encoder.write(batch, &mut self.bytes)?;
        self.rows.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }

    async fn commit(self: Box<Self>, scope: &Arc<Scope>, _: Option<u128>) -> Result<Inserted> {
        scope.blocking(move || self.publish()).await.map(|()| Inserted::Stored)
    }
}
