//! What a materialized view's definition must meet, how its rows fit its target, and POPULATE.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{FutureExt, StreamExt, TryStreamExt};
use rafthouse_functions::Context;
use rafthouse_types::format::Rows;
use rafthouse_types::{Column, Result, bail};

use super::conversion::Conversions;
use super::ingest::Ingest;
use super::insert::read_rows;
use crate::catalog::{Defaults, Draft, Table, TableId};
use crate::node::blocking;
use crate::parser::{CreateTable, DefaultKind, Materialized, Select, quote_identifier, unsupported};
use crate::process::bug;
use crate::query;
use crate::scope::Scope;
use crate::storage::{Keeping, depends_on_order, keeping, make_replicated};

/// From the result of a view's query to an insert into its target. Columns match by name.
pub struct Translation {
    /// The positions of the result's columns that the target takes. It may have lost some since the view was made.
    picks: Vec<usize>,
    /// The target's position for each.
    pub given: Vec<usize>,
    conversions: Conversions,
}

impl Translation {
    pub fn new(result: &[Column], target: &Defaults, context: &Context) -> Result<Self> {
        let taking = target.stored().filter(|&at| target.kind(at) != Some(DefaultKind::Materialized));
        let mut unused: HashMap<_, _> = taking.map(|at| (&target.columns()[at].name, at)).collect();
        let pairs = result.iter().enumerate().filter_map(|(pick, column)| Some((pick, unused.remove(&column.name)?)));
        let (picks, given): (Vec<_>, Vec<_>) = pairs.unzip();
        if picks.is_empty() {
            bail!(THERE_IS_NO_COLUMN, "The view's query gives none of the columns of its target");
        }
        let to: Vec<_> = given.iter().map(|&at| target.columns()[at].clone()).collect();
        let conversions = Conversions::new(picks.iter().map(|&pick| &result[pick]), &to, context)?;
        Ok(Self { picks, given, conversions })
    }

    pub fn run(&self, batch: &RecordBatch) -> Result<Rows> {
        self.conversions.run(&batch.project(&self.picks)?)
    }

    /// As in ClickHouse, only for POPULATE does a NULL stand for the default of a column that cannot hold it.
    pub fn run_without_nulls(&self, batch: &RecordBatch) -> Result<Rows> {
        let rows = self.run(batch)?;
        if let Some(at) = rows.absent.iter().position(|it| it.as_ref().is_some_and(|it| it.count_set_bits() > 0)) {
            let column = quote_identifier(self.conversions.target_name(at));
            bail!(CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN, "The query gives NULL for {column}, which is not Nullable");
        }
        Ok(rows)
    }
}

/// Gives each table that a view's query names its database.
pub fn qualify(scope: &Scope, query: &mut Select) {
    query.for_each_table(&mut |name| *name = scope.resolve(name).to_name());
}

/// Checks a view against its source and its target, and gives it its query's columns unless it has some.
pub async fn define(scope: &Scope, id: &TableId, create: &mut CreateTable) -> Result<()> {
    let view = create.materialized_mut().ok_or_else(bug)?;
    qualify(scope, &mut view.query);
    view.to = view.to.as_ref().map(|name| scope.resolve(name).to_name());
    if view.populate && view.to.is_some() {
        return Err(unsupported("POPULATE of a view with TO, whose target cannot take the rows in the same step,"));
    }
    let source = source_of(scope, view)?;
    let result = describe(scope, id, view, source.holding(Vec::new())?).await?;
    if create.target().is_none() && source.address().is_some() {
        make_replicated(create);
    }
    if create.columns.is_empty() {
        create.columns = result.iter().cloned().map(Into::into).collect();
    }
    let own;
    let (target, name) = match create.target().map(|name| scope.engine.catalog.table(&scope.resolve(name))) {
        Some(target) => {
            own = target?;
            if own.storage()?.distributed().is_none() {
                own.storage()?.writer(&scope.settings)?;
            }
            (own.defaults()?, &own.id)
        }
        None => {
            let columns: Vec<_> = create.columns.iter().cloned().flat_map(crate::catalog::flatten).collect();
            (&Defaults::analyze(&columns, scope.table_context())?, id)
        }
    };
    let taken = written_columns(&result, target, scope)?;
    if let Some(extra) = result.iter().find(|column| !taken.contains(&column.name)) {
        let column = quote_identifier(&extra.name);
        bail!(THERE_IS_NO_COLUMN, "The view's query gives the column {column}, and {name} takes none of that name");
    }
    Ok(())
}

