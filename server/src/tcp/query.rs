//! One statement on a connection, from its Query packet to its EndOfStream or Exception.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_protocol::{Block, ClientPacket, ProfileInfo, Query, ServerPacket, revision, upload};
use rafthouse_sql::{
    Blocks, Counts, ExternalRows, ExternalTable, Input, Output, Progress, Request, Response, WantedColumns,
    check_external_bytes, whole_input, without_panic,
};
use rafthouse_types::frame::Method;
use rafthouse_types::{Error, Result, bail, error};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::outbox::Outbox;
use super::{Connection, unexpected};
use crate::node::SILENCE_MAX;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Why a statement did not reach its end.
enum Stop {
    Cancelled,
    Failed(Error),
    /// The connection cannot go on.
    Broken(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    fn after(cancelled: Result<()>) -> Self {
        cancelled.map_or_else(Self::Broken, |()| Self::Cancelled)
    }
}

/// `None` ends the blocks.
type BlockSender = mpsc::Sender<Option<Block>>;

/// An INSERT's call for its rows.
type Ask = (WantedColumns, BlockSender);

impl Connection {
    pub(super) async fn run(&mut self, query: Query) -> Result<()> {
        self.outbox.wire.compression = query.is_compressed.then_some(Method::Lz4);
        match self.answer(query).await {
            Ok(()) | Err(Stop::Cancelled) => self.outbox.queue(&ServerPacket::EndOfStream),
            Err(Stop::Failed(error)) => self.outbox.queue(&ServerPacket::Exception(error)),
            Err(Stop::Broken(error)) => Err(error),
        }
    }

    async fn answer(&mut self, mut query: Query) -> Result<(), Stop> {
        let is_upload = query.settings.extract_if(.., |(name, _)| name == upload::SETTING).count() > 0;
        // dbt gives this parameter of HTTP to either driver. Here the connection is the session.
        query.settings.retain(|(name, _)| name != "session_id");
        let (pieces, uploaded) = is_upload.then(uploaded_input).unzip();
        let input = whole_input(query.sql).chain(stream::iter(uploaded).flatten()).boxed();
        let (ask, asked) = oneshot::channel();
        let request = Request {
            external_tables: self.receive_external_tables().await?,
            settings: query.settings,
            parameters: query.parameters.into_iter().map(|(name, value)| (name, value.into())).collect(),
            blocks: if is_upload { None } else { Some(Box::new(|target| ask_for_blocks(ask, target))) },
            repeats_inline_data: !self.outbox.wire.has(revision::INLINE_DATA),
            session: Some(self.session.clone()),
            client: self.client.clone(),
            ..Request::new(input, Some(query.id))
        };
        let (engine, mut reporter) = (self.tables.engine.clone(), Reporter::new(request.progress.clone()));
        let Response { output, delivery } = tokio::select! {
            biased;
            response = engine.execute(request) => response?,
            Err(stop) = async {
                self.receive_upload(pieces).await?;
                self.attend(asked, &mut reporter).await
            } => return Err(stop),
        };
        if let Some(output) = output {
            self.outbox.wire.compression = query.is_compressed.then_some(delivery.network_compression_method);
            return self.send_result(output, &mut reporter).await;
        }
        Ok(reporter.report(&mut self.outbox)?)
    }

    /// `None` at the block that ends a run of them.
    async fn next_block(&mut self) -> Result<Option<Block>, Stop> {
        match self.inbox.next_within(SILENCE_MAX).await.map_err(Stop::Broken)? {
            ClientPacket::Data(block) => Ok(Some(block).filter(|block| !block.is_end())),
            ClientPacket::Cancel => Err(Stop::Cancelled),
            other => Err(Stop::Broken(unexpected(&other, "Data"))),
        }
    }

    async fn receive_external_tables(&mut self) -> Result<Vec<ExternalTable>, Stop> {
        let mut tables = ExternalTables::default();
        while let Some(block) = self.next_block().await? {
            tables.add(block)?;
        }
        Ok(tables.tables)
    }

    async fn receive_upload(&mut self, mut pieces: Option<BlockSender>) -> Result<(), Stop> {
        while let Some(sender) = &pieces {
            let block = self.next_block().await?;
            let is_last = block.is_none();
            // A statement that takes no more has failed, and says so itself.
            let _ = sender.send(block).await;
            pieces.take_if(|_| is_last);
        }
        Ok(())
    }

    /// Serves the client while its statement has no result yet.
    async fn attend(&mut self, asked: oneshot::Receiver<Ask>, reporter: &mut Reporter) -> Result<Infallible, Stop> {
        let mut asked = std::pin::pin!(stream::once(asked));
        loop {
            tokio::select! {
                biased;
                Some(Ok(ask)) = asked.next() => {
                    // Older clients take Progress after their rows for a fault of the server.
                    reporter.is_muted = !self.outbox.wire.has(revision::ELAPSED_IN_PROGRESS);
                    self.receive_rows(ask).await?;
                }
                cancelled = self.inbox.cancelled() => return Err(Stop::after(cancelled)),
                sent = self.outbox.flush(), if !self.outbox.is_empty() => sent.map_err(Stop::Broken)?,
                () = sleep_until(reporter.due) => reporter.report(&mut self.outbox)?,
            }
        }
    }

