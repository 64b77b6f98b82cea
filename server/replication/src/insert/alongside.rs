//! What an insert has to do with the table's other statements: it follows an ALTER, stores again what a drop has taken,
//! and may itself be a partition command.

use std::sync::Arc;

use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{NewPart, Table};
use rafthouse_types::Result;

use super::{Rows, Statement};
use crate::blocks::Block;
use crate::layout::INSERTS_PAUSED;
use crate::replica::Replica;
use crate::revisions;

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

impl Replica {
    /// Takes from a statement the rows that its id stands for. Gives whether that was all of them.
    pub(super) fn is_repeat(&self, tree: &Tree, statement: &mut Statement) -> bool {
        statement.known = statement.block_id.and_then(|id| Block::read(tree, &self.layout, &self.layout.block(id)));
        let Some(known) = &statement.known else { return false };
        statement.rows.retain_partitions(|id| known.admits(id));
        statement.rows.partition_ids().is_empty()
    }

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

    /// The ops that open a commit.
    pub(super) fn opening(&self, fence: Op, revision: u32, prelude: Option<&Prelude>) -> Result<Vec<Op>> {
        let layout = &self.layout;
        let mut ops = vec![fence, revisions::check(layout, revision), Op::check_absent(layout.table(INSERTS_PAUSED))];
        prelude.map_or(Ok(()), |prelude| prelude(&self.tree(), &mut ops)).map(|()| ops)
    }
}
