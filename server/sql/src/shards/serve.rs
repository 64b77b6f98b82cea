//! The replica's side of an exchange. Each request is a statement of its own here: listed, limited and logged.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_common::peer::Connection;
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_functions::Context;
use rafthouse_replication::Replica;
use rafthouse_replication::shards::fragment::Fragment;
use rafthouse_replication::shards::message::{Caller, Counts, Message, Repeats, Request, Task};
use rafthouse_types::frame::Method;
use rafthouse_types::{Column, Error, Result, bail, error};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::block::Block;
use super::channel::{Channel, Inlet, Outlet, PACKETS_AHEAD, Packet, hung_up, out_of_turn};
use super::failover::STALE;
use super::target::parse_relation;
use crate::catalog::TableId;
use crate::engine::Engine;
use crate::parser::{CreateTable, Insert, InsertColumns, InsertSource, InsertTarget, RelationSource};
use crate::process::{Description, Process, Running, cancelled, without_panic};
use crate::query::{self, Work};
use crate::request::{AskForBlocks, Client, Interface};
use crate::scope::Scope;
use crate::session::Session;
use crate::settings::Settings;
use crate::statements::{Body, read_insert};
use crate::storage::{Keeping, keeping};

const SIGN_OF_LIFE_INTERVAL: Duration = Duration::from_secs(1);

/// Frees the connection of a node that has vanished.
const IDLE_MAX: Duration = Duration::from_secs(600);

/// How long a replica may take to catch up with its table's log before another is tried.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn serve(engine: Weak<Engine>, mut connections: mpsc::Receiver<Connection>) {
    while let Some(connection) = connections.recv().await
        && let Some(engine) = engine.upgrade()
    {
        let (channel, stopping) = (Channel::over(connection, engine.node.clone()), engine.node.stopping.clone());
        tokio::spawn(stopping.run_until_cancelled_owned(converse(engine, channel)));
    }
}

/// Answers one request after another, until one fails. Boxed, since a request may lead to another.
pub fn converse(engine: Arc<Engine>, mut channel: Channel) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let Err(cause) = answer_all(&engine, &mut channel).await;
        let Channel { mut inlet, mut outlet } = channel;
        let farewell = async {
            outlet.send(Packet::Message(cause.into()), Method::None).await?;
            // To close with bytes unread would reset the connection, and the error might be lost.
            while inlet.receive().await.is_ok() {}
            Result::<()>::Ok(())
        };
        let _ = timeout(IDLE_MAX, farewell).await;
    })
}

async fn answer_all(engine: &Arc<Engine>, Channel { inlet, outlet }: &mut Channel) -> Result<Infallible> {
    loop {
        let Packet::Request(request) = timeout(IDLE_MAX, inlet.receive()).await.map_err(|_| hung_up())?? else {
            return Err(out_of_turn());
        };
        outlet.send(Packet::Message(Message::Progress(Counts::default())), Method::None).await?;
        let (scope, running) = begin(engine, &request)?;
        let outcome = exchange(&scope, *request, inlet, outlet).await;
        running.end(&outcome);
        outcome?;
        let is_duplicate = scope.progress.deduplicated();
        drop(scope);
        outlet.send(Packet::Message(Message::Done { is_duplicate }), Method::None).await?;
    }
}

fn begin(engine: &Arc<Engine>, request: &Request) -> Result<(Arc<Scope>, Running)> {
    engine.node.check_running()?;
    let Request { caller: Caller::User(user), statement, .. } = request;
    let (query_id, (now, nanosecond)) = (statement.query_id.clone(), statement.now);
    let own = engine.node.context(&statement.database)?;
    let context = Context { query_id, now, nanosecond, user: user.clone(), ..own };
    let mut settings = Settings::new(context.time_zone);
    request.settings.iter().try_for_each(|(name, value)| settings.set(name, value))?;
    settings.format.time_zone = settings.session_timezone.unwrap_or(context.time_zone);
    // These two are about the initiator's result.
    (settings.limit, settings.offset) = (0, 0);

    // One statement may ask a node many times.
    let id = format!("{}:{:016x}", statement.query_id, SystemRandom.next_u64());
    let client = Client { interface: Interface::Background, name: format!("shard {}", request.shard) };
    let running = engine.processes.start(Process::new(id, client, Arc::default()))?;
    running.process.describe(Description {
        query: statement.text.clone(),
        kind: if matches!(request.task, Task::Insert { .. }) { "Insert" } else { "Select" }.into(),
        database: statement.database.clone(),
        log_comment: settings.log_comment.clone(),
        is_left_out_of_log: !settings.log_queries,
        max_execution_time: settings.max_execution_time,
    });
    running.process.progress.account.open(settings.max_memory_usage as usize, engine.executor.account.clone());
    let session = Arc::new(Session::of_shard(request.route.clone()));
    Ok((Scope::new(engine, &running.process, session, Vec::new(), settings, context), running))
}

