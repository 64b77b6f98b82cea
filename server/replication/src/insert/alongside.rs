//! What an insert has to do with the table's other statements: it follows an ALTER, stores again what a drop has taken,
//! and may itself be a partition command.

use std::sync::Arc;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{NewPart, Table};
use rafthouse_types::{Result, bail};

use super::{Rows, Share, Statement};
use crate::blocks::Block;
use crate::layout::INSERTS_PAUSED;
use crate::replica::Replica;

/// Adds the ops that a partition command commits together with its parts, or says why it cannot any more.
pub(crate) type Prelude = Box<dyn Fn(&Tree, &mut Vec<Op>) -> Result<()> + Send + Sync>;

impl Rows {
    fn retain_partitions(&mut self, is_kept: impl Fn(&str) -> bool) {
        match self {
            Rows::Prepared(pieces) => pieces.iter_mut().for_each(|piece| piece.retain_partitions(&is_kept)),
            Rows::Parts(parts) => parts.retain(|part| is_kept(part.partition_id())),
        }
    }
}

impl Statement {
    /// Takes from it the rows that its id stands for. Gives whether that was all of them.
    pub(super) fn is_repeat(&mut self, tree: &Tree) -> Result<bool> {
        let read = |Share { replica, keeps_id, .. }: &Share| {
            Block::read(tree, &replica.layout, &replica.layout.block(self.block_id.filter(|_| *keeps_id)?))
        };
        self.known = self.shares.iter().map(read).collect();
        let stands = |known: &Option<Block>| known.as_ref().is_some_and(|known| !known.is_void());
        let Some(keeper) = self.known.iter().position(stands) else { return Ok(false) };
        let (known, rows) = (&self.known[keeper], &mut self.shares[keeper].rows);
        rows.retain_partitions(|id| known.as_ref().is_some_and(|known| known.admits(id)));
        if rows.partition_ids().is_empty() {
            return Ok(true);
        }
        // Nothing tells which of a view's rows came from the partitions that were dropped.
        if self.shares.iter().filter(|share| !share.rows.partition_ids().is_empty()).count() > 1 {
            bail!(
                NOT_IMPLEMENTED,
                "Repeating an insert after some of its partitions were dropped is not supported with materialized \
                 views, which would get its other rows twice. Send only the rows that were dropped"
            );
        }
        Ok(false)
    }
}

impl Replica {
    /// The parts under the table's latest revision, with its number.
    pub(super) async fn conform(&self, storage: &Table, parts: Arc<[NewPart]>) -> Result<(Arc<[NewPart]>, u32)> {
        let (latest, number) = (self.storage(), |table: &Table| table.schema().revision().number);
        let revision = number(&latest);
        if revision == number(storage) {
            return Ok((parts, revision));
        }
        tracing::debug!(revision, "converting an insert for an ALTER");
        let conformed = self.tasks.blocking(move || parts.iter().map(|part| latest.conform(part)).collect());
        Ok((conformed.await?, revision))
    }

    /// Waits until an insert has a chance to commit under the revision that this replica then has.
    pub(super) async fn await_revision(&self) -> Result<()> {
        self.until_resumed(INSERTS_PAUSED).await;
        self.adopt().await
    }
}
