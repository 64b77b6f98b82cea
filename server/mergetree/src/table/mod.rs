//! A table's set of parts, and the ways in which it changes.
//!
//! Every change is one record of the part log, written before memory changes, so a crash keeps a prefix of the
//! changes, each whole. Writers hold `journal` and then `parts`. Readers take only `parts`, so no write delays them.

mod activity;
mod alter;
mod attach;
mod check;
mod compaction;
mod copies;
mod detached;
mod expiry;
mod history;
mod joint;
mod journal;
mod local;
mod moves;
mod mutations;
mod partitions;
mod parts;
mod publish;
mod recovery;
mod replace;
mod replica;
mod shelf;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use parking_lot::{Condvar, Mutex};
use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_types::{Result, bail};

pub use self::activity::Activity;
pub use self::alter::Revising;
pub use self::attach::Attachment;
pub use self::copies::unfreeze;
pub use self::history::Failure;
pub use self::joint::{Decisions, Share};
use self::journal::Journal;
use self::local::Merges;
pub use self::mutations::MutationStatus;
use self::parts::Parts;
pub use self::publish::Source;
pub use self::replace::Selection;
pub use self::replica::Mutator;
pub use self::shelf::Detached;
use crate::disks::{Disks, Site};
use crate::part::{Home, Shape};
use crate::rule::{Purpose, Reduction};
use crate::select::{Sifting, Stage};
use crate::{FinalOptions, FinalTask, MergeOptions, Summary, final_scan};
use crate::{InsertBuilder, NewPart, Part, PartName, Prepared, ScanFilter, ScanTask, Schema, merge, scan};

/// A table under one revision of its definition. ALTER makes another `Table`, which shares all but the first two fields.
pub struct Table {
    pub(crate) home: Arc<Home>,
    /// The parts that were active when a later revision took over. Set while `parts` is held.
    last_parts: OnceLock<Arc<[Arc<Part>]>>,
    /// The latest revision. Changes while `journal` is held.
    latest: Arc<Mutex<Arc<Home>>>,
    journal: Arc<Mutex<Journal>>,
    /// Signalled when a sync of the log ends.
    synced: Arc<Condvar>,
    parts: Arc<Mutex<Parts>>,
    /// Held, before `journal`, by whoever removes or rewrites files.
    tidying: Arc<Mutex<()>>,
    merges: Arc<Merges>,
}

impl Table {
    /// Opens the table in `dir`, or creates it, and repairs what a crash left. If the table has been altered, its own
    /// latest revision takes the place of `schema`.
    pub fn open(dir: &Path, schema: Schema) -> Result<Arc<Self>> {
        Self::open_at(Site::alone(dir)?, schema)
    }

    /// As [`Self::open`], on a node's disks. `dir` is on the default one.
    pub fn open_on(disks: Arc<Disks>, dir: &Path, schema: Schema) -> Result<Arc<Self>> {
        Self::open_at(Site::open(disks, dir, &schema.settings().storage_policy)?, schema)
    }

    fn open_at(site: Site, schema: Schema) -> Result<Arc<Self>> {
        let home = Home { dir: site.dir_on(&site.log_disk), site: Arc::new(site), schema };
        let (home, journal, parts) = recovery::recover(&Arc::new(home))?;
        let table = Self {
            latest: Arc::new(home.clone().into()),
            home,
            last_parts: OnceLock::new(),
            journal: Arc::new(journal.into()),
            synced: Arc::default(),
            parts: Arc::new(parts.into()),
            tidying: Arc::default(),
            merges: Arc::default(),
        };
        table.forget_if_asked()?;
        table.settle_batches()?;
        Ok(Arc::new(table))
    }

    /// The table leaves alone any file here that is not named like a part and does not start with `tmp_`.
    pub fn dir(&self) -> &Path {
        &self.home.dir
    }

    pub fn schema(&self) -> &Schema {
        &self.home.schema
    }

    /// What a part that is made from active ones is written under, since any of them may be of that revision.
    fn latest_home(&self) -> Arc<Home> {
        self.latest.lock().clone()
    }

    /// The parts for a read. One that began before an ALTER sees the table as that found it.
    fn readable(&self) -> Result<Arc<[Arc<Part>]>> {
        let mut parts = self.parts.lock();
        let readable = self.last_parts.get().cloned().unwrap_or_else(|| parts.snapshot());
        drop(parts);
        self.check_legible(&readable).map(|()| readable)
    }

    /// Splits rows that have all the table's columns by partition.
    pub fn prepare(&self, batch: &RecordBatch) -> Result<Prepared> {
        Prepared::new(self.schema(), batch)
    }

    pub fn builder(&self) -> InsertBuilder {
        InsertBuilder::new(self.home.clone())
    }

    /// Rewrites the part in `dir`, ClickHouse's or ours, as one of this table, unless all its rows are deleted. Checks
    /// its files' hashes, its columns' types, and that its rows are sorted and of one partition. Changes nothing there.
    pub fn convert(&self, dir: &Path, complete: crate::Complete) -> Result<Option<NewPart>> {
        self.convert_to(Shape::BySize, dir, complete)
    }

