//! The statements other than INSERT that change a replicated table. Any replica takes them, each in one transaction.

mod add;
mod alter;
mod mutate;
mod once;
mod pauses;
mod remove;

use std::sync::Arc;
use std::time::Duration;

use rafthouse_keeper::{Committed, Op, Tree};
use rafthouse_types::{Result, bail, error};
use tokio::time::{sleep, timeout};

pub use self::add::Addition;
pub use self::alter::Alteration;
pub use self::mutate::MutationProgress;
pub use self::once::Queued;
use self::once::claim;
use super::{Activation, Replica};
use crate::log;
use crate::roster::{Registration, Roster};
use crate::waiting::{RETRY_DELAY, keeper_error, within};

/// How long a statement waits for each step in the keeper: several elections.
const KEEPER_PATIENCE: Duration = Duration::from_secs(15);

/// Who must have carried a statement out before it returns. It takes effect everywhere in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Nobody,
    Own,
    /// The replicas that are up and not lost.
    All,
}

/// How a statement is to be carried out.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// Present if it comes from the DDL queue.
    pub queued: Option<Queued>,
    pub awaited: Awaited,
    /// Bounds each wait for a replica that is behind.
    pub patience: Duration,
}

impl Replica {
    /// Adopts the definition that the table had at the call.
    pub async fn catch_up_with_alters(&self) -> Result<()> {
        self.synced_tree().await?;
        self.adopt().await
    }

    /// A tree with all that was committed before the call, in which this replica exists.
    async fn synced_tree(&self) -> Result<Tree> {
        within(KEEPER_PATIENCE, async { self.keeper().sync().await.map_err(keeper_error) }).await?;
        let tree = self.tree();
        Registration::read(&tree, &self.layout, self.layout.replica()).map(|_| tree)
    }

    async fn active(&self) -> Result<Arc<Activation>> {
        let mut state = self.state.subscribe();
        let activation = timeout(KEEPER_PATIENCE, state.wait_for(|state| state.activation.is_some())).await;
        let activation = activation.ok().and_then(|state| state.ok()?.activation.clone());
        activation.ok_or_else(|| self.explain(error!(TABLE_IS_READ_ONLY, "This replica is not active")))
    }

    /// Commits the ops that `plan` makes of the current tree, planning again for as long as they lose a race. With
    /// `sees_parts`, the tree's whole log is durable here first. An error means that nothing was committed, unless it says so.
    async fn decide<T>(
        &self,
        order: &Order,
        sees_parts: bool,
        plan: impl Fn(&Tree, &mut Vec<Op>) -> Result<T>,
    ) -> Result<(T, Committed)> {
        let mut refusals = 0;
        loop {
            self.synced_tree().await?;
            let activation = self.active().await?;
            let (tree, mut ops) = (self.tree(), vec![activation.fence()]);
            if sees_parts {
                self.bounded(order.patience, "catch up", self.confirm(log::end(&tree, &self.layout)?)).await?;
            }
            ops.extend(claim(&tree, &self.layout, order.queued)?);
            let value = plan(&tree, &mut ops)?;
            drop(tree);
            let unknown =
                |_| error!(KEEPER_EXCEPTION, "The keeper did not confirm the statement, which may yet take effect");
            match timeout(KEEPER_PATIENCE, activation.session.multi(ops)).await.map_err(unknown)? {
                Ok(committed) => return Ok((value, committed)),
                Err(error) if error.failed_op().is_none() && error != rafthouse_keeper::Error::SessionExpired => {
                    bail!(UNEXPECTED_ZOOKEEPER_ERROR, "The keeper did not take the statement: {error}")
                }
                Err(error) if refusals == 1_000 => bail!(UNEXPECTED_ZOOKEEPER_ERROR, "The keeper refuses: {error}"),
                Err(_) => refusals += 1,
            }
            sleep((RETRY_DELAY * refusals / 100).min(RETRY_DELAY / 4)).await;
        }
    }

    /// Waits until all that this node sees of the log is applied where the order asks for it.
    pub async fn await_log(&self, order: &Order) -> Result<()> {
        let end = log::end(&self.tree(), &self.layout)?;
        let applied = async {
            if order.awaited >= Awaited::Own {
                self.until(|state| state.has_applied(end)).await;
            }
            if order.awaited == Awaited::All {
                self.until_all(|_, replica| replica.log_pointer >= end).await?;
            }
            Ok(())
        };
        let outcome = self.bounded(order.patience, "see it carried out", applied).await;
        outcome.map_err(|cause| cause.context("The statement is in the table's log, and will take effect"))
    }

    /// Waits until a condition holds of every replica that is up and not lost.
    async fn until_all(&self, condition: impl Fn(&Tree, &Registration) -> bool) -> Result<()> {
        let replicas = self.keeper().watch(&self.layout.table("replicas"), true);
        loop {
            let tree = self.tree();
            if Roster::read(&tree, &self.layout)?.working().all(|replica| condition(&tree, replica)) {
                return Ok(());
            }
            drop(tree);
            replicas.changed().await;
            sleep(RETRY_DELAY / 20).await;
        }
    }
}
