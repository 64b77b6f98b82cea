//! The partition commands that go through a replicated table's log.

use std::sync::Arc;

use rafthouse_mergetree::{Cancelled, NewPart, Selection};
use rafthouse_replication::{Addition, InsertOptions, Inserted, Order, Replica};
use rafthouse_types::hash::sip_hash_128;
use rafthouse_types::{Result, bail};

use super::super::{cancellable, lock};
use super::{are_twins, check_source, complete, select, tree_of};
use crate::catalog::Table;
use crate::node::until_cancelled;
use crate::parser::{PartitionAction, PartitionCommand, TableName, unsupported};
use crate::scope::Scope;

pub async fn execute(
    scope: &Arc<Scope>,
    (name, replica): (&TableName, Arc<Replica>),
    PartitionCommand { action, parts }: &PartitionCommand,
    order: Order,
) -> Result<()> {
    let (table, _guard) = lock(scope, name).await?;
    let command = Command { scope: scope.clone(), parts: select(scope, &table, parts)?, table, replica, order };
    let Command { replica, parts, .. } = command.clone();
    match action {
        PartitionAction::Drop => return scope.interruptible(replica.remove(&parts, false, &order)).await,
        PartitionAction::Detach => return scope.interruptible(replica.remove(&parts, true, &order)).await,
        // Each replica has a `detached` of its own.
        PartitionAction::Attach if order.queued.is_some() => {
            return Err(unsupported("ATTACH of a replicated table's parts ON CLUSTER"));
        }
        PartitionAction::Attach => cancellable(scope, move |cancelled| command.attach(cancelled)).await?,
        PartitionAction::AttachFrom(source) | PartitionAction::ReplaceFrom(source) => {
            let (source, replaces) =
                (settled(scope, source, &parts).await?, matches!(action, PartitionAction::ReplaceFrom(_)));
            cancellable(scope, move |cancelled| command.copy(&source, replaces, cancelled)).await?;
        }
        PartitionAction::MoveTo(target) => scope.interruptible(command.move_to(target)).await?,
        _ => unreachable!("the others need no log"),
    }
    scope.interruptible(replica.await_log(&order)).await
}

/// A table to copy from. If it is replicated, its parts have all that was acknowledged before the statement.
pub async fn settled(scope: &Scope, name: &TableName, parts: &Selection) -> Result<Arc<Table>> {
    if let Some(replica) = scope.table(name)?.storage()?.replica() {
        scope.interruptible(replica.settle(parts, scope.settings.receive_timeout)).await?;
    }
    scope.table(name)
}

#[derive(Clone)]
struct Command {
    scope: Arc<Scope>,
    table: Arc<Table>,
    replica: Arc<Replica>,
    parts: Selection,
    order: Order,
}

impl Command {
    fn options(&self, block_id: Option<u128>) -> InsertOptions {
        let settings = &self.scope.settings;
        InsertOptions { block_id, quorum: settings.insert_quorum, timeout: settings.insert_quorum_timeout }
    }

    fn add(
        &self,
        parts: Vec<NewPart>,
        block_id: Option<u128>,
        replaced: Option<String>,
        stop: Cancelled,
    ) -> Result<Inserted> {
        let addition =
            Addition { storage: tree_of(&self.table)?.table.clone(), parts, options: self.options(block_id) };
        until_cancelled(stop, self.replica.add(addition, replaced, &self.order))
    }

    /// The parts get a block id, since the other replicas keep their detached copies, and a crash may keep these.
    fn attach(&self, cancelled: Cancelled) -> Result<()> {
        let complete = |arrays, rows| complete(self.table.defaults()?, self.scope.table_context(), arrays, rows);
        let mut attachment = tree_of(&self.table)?.table.take_detached(&self.parts, &complete, cancelled)?;
        let parts = std::mem::take(&mut attachment.parts);
        let checksums = Vec::from_iter(parts.iter().flat_map(|part| part.checksum().to_le_bytes()));
        let block_id = self.scope.settings.insert_deduplicate.then(|| sip_hash_128(&checksums));
        if self.add(parts, block_id, None, cancelled)? == Inserted::Duplicate {
            bail!(
                DUPLICATE_DATA_PART,
                "The same parts have been attached already, perhaps on another replica. Use DROP DETACHED, or set \
                 insert_deduplicate = 0 to add their rows again"
            );
        }
        attachment.finish()
    }

    fn copy(&self, source: &Table, replaces: bool, cancelled: Cancelled) -> Result<()> {
        let replaced = match &self.parts {
            _ if !replaces => None,
            // An insert between the copy and the replacement would be lost.
            _ if self.is_same(source)? => return Ok(()),
            Selection::Partition(id) => Some(id.clone()),
            _ => return Err(unsupported("REPLACE of anything but one partition of a replicated table")),
        };
        let (tree, are_twins) = (&tree_of(&self.table)?.table, are_twins(&self.table, source)?);
        let copies = tree.copy_from(&tree_of(source)?.table, &self.parts, are_twins, cancelled)?;
        if replaces {
            check_source(&self.scope, source, &copies)?;
        }
        self.add(copies, None, replaced, cancelled).map(drop)
    }

    async fn move_to(&self, target: &TableName) -> Result<()> {
        let target = self.scope.table(target)?;
        let (Some(receiver), Selection::Partition(id)) = (target.storage()?.replica(), &self.parts) else {
            return Err(unsupported(
                "From a replicated table, any MOVE but that of one partition to another such table",
            ));
        };
        if self.is_same(&target)? {
            return Ok(());
        }
        let from = (tree_of(&self.table)?.table.clone(), id.clone());
        let to = (receiver, tree_of(&target)?.table.clone(), are_twins(&self.table, &target)?);
        self.replica.move_partition(from, to, self.options(None), &self.order).await
    }

    /// Whether another table is this one, or a replica of it.
    fn is_same(&self, other: &Table) -> Result<bool> {
        Ok(other.storage()?.replica().is_some_and(|other| other.definition().path == self.replica.definition().path))
    }
}
