//! A replicated table of the MergeTree family: its description in the keeper, and the way to its replica.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::{Part, Schema};
use rafthouse_replication::{InsertOptions, Inserted, Replica, ReplicaDefinition, Rows};
use rafthouse_types::{Column, Result, bail};

use super::address::ReplicaAddress;
use super::family::{Family, Kind};
use super::keys::{Keys, key_text};
use super::merge_tree::{Gathered, MergeTree};
use super::{Read, Storage, Writer};
use crate::catalog::TableId;
use crate::parser::{CreateTable, DefaultKind, Optimize, unsupported};
use crate::scope::Scope;
use crate::settings::Settings;

/// Replicas compare `metadata` and `columns` byte for byte, so these texts must not change between releases.
pub fn definition(id: &TableId, create: &CreateTable, family: Family, schema: &Schema) -> Result<ReplicaDefinition> {
    if schema.ttl().iter().any(|rule| !matches!(rule.effect, rafthouse_mergetree::Effect::Move(_))) {
        return Err(unsupported("On a replicated table, a TTL that does not move parts"));
    }
    let arguments = create.engine.as_ref().map_or(&[][..], |engine| &engine.arguments);
    let ReplicaAddress { path, name } = ReplicaAddress::from_arguments(arguments)?;
    let (metadata, columns) = (metadata_text(create, family, schema), columns_text(create, schema));
    Ok(ReplicaDefinition { path, name, database: id.database.clone(), table: id.table.clone(), metadata, columns })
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
        (!indexes.is_empty()).then(|| ("indices", indexes.join(", "))),
        (!ttl.is_empty()).then(|| ("ttl", ttl.join(", "))),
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

    fn supports_final(&self) -> bool {
        self.tree.supports_final()
    }

    async fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let Settings { select_sequential_consistency, receive_timeout, .. } = read.scope.settings;
        match select_sequential_consistency {
            true => self.replica.current(receive_timeout).await?,
            false => self.replica.readable(receive_timeout).await?,
        }
        self.tree.read(read)
    }

    fn writer(&self, settings: &Settings) -> Result<Box<dyn Writer>> {
        Ok(Box::new(ReplicaWriter { replica: self.replica.clone(), rows: Gathered::new(&self.tree, settings) }))
    }

    async fn optimize(&self, scope: &Arc<Scope>, optimize: &Optimize) -> Result<()> {
        if optimize.deduplicate.is_some() {
            return Err(unsupported("OPTIMIZE ... DEDUPLICATE of a replicated table"));
        }
        let partition_id = self.tree.partition_id(optimize.partition.as_ref(), &scope.context)?;
        self.replica.optimize(partition_id, optimize.is_final, scope.settings.receive_timeout).await
    }

    async fn truncate(&self, _: &Arc<Scope>) -> Result<()> {
        bail!(
            NOT_IMPLEMENTED,
            "TRUNCATE of a replicated table is not supported. Replace it, or drop it and create it again"
        )
    }

    fn tree(&self) -> Option<&MergeTree> {
        Some(&self.tree)
    }

    fn parts(&self) -> Option<Arc<[Arc<Part>]>> {
        Some(self.tree.table.snapshot())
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
}

#[async_trait]
impl Writer for ReplicaWriter {
    fn deduplicates(&self) -> bool {
        true
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows.push(batch)
    }

    async fn commit(self: Box<Self>, scope: &Arc<Scope>, block_id: Option<u128>) -> Result<Inserted> {
        let Self { replica, mut rows } = *self;
        let rows = match rows.take_few() {
            Some(few) => Rows::Prepared(few),
            None => Rows::Parts(scope.blocking(move || rows.into_parts()).await?),
        };
        let Settings { insert_quorum: quorum, insert_quorum_timeout: timeout, .. } = scope.settings;
        replica.insert(rows, InsertOptions { block_id, quorum, timeout }).await
    }
}
