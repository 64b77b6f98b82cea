//! DETACH and ATTACH: parts go to `detached`, and come from there.

use std::cmp::Reverse;
use std::fs;
use std::sync::Arc;

use rafthouse_common::durable;
use rafthouse_types::{Code, Error, Result, bail};

use super::detached::free_path;
use super::replace::Removal;
use super::shelf::{Batch, Detached, Purpose, table_dir_of};
use super::{Selection, Table};
use crate::part::exchange::Made;
use crate::{Cancelled, Complete, NewPart, Part, PartName};

/// Detached parts on their way into the table. Dropped, or after a crash, they are back in `detached`.
pub struct Attachment<'a> {
    /// In the order of their old names. One whose rows are all deleted is left out.
    pub parts: Vec<NewPart>,
    pub(super) batch: Batch<'a>,
}

impl Attachment<'_> {
    /// Deletes the directories, now that the table has their rows.
    pub fn finish(mut self) -> Result<()> {
        self.batch.condemn()
    }
}

impl Table {
    /// Moves active parts to `detached`, all or none, durably. The caller keeps merges and mutations off them.
    pub fn detach(&self, parts: &[Arc<Part>], cancelled: Cancelled) -> Result<()> {
        let (mut batch, home) = (Batch::create(self, Purpose::Detaching)?, self.latest_home());
        for part in parts.iter().filter(|part| part.rows() > 0) {
            part.write_directory(&home, &batch.path().join(part.name().to_string()), cancelled)?;
        }
        let (mut journal, names) = (self.journal.lock(), Vec::from_iter(parts.iter().map(|part| part.name.clone())));
        if let Some(gone) = names.iter().find(|name| !self.parts.lock().active().contains_key(name)) {
            bail!(ABORTED, "Part {gone} was replaced while it was being detached");
        }
        self.publish_instead(&mut journal, &[], Removal { names, batch: Some(batch.id) })?;
        self.conclude(journal)?;
        batch.settle().map_err(|cause| {
            let state =
                format!("The parts are detached, but in {} until the table is next opened", batch.path().display());
            Error::new(Code::UNFINISHED, cause.context(state).message)
        })
    }

    /// Reads detached parts as new ones of this table. See [`Self::convert`].
    pub fn take_detached(&self, parts: &Selection, complete: Complete, cancelled: Cancelled) -> Result<Attachment<'_>> {
        let (wanted, covered) = self.choose_detached(parts)?;
        let batch = Batch::gather(self, &wanted)?;
        let complete = |arrays, rows| match cancelled() {
            true => bail!(ABORTED, "The ATTACH was cancelled"),
            false => complete(arrays, rows),
        };
        let mut made = Made::default();
        for entry @ Detached { name, .. } in &wanted {
            let Some(part) = self.convert_to(made.next_shape(), &batch.path_of(entry), &complete)? else { continue };
            let found = part.partition_id();
            if name.parse::<PartName>()?.partition_id != found {
                bail!(INVALID_PARTITION_VALUE, "By this table's key, the rows of part {name} are of partition {found}");
            }
            made.push(part);
        }
        // Under their own names, the next ATTACH would add their rows a second time.
        for Detached { name, path, .. } in &covered {
            fs::rename(path, free_path(table_dir_of(path), &format!("inactive_{name}"))?)?;
            durable::sync_parent(path)?;
        }
        Ok(Attachment { parts: made.parts, batch })
    }

    /// Those to attach, and those whose rows one of the first has.
    fn choose_detached(&self, parts: &Selection) -> Result<(Vec<Detached>, Vec<Detached>)> {
        if let Selection::Part(name) = parts {
            return Ok((vec![self.find_detached(&name.to_string())?], Vec::new()));
        }
        let named = self.detached()?.into_iter().filter_map(|entry| Some((entry.attachable()?, entry)));
        let mut named: Vec<_> = named.filter(|(name, _)| parts.contains(name)).collect();
        // A part then comes before all that it covers.
        named.sort_by_key(|(name, _)| {
            let PartName { partition_id, min_block, max_block, level, mutation } = name.clone();
            (partition_id, min_block, Reverse((max_block, level, mutation)))
        });
        let (mut wanted, mut covered, mut last) = (Vec::new(), Vec::new(), None::<PartName>);
        for (name, entry) in named {
            if last.as_ref().is_some_and(|last| last.covers(&name)) {
                covered.push(entry);
            } else {
                wanted.push(entry);
                last = Some(name);
            }
        }
        Ok((wanted, covered))
    }
}
