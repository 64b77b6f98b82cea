//! A replicated table of the MergeTree family: its description in the keeper, and the way to its replica.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::{Schema, Selection};
use rafthouse_replication::{
    Alteration, CheckedViews, Feed, InsertOptions, Inserted, Replica, ReplicaDefinition, Rows, Share,
};
use rafthouse_types::{Column, Result, bail};

use super::address::ReplicaAddress;
use super::family::{Family, Kind};
use super::keys::{Keys, key_text};
use super::merge_tree::{Gathered, MergeTree};
use super::{Blueprint, Change, Read, Storage, Writer};
use crate::catalog::TableId;
use crate::node::until_cancelled;
use crate::parser::{CreateTable, DefaultKind, Optimize};
use crate::process::Process;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::statements::order;

/// The table settings that an ALTER changes only on the replica that runs it.
pub const OWN_SETTINGS: [&str; 2] = ["replicated_can_become_leader", "storage_policy"];

/// Replicas compare `metadata` and `columns` byte for byte, so these texts must not change between releases.
pub fn definition(id: &TableId, create: &CreateTable, family: Family, schema: &Schema) -> Result<ReplicaDefinition> {
    let arguments = create.engine.as_ref().map_or(&[][..], |engine| &engine.arguments);
    let ReplicaAddress { path, name } = ReplicaAddress::from_arguments(arguments)?;
    let (metadata, columns) = (metadata_text(create, family, schema), columns_text(create, schema));
    Ok(ReplicaDefinition {
        path,
        name,
        database: id.database.clone(),
        table: id.table.clone(),
        metadata,
        columns,
        may_be_outdated: false,
    })
}

fn metadata_text(create: &CreateTable, Family { kind, arguments, .. }: Family, schema: &Schema) -> String {
    let has_sign = matches!(kind, Kind::Collapsing | Kind::VersionedCollapsing);
    let (keys, settings) = (Keys::of(create), schema.settings());
    let indexes: Vec<_> = create.indexes.iter().map(ToString::to_string).collect();
    let ttl: Vec<_> = create.ttl.iter().map(ToString::to_string).collect();
    let lines = [
        Some(("metadata format version", "1".into())),
        Some(("date column", String::new())),
        Some(("sampling expression", key_text(keys.sampling))),
        Some(("index granularity", settings.index_granularity.to_string())),
        Some(("mode", (kind as u8).to_string())),
        Some(("sign column", key_text(&arguments[..has_sign.into()]))),
        Some(("primary key", key_text(keys.primary))),
        Some(("data format version", "1".into())),
        Some(("partition key", key_text(keys.partition))),
        (keys.sorting != keys.primary).then(|| ("sorting key", key_text(&keys.sorting))),
        (!ttl.is_empty()).then(|| ("ttl", ttl.join(", "))),
        (!indexes.is_empty()).then(|| ("indices", indexes.join(", "))),
        Some(("granularity bytes", settings.index_granularity_bytes.to_string())),
        (!arguments.is_empty()).then(|| ("engine arguments", key_text(arguments))),
    ];
    lines.into_iter().flatten().map(|(name, value)| format!("{name}: {value}\n")).collect()
}

/// A part's `columns.txt`, with each DEFAULT, MATERIALIZED, CODEC or TTL on its column's line.
fn columns_text(create: &CreateTable, schema: &Schema) -> String {
    let mut lines = schema.columns_text().lines();
    let mut text: String = lines.by_ref().take(2).flat_map(|line| [line, "\n"]).collect();
    let stored = create.columns.iter().filter(|column| column.kind() != Some(DefaultKind::Alias));
    for (line, column) in lines.zip(stored) {
        text.push_str(line);
        if let Some((kind, default)) = &column.default {
            let escaped = default.to_string().replace('\\', "\\\\").replace('\'', "\\'");
            write!(text, "\t{}\t{escaped}", kind.keyword()).expect("writing to a string");
        }
        text.extend(column.codec.iter().map(|codec| format!("\t{codec}")));
        text.extend(column.ttl.iter().map(|ttl| format!("\tTTL {ttl}")));
        text.push('\n');
    }
    text
}

