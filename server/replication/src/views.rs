//! Keeps a materialized view from holding only some replicas' share of a table's rows.
//!
//! A view runs on the node that takes an insert, so every replica must have it. Each lists its views in its node
//! `views`, and takes no insert while another has one that it lacks.

use std::sync::Arc;

use rafthouse_keeper::{Op, Tree, Zxid};
use rafthouse_types::{Result, bail};

use crate::layout::Layout;
use crate::record::{Record, RecordWriter};
use crate::replica::{Activation, Replica};

const VERSION: u32 = 1;

/// A view that brings a table's rows to another replicated table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feed {
    /// For messages. It may differ between replicas.
    pub view: String,
    /// The other table's path.
    pub target: String,
}

/// The views of one insert, which were all that any replica had when it began.
#[derive(Clone)]
pub struct CheckedViews {
    feeds: Vec<Feed>,
    /// A node that has lost its session since may have missed a view that was created in the meantime.
    activation: Option<Zxid>,
}

fn to_text(feeds: &[Feed]) -> String {
    let fields = |record: RecordWriter, (index, feed): (usize, &Feed)| {
        record.field(&format!("view {index}"), &feed.view).field(&format!("target {index}"), &feed.target)
    };
    feeds.iter().enumerate().fold(RecordWriter::new(VERSION), fields).finish()
}

fn read(tree: &Tree, layout: &Layout, replica: &str) -> Result<Vec<Feed>> {
    let Some((data, _)) = tree.get(&layout.of(replica, "views")) else { return Ok(Vec::new()) };
    let record = Record::parse(data, VERSION)?;
    let field = |name: &str, index: usize| record.optional(&format!("{name} {index}"));
    Ok((0..).map_while(|index| Some(Feed { view: field("view", index)?, target: field("target", index)? })).collect())
}

/// One of `theirs` to whose target fewer of `own` lead.
fn lacking<'a>(own: &[Feed], theirs: &'a [Feed]) -> Option<&'a Feed> {
    let count = |feeds: &[Feed], target: &str| feeds.iter().filter(|feed| feed.target == target).count();
    theirs.iter().find(|feed| count(own, &feed.target) < count(theirs, &feed.target))
}

impl Replica {
    /// Tells the other replicas, in the background, which views this one has.
    pub fn declare_views(&self, feeds: Vec<Feed>) {
        self.views.send_if_modified(|declared| declared.replace(feeds.clone()) != Some(feeds));
    }

    /// The names of the other replicas, each with its views.
    pub fn views_of_peers(&self) -> Result<Vec<(String, Vec<Feed>)>> {
        let tree = self.tree();
        self.others(&tree).map(|name| Ok((name.to_owned(), read(&tree, &self.layout, name)?))).collect()
    }

    /// Fails with `METADATA_MISMATCH` if an insert with these views would pass by one that another replica has.
    pub fn check_views(&self, feeds: Vec<Feed>) -> Result<CheckedViews> {
        let activation = self.writer().map(|activation| activation.id);
        self.compare_views(&feeds).map(|()| CheckedViews { feeds, activation })
    }

    pub(crate) fn recheck_views(&self, checked: &CheckedViews, activation: &Activation) -> Result<()> {
        if checked.activation == Some(activation.id) { Ok(()) } else { self.compare_views(&checked.feeds) }
    }

    fn compare_views(&self, own: &[Feed]) -> Result<()> {
        let (tree, layout) = (self.tree(), &self.layout);
        // One that is away may have a view that has been dropped since. It counts only while this node may be the
        // one that is behind.
        let counts = |name| {
            let is_sound = tree.get(&layout.of(name, "is_lost")).is_some_and(|(is_lost, _)| is_lost == b"0");
            (is_sound && tree.exists(&layout.of(name, "is_active"))) || !self.cluster.has_caught_up_with_ddl()
        };
        for name in self.others(&tree) {
            if let Some(Feed { view, target }) = lacking(own, &read(&tree, layout, name)?).filter(|_| counts(name)) {
                bail!(
                    METADATA_MISMATCH,
                    "Nothing was inserted: replica {name} has the materialized view {view}, into {target}, and \
                     replica {} does not, so the view would lack these rows. Create it here too, or drop it there",
                    layout.replica()
                );
            }
        }
        Ok(())
    }

    fn others<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = &'a str> {
        let names: Vec<_> = tree.children(&self.layout.table("replicas")).collect();
        names.into_iter().filter(|name| *name != self.layout.replica())
    }

    pub(crate) async fn announce_views(self: Arc<Self>, activation: Arc<Activation>) {
        let mut declared = self.views.subscribe();
        loop {
            let feeds = declared.borrow_and_update().clone();
            let (layout, path) = (&self.layout, self.layout.own("views"));
            if let Some(feeds) = feeds
                && read(&self.tree(), layout, layout.replica()).ok().as_ref() != Some(&feeds)
            {
                let mut ops = vec![Op::delete_if_present(&path)];
                ops.extend((!feeds.is_empty()).then(|| Op::create(&path, to_text(&feeds))));
                self.persist("list its materialized views", || activation.commit(ops.clone())).await;
            }
            declared.changed().await.expect("the sender is ours");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_are_compared_by_their_targets() {
        let feeds = |targets: &str, view: &str| -> Vec<_> {
            targets.chars().map(|target| Feed { view: view.into(), target: target.into() }).collect()
        };
        for (own, theirs, lacked) in [("", "", None), ("ab", "ba", None), ("ab", "a", None), ("ab", "baa", Some("a"))] {
            let theirs = feeds(theirs, "theirs");
            assert_eq!(lacking(&feeds(own, "own"), &theirs).map(|feed| feed.target.as_str()), lacked);
        }
    }
}