    async fn receive_rows(&mut self, (target, blocks): Ask) -> Result<(), Stop> {
        let wire = self.outbox.wire;
        if let Some(description) = target.description.filter(|_| wire.has(revision::TABLE_COLUMNS)) {
            self.outbox.queue(&ServerPacket::TableColumns(description))?;
        }
        self.outbox.queue(&ServerPacket::Data(Block::header(target.columns)))?;
        loop {
            self.outbox.flush().await.map_err(Stop::Broken)?;
            let block = self.next_block().await?;
            if wire.has(revision::PROFILE_EVENTS_IN_INSERT) {
                self.outbox.queue(&ServerPacket::ProfileEvents(Block::end()))?;
            }
            let is_last = block.is_none();
            // An insert that takes no more has failed, and says so itself.
            if blocks.send(block).await.is_err() || is_last {
                return Ok(());
            }
        }
    }

    async fn send_result(&mut self, output: Output, reporter: &mut Reporter) -> Result<(), Stop> {
        let (Output { columns, mut batches, .. }, mut blocks) = (output, 0);
        self.outbox.queue(&ServerPacket::Data(Block::header(columns.clone())))?;
        loop {
            let (has_room, is_empty) = (self.outbox.has_room(), self.outbox.is_empty());
            tokio::select! {
                biased;
                cancelled = self.inbox.cancelled() => return Err(Stop::after(cancelled)),
                () = sleep_until(reporter.due), if has_room => reporter.report(&mut self.outbox)?,
                batch = batches.try_next(), if has_room => {
                    let Some(batch) = batch? else { break };
                    blocks += 1;
                    let packet = ServerPacket::Data(Block::new(columns.clone(), batch));
                    without_panic(async { reporter.progress.counting(|| self.outbox.queue(&packet)) }).await?;
                }
                sent = self.outbox.flush(), if !is_empty => sent.map_err(Stop::Broken)?,
            }
        }
        if let Some(totals) = reporter.progress.totals() {
            self.outbox.queue(&ServerPacket::Totals(Block::new(columns, totals)))?;
        }
        let Counts { result_rows: rows, result_bytes: bytes, rows_before_limit, .. } = reporter.progress.counts();
        self.outbox.queue(&ServerPacket::ProfileInfo(ProfileInfo { rows, blocks, bytes, rows_before_limit }))?;
        reporter.report(&mut self.outbox)?;
        Ok(self.outbox.queue(&ServerPacket::Data(Block::end()))?)
    }
}

fn ask_for_blocks(ask: oneshot::Sender<Ask>, target: WantedColumns) -> Blocks {
    let (sender, blocks) = block_channel();
    // If nobody listens, the channel closes.
    let _ = ask.send((target, sender));
    blocks
}

fn uploaded_input() -> (BlockSender, Input) {
    let (sender, blocks) = block_channel();
    (sender, blocks.and_then(async |(columns, batch)| Ok(upload::piece(&columns, &batch)?.into())).boxed())
}

fn block_channel() -> (BlockSender, Blocks) {
    let (sender, receiver): (BlockSender, _) = mpsc::channel(1);
    let blocks = stream::try_unfold(receiver, async |mut receiver| {
        let block = receiver.recv().await.ok_or_else(|| error!(CANNOT_READ_ALL_DATA, "The INSERT's rows broke off"))?;
        Ok(block.map(|Block { columns, batch, .. }| ((columns, batch), receiver)))
    });
    (sender, blocks.boxed())
}

#[derive(Default)]
struct ExternalTables {
    tables: Vec<ExternalTable>,
    bytes: usize,
}

impl ExternalTables {
    /// The blocks of one table come in a run.
    fn add(&mut self, Block { table, columns, batch }: Block) -> Result<()> {
        let name = if table.is_empty() { "_data".into() } else { table };
        self.bytes += name.len() + columns.iter().map(|column| column.name.len()).sum::<usize>();
        self.bytes += batch.get_array_memory_size();
        check_external_bytes(self.bytes)?;
        match self.tables.last_mut().filter(|last| last.name == name) {
            Some(ExternalTable { columns: first, rows: ExternalRows::Batches(batches), .. }) if *first == columns => {
                batches.push(batch);
            }
            Some(_) => bail!(INCOMPATIBLE_COLUMNS, "The blocks of the external table {name} differ in their columns"),
            None => self.tables.push(ExternalTable { name, columns, rows: ExternalRows::Batches(vec![batch]) }),
        }
        Ok(())
    }
}

/// Sends Progress packets, each with what is new since the last.
struct Reporter {
    progress: Arc<Progress>,
    reported: Counts,
    reported_at: Instant,
    due: Instant,
    is_muted: bool,
}

impl Reporter {
    fn new(progress: Arc<Progress>) -> Self {
        let now = Instant::now();
        Self { progress, reported: Counts::default(), reported_at: now, due: now + PROGRESS_INTERVAL, is_muted: false }
    }

    /// Silent until there is something to count: a client that waits for an INSERT's columns expects nothing else.
    fn report(&mut self, outbox: &mut Outbox) -> Result<()> {
        let (now, counts, before) = (Instant::now(), self.progress.counts(), self.reported);
        self.due = now + PROGRESS_INTERVAL;
        if self.is_muted || counts == Counts::default() {
            return Ok(());
        }
        let elapsed = now - std::mem::replace(&mut self.reported_at, now);
        self.reported = counts;
        outbox.queue(&ServerPacket::Progress(rafthouse_protocol::Progress {
            read_rows: counts.read_rows - before.read_rows,
            read_bytes: counts.read_bytes - before.read_bytes,
            total_rows_to_read: counts.total_rows_to_read - before.total_rows_to_read,
            written_rows: counts.written_rows - before.written_rows,
            written_bytes: counts.written_bytes - before.written_bytes,
            elapsed_ns: elapsed.as_nanos() as u64,
        }))
    }
}
