//! The way in: one request, one statement.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use rafthouse_functions::Context;
use rafthouse_mergetree::Disks;
use rafthouse_replication::Cluster;
use rafthouse_types::format::Format;
use rafthouse_types::{Result, bail};

use crate::catalog::{Catalog, DEFAULT_DATABASE, unknown_database};
use crate::external;
use crate::node::Node;
use crate::parser::{self, Insert, InsertSource, LOOKAHEAD, Parsed, Statement};
use crate::printing::Scales;
use crate::process::{
    Description, Process, Processes, ResultLimits, Tally, kept_text, watch_result, weigh_result, without_panic,
};
use crate::query::{Executor, Rows};
use crate::request::{Delivery, Input, Interface, Output, Request, Response};
use crate::scope::Scope;
use crate::settings::Settings;
use crate::statements::{self, Body, QueuedDdl};
use crate::storage::Folder;
use crate::{shards, system};

const DEFAULT_FORMAT: &str = "TabSeparated";

/// Where sorts and aggregations spill and uploads wait, inside the data directory.
const SPILL_DIR: &str = "tmp";
/// What the table function `file` sees of the data directory.
const USER_FILES_DIR: &str = "user_files";

/// A node's SQL: its catalog, and the statements on it.
pub struct Engine {
    pub(crate) node: Arc<Node>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) executor: Executor,
    pub(crate) temporary_directory: PathBuf,
    pub(crate) user_files: Folder,
    pub(crate) processes: Arc<Processes>,
}

impl Engine {
    /// Opens the stored tables and starts to serve the cluster's DDL queue, without waiting for the keeper. A table
    /// that cannot be opened fails the statements that use it, and nothing else. `query_memory` is the bytes that all
    /// queries together may hold, by default half of the machine's. `macros` come besides `shard` and `replica`.
    pub async fn open(
        disks: Arc<Disks>,
        cluster: Arc<Cluster>,
        query_memory: Option<usize>,
        macros: BTreeMap<String, String>,
    ) -> Result<Arc<Self>> {
        let data_dir = disks.all[0].path.clone();
        let node = Arc::new(Node::new(cluster, disks, macros)?);
        let (temporary_directory, user_files) =
            (data_dir.join(SPILL_DIR), Folder::create(data_dir.join(USER_FILES_DIR))?);
        let executor = Executor::start(&temporary_directory, node.cores, query_memory)?;
        let catalog = Arc::new(Catalog::open(&data_dir, node.clone(), system::tables()).await?);
        tokio::spawn(node.stopping.clone().run_until_cancelled_owned(catalog.clone().sweep()));
        tokio::spawn(node.stopping.clone().run_until_cancelled_owned(catalog.clone().declare_views()));
        tokio::spawn(node.stopping.clone().run_until_cancelled_owned(catalog.clone().follow_replicas()));
        let engine =
            Arc::new(Self { node, catalog, executor, temporary_directory, user_files, processes: Arc::default() });
        engine.node.cluster.serve_ddl(Arc::new(QueuedDdl(Arc::downgrade(&engine))));
        let serving = shards::serve(Arc::downgrade(&engine), engine.node.cluster.serve_shards());
        tokio::spawn(engine.node.stopping.clone().run_until_cancelled_owned(serving));
        Ok(engine)
    }

    /// Runs one statement. Dropping the future cancels it; a write is then stored whole or not at all.
    pub async fn execute(self: &Arc<Self>, request: Request) -> Result<Response> {
        self.node.check_running()?;
        let process = Process::new(request.query_id.clone(), request.client.clone(), request.progress.clone());
        let running = self.processes.start(process)?;
        match without_panic(self.run(request, &running.process)).await {
            Ok((Response { output: Some(output), delivery }, limits)) => {
                let batches = watch_result(running, output.batches, limits);
                Ok(Response { output: Some(Output { batches, ..output }), delivery })
            }
            outcome => {
                running.end(&outcome);
                outcome.map(|(response, _)| response)
            }
        }
    }

    pub fn check_database(&self, name: &str) -> Result<()> {
        if self.catalog.has_database(name) { Ok(()) } else { Err(unknown_database(name)) }
    }

    pub fn tally(&self) -> Tally {
        self.processes.tally()
    }

    /// The bytes that other nodes have sent for statements on shards, as requests or as answers.
    pub fn shard_bytes_received(&self) -> u64 {
        self.node.shard_bytes_received.load(std::sync::atomic::Ordering::Relaxed)
    }

