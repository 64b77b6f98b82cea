//! The way of an insert's rows once they are typed: identity, defaults, the tables' writers, the commit.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, UInt8Array};
use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use rafthouse_types::format::Rows;
use rafthouse_types::hash::{ContentHasher, sip_hash_128};
use rafthouse_types::{Code, Column, DataType, Result, arrow_schema};
use tokio::time::sleep;

use super::sinks::Sinks;
use crate::catalog::{Defaults, Filler, Table};
use crate::scope::Scope;
use crate::shards::Retry;

const VIEWS_POLL: Duration = Duration::from_millis(20);

pub struct Ingest {
    identity: Identity,
    given: Vec<usize>,
    filler: Filler,
    sinks: Sinks,
    table: Arc<Table>,
    scope: Arc<Scope>,
}

/// What makes an insert the same as an earlier one.
enum Identity {
    None,
    Token(u128),
    Content(Content),
}

impl Ingest {
    /// `given` has the table's position for each of the insert's columns.
    pub fn new(scope: &Arc<Scope>, table: Arc<Table>, given: &[usize], by_content: bool) -> Result<Self> {
        let (settings, defaults) = (&scope.settings, table.defaults()?);
        let sinks = Sinks::new(scope, &table, Retry::of(settings, by_content))?;
        let identity = match settings.insert_deduplication_token.as_bytes() {
            _ if !(sinks.deduplicates() && settings.insert_deduplicate) => Identity::None,
            [] if by_content => Identity::Content(Content::new(defaults, given)),
            [] => Identity::None,
            token => Identity::Token(sip_hash_128(token)),
        };
        let filler = Filler::new(defaults, given);
        Ok(Self { identity, given: given.to_vec(), filler, sinks, table, scope: scope.clone() })
    }

    /// As [`Self::new`]. While a view is being created or dropped on the replicas, it waits until they agree.
    pub async fn begin(scope: &Arc<Scope>, table: &Arc<Table>, given: &[usize], by_content: bool) -> Result<Self> {
        let mut waited = Duration::ZERO;
        loop {
            match Self::new(scope, table.clone(), given, by_content) {
                Err(cause)
                    if cause.code == Code::METADATA_MISMATCH && waited < scope.settings.insert_quorum_timeout =>
                {
                    Box::pin(scope.interruptible(sleep(VIEWS_POLL).map(Ok))).await?;
                    waited += VIEWS_POLL;
                }
                outcome => return outcome,
            }
        }
    }

    /// Blocks, unless all rows so far are few.
    pub fn push(&mut self, rows: &Rows) -> Result<()> {
        if rows.batch.num_rows() == 0 {
            return Ok(());
        }
        if let Identity::Content(content) = &mut self.identity {
            content.update(rows)?;
        }
        let fill = || self.filler.fill(self.table.defaults()?, rows, self.scope.table_context());
        let batch = self.scope.progress.counting(fill)?;
        self.sinks.push(rows, &self.given, batch)
    }

    /// Comes between pushes, so that the rows that await the table's materialized views stay few.
    pub async fn feed_views(self) -> Result<Self> {
        Ok(Self { sinks: self.sinks.feed_views().await?, ..self })
    }

    /// Runs the views on all rows so far, so that none of them can fail the commit.
    pub async fn finish_views(self) -> Result<Self> {
        Ok(Self { sinks: self.sinks.finish_views().await?, ..self })
    }

    pub async fn commit(self) -> Result<()> {
        let block_id = match &self.identity {
            Identity::None => None,
            Identity::Token(hash) => Some(*hash),
            Identity::Content(content) => Some(content.hasher.finish()),
        };
        self.sinks.commit(block_id).await
    }
}

/// Hashes what the client sent, before defaults such as `now()` are filled in. Block ids are kept in the keeper, so
/// this must not change between releases.
///
/// A value left to its DEFAULT expression looks like a 0 that was sent, so each column that has such an expression is
/// followed, at the end, by one of flags that tell the two apart.
struct Content {
    hasher: ContentHasher,
    schema: SchemaRef,
    /// Places among the insert's columns, in the table's order, so that the order of a column list does not count.
    places: Vec<usize>,
    flagged: Vec<usize>,
}

impl Content {
    fn new(defaults: &Defaults, given: &[usize]) -> Self {
        let mut places: Vec<_> = (0..given.len()).collect();
        places.sort_unstable_by_key(|&place| given[place]);
        let flagged: Vec<_> = places.iter().copied().filter(|&place| defaults.kind(given[place]).is_some()).collect();
        let values = places.iter().map(|&place| defaults.columns()[given[place]].clone());
        let columns: Vec<_> = values.chain(flagged.iter().map(|_| Column::new("", DataType::UInt8))).collect();
        Self { hasher: ContentHasher::new(&columns), schema: arrow_schema(&columns), places, flagged }
    }

    fn update(&mut self, rows: &Rows) -> Result<()> {
        let flags = self.flagged.iter().map(|&place| -> ArrayRef {
            Arc::new(match &rows.absent[place] {
                Some(absent) => UInt8Array::from_iter_values(absent.iter().map(u8::from)),
                None => UInt8Array::from_value(0, rows.batch.num_rows()),
            })
        });
        let arrays = self.places.iter().map(|&place| rows.batch.column(place).clone()).chain(flags).collect();
        self.hasher.update(&RecordBatch::try_new(self.schema.clone(), arrays)?)
    }
}