pub struct Replicated {
    pub tree: MergeTree,
    pub replica: Arc<Replica>,
}

#[async_trait]
impl Storage for Replicated {
    fn engine(&self) -> &'static str {
        self.tree.engine
    }

    fn columns(&self) -> &[Column] {
        self.tree.columns()
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let Settings { select_sequential_consistency, receive_timeout, .. } = read.scope.settings;
        match select_sequential_consistency {
            true => self.replica.current(receive_timeout).await?,
            false => self.replica.readable(receive_timeout).await?,
        }
        // An ALTER leaves the query's revision with the parts of that instant, which may be from before the wait.
        let revision = self.tree.table.schema().revision().number;
        let is_altered = revision != self.replica.storage().schema().revision().number;
        if is_altered && (select_sequential_consistency || !self.replica.was_whole_at(revision)) {
            bail!(METADATA_MISMATCH, "The table was altered while the query waited for this replica. Send it again");
        }
        self.tree.read(read)
    }

    fn writer(&self, settings: &Settings) -> Result<Box<dyn Writer>> {
        Ok(Box::new(ReplicaWriter {
            replica: self.replica.clone(),
            rows: Gathered::new(&self.tree, settings),
            views: None,
        }))
    }

    async fn optimize(&self, scope: &Arc<Scope>, optimize: &Optimize) -> Result<()> {
        self.replica.optimize(self.tree.optimization(scope, optimize)?, scope.settings.receive_timeout).await
    }

    async fn truncate(&self, scope: &Arc<Scope>) -> Result<()> {
        let order = order(scope, 0, scope.settings.alter_sync);
        scope.interruptible(self.replica.once(&order, false, self.replica.remove(&Selection::All, false, &order))).await
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        let Blueprint::MergeTree(blueprint) = blueprint else { unreachable!("ALTER keeps the engine") };
        let (before, definition) = (self.tree.table.clone(), blueprint.replica.expect("ALTER keeps the engine"));
        let schema = blueprint.schema.succeeding(before.schema(), &change.descents)?;
        let alteration = Alteration { before, schema, definition, commands: change.commands };
        until_cancelled(change.cancelled, self.replica.alter(alteration, &change.order))
    }

    fn tree(&self) -> Option<&MergeTree> {
        Some(&self.tree)
    }

    fn replica(&self) -> Option<&Arc<Replica>> {
        Some(&self.replica)
    }

    async fn close(&self) {
        self.replica.close().await;
        self.tree.close().await;
    }
}

struct ReplicaWriter {
    replica: Arc<Replica>,
    rows: Gathered,
    views: Option<CheckedViews>,
}

#[async_trait]
impl Writer for ReplicaWriter {
    fn work_for(&mut self, process: &Arc<Process>) {
        self.rows.process = Some(process.clone());
    }

    fn deduplicates(&self) -> bool {
        true
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows.push(batch)
    }

    fn check_views(&mut self, feeds: Vec<Feed>) -> Result<()> {
        self.replica.check_views(feeds).map(|views| self.views = Some(views))
    }

    async fn into_share(self: Box<Self>, scope: &Arc<Scope>) -> Result<Option<Share>> {
        self.share(scope).await.map(Some)
    }

    async fn commit(self: Box<Self>, scope: &Arc<Scope>, block_id: Option<u128>) -> Result<Inserted> {
        commit_replicated(scope, vec![self.share(scope).await?], block_id).await
    }
}

impl ReplicaWriter {
    async fn share(self, scope: &Arc<Scope>) -> Result<Share> {
        let Self { replica, mut rows, views } = self;
        let storage = rows.table.clone();
        let rows = match rows.take_few() {
            Some(few) => Rows::Prepared(few),
            None => Rows::Parts(scope.blocking(move || rows.into_parts()).await?),
        };
        Ok(Share { replica, storage, rows, keeps_id: true, views })
    }
}

pub async fn commit_replicated(scope: &Scope, shares: Vec<Share>, block_id: Option<u128>) -> Result<Inserted> {
    let Settings { insert_quorum: quorum, insert_quorum_timeout: timeout, .. } = scope.settings;
    Replica::insert_all(shares, InsertOptions { block_id, quorum, timeout }).await
}
