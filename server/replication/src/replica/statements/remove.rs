//! TRUNCATE, and dropping or detaching a partition or a part.

use std::time::Duration;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::Selection;
use rafthouse_types::{Result, bail};

use super::{MutationProgress, Order};
use crate::blocks;
use crate::log::{self, Removal};
use crate::replica::Replica;

impl Replica {
    /// Removes the rows that were committed before, on every replica, and makes the ids of their inserts void.
    pub async fn remove(&self, selection: &Selection, detaches: bool, order: &Order) -> Result<()> {
        if detaches {
            self.settle(selection, order.patience).await?;
        }
        // Whole partitions go whatever this replica has of them, so a part that nobody has can be given up this way.
        let sees_parts = detaches || matches!(selection, Selection::Part(_));
        let plan = |tree: &Tree, ops: &mut Vec<Op>| {
            if sees_parts {
                return self.remove_parts(tree, ops, selection, detaches);
            }
            self.drop_partitions(tree, ops, selection);
            Ok(())
        };
        self.tasks.guard(self.decide(order, sees_parts, plan)).await?;
        self.await_log(order).await
    }

    /// Waits until some parts are here with all that was inserted before the call, and have been through their mutations.
    pub async fn settle(&self, selection: &Selection, patience: Duration) -> Result<()> {
        self.current(patience).await?;
        let is_due = |mutation: &MutationProgress| mutation.status.parts_to_do.iter().any(|it| selection.contains(it));
        if self.mutations()?.iter().any(is_due) { self.finish_mutations(patience).await } else { Ok(()) }
    }

    fn drop_partitions(&self, tree: &Tree, ops: &mut Vec<Op>, selection: &Selection) {
        let (counters, header) = (self.layout.table("block_numbers"), self.header());
        ops.push(log::move_version(&self.layout));
        if *selection == Selection::All {
            // An insert that opens a partition meanwhile must not be dropped in its other partitions alone.
            ops.push(Op::check_child_version(&counters, tree.stat(&counters).unwrap_or_default().cversion));
        }
        let is_chosen = |id: &&str| if let Selection::Partition(chosen) = selection { chosen == id } else { true };
        tree.children(&counters)
            .filter(is_chosen)
            .for_each(|id| blocks::drop_partition(ops, &self.layout, &header, id));
    }

    /// Only parts that this replica has, or is making. A replica that is behind may skip the rows that it lacks, so it is
    /// here that all of them are sure to reach `detached`.
    fn remove_parts(&self, tree: &Tree, ops: &mut Vec<Op>, selection: &Selection, detaches: bool) -> Result<()> {
        let (layout, header, outlook) = (&self.layout, self.header(), self.outlook(tree)?);
        ops.push(log::move_version_from(tree, layout));
        if let Selection::Part(name) = selection {
            let Some(part) = outlook.parts.iter().find(|part| selection.contains(&part.name)) else {
                if self.storage().covering(name).is_some_and(|part| selection.contains(part.name())) {
                    bail!(PART_IS_TEMPORARILY_LOCKED, "Part {name} is being merged");
                }
                bail!(NO_SUCH_DATA_PART, "There is no active part {name}");
            };
            let removal = Removal { range: part.name.clone(), detaches };
            ops.extend(blocks::forget_part(tree, layout, &removal));
            ops.extend(blocks::remove_part(tree, layout, &header, &removal));
            return Ok(());
        }
        for partition in outlook.parts.chunk_by(|a, b| a.name.partition_id == b.name.partition_id) {
            let last = &partition[partition.len() - 1].name;
            if selection.contains(last) {
                ops.extend(blocks::remove_up_to(layout, &header, &last.partition_id, last.max_block, detaches));
            }
        }
        Ok(())
    }
}