    async fn run(self: &Arc<Self>, request: Request, process: &Arc<Process>) -> Result<(Response, ResultLimits)> {
        let session = request.session.unwrap_or_default();
        let database = request.database.filter(|name| !name.is_empty()).or_else(|| session.database());
        let database = database.as_deref().unwrap_or(DEFAULT_DATABASE);
        let context = Context { query_id: request.query_id.clone(), ..self.node.context(database)? };
        let mut settings = Settings::new(context.time_zone);
        session.restore(&mut settings)?;
        settings.apply(request.settings)?;
        settings.parameters.extend(request.parameters);
        let head_size = settings.query_size_limit() + LOOKAHEAD;
        let (head, rest) = process.interruptible(read_head(request.input, head_size)).await?;
        let parsed = parse(&head, &mut settings);
        process.describe(describe(&head, parsed.as_ref().ok(), database, &settings));
        let parsed = parsed?;
        process.progress.account.open(settings.max_memory_usage as usize, self.executor.account.clone());
        if settings.send_progress_in_http_headers {
            process.progress.ask_for_headers(settings.http_headers_progress_interval_ms);
        }
        tracing::debug!(query_id = request.query_id, statement = %parsed.statement, "executing");

        if request.read_only && statements::writes(&parsed.statement) {
            bail!(READONLY, "Cannot write in a read-only request. Over HTTP, use POST");
        }
        // The native protocol's clients print for themselves, also in formats that we lack.
        let format = parsed.format.or(request.default_format).filter(|_| request.client.interface != Interface::Tcp);
        let format = Format::parse(format.as_deref().unwrap_or(DEFAULT_FORMAT))?;
        // A session must be able to leave a database that was dropped.
        if !matches!(parsed.statement, Statement::Use(_)) {
            self.check_database(database)?;
        }
        settings.format.time_zone = settings.session_timezone.unwrap_or(context.time_zone);
        let loading = external::load(request.external_tables, self, &settings.format);
        let external_tables = process.interruptible(loading).await?;
        let scope = Scope::new(self, process, session, external_tables, settings, context);
        let body = Body { head, rest, blocks: request.blocks, repeats_inline_data: request.repeats_inline_data };
        let rows = statements::execute(&scope, parsed.statement, body).await?;
        process.begin();
        let settings = &scope.settings;
        let sent_as = if process.client.interface == Interface::Tcp { Format::parse("Native")? } else { format };
        let output = rows.map(|Rows { columns, batches }| Output {
            format,
            format_settings: settings.format.clone(),
            batches: weigh_result(process.clone(), batches, Scales::new(&columns, &settings.format), sent_as),
            columns,
        });
        let delivery = Delivery {
            enable_http_compression: settings.enable_http_compression,
            network_compression_method: settings.network_compression_method,
        };
        let (rows, bytes) = (settings.max_result_rows, settings.max_result_bytes);
        Ok((Response { output, delivery }, ResultLimits { rows, bytes, breaks: settings.result_overflow_mode }))
    }

    /// Interrupts running statements, refuses new ones, and closes all tables.
    pub async fn shutdown(&self) {
        self.node.stopping.cancel();
        self.catalog.close().await;
    }
}

/// Also carries out the statement's SETTINGS clauses.
fn parse(head: &[u8], settings: &mut Settings) -> Result<Parsed> {
    let parsed = parser::parse_with(head, settings.query_size_limit(), settings.parameters())?;
    settings.apply(parsed.settings.iter().map(|setting| (setting.name.clone(), setting.text())))?;
    Ok(parsed)
}

fn describe(head: &[u8], parsed: Option<&Parsed>, database: &str, settings: &Settings) -> Description {
    let statement = parsed.map(|parsed| &parsed.statement);
    let sql = match statement {
        Some(Statement::Insert(Insert { source: InsertSource::Data { offset, .. }, .. })) => &head[..*offset],
        _ => head,
    };
    Description {
        query: kept_text(sql.trim_ascii()),
        kind: statement.map(kind).unwrap_or_default(),
        database: database.into(),
        log_comment: kept_text(settings.log_comment.as_bytes()),
        is_left_out_of_log: !settings.log_queries,
        max_execution_time: settings.max_execution_time,
    }
}

/// ClickHouse's `query_kind`, which is mostly the statement's first word.
fn kind(statement: &Statement) -> String {
    match statement {
        Statement::Select(_) => "Select".into(),
        Statement::Insert(_) => "Insert".into(),
        _ => match statement.to_string().split(' ').next().unwrap_or_default() {
            "KILL" => "KillQuery".into(),
            "TRUNCATE" => "Drop".into(),
            "EXCHANGE" => "Rename".into(),
            word => {
                word.chars().take(1).chain(word.chars().skip(1).map(|letter| letter.to_ascii_lowercase())).collect()
            }
        },
    }
}

/// Reads at least `size` bytes and gives the rest, or reads all there are.
async fn read_head(mut input: Input, size: usize) -> Result<(Bytes, Option<Input>)> {
    let mut head = BytesMut::new();
    while head.len() < size {
        let Some(bytes) = input.try_next().await? else { return Ok((head.freeze(), None)) };
        head.extend_from_slice(&bytes);
    }
    Ok((head.freeze(), Some(input)))
}
