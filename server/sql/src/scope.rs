//! What one statement runs in: its settings, its clock, and its hold on the tables it uses.

use std::future::pending;
use std::sync::Arc;

use futures::future::select_all;
use parking_lot::Mutex;
use rafthouse_functions::Context;
use rafthouse_types::{Result, bail};

use crate::catalog::{Lease, Table, TableId};
use crate::engine::Engine;
use crate::node::{blocking, shutting_down};
use crate::parser::TableName;
use crate::process::Process;
use crate::progress::Progress;
use crate::session::Session;
use crate::settings::Settings;

pub struct Scope {
    pub engine: Arc<Engine>,
    pub process: Arc<Process>,
    pub session: Arc<Session>,
    pub settings: Settings,
    pub context: Context,
    /// Present if the settings make it differ from `context`.
    table_context: Option<Context>,
    pub progress: Arc<Progress>,
    /// For `EXPLAIN indexes = 1`: what each read so far has chosen.
    pub index_report: Mutex<Option<String>>,
    external_tables: Vec<Arc<Table>>,
    /// In the query of a materialized view, what takes the place of the table of its name.
    pub stand_in: Option<Arc<Table>>,
    leases: Mutex<Vec<Lease>>,
}

impl Scope {
    pub fn new(
        engine: &Arc<Engine>,
        process: &Arc<Process>,
        session: Arc<Session>,
        external_tables: Vec<Arc<Table>>,
        settings: Settings,
        mut context: Context,
    ) -> Arc<Self> {
        let zone = settings.session_timezone.filter(|zone| *zone != context.time_zone);
        let table_context = (zone.is_some() || !settings.print_pretty_type_names).then(|| context.clone());
        context.plain_type_names = !settings.print_pretty_type_names;
        context.time_zone = zone.unwrap_or(context.time_zone);
        Arc::new(Self {
            engine: engine.clone(),
            process: process.clone(),
            session,
            settings,
            context,
            progress: process.progress.clone(),
            index_report: Mutex::default(),
            table_context,
            external_tables,
            stand_in: None,
            leases: Mutex::default(),
        })
    }

    /// For the query of a materialized view. What that stores does not depend on how a session wants its own results.
    pub fn for_view(&self, view: &TableId, stand_in: Option<Arc<Table>>) -> Arc<Self> {
        let mut settings = self.settings.clone();
        (settings.limit, settings.offset, settings.session_timezone) = (0, 0, None);
        settings.additional_table_filters.clear();
        let context = Context { database: view.database.clone(), ..self.table_context().clone() };
        let mut scope = Self::new(&self.engine, &self.process, Arc::default(), Vec::new(), settings, context);
        Arc::get_mut(&mut scope).expect("it is new").stand_in = stand_in;
        scope
    }

    pub fn resolve(&self, name: &TableName) -> TableId {
        TableId::new(name.database.as_deref().unwrap_or(&self.context.database), &name.table)
    }

    /// Finds what a statement names: a temporary table, or else one of the catalog, which it leases.
    pub fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        self.temporary_table(name).map_or_else(|| self.lease(&self.resolve(name)), Ok)
    }

    pub fn temporary_table(&self, name: &TableName) -> Option<Arc<Table>> {
        let external = || self.external_tables.iter().find(|table| table.id.table == name.table).cloned();
        name.database.is_none().then(|| external().or_else(|| self.session.table(&name.table))).flatten()
    }

    /// Finds a table, whose files then stay in place for as long as this scope lives.
    pub fn lease(&self, id: &TableId) -> Result<Arc<Table>> {
        self.engine.catalog.lease(id).map(|lease| self.hold(lease))
    }

    pub fn hold(&self, lease: Lease) -> Arc<Table> {
        let table = lease.table.clone();
        // A view has no files, and a query that has taken its text outlives it.
        if !table.is_view() {
            self.leases.lock().push(lease);
        }
        table
    }

    /// The tables leased so far.
    pub fn leased(&self) -> Vec<Arc<Table>> {
        self.leases.lock().iter().map(|lease| lease.table.clone()).collect()
    }

    /// Lets go of all tables, whose files the statement must then leave alone.
    pub fn release(&self) {
        self.leases.lock().clear();
    }

    /// What a table's own expressions see. What it stores must not depend on a session's time zone.
    pub fn table_context(&self) -> &Context {
        self.table_context.as_ref().unwrap_or(&self.context)
    }

    /// How many threads the statement may read on.
    pub fn threads(&self) -> usize {
        match self.settings.max_threads {
            0 => self.engine.node.cores,
            threads => self.engine.node.cores.min(threads as usize),
        }
    }

    /// Runs `work` off the async threads, keeping the leases until it ends even if the future is dropped.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let scope = self.clone();
        blocking(move || {
            let _leases = scope;
            work()
        })
        .await
    }

    /// Abandons `work` when the statement is killed or its time is up, when a table leased so far is dropped, or when
    /// the server stops.
    pub async fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = self.process.interruptible(work) => outcome,
            () = self.engine.node.stopping.cancelled() => Err(shutting_down()),
            id = self.dropped_table() => bail!(TABLE_IS_DROPPED, "Table {id} was dropped"),
        }
    }

    async fn dropped_table(&self) -> TableId {
        let tables = self.leased();
        if tables.is_empty() {
            return pending().await;
        }
        let ((), index, _) = select_all(tables.iter().map(|table| Box::pin(table.retiring()))).await;
        tables[index].id.clone()
    }
}