    fn convert_to(&self, shape: Shape, dir: &Path, complete: crate::Complete) -> Result<Option<NewPart>> {
        let name = dir.file_name().unwrap_or_default().display();
        let converted = crate::part::exchange::convert(&self.home, dir, shape, complete);
        converted.map_err(|cause| cause.context(format_args!("Cannot take part {name}")))
    }

    /// The active parts, in the order of their names.
    pub fn snapshot(&self) -> Arc<[Arc<Part>]> {
        self.parts.lock().snapshot()
    }

    /// The active parts, and those that were replaced lately.
    pub fn active_and_inactive(&self) -> (Arc<[Arc<Part>]>, Vec<Summary>) {
        let (mut parts, since) = (self.parts.lock(), SystemClock.now_ms() - parts::INACTIVE_MS);
        (parts.snapshot(), parts.inactive.iter().filter(|part| part.replaced_ms > since).cloned().collect())
    }

    /// The active part that has this name or covers it.
    pub fn covering(&self, name: &PartName) -> Option<Arc<Part>> {
        parts::covering(self.parts.lock().active(), name).cloned()
    }

    /// Plans a read of the parts that are active now. `columns` may be empty, to count rows, and may include the
    /// [`VIRTUAL_COLUMNS`](crate::VIRTUAL_COLUMNS).
    pub fn scan(&self, columns: &[usize], filter: &ScanFilter, threads: usize) -> Result<Vec<ScanTask>> {
        scan::plan(&self.home, &self.readable()?, columns, filter, threads)
    }

    /// As [`Self::scan`], with the rows of each key combined by the engine's rule.
    pub fn scan_final(&self, columns: &[usize], filter: &ScanFilter, options: FinalOptions) -> Result<Vec<FinalTask>> {
        final_scan::plan(&self.home, &self.readable()?, columns, filter, options)
    }

    /// What each index would leave of the granules, for a scan or with `options` for one with FINAL.
    pub fn sift(&self, filter: &ScanFilter, options: Option<FinalOptions>) -> Result<Vec<Stage>> {
        let parts = self.readable()?;
        if let Some(options) = options {
            return Ok(final_scan::select(self.schema(), &parts, filter, options)?.stages);
        }
        let mut selection = Sifting::new(self.schema(), &parts);
        selection.narrow(filter).map(|()| selection.stages)
    }

    /// Merges parts of one partition. The same sources and options always give the same bytes, which may hold no rows.
    pub fn merge(&self, sources: &[Arc<Part>], options: &MergeOptions, cancelled: &AtomicBool) -> Result<NewPart> {
        let home = self.home_for_merge(sources);
        if options.deduplicate_by.is_some() && !Arc::ptr_eq(&home, &self.home) {
            bail!(ABORTED, "The table was altered while it was being deduplicated");
        }
        self.successor(home).merge_as_defined(sources, options, cancelled)
    }

    /// As [`Self::merge`], but under this revision whichever is the latest.
    pub fn merge_as_defined(
        &self,
        sources: &[Arc<Part>],
        options: &MergeOptions,
        cancelled: &AtomicBool,
    ) -> Result<NewPart> {
        let Some(result) = PartName::merged(sources.iter().map(|part| part.name())) else {
            bail!(LOGICAL_ERROR, "A merge needs parts of one partition");
        };
        let activity = self.merges.activities.begin(sources, result, false);
        let cancelled = &|rows| {
            activity.count(rows);
            cancelled.load(Ordering::Relaxed) || activity.is_interrupted() || self.merges_are_paused()
        };
        let inputs = sources.iter().map(|part| (Some(part.name.clone()), part.content.clone()));
        let home = self.home.clone();
        let reduction = Reduction::new(&home.schema, Purpose::Store, options.now);
        let shape = if options.is_wide { Shape::Wide } else { Shape::BySize };
        let course = merge::Course { expiry: options.expires.then_some(options.now), ..shape.into() };
        merge::merge(&home, inputs, reduction, options.deduplicate_by.as_deref(), course, cancelled).map(NewPart)
    }

    /// Makes every publish so far durable, lets go of the parts that they covered, and compacts the log if it is due.
    /// A covered part's files go when its last reader does.
    pub fn sync(&self) -> Result<()> {
        let mut journal = self.journal.lock();
        journal.check_writable()?;
        let ticket = journal.written;
        self.wait_until_durable(&mut journal, ticket)?;
        drop(journal);

        let _tidying = self.tidying.lock();
        self.release_retired();
        if let Err(cause) = self.compact_if_due() {
            tracing::warn!(%cause, table = ?self.home.dir, "cannot compact the part log");
        }
        Ok(())
    }

    /// Stops merges, makes all publishes durable, and refuses further changes. Parts stay readable.
    pub fn close(&self) {
        self.merges.stop();
        // A commit over several tables that has staged its parts here ends first, so that its outcome is known.
        let _decided = self.merges.joining.write();
        let _tidying = self.tidying.lock();
        let mut journal = self.journal.lock();
        journal.closed = true;
        let ticket = journal.written;
        if let Err(cause) = self.wait_until_durable(&mut journal, ticket) {
            tracing::error!(%cause, table = ?self.home.dir, "cannot sync the part log");
        }
        drop(journal);
        self.release_retired();
    }

    fn release_retired(&self) {
        let retired = self.journal.lock().take_releasable();
        retired.into_iter().for_each(|directory| directory.unpin());
    }
}
