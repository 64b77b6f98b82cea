//! Rewrites the part log without what merges and discards have made useless.
//!
//! Small parts are copied while writers go on. They wait only for those added meanwhile, and for the swap.

use std::collections::HashMap;
use std::sync::Arc;

use rafthouse_common::durable;
use rafthouse_types::Result;

use super::Table;
use super::journal::{Journal, stored};
use super::publish::published;
use crate::log::{Edit, Log, Replacement, Stored};
use crate::part::{Content, Place};

/// The log is compacted when it is this much more than twice as large as it needs to be.
const SLACK_BYTES: u64 = cfg_select! {
    simulation => 4 << 10,
    test => 64 << 10,
    _ => 8 << 20,
};
/// About what the log spends on naming one part.
const ENTRY_BYTES: u64 = 128;

/// From a small part's offset in the old log to its offset in the new.
type Moves = HashMap<u64, u64>;

impl Table {
    /// The caller holds `tidying`.
    pub(super) fn compact_if_due(&self) -> Result<()> {
        let journal = self.journal.lock();
        // The bytes of a broken part stay until someone has decided about them.
        if journal.log.bytes < SLACK_BYTES || journal.check_writable().is_err() || !self.parts.lock().broken.is_empty()
        {
            return Ok(());
        }
        let live = self.live_parts(&journal);
        let small_bytes: u64 =
            live.iter().filter(|part| part.directory().is_none()).map(|part| part.layout.bytes).sum();
        let history_bytes = self.parts.lock().history.bytes();
        if journal.log.bytes < SLACK_BYTES + 2 * (small_bytes + history_bytes + live.len() as u64 * ENTRY_BYTES) {
            return Ok(());
        }
        drop(journal);
        self.compact(&live).inspect_err(|_| Log::remove_draft(&self.home.dir))
    }

    fn live_parts(&self, journal: &Journal) -> Vec<Arc<Content>> {
        let staged = journal.stages.values().flat_map(|stage| stage.parts.iter().cloned());
        staged.chain(self.snapshot().iter().map(|part| part.content.clone())).collect()
    }

    fn compact(&self, live_at_first: &[Arc<Content>]) -> Result<()> {
        let (mut draft, mut moves) = (Log::draft(&self.home.dir)?, Moves::new());
        copy_small_parts(&mut draft, live_at_first, &mut moves)?;
        durable::sync_file(&draft.file)?;

        let mut journal = self.journal.lock();
        journal.check_writable()?;
        let live = self.live_parts(&journal);
        copy_small_parts(&mut draft, &live, &mut moves)?;
        let moved = |mut stored| {
            if let Stored::Small { offset, .. } = &mut stored {
                *offset = moves[offset];
            }
            stored
        };
        draft.append(|appender| {
            let history = self.parts.lock().history.edit();
            appender.edit(&history)?;
            for (id, stage) in &journal.stages {
                appender.edit(&Edit::Stage(*id, stage.parts.iter().map(|part| moved(stored(part))).collect()))?;
            }
            let mut parts: Vec<_> = self.snapshot().iter().map(|part| published(part)).collect();
            parts.iter_mut().for_each(|part| part.stored = moved(part.stored));
            let (batches, next_block) = (journal.batches.iter().copied().collect(), journal.next_block);
            appender.edit(&Edit::Replace(Replacement { parts, batches, next_block, ..Replacement::default() }))
        })?;
        draft.install(&self.home.dir)?;
        tracing::debug!(table = ?self.home.dir, "replaced the part log");
        durable::sync_dir(&self.home.dir).map_err(|cause| journal.fail(cause.into()))?;

        for part in &live {
            if let Place::Extent(extent) = &part.place {
                let mut extent = extent.lock();
                if !Arc::ptr_eq(&extent.file, &draft.file) {
                    *extent = draft.extent(moves[&extent.offset]);
                }
            }
        }
        let _replaced = std::mem::replace(&mut journal.log, draft);
        journal.durable = journal.written;
        // The old file's blocks are freed without the lock.
        drop(journal);
        Ok(())
    }
}

fn copy_small_parts(draft: &mut Log, parts: &[Arc<Content>], moves: &mut Moves) -> Result<()> {
    draft.append(|appender| {
        for part in parts {
            if let Stored::Small { checksum, offset, .. } = stored(part)
                && !moves.contains_key(&offset)
            {
                moves.insert(offset, appender.small_part(&part.packed()?, checksum)?.offset);
            }
        }
        Ok(())
    })
}
