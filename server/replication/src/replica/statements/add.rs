//! The partition commands that add parts. They are staged and committed as an insert's are, with the same promises.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{NewPart, Selection, Table};
use rafthouse_types::{Result, bail};

use super::{Order, claim};
use crate::insert::{InsertOptions, Inserted, Rows};
use crate::replica::Replica;
use crate::replica::queue::Cancellation;
use crate::{blocks, log};

/// The parts that a command adds, made by `storage`.
pub struct Addition {
    pub storage: Arc<Table>,
    pub parts: Vec<NewPart>,
    pub options: InsertOptions,
}

impl Replica {
    /// Adds parts, in the place of all that the partition `replaced` has at that instant.
    pub async fn add(
        self: &Arc<Self>,
        addition: Addition,
        replaced: Option<String>,
        order: &Order,
    ) -> Result<Inserted> {
        let Addition { storage, parts, options } = addition;
        if parts.is_empty() {
            let Some(replaced) = replaced else { return Ok(Inserted::Stored) };
            return self.remove(&Selection::Partition(replaced), false, order).await.map(|()| Inserted::Stored);
        }
        let (layout, header, queued) = (self.layout.clone(), self.header(), order.queued);
        let prelude = move |tree: &Tree, ops: &mut Vec<Op>| {
            ops.extend(claim(tree, &layout, queued)?);
            if let Some(partition_id) = &replaced {
                ops.push(log::move_version(&layout));
                blocks::drop_partition(ops, &layout, &header, partition_id);
            }
            Ok(())
        };
        self.submit(storage, Rows::Parts(parts), options, Some(Box::new(prelude))).await
    }

    /// Moves a partition's rows to another table, in one transaction. Each side gives its storage under the revision that
    /// the statement saw. Rows that are inserted meanwhile stay.
    pub async fn move_partition(
        &self,
        (source, partition_id): (Arc<Table>, String),
        (target, storage, are_twins): (&Arc<Replica>, Arc<Table>, bool),
        options: InsertOptions,
        order: &Order,
    ) -> Result<()> {
        let revision = source.schema().revision().number;
        let pauses = self.tasks.guard(self.between_pauses(|| self.pause_merges(revision, order))).await?;
        let (tree, counter) = (self.tree(), self.layout.counter(&partition_id));
        let Some(untouched) = tree.stat(&counter).map(|stat| (stat.czxid, stat.version)) else { return Ok(()) };
        drop(tree);
        self.current(order.patience).await?;
        let moved =
            Vec::from_iter(source.snapshot().iter().filter(|it| it.name().partition_id == partition_id).cloned());
        let last = moved.last().map(|part| part.name().max_block);

        let (cancellation, receiver) = (Cancellation::default(), storage.clone());
        let cancelled = cancellation.0.clone();
        let copy = move || receiver.copy_parts(&source, &moved, are_twins, &|| cancelled.load(Ordering::Relaxed));
        let (parts, Some(last)) = (target.tasks.blocking(copy).await?, last) else { return Ok(()) };
        let (layout, header, queued) = (self.layout.clone(), self.header(), order.queued);
        let prelude = move |tree: &Tree, ops: &mut Vec<Op>| {
            if tree.stat(&counter).map(|stat| (stat.czxid, stat.version)) != Some(untouched) {
                bail!(ABORTED, "Parts of the partition were dropped while it was being moved, and nothing was moved");
            }
            ops.extend(claim(tree, &layout, queued)?);
            pauses.end(tree, ops, 1)?;
            ops.extend([Op::check(&counter, untouched.1), log::move_version(&layout)]);
            ops.extend(blocks::remove_up_to(&layout, &header, &partition_id, last, false));
            Ok(())
        };
        target.submit(storage, Rows::Parts(parts), options, Some(Box::new(prelude))).await.map(drop)
    }
}
