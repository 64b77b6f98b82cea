//! Gives parts their names and shows them to readers, all at once.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_types::{Result, bail, error};

use super::Table;
use super::journal::{Journal, store, stored};
use super::parts::{covering, overlapping, replace};
use super::replace::Removal;
use crate::log::{Appender, Edit, Published, Replacement};
use crate::part::Content;
use crate::{NewPart, Part, PartName, StageId};

#[derive(Clone)]
pub enum Source {
    /// A stage, and an index among its parts.
    Staged(StageId, usize),
    New(NewPart),
}

impl Table {
    /// Makes all the parts visible at once, in place of those that they cover, and consumes the stages named. A name
    /// that an active part covers is skipped. On an error nothing has changed. Durable after the next [`Self::sync`].
    pub fn publish(&self, parts: Vec<(PartName, Source)>) -> Result<()> {
        self.publish_in(&mut self.journal.lock(), &parts)
    }

    pub(super) fn publish_in(&self, journal: &mut Journal, parts: &[(PartName, Source)]) -> Result<()> {
        self.publish_instead(journal, parts, Removal::default())
    }

    pub(super) fn publish_instead(
        &self,
        journal: &mut Journal,
        parts: &[(PartName, Source)],
        Removal { names: removed, batch }: Removal,
    ) -> Result<()> {
        journal.check_writable()?;
        let accepted = self.accept(journal, parts)?;
        let consumed = parts.iter().filter_map(|(_, source)| match source {
            Source::Staged(id, _) => Some(*id),
            Source::New(_) => None,
        });
        let consumed: BTreeSet<_> = consumed.collect();
        let is_plain = removed.is_empty() && batch.is_none();
        if accepted.is_empty() && consumed.is_empty() && is_plain {
            return Ok(());
        }
        let healed = self.detach_overlapped(journal, accepted.keys().chain(&removed))?;
        let next_block = journal.next_block;

        let new_parts = journal.append(|appender| {
            let new_parts = name_parts(appender, accepted)?;
            let (parts, consumed) = (new_parts.iter().map(published).collect(), consumed.iter().copied().collect());
            let (forgotten, batches) = (removed.clone(), Vec::from_iter(batch));
            appender.edit(&match is_plain {
                true => Edit::Publish { parts, consumed },
                false => Edit::Replace(Replacement { forgotten, parts, consumed, batches, next_block }),
            })?;
            Ok(new_parts)
        })?;
        journal.batches.extend(batch);
        self.show(journal, new_parts, &[healed, removed].concat());
        for id in &consumed {
            let staged = journal.stages.remove(id).into_iter().flat_map(|stage| stage.parts);
            staged.for_each(|content| journal.retire(&content));
        }
        Ok(())
    }

    /// Makes the parts of the last edit active, in place of those that they cover and of those in `removed`.
    pub(super) fn show(&self, journal: &mut Journal, new_parts: Vec<Part>, removed: &[PartName]) {
        for part in &new_parts {
            journal.next_block = journal.next_block.max(part.name.max_block.saturating_add(1));
            if let Some(directory) = part.content.directory() {
                directory.pin();
                directory.rename(Some(&part.name));
            }
        }
        self.merges.moves.look_after(super::moves::PUBLISH_PAUSE);
        let mut visible = self.parts.lock();
        removed.iter().filter_map(|name| visible.remove(name)).for_each(|part| journal.retire(&part.content));
        for covered in new_parts.into_iter().flat_map(|part| visible.activate(part)) {
            journal.retire(&covered.content);
        }
    }

    /// Checks a publish, and returns those of its parts that nothing covers.
    fn accept(&self, journal: &Journal, parts: &[(PartName, Source)]) -> Result<BTreeMap<PartName, Arc<Content>>> {
        let visible = self.parts.lock();
        let (mut accepted, mut directories) = (BTreeMap::new(), HashSet::new());
        for (name, source) in parts {
            let content = match source {
                Source::New(part) => self.check_own(part).map(|()| &part.0)?,
                Source::Staged(id, index) => (journal.stages.get(id).and_then(|stage| stage.parts.get(*index)))
                    .ok_or_else(|| error!(NO_SUCH_DATA_PART, "There is no part {index} in stage {id} for {name}"))?,
            };
            if name.partition_id != content.layout.partition_id || name.min_block > name.max_block {
                bail!(BAD_DATA_PART_NAME, "{name} cannot name a part of partition {}", content.layout.partition_id);
            }
            if covering(&accepted, name).is_some() || covering(visible.active(), name).is_some() {
                continue;
            }
            let active = overlapping(visible.active(), name).map(|(other, _)| other);
            let conflict = active.chain(overlapping(&accepted, name).map(|(other, _)| other)).find(|o| !name.covers(o));
            if let Some(other) = conflict {
                bail!(LOGICAL_ERROR, "Part {name} intersects part {other}");
            }
            if content.directory().is_some_and(|dir| dir.is_published() || !directories.insert(dir.token)) {
                bail!(DUPLICATE_DATA_PART, "The part for {name} is published under another name");
            }
            replace(&mut accepted, name.clone(), content.clone());
        }
        Ok(accepted)
    }
}

/// Copies the small ones into the log.
pub fn name_parts(
    appender: &mut Appender,
    parts: impl IntoIterator<Item = (PartName, Arc<Content>)>,
) -> Result<Vec<Part>> {
    let published_ms = SystemClock.now_ms();
    parts
        .into_iter()
        .map(|(name, content)| Ok(Part { name, content: store(appender, &content)?, published_ms }))
        .collect()
}

pub fn published(part: &Part) -> Published {
    Published { name: part.name.clone(), stored: stored(&part.content), published_ms: part.published_ms }
}
