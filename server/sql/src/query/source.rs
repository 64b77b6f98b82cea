//! Shows the node's tables and the request's settings to the analyzer, and runs its subqueries.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::{Column, Result, Value, arrow_schema};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::analyzer::plan::Selection;
use crate::analyzer::{Collected, Options, Prewhere, Source, Tables, Terms, View};
use crate::catalog::Table;
use crate::parser::{DefaultKind, Expr, Sample, Setting, TableName, TableSource, parse_expression, unsupported};
use crate::process::cancelled;
use crate::scope::Scope;
use crate::settings::{Settings, only_tunes};
use crate::shards::{self, Reading};
use crate::storage::{self, Read, Storage};

/// The settings that a subquery may give another value than the request has. The last two only limit resources,
/// which all of a statement's subqueries share.
const OF_SUBQUERIES: &[&str] = &[
    "join_use_nulls",
    "group_by_use_nulls",
    "union_default_mode",
    "final",
    "limit",
    "offset",
    "max_memory_usage",
    "max_execution_time",
];

/// Functions that are common in keys, and whose results never depend on a time zone.
const WITHOUT_ZONE: &[&str] =
    &["cityHash64", "intHash32", "intHash64", "length", "lower", "mapKeys", "mapValues", "sipHash64", "upper"];

pub fn options_of(settings: &Settings) -> Options {
    let Settings { join_use_nulls, group_by_use_nulls, union_default_mode, limit, offset, r#final, .. } = *settings;
    Options {
        join_use_nulls,
        group_by_use_nulls,
        union_is_distinct: union_default_mode,
        is_final: r#final,
        limit,
        offset,
    }
}

impl Tables for Arc<Scope> {
    fn table(&self, name: &TableName) -> Result<Arc<dyn Source>> {
        Readable::of(self, Scope::table(self, name)?)
    }

    fn stand_in(&self, name: &TableName) -> Result<Option<Arc<dyn Source>>> {
        let found = self.stand_in.as_ref().filter(|table| table.id == self.resolve(name));
        found.map(|table| Readable::of(self, table.clone())).transpose()
    }

    fn table_function(&self, name: &str, arguments: &[Value]) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Readable {
            storage: storage::table_function(self, name, arguments)?,
            table: None,
            is_final: false,
            sample: None,
            prewhere: None,
            scope: self.clone(),
        }))
    }

    fn cluster_function(&self, name: &str, arguments: &[Expr]) -> Result<Arc<dyn Source>> {
        self.wait_for(shards::function_table(self, name, arguments)).and_then(|table| Readable::of(self, table))
    }

    fn filter(&self, name: &TableName, alias: Option<&str>) -> Result<Option<Expr>> {
        let id = self.resolve(name);
        let names_table = |key: &str| {
            Some(key) == alias
                || (key == id.table && id.database == self.context.database)
                || key.split_once('.') == Some((&id.database, &id.table))
        };
        let filter = self.settings.additional_table_filters.iter().find(|(key, _)| names_table(key));
        filter.map(|(_, condition)| parse_expression(condition.as_bytes())).transpose()
    }

    fn options(&self, options: Options, settings: &[Setting]) -> Result<Options> {
        if settings.is_empty() {
            return Ok(options);
        }
        let Options { join_use_nulls, group_by_use_nulls, union_is_distinct, is_final, limit, offset } = options;
        let mut own = self.settings.clone();
        (own.join_use_nulls, own.group_by_use_nulls) = (join_use_nulls, group_by_use_nulls);
        (own.union_default_mode, own.r#final, own.limit, own.offset) = (union_is_distinct, is_final, limit, offset);
        settings.iter().try_for_each(|setting| own.set(&setting.name, &setting.text()))?;
        let is_shared = |name: &str| !OF_SUBQUERIES.contains(&name) && !only_tunes(name);
        if settings.iter().any(|setting| is_shared(&setting.name)) {
            let mut pairs = own.describe().into_iter().zip(self.settings.describe());
            if let Some((own, _)) = pairs.find(|(own, shared)| own.value != shared.value && is_shared(own.name)) {
                return Err(unsupported(&format!("In a subquery or a view, the setting {}", own.name)));
            }
        }
        Ok(options_of(&own))
    }

    fn run(&self, terms: &mut Terms, selection: Selection) -> Result<Collected> {
        self.wait_for(async { super::collect(self, super::plan(self, terms, &selection, None).await?).await })
    }
}

impl Scope {
    /// Aborting the query's task cannot reach into this wait, so it watches for the statement's end itself.
    fn wait_for<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let work = async {
            tokio::select! {
                outcome = work => outcome,
                () = self.process.ended() => Err(cancelled()),
            }
        };
        block_in_place(|| Handle::current().block_on(self.interruptible(work)))
    }
}

