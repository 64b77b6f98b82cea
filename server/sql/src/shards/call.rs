//! The initiator's side of one exchange with one replica.

use std::time::Duration;

use futures::{Stream, TryStreamExt};
use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_replication::shards::message::{Caller, Message, Request, Statement, Task};
use rafthouse_replication::shards::{Pool, Shard};
use rafthouse_types::frame::Method;
use rafthouse_types::{Result, bail, error};
use tokio::time::timeout;

use super::channel::{Channel, Inlet, Packet, out_of_turn};
use super::failover::{Attempt, Failover, is_lost};
use super::serve::converse;
use super::target::Target;
use crate::scope::Scope;

/// A replica at work speaks every second. One that is silent for this long is taken for dead.
const SILENCE_MAX: Duration = Duration::from_secs(10);

const WIND_DOWN_MAX: Duration = Duration::from_millis(50);

/// What every shard is asked, but for its number.
pub fn request(scope: &Scope, target: &Target, task: Task) -> Result<Request> {
    let verb = if matches!(task, Task::Insert { .. }) { "INSERT INTO" } else { "SELECT FROM" };
    let mut route = scope.session.route().to_vec();
    let stop = format!("{verb} {target}");
    let is_loop = route.contains(&stop);
    route.push(stop);
    if is_loop {
        bail!(INFINITE_LOOP, "Distributed tables lead back to one another: {}", route.join(", then "));
    }
    let depth = scope.settings.max_distributed_depth;
    if depth != 0 && route.len() as u64 > depth {
        bail!(TOO_LARGE_DISTRIBUTED_DEPTH, "max_distributed_depth is {depth}: {}", route.join(", then "));
    }
    let context = &scope.context;
    let statement = Statement {
        query_id: context.query_id.clone(),
        text: scope.process.description().query.clone(),
        database: context.database.clone(),
        now: (context.now, context.nanosecond),
    };
    let (caller, settings) = (Caller::User(context.user.clone()), scope.settings.changed());
    Ok(Request { caller, statement, settings, route, shard: 0, accepts_stale: false, task })
}

pub fn failover(scope: &Scope, shard: &Shard, falls_back_to_stale: bool) -> Failover {
    Failover::new(shard, scope.engine.node.cluster.name(), SystemRandom.next_u64(), falls_back_to_stale)
}

/// Dropping it cancels the replica's work.
pub struct Call {
    channel: Channel,
    pool: Option<Pool>,
    compression: Method,
}

impl Call {
    /// Returns once the replica has shown that it is there.
    pub async fn open(scope: &Scope, attempt: &Attempt, shard: u32, request: &Request) -> Result<Self> {
        let request = Request { shard, accepts_stale: attempt.accepts_stale, ..request.clone() };
        let patience = if attempt.is_patient { SILENCE_MAX } else { scope.settings.connect_timeout_with_failover_ms };
        let mut call = within(patience, Self::connect(scope, attempt)).await?;
        let greeting = async {
            call.channel.outlet.send(Packet::Request(Box::new(request)), call.compression).await?;
            receive(&mut call.channel.inlet).await
        };
        match within(patience, greeting).await {
            Ok(Packet::Message(Message::Progress(_))) => Ok(call),
            Ok(_) => Err(out_of_turn()),
            Err(cause) => {
                call.pool.iter().filter(|_| is_lost(&cause)).for_each(Pool::reset);
                Err(cause)
            }
        }
    }

    async fn connect(scope: &Scope, attempt: &Attempt) -> Result<Self> {
        let (engine, compression) = (&scope.engine, scope.settings.network_compression_method);
        if attempt.member.name == engine.node.cluster.name() {
            let (channel, other_end) = Channel::pair();
            tokio::spawn(converse(engine.clone(), other_end));
            return Ok(Self { channel, pool: None, compression });
        }
        let (connection, pool) = engine.node.cluster.dial(&attempt.member).await?;
        Ok(Self { channel: Channel::over(connection, engine.node.clone()), pool: Some(pool), compression })
    }

    /// Meanwhile watches for the replica to fail or fall silent.
    pub async fn send(&mut self, packets: impl Stream<Item = Result<Packet>> + Send) -> Result<()> {
        let (Channel { inlet, outlet }, compression) = (&mut self.channel, self.compression);
        let sending = async {
            let mut packets = std::pin::pin!(packets);
            while let Some(packet) = packets.try_next().await? {
                outlet.send(packet, compression).await?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            sent = sending => sent,
            early = answer(inlet) => early.and_then(|_| Err(out_of_turn())),
        }
    }

    /// The replica's failure is the error.
    pub async fn receive(&mut self) -> Result<Packet> {
        receive(&mut self.channel.inlet).await
    }

    /// The next message that is more than a sign of life.
    pub async fn answer(&mut self) -> Result<Message> {
        answer(&mut self.channel.inlet).await
    }

    /// For an answer of which no more is wanted. It is often at its end, and its connection can then serve again.
    pub async fn wind_down(mut self) {
        if let Ok(Message::Done { .. }) = within(WIND_DOWN_MAX, self.answer()).await {
            self.finish();
        }
    }

    /// After `Done`.
    pub fn finish(self) {
        if let Some((pool, connection)) = self.pool.zip(self.channel.into_connection()) {
            pool.put_back(connection);
        }
    }
}

async fn receive(inlet: &mut Inlet) -> Result<Packet> {
    // This node's own share is silent only while all its threads are busy.
    let is_near = matches!(inlet, Inlet::Near(_));
    match if is_near { inlet.receive().await? } else { within(SILENCE_MAX, inlet.receive()).await? } {
        Packet::Message(message) => message.unless_failed().map(Packet::Message),
        other => Ok(other),
    }
}

async fn answer(inlet: &mut Inlet) -> Result<Message> {
    loop {
        match receive(inlet).await? {
            Packet::Message(Message::Progress(_)) => {}
            Packet::Message(message) => return Ok(message),
            _ => return Err(out_of_turn()),
        }
    }
}

async fn within<T>(patience: Duration, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(patience, exchange).await.map_err(|_| error!(SOCKET_TIMEOUT, "no answer within {patience:?}"))?
}