/// Refuses to give this node a view that the other replicas of its source would lack. `is_new` is false if it takes the
/// place of one.
pub fn check_shared(scope: &Scope, id: &TableId, view: &Materialized, is_new: bool) -> Result<()> {
    let source = source_of(scope, view)?;
    let Some(replica) = source.storage()?.replica().filter(|_| scope.session.queued().is_none()) else { return Ok(()) };
    let (peers, name) = (replica.views_of_peers()?, id.to_string());
    let catches_up = is_new && peers.iter().flat_map(|(_, feeds)| feeds).any(|feed| feed.view == name);
    if let Some((peer, _)) = peers.first().filter(|_| !catches_up) {
        bail!(
            NOT_IMPLEMENTED,
            "A materialized view of the replicated table {} on one node alone is not supported, since it would miss \
             the inserts that replica {peer} takes. Add ON CLUSTER default after the view's name",
            source.id
        );
    }
    Ok(())
}

fn source_of(scope: &Scope, view: &Materialized) -> Result<Arc<Table>> {
    if matches!(*view.query, Select::Compound(..)) {
        bail!(
            QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW,
            "A materialized view cannot be a UNION, INTERSECT or EXCEPT. Make a view for each query, TO one table"
        );
    }
    let Some(name) = view.source() else {
        bail!(QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW, "A materialized view needs a table in its first FROM");
    };
    let source = scope.engine.catalog.table(&scope.resolve(name))?;
    if source.storage()?.writer(&scope.settings).is_err() {
        bail!(
            QUERY_IS_NOT_SUPPORTED_IN_MATERIALIZED_VIEW,
            "No insert stores rows in {name}, so a materialized view of it would get none. Name the table that it reads"
        );
    }
    Ok(source)
}

/// The columns that a view's query gives, with `stand_in` for the table of its name.
pub async fn describe(scope: &Scope, id: &TableId, view: &Materialized, stand_in: Arc<Table>) -> Result<Vec<Column>> {
    query::describe(&scope.for_view(id, Some(stand_in)), view.query.clone()).await
}

/// The names of those of a result's columns that a target takes. Fails if it cannot take their types.
pub fn written_columns(result: &[Column], target: &Defaults, scope: &Scope) -> Result<HashSet<String>> {
    let Translation { picks, .. } = Translation::new(result, target, scope.table_context())?;
    Ok(picks.into_iter().map(|pick| result[pick].name.clone()).collect())
}

/// Gives a view that has no name yet the rows that its source has. Each concurrent insert is either among those, or
/// brings its own rows.
pub async fn populate(scope: &Arc<Scope>, draft: &Draft) -> Result<()> {
    let (view, catalog) = (scope.hold(draft.lease()), &scope.engine.catalog);
    let definition = view.definition()?;
    let source = catalog.table(&view.source_id().ok_or_else(bug)?)?;
    if keeping(source.definition()?) == Keeping::Replicated {
        return Err(unsupported("POPULATE from a replicated table, which takes inserts on other nodes meanwhile,"));
    }
    if !catalog.views_of(&view.id).is_empty() {
        return Err(unsupported("POPULATE of a view that other materialized views read"));
    }
    let gate = draft.take_inserts();
    // Those know nothing of the view.
    scope.interruptible(source.earlier_inserts_ended().map(Ok)).await?;
    let mut is_open = scope.interruptible(gate.write_owned().map(Ok)).await?;
    let query = definition.materialized().ok_or_else(bug)?.query.clone();
    let result = query::select(&scope.for_view(&view.id, None), query).await?;
    *is_open = true;
    // Where the later row wins, the inserts commit after the rows that were there before them.
    let _held = depends_on_order(definition).then_some(is_open);

    let translation = Arc::new(Translation::new(&result.columns, view.defaults()?, scope.table_context())?);
    let ingest = Ingest::new(scope, view.clone(), &translation.given, false)?;
    let rows = result.batches.and_then(move |batch| {
        let translation = translation.clone();
        blocking(move || translation.run(&batch))
    });
    scope.interruptible(read_rows(ingest, rows.boxed())).await?.commit().await
}
