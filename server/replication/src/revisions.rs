//! The revisions of a table's definition: as the keeper has them, and as a replica adopts them.
//!
//! The version of `metadata` is the number of the latest, and `metadata/revision-N` holds each. A replica adopts the
//! latest as soon as it sees it, wherever it is in the log, so that it can hold any writer's stages.

use std::sync::Arc;

use parking_lot::Mutex;
use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{Revision, Table};
use rafthouse_types::{Result, bail, error};
use tokio::sync::watch;

use crate::cluster::Cluster;
use crate::layout::Layout;
use crate::record::{Record, RecordWriter, number_at};

const VERSION: u32 = 1;

pub fn path(layout: &Layout, number: u32) -> String {
    layout.table(&format!("metadata/revision-{number:010}"))
}

pub fn latest(tree: &Tree, layout: &Layout) -> u32 {
    tree.stat(&layout.table("metadata")).unwrap_or_default().version as u32
}

/// Fails a transaction unless this is the latest revision.
pub fn check(layout: &Layout, number: u32) -> Op {
    Op::check(layout.table("metadata"), number as i32)
}

pub fn record(layout: &Layout, revision: &Revision) -> Op {
    let text = RecordWriter::new(VERSION)
        .field("source replica", layout.replica())
        .field("definition", &revision.definition)
        .field("ancestry", revision.ancestry());
    Op::create(path(layout, revision.number), text.finish())
}

/// With the name of the replica that made it.
fn read(tree: &Tree, layout: &Layout, number: u32) -> Result<Option<(Revision, String)>> {
    let Some((data, _)) = tree.get(&path(layout, number)) else { return Ok(None) };
    let record = Record::parse(data, VERSION)?;
    let revision = Revision::parse(number, record.field("definition")?, &record.field::<String>("ancestry")?);
    Ok(Some((revision.ok_or_else(|| record.lacks("ancestry"))?, record.field("source replica")?)))
}

/// A replica's storage, under each revision. Changing that blocks.
pub struct Revisions {
    cluster: Arc<Cluster>,
    layout: Layout,
    /// The `columns` that the replica was opened with.
    opened_with: String,
    pub adopted: watch::Sender<Arc<Table>>,
    adopting: Mutex<()>,
}

impl Revisions {
    pub fn new(cluster: Arc<Cluster>, layout: Layout, columns: String, storage: Arc<Table>) -> Self {
        Self { cluster, layout, opened_with: columns, adopted: watch::Sender::new(storage), adopting: Mutex::default() }
    }

    pub fn storage(&self) -> Arc<Table> {
        self.adopted.borrow().clone()
    }

    pub fn number(&self) -> u32 {
        self.adopted.borrow().schema().revision().number
    }

    /// The tree that a node starts with may be so old that it shows an earlier table at this path.
    pub fn is_behind(&self) -> bool {
        self.cluster.has_been_registered() && self.number() < latest(&self.cluster.keeper().tree(), &self.layout)
    }

    /// Adopts the latest revision that the local tree shows, once it [is behind](Self::is_behind).
    pub fn adopt(&self) -> Result<()> {
        let _adopting = self.adopting.lock();
        let (tree, layout, storage) = (self.cluster.keeper().tree(), &self.layout, self.storage());
        // A dropped replica's path may be another table's by now.
        if !tree.exists(&layout.own_path()) {
            return Ok(());
        }
        let (schema, mut newest) = (storage.schema(), None::<Revision>);
        // Through each one, for the settings that this replica has given itself in any of them.
        for number in schema.revision().number + 1..=latest(&tree, layout) {
            let Some((mut revision, source)) = read(&tree, layout, number)? else { continue };
            let own = &newest.as_ref().unwrap_or(schema.revision()).definition;
            revision.definition = schema.compiler()?.adapt(&revision.definition, own, source == layout.replica())?;
            newest = Some(revision);
        }
        let Some(revision) = newest else { return Ok(()) };
        tracing::debug!(replica = layout.own_path(), revision = revision.number, "adopting a revision");
        storage.adopt(revision, self.began_at_origin(&tree, &storage), |next| {
            self.adopted.send_replace(next);
            self.cluster.adoptions.notify_one();
        })
    }

    /// Whether the definition that the storage was created with is the table's first. It is not for a replica that joined
    /// after an ALTER, or lost its directory after one.
    fn began_at_origin(&self, tree: &Tree, storage: &Table) -> bool {
        let has_same_columns =
            tree.get(&self.layout.own("columns")).is_some_and(|it| it.0 == self.opened_with.as_bytes());
        !storage.snapshot().is_empty()
            || (has_same_columns && number_at::<u32>(tree, &self.layout.own("metadata_version")) == Some(0))
    }

    /// The storage under a revision that a part or a task names.
    pub fn under(&self, number: u32) -> Result<Arc<Table>> {
        if self.is_behind() {
            self.adopt()?;
        }
        let storage = self.storage();
        if number > storage.schema().revision().number {
            bail!(METADATA_MISMATCH, "This replica has not seen revision {number} of the table yet");
        }
        if let Some(known) = storage.known_revision(number) {
            return Ok(known);
        }
        let gone = || error!(METADATA_MISMATCH, "The keeper no longer has revision {number} of the table");
        let (mut revision, _) = read(&self.cluster.keeper().tree(), &self.layout, number)?.ok_or_else(gone)?;
        let schema = storage.schema();
        revision.definition = schema.compiler()?.adapt(&revision.definition, &schema.revision().definition, false)?;
        storage.recall(revision)
    }
}
