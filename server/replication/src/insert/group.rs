//! Small inserts that arrive while one is under way go together in the next.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use rafthouse_mergetree::Prepared;

use super::{INSERT_SHARED_SIZE_MAX, Rows, Share, Statement};
use crate::replica::Replica;
use crate::roster::Quorum;

const GROUP_SIZE_MAX: u64 = 4 * INSERT_SHARED_SIZE_MAX as u64;

/// Each statement's block id lists its parts, so this bounds the size of a shared commit.
const GROUP_PARTS_MAX: usize = 2_000;

/// The statements that wait, by their quorum. A queue exists for as long as a task drains it.
#[derive(Default)]
pub(crate) struct Queues(Mutex<HashMap<Quorum, VecDeque<Statement>>>);

impl Queues {
    /// Lets the callers of waiting statements know that they will not be served.
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// The next group, in order of arrival. Without one, the queue is removed.
    fn next_group(&self, quorum: Quorum) -> Option<Vec<Statement>> {
        let mut queues = self.0.lock();
        let queue = queues.get_mut(&quorum)?;
        let (mut size, mut parts, mut ids) = (0, 0, HashSet::new());
        let tables: Vec<_> = queue.front().into_iter().flat_map(Statement::tables).collect();
        // Of two statements with one id, the second must see the first one's outcome.
        let mut fits = |statement: &&Statement| {
            let is_first = parts == 0;
            for Share { rows, .. } in &statement.shares {
                if let Rows::Prepared(pieces) = rows {
                    size += pieces.iter().map(Prepared::bytes).sum::<u64>();
                }
                parts += rows.partition_ids().len();
            }
            let is_new = statement.block_id.is_none_or(|id| ids.insert(id));
            let is_alike = statement.tables().eq(tables.iter().copied());
            is_first || (is_new && is_alike && size <= GROUP_SIZE_MAX && parts <= GROUP_PARTS_MAX)
        };
        match queue.iter().take_while(&mut fits).count() {
            0 => queues.remove(&quorum).and(None),
            count => Some(queue.drain(..count).collect()),
        }
    }
}

impl Replica {
    pub(super) fn enqueue(self: &Arc<Self>, quorum: Quorum, statement: Statement) {
        let replica = self.clone();
        if statement.shares.iter().any(|share| matches!(share.rows, Rows::Parts(_))) {
            return self.tasks.spawn(async move { replica.see_through(quorum, vec![statement]).await });
        }
        let mut queues = self.inserts.0.lock();
        if self.tasks.is_stopped() {
            return;
        }
        if !queues.contains_key(&quorum) {
            self.tasks.spawn(async move {
                while let Some(group) = replica.inserts.next_group(quorum) {
                    replica.see_through(quorum, group).await;
                }
            });
        }
        push(queues.entry(quorum).or_default(), statement);
    }
}

/// A commit waits for as long as the keeper has no quorum. The rows of those who give up behind it must not pile up.
fn push(queue: &mut VecDeque<Statement>, statement: Statement) {
    // At each doubling, so that a long queue is not searched for every arrival.
    if queue.len().is_power_of_two() {
        queue.retain(|statement| !statement.ticket.abandoned.is_cancelled());
    }
    queue.push_back(statement);
}

#[cfg(test)]
mod tests {
    use super::super::Claim;
    use super::*;

    #[test]
    fn statements_that_were_given_up_do_not_pile_up() {
        let (mut queue, mut patient) = (VecDeque::new(), Vec::new());
        for id in 0..1_000 {
            let (claim, reply) = (Claim::default(), tokio::sync::oneshot::channel().0);
            let (shares, known, ticket) = (Vec::new(), Vec::new(), claim.0.clone());
            push(&mut queue, Statement { shares, block_id: Some(id), known, prelude: None, ticket, reply });
            patient.extend((id % 400 == 0).then_some(claim));
            assert!(queue.len() <= 4);
        }
        assert_eq!(Vec::from_iter(queue.iter().filter_map(|it| it.block_id).take(3)), [0, 400, 800]);
    }
}
