//! Takes parts out of a table and puts others in, in one step.

use std::time::Duration;

use parking_lot::MutexGuard;
use rafthouse_types::{Code, Error, Result};

use super::journal::Journal;
use super::{Source, Table};
use crate::PartName;

/// The parts that a statement is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    All,
    /// By its id.
    Partition(String),
    Part(PartName),
}

impl Selection {
    /// A part stays selected when a mutation renames it.
    pub fn contains(&self, name: &PartName) -> bool {
        match self {
            Self::All => true,
            Self::Partition(id) => name.partition_id == *id,
            Self::Part(own) => name.covers(own) && own.covers(&PartName { mutation: 0, ..name.clone() }),
        }
    }
}

/// What leaves the table with a publish.
#[derive(Default)]
pub(super) struct Removal {
    /// Of active or broken parts.
    pub names: Vec<PartName>,
    /// The [batch](super::shelf) of detached parts that the publish decides.
    pub batch: Option<u128>,
}

impl Table {
    /// As [`Self::publish`], but the same record also forgets the parts for which `removed` holds. What is left of a
    /// broken one goes to `detached`. The caller sees to it that no running merge brings their rows back.
    pub fn replace(&self, removed: &dyn Fn(&PartName) -> bool, added: &[(PartName, Source)]) -> Result<()> {
        self.replace_in(&mut self.journal.lock(), removed, added)
    }

    pub(super) fn replace_in(
        &self,
        journal: &mut Journal,
        removed: &dyn Fn(&PartName) -> bool,
        added: &[(PartName, Source)],
    ) -> Result<()> {
        let names = self.parts.lock().names().filter(|name| removed(name)).cloned().collect();
        self.publish_instead(journal, added, Removal { names, batch: None })
    }

    /// Makes the last record durable. What fails after that must not make the statement look undone.
    pub(super) fn conclude(&self, mut journal: MutexGuard<Journal>) -> Result<()> {
        let ticket = journal.written;
        let outcome = self.wait_until_durable(&mut journal, ticket);
        outcome.map_err(|cause| Error::new(Code::UNKNOWN_STATUS_OF_INSERT, cause.message))?;
        drop(journal);
        self.merges.look_after(Duration::ZERO);
        self.sync().ok();
        Ok(())
    }
}