/// Does the task, while its packets are carried both ways.
async fn exchange(scope: &Arc<Scope>, request: Request, inlet: &mut Inlet, outlet: &mut Outlet) -> Result<()> {
    let ((arrived, incoming), (outgoing, leaving)) = (mpsc::channel(PACKETS_AHEAD), mpsc::channel(PACKETS_AHEAD));
    let Request { shard, accepts_stale, task, .. } = request;
    let share = Share { scope: scope.clone(), shard, accepts_stale, incoming, outgoing };
    let listening = async {
        while let Ok(packet) = inlet.receive().await {
            // A task that has failed takes no more.
            let _ = arrived.send(packet).await;
        }
    };
    // A packet that has begun to leave must be sent whole, also before an error.
    let working = async { Ok(without_panic(share.run(task)).await) };
    tokio::select! {
        outcome = async { tokio::try_join!(working, relay(scope, leaving, outlet)) } => outcome?.0,
        () = listening => Err(cancelled()),
    }
}

/// Sends the task's packets, each after the counts so far, and those alone if it has none to send.
async fn relay(scope: &Scope, mut leaving: mpsc::Receiver<Packet>, outlet: &mut Outlet) -> Result<()> {
    let Settings { send_timeout, network_compression_method, .. } = scope.settings;
    let mut reported = Counts::default();
    loop {
        let next = timeout_at(Instant::now() + SIGN_OF_LIFE_INTERVAL, leaving.recv()).await;
        let own = scope.progress.counts();
        let counts = Counts {
            read_rows: own.read_rows,
            read_bytes: own.read_bytes,
            total_rows_to_read: own.total_rows_to_read,
            rows_before_limit: own.rows_before_limit.unwrap_or_default(),
        };
        let progress = (next.is_err() || counts != reported).then_some(Packet::Message(Message::Progress(counts)));
        let is_last = matches!(next, Ok(None));
        reported = counts;
        for packet in progress.into_iter().chain(next.ok().flatten()) {
            let late = |_| error!(SOCKET_TIMEOUT, "The initiator read nothing for {send_timeout:?}");
            timeout(send_timeout, outlet.send(packet, network_compression_method)).await.map_err(late)??;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// This node's share of a statement.
struct Share {
    scope: Arc<Scope>,
    shard: u32,
    accepts_stale: bool,
    incoming: mpsc::Receiver<Packet>,
    outgoing: mpsc::Sender<Packet>,
}

impl Share {
    async fn run(self, task: Task) -> Result<()> {
        // Until then a name may stand for a table that the cluster has replaced or dropped.
        if !self.scope.engine.node.cluster.has_caught_up_with_ddl() {
            let message = "the node is running the ON CLUSTER statements that it missed";
            match task {
                Task::Insert { .. } => bail!(TABLE_IS_READ_ONLY, "{message}"),
                _ if !self.accepts_stale => return Err(Error::new(STALE, message)),
                _ => {}
            }
        }
        match task {
            Task::Describe { relation } => self.describe(&relation).await,
            Task::Read { relation, fragment } => self.read(&relation, fragment).await,
            Task::Insert { database, table, columns, shard_has_other_nodes } => {
                Box::pin(self.insert(TableId::new(database, table), columns, shard_has_other_nodes)).await
            }
        }
    }

    async fn send(&self, packet: Packet) -> Result<()> {
        self.outgoing.send(packet).await.map_err(|_| hung_up())
    }

    async fn receive(&mut self) -> Result<Packet> {
        self.incoming.recv().await.ok_or_else(hung_up)
    }

    async fn describe(self, relation: &str) -> Result<()> {
        let (select, relation) = parse_relation(relation)?;
        let mut columns = match &relation.source {
            RelationSource::Table(name) => self.scope.table(name)?.definition()?.columns.clone(),
            _ => query::describe(&self.scope, select).await?.into_iter().map(Into::into).collect(),
        };
        columns.iter_mut().for_each(|column| column.ttl = None);
        let create = CreateTable { columns, ..CreateTable::named(TableId::new("", "described").to_name()) };
        self.send(Packet::Message(Message::Described(create.to_string()))).await
    }

    async fn read(mut self, relation: &str, fragment: Fragment) -> Result<()> {
        let mut attachments = Vec::new();
        while attachments.len() < fragment.attachments {
            let Packet::Rows(block) = self.receive().await? else { return Err(out_of_turn()) };
            attachments.push(block.decoded().await?);
        }
        let (scope, accepts_stale) = (self.scope.clone(), self.accepts_stale);
        let catching_up = async move {
            for table in scope.leased().into_iter().filter(|_| !accepts_stale) {
                if let Some(replica) = table.storage()?.replica() {
                    catch_up(&scope, replica).await?;
                }
            }
            Ok(())
        };
        let work = Work { relation: parse_relation(relation)?.1, fragment, attachments, shard: self.shard };
        let mut batches = query::run_share(&self.scope, work, catching_up);
        self.scope.process.begin();
        while let Some(batch) = batches.try_next().await? {
            self.scope.progress.add_result(batch.num_rows() as u64, query::logical_size(&batch));
            self.send(Packet::Rows(Block::Batch(batch))).await?;
        }
        Ok(())
    }

    /// An ordinary INSERT, which waits for the initiator before it commits.
    async fn insert(mut self, id: TableId, columns: Vec<Column>, shard_has_other_nodes: bool) -> Result<()> {
        let (scope, repeats) = (self.scope.clone(), self.check_table(&id, shard_has_other_nodes)?);
        let insert = Insert {
            target: InsertTarget::Table(id.to_name()),
            columns: InsertColumns::Listed(columns.iter().map(|column| column.name.clone()).collect()),
            source: InsertSource::Data { format: "Native".into(), offset: 0 },
        };
        let (sender, mut receiver) = mpsc::channel(1);
        let blocks =
            stream::poll_fn(move |context| receiver.poll_recv(context)).map(move |it| Ok((columns.clone(), it)));
        let blocks: AskForBlocks = Box::new(move |_| blocks.boxed());
        let body = Body { head: Default::default(), rest: None, blocks: Some(blocks), repeats_inline_data: false };
        let (ingest, ()) = tokio::try_join!(read_insert(&scope, insert, body), self.pass_rows(sender))?;
        let ingest = ingest.finish_views().await?;
        self.send(Packet::Message(Message::Prepared(repeats))).await?;
        match scope.interruptible(self.receive()).await? {
            Packet::Message(Message::Commit) => ingest.commit().await,
            _ => Err(out_of_turn()),
        }
    }

    fn check_table(&self, id: &TableId, shard_has_other_nodes: bool) -> Result<Repeats> {
        let table = self.scope.lease(id)?;
        let table = table.target_id().map_or(Ok(table), |target| self.scope.lease(&target))?;
        let storage = table.storage()?;
        match storage.replica() {
            Some(replica) if !self.accepts_stale && replica.status().is_readonly => {
                Err(Error::new(STALE, "the replica takes no inserts at present"))
            }
            Some(replica) if replica.deduplicates() => Ok(Repeats::Ignored),
            None if storage.distributed().is_some() || keeping(table.definition()?) == Keeping::Nowhere => {
                Ok(Repeats::PassedOn)
            }
            None if shard_has_other_nodes => bail!(
                BAD_ARGUMENTS,
                "Table {id} is not replicated, so the shard's other nodes would lack the rows. Use a Replicated \
                 engine, or a cluster with one node in each shard"
            ),
            _ => Ok(Repeats::Stored),
        }
    }

    async fn pass_rows(&mut self, sender: mpsc::Sender<RecordBatch>) -> Result<()> {
        loop {
            match self.receive().await? {
                Packet::Rows(block) => sender.send(block.decoded().await?).await.map_err(|_| cancelled())?,
                Packet::Message(Message::End) => return Ok(()),
                _ => return Err(out_of_turn()),
            }
        }
    }
}

/// Waits briefly for every insert that has been acknowledged, through whichever replica.
async fn catch_up(scope: &Scope, replica: &Replica) -> Result<()> {
    let outcome = match scope.engine.node.cluster.keeper().status().has_quorum {
        true => replica.current(CATCH_UP_TIMEOUT).await,
        false => Err(error!(NO_ZOOKEEPER, "the keeper has no quorum there")),
    };
    let Err(cause) = outcome else { return Ok(()) };
    // One that is being refilled has holes, and will not do even as a last resort.
    replica.readable(Duration::ZERO).await?;
    Err(Error::new(STALE, cause.message))
}