#[derive(Clone)]
struct Readable {
    storage: Arc<dyn Storage>,
    /// `None` for a table function.
    table: Option<Arc<Table>>,
    is_final: bool,
    sample: Option<Sample>,
    prewhere: Option<Arc<Prewhere>>,
    scope: Arc<Scope>,
}

impl Readable {
    fn of(scope: &Arc<Scope>, table: Arc<Table>) -> Result<Arc<dyn Source>> {
        let storage = table.storage()?.clone();
        Ok(Arc::new(Self {
            storage,
            table: Some(table),
            is_final: false,
            sample: None,
            prewhere: None,
            scope: scope.clone(),
        }))
    }

    fn ignores_zone(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Identifier(parts) => {
                let name = parts.join(".");
                self.storage.columns().iter().chain(&self.storage.virtual_columns()).any(|column| column.name == name)
                    && self.defaults(DefaultKind::Alias).all(|(alias, _)| alias.name != name)
            }
            Expr::Function(function) if WITHOUT_ZONE.contains(&function.name.as_str()) => {
                function.arguments.iter().all(|argument| self.ignores_zone(argument))
            }
            _ => false,
        }
    }

    fn defaults(&self, kind: DefaultKind) -> impl Iterator<Item = (&Column, &Expr)> {
        self.table.iter().flat_map(|table| table.defaults()).flat_map(move |defaults| defaults.of_kind(kind))
    }
}

#[async_trait]
impl Source for Readable {
    fn columns(&self) -> Vec<Column> {
        self.storage.columns().to_vec()
    }

    fn materialized(&self) -> Vec<String> {
        self.defaults(DefaultKind::Materialized).map(|(column, _)| column.name.clone()).collect()
    }

    fn aliases(&self) -> Vec<(Column, Expr)> {
        self.defaults(DefaultKind::Alias).map(|(column, expr)| (column.clone(), expr.clone())).collect()
    }

    fn virtual_columns(&self) -> Vec<Column> {
        self.storage.virtual_columns()
    }

    fn shards(&self) -> Option<Reading> {
        Some(Reading::new(&self.scope, self.storage.distributed()?, self.is_final, self.sample))
    }

    fn view(&self) -> Option<View<'_>> {
        let table = self.table.as_ref()?;
        let TableSource::View { query, names } = table.definition().ok()?.source.as_ref()? else { return None };
        Some(View { query, by_position: !names.is_empty(), database: &table.id.database })
    }

    fn members(&self) -> Result<Option<Vec<TableName>>> {
        self.storage.members(&self.scope, self.table.as_ref().map(|table| &table.id))
    }

    fn with_final(&self) -> Option<Arc<dyn Source>> {
        self.storage.supports_final().then(|| Arc::new(Self { is_final: true, ..self.clone() }) as _)
    }

    fn is_final(&self) -> bool {
        self.is_final
    }

    fn with_sample(&self, sample: Sample) -> Option<Arc<dyn Source>> {
        self.storage.supports_sample().then(|| Arc::new(Self { sample: Some(sample), ..self.clone() }) as _)
    }

    fn with_prewhere(&self, prewhere: Prewhere) -> Option<Arc<dyn Source>> {
        self.storage.tree().map(|_| Arc::new(Self { prewhere: Some(prewhere.into()), ..self.clone() }) as _)
    }

    fn keys(&self) -> Vec<Vec<Option<Expr>>> {
        // In another zone, `toDate(t)` in a query is not the `toDate(t)` of a key.
        let is_same_zone = self.scope.context.time_zone == self.scope.table_context().time_zone;
        let usable = |element: Expr| (is_same_zone || self.ignores_zone(&element)).then_some(element);
        self.storage.keys().into_iter().map(|key| key.into_iter().map(usable).collect()).collect()
    }

    async fn read(&self, columns: Vec<usize>, conditions: &[KeyCondition]) -> Result<Arc<dyn ExecutionPlan>> {
        let (stored, virtuals) = (self.storage.columns(), self.storage.virtual_columns());
        let column = |&index: &usize| stored.get(index).unwrap_or_else(|| &virtuals[index - stored.len()]);
        let schema = arrow_schema(columns.iter().map(column));
        if let (Some(table), Some(report)) = (&self.table, &mut *self.scope.index_report.lock()) {
            let engine = self.storage.tree().map_or(self.storage.engine(), |_| "MergeTree");
            report.push_str(&format!("ReadFrom{engine} ({})\n", table.id));
        }
        let (scope, is_final, sample, prewhere) = (&self.scope, self.is_final, self.sample, self.prewhere.as_deref());
        self.storage.read(Read { scope, columns, schema, conditions, is_final, sample, prewhere }).await
    }
}
