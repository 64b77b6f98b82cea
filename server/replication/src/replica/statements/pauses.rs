//! Ephemeral znodes by which a statement keeps a table's parts as they are while it works on them.

use std::sync::Arc;

use rafthouse_keeper::{Op, Session, Tree};
use rafthouse_types::{Code, Result, bail};

use super::{Awaited, Order};
use crate::cluster::Cluster;
use crate::layout::{INSERTS_PAUSED, MERGES_PAUSED};
use crate::replica::Replica;
use crate::{log, revisions};

/// The pauses of one statement. They end when this is dropped, or with the node's session.
pub(super) struct Pauses {
    cluster: Arc<Cluster>,
    session: Session,
    /// What the znodes hold, to tell them from another statement's.
    token: String,
    /// Of merges, and of inserts.
    paths: [String; 2],
}

fn held<'a>(paths: &'a [String], token: &'a str, tree: &'a Tree) -> impl Iterator<Item = &'a String> {
    paths.iter().filter(move |path| tree.get(path).is_some_and(|(data, _)| data == token.as_bytes()))
}

impl Pauses {
    /// Makes a transaction end the first `count` pauses, and fail unless they have lasted until then.
    pub fn end(&self, tree: &Tree, ops: &mut Vec<Op>, count: usize) -> Result<()> {
        self.check(tree, count)?;
        ops.extend(self.paths[..count].iter().map(Op::delete));
        Ok(())
    }

    fn check(&self, tree: &Tree, count: usize) -> Result<()> {
        if held(&self.paths, &self.token, tree).count() < count {
            bail!(ABORTED, "The keeper session ended during the statement, and nothing was changed");
        }
        Ok(())
    }
}

impl Drop for Pauses {
    fn drop(&mut self) {
        let (cluster, token, paths) = (self.cluster.clone(), self.token.clone(), self.paths.clone());
        // A session's requests keep their order, so any that pauses is applied before this one.
        let settled = self.session.multi(vec![Op::check_exists("/")]);
        self.cluster.tasks.spawn(async move {
            let _ = settled.await;
            if let Err(error) = cluster.transact(|tree| Ok(held(&paths, &token, tree).map(Op::delete).collect())).await
            {
                tracing::warn!(%error, "a table stays paused until this node's session ends");
            }
        });
    }
}

impl Order {
    /// For what a statement does on its way. Only its last transaction carries it out.
    pub(super) fn preliminary(&self) -> Self {
        Self { queued: None, awaited: Awaited::Own, ..*self }
    }
}

impl Replica {
    /// Keeps merges, mutations and ALTERs from starting, and waits for those under way. Parts then only come and go.
    pub(super) async fn pause_merges(&self, revision: u32, order: &Order) -> Result<Pauses> {
        // One that fails is found before anything is paused.
        self.finish_mutations(order.patience).await?;
        let session = self.active().await?.session.clone();
        let token = format!("{} {:016x}", self.layout.replica(), self.cluster.environment.random.next_u64());
        let paths = [MERGES_PAUSED, INSERTS_PAUSED].map(|node| self.layout.table(node));
        let pauses = Pauses { cluster: self.cluster.clone(), session, token, paths };
        let plan = |tree: &Tree, ops: &mut Vec<Op>| {
            self.build_on(tree, ops, revision, false)?;
            ops.push(Op::create_ephemeral(&pauses.paths[0], &pauses.token));
            Ok(())
        };
        self.decide(&order.preliminary(), false, plan).await?;
        self.finish_mutations(order.patience).await?;
        self.sync(order.patience).await?;
        Ok(pauses)
    }

    pub(super) async fn pause_inserts(&self, pauses: &Pauses, order: &Order) -> Result<()> {
        let plan = |tree: &Tree, ops: &mut Vec<Op>| {
            pauses.check(tree, 1)?;
            ops.push(Op::create_ephemeral(&pauses.paths[1], &pauses.token));
            Ok(())
        };
        self.decide(&order.preliminary(), false, plan).await.map(drop)
    }

    /// Adds what a statement checks that was written against a revision, and that bears on the parts.
    pub(super) fn build_on(&self, tree: &Tree, ops: &mut Vec<Op>, revision: u32, has_paused: bool) -> Result<()> {
        let (layout, pause) = (&self.layout, self.layout.table(MERGES_PAUSED));
        if revisions::latest(tree, layout) != revision {
            bail!(CANNOT_ASSIGN_ALTER, "Another replica has altered the table meanwhile");
        }
        if !has_paused && tree.exists(&pause) {
            bail!(PART_IS_TEMPORARILY_LOCKED, "Another statement has paused the table");
        }
        ops.extend([revisions::check(layout, revision), log::move_version(layout)]);
        ops.extend((!has_paused).then(|| Op::check_absent(pause)));
        Ok(())
    }

    /// Repeats an attempt for as long as another statement's pause is in its way.
    pub(super) async fn between_pauses<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        loop {
            match attempt().await {
                Err(error) if error.code == Code::PART_IS_TEMPORARILY_LOCKED => self.until_resumed(MERGES_PAUSED).await,
                outcome => return outcome,
            }
        }
    }

    pub(crate) async fn until_resumed(&self, pause: &str) {
        let path = self.layout.table(pause);
        if self.tree().exists(&path) {
            let watch = self.keeper().watch(&path, false);
            while self.tree().exists(&path) {
                watch.changed().await;
            }
        }
    }
}
