//! The clients of this node, without their sockets: requests in, and replies and events out, in ZooKeeper's order.
//!
//! A write leaves for the log at once. A read behind it waits, and is answered from the tree as that write left it,
//! before the next write is applied. So a client may pipeline freely, and each read sees exactly its earlier writes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::codes::error;
use super::handshake::identity_at;
use super::jute::Malformed;
use super::output::{Output, Piece};
use super::reconfig::Reconfig;
use super::reply::{self, Header};
use super::request::{self, ClientRequest, Dialect, Query, Shape, View};
use super::traffic::Traffic;
use super::watches::Watches;
use crate::acl::{Acl, Identity, permission};
use crate::error::Error;
use crate::limits::{
    CLIENT_BACKLOG_SIZE_FREE, CLIENT_BACKLOG_SIZE_MAX, CLIENT_OUTPUT_SIZE_MAX, CLIENT_REQUESTS_MAX,
    CLIENT_REQUESTS_SIZE_MAX, NODE_BACKLOG_SIZE_MAX, QUEUED_SIZE_MAX,
};
use crate::local::{Outbox, Waiter};
use crate::op::{SessionId, Zxid};
use crate::state::built_in::CONFIG_PATH;
use crate::state::{Done, Event, Outcome, Request, State, Tree, path};

/// A connection is known by the generation that it gave its session, which no other has. A read-only one gave none,
/// and has a negative number.
pub(crate) type ClientId = Zxid;

/// A connection that has been given its session.
pub(super) struct Arrival {
    pub session: SessionId,
    /// `None` in read-only mode.
    pub generation: Option<Zxid>,
    pub timeout_ms: u32,
    pub remote_address: String,
}

/// What became of a frame.
pub(super) enum Reception {
    Taken,
    /// It is to be offered again once the client is woken.
    Deferred,
    /// It is taken, with this xid, and no other may be until [`Clients::answer_reconfig`].
    Reconfig(i32, Reconfig),
}

enum Waiting {
    Outcome(Shape),
    /// A query borrows from its frame, so that is what waits.
    Turn(Box<[u8]>),
}

struct Pending {
    xid: i32,
    size: usize,
    since: Instant,
    waiting: Waiting,
}

pub(super) struct Client {
    pub id: ClientId,
    pub session: SessionId,
    pub timeout_ms: u32,
    pub remote_address: String,
    pub identity: Identity,
    pub dialect: Option<Dialect>,
    pub output: Output,
    pub traffic: Traffic,
    /// The first, if any, waits for an outcome.
    pending: VecDeque<Pending>,
    pending_size: usize,
    /// The size of a large piece that has left the output and is not yet sent in full.
    sending_size: usize,
    /// Kept in read-only mode, where no leader counts the silence.
    heard_at: Instant,
    /// The connection ends once the output has been sent.
    is_closing: bool,
    wake: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct Clients {
    clients: BTreeMap<ClientId, Client>,
    by_session: BTreeMap<SessionId, ClientId>,
    heard: BTreeSet<SessionId>,
    last_read_only_id: ClientId,
    pub(super) watches: Watches,
    pub(super) traffic: Traffic,
}

impl Clients {
    pub fn len(&self) -> usize {
        self.clients.len()
    }

    pub fn watch_count(&self) -> usize {
        self.watches.len()
    }

    /// The sessions that have sent anything since the last call.
    pub fn take_heard(&mut self) -> Vec<SessionId> {
        std::mem::take(&mut self.heard).into_iter().collect()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Client> {
        self.clients.values()
    }

    pub(super) fn reset_traffic(&mut self) {
        self.traffic = Traffic::default();
    }

    pub(super) fn reset_connection_traffic(&mut self) {
        self.clients.values_mut().for_each(|client| client.traffic = Traffic::default());
    }

    /// Returns the client's id, and the signal that there is output, room for requests, or an end.
    pub(super) fn add(&mut self, arrival: Arrival) -> (ClientId, Arc<Notify>) {
        let Arrival { session, generation, timeout_ms, remote_address } = arrival;
        let id = generation.unwrap_or_else(|| {
            self.last_read_only_id -= 1;
            self.last_read_only_id
        });
        self.detach(session);
        self.by_session.insert(session, id);
        let client = Client {
            id,
            session,
            timeout_ms,
            identity: identity_at(&remote_address),
            remote_address,
            dialect: None,
            output: Output::default(),
            traffic: Traffic::default(),
            pending: VecDeque::new(),
            pending_size: 0,
            sending_size: 0,
            heard_at: Instant::now(),
            is_closing: false,
            wake: Arc::default(),
        };
        (id, self.clients.entry(id).or_insert(client).wake.clone())
    }

    pub(super) fn identity(&self, id: ClientId) -> Option<Identity> {
        self.clients.get(&id).map(|client| client.identity.clone())
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        self.watches.remove_all(id);
        if let Some(client) = self.clients.remove(&id)
            && self.by_session.get(&client.session) == Some(&id)
        {
            self.by_session.remove(&client.session);
        }
    }

    /// `None` once it has been dropped.
    pub(super) fn is_closing(&self, id: ClientId) -> Option<bool> {
        self.clients.get(&id).map(|client| client.is_closing)
    }

    /// Whether the client's next request may be taken. If not, it is woken once that may have changed.
    pub(super) fn has_room(&self, id: ClientId, outbox: &Outbox) -> bool {
        self.clients.get(&id).is_some_and(|client| {
            !client.is_closing
                && client.pending.len() < CLIENT_REQUESTS_MAX
                && client.pending_size < CLIENT_REQUESTS_SIZE_MAX
                && client.output.size() < CLIENT_OUTPUT_SIZE_MAX
                // The other half is left to in-process callers, who are refused and not slowed.
                && (client.pending.is_empty() || outbox.size() < QUEUED_SIZE_MAX / 2)
        })
    }

    /// The piece before it must have been sent.
    pub(super) fn pop_output(&mut self, id: ClientId) -> Option<Piece> {
        let client = self.clients.get_mut(&id)?;
        client.sending_size = 0;
        client.output.pop()
    }

    pub(super) fn note_sending(&mut self, id: ClientId, size: usize) {
        self.clients.entry(id).and_modify(|client| client.sending_size = size);
        self.limit_node_backlog();
    }

    /// Ends the connections that have fallen silent in read-only mode, or that hold too much between them.
    pub(super) fn sweep(&mut self, now: Instant) {
        for (_, client) in self.clients.range_mut(..0) {
            if now - client.heard_at > Duration::from_millis(client.timeout_ms.into()) {
                client.close();
            }
        }
        self.limit_node_backlog();
    }

    fn limit_node_backlog(&mut self) {
        let excess = |client: &Client| {
            Some((
                (client.sending_size + client.output.encoded_size()).checked_sub(CLIENT_BACKLOG_SIZE_FREE)?,
                client.id,
            ))
        };
        let mut excesses: Vec<_> = self.iter().filter_map(excess).collect();
        excesses.sort_unstable();
        let mut total = 0;
        for (size, id) in excesses {
            total += size;
            if total > NODE_BACKLOG_SIZE_MAX {
                let client = &self.clients[&id];
                tracing::warn!(from = client.remote_address, "dropped the client with the most unsent replies");
                client.wake.notify_one();
                self.remove(id);
            }
        }
    }

    /// Takes a frame without its prefix, which was read at `now`.
    pub(super) fn receive(
        &mut self,
        id: ClientId,
        frame: &[u8],
        now: Instant,
        state: State,
        outbox: &mut Outbox,
    ) -> Result<Reception, Malformed> {
        let Some(client) = self.clients.get_mut(&id) else { return Ok(Reception::Taken) };
        let (xid, mut request) = request::decode(frame)?;
        let (session, generation) = (client.session, id);
        client.dialect = client.dialect.or_else(|| request.dialect());
        if client.is_read_only() {
            client.heard_at = now;
            request = client.restrict(request);
        } else {
            self.heard.insert(session);
        }
        // These two wait outside, so that what the client sent earlier is not affected by them.
        if matches!(request, ClientRequest::Reconfig(_) | ClientRequest::Authenticate(_)) && !client.pending.is_empty()
        {
            return Ok(Reception::Deferred);
        }
        self.traffic.received += 1;
        client.traffic.received += 1;
        let mut log = |request: Request, shape| {
            outbox.push(Waiter::Client(id), |out| request.encode(false, out));
            Waiting::Outcome(shape)
        };
        let mut answer = |client: &mut Client, query| {
            client.query(xid, query, state, &mut self.watches);
            client.note_reply(Duration::ZERO, &mut self.traffic);
            Ok(Reception::Taken)
        };
        let waiting = match request {
            ClientRequest::Local(query) if client.pending.is_empty() => return answer(client, query),
            ClientRequest::Local(_) => Waiting::Turn(frame.into()),
            ClientRequest::Reconfig(reconfig) => return Ok(Reception::Reconfig(xid, reconfig)),
            ClientRequest::Authenticate(digest) => match client.identity.add(&digest) {
                true if !client.is_read_only() => {
                    log(Request::Authenticate { session, generation, digest }, Shape::Auth)
                }
                is_accepted => return answer(client, Query::Auth { is_accepted }),
            },
            ClientRequest::Logged(shape @ Shape::Sync(_), _) => log(Request::Sync, shape),
            ClientRequest::Logged(Shape::Close, _) => {
                log(Request::CloseSession { session, generation: Some(id) }, Shape::Close)
            }
            ClientRequest::Logged(shape, ops) => log(Request::Write { session, generation, ops }, shape),
        };
        client.pending_size += frame.len();
        client.pending.push_back(Pending { xid, size: frame.len(), since: now, waiting });
        Ok(Reception::Taken)
    }

    /// Replies to the client's oldest logged request, and to the queries that waited for it.
    pub fn answer(&mut self, id: ClientId, state: State, outcome: Outcome) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        let Some(Pending { xid, size, since, waiting: Waiting::Outcome(shape) }) = client.pending.pop_front() else {
            return;
        };
        let now = Instant::now();
        client.pending_size -= size;
        client.note_reply(now - since, &mut self.traffic);
        let zxid = if shape == Shape::Auth { 0 } else { state.tree.zxid() };
        let (out, header) = (&mut client.output.tail, Header { xid, zxid });
        match outcome {
            Ok(Done::Committed(committed)) => reply::succeeded(out, header, &shape, &committed.results),
            Ok(Done::At(_)) => reply::succeeded(out, header, &shape, &[]),
            Err(Error::Failed { index, code, .. }) => reply::failed(out, header, &shape, index, code),
            // The session has ended or moved. The client learns which when it reconnects.
            Err(_) => client.close(),
        }
        while !client.is_closing
            && let Some(Pending { xid, size, since, waiting: Waiting::Turn(frame) }) =
                client.pending.pop_front_if(|pending| matches!(pending.waiting, Waiting::Turn(_)))
            && let Ok((_, ClientRequest::Local(query))) = request::decode(&frame)
        {
            client.pending_size -= size;
            client.note_reply(now - since, &mut self.traffic);
            client.query(xid, query, state, &mut self.watches);
            client.limit_backlog();
        }
        client.wake.notify_one();
    }

    pub(super) fn answer_reconfig(&mut self, id: ClientId, xid: i32, outcome: Result<(), i32>, tree: &Tree) {
        let Some(client) = self.clients.get_mut(&id).filter(|client| !client.is_closing) else { return };
        let header = Header { xid, zxid: tree.zxid() };
        match outcome {
            Ok(()) => client.output.push_read(header, View::Data, tree.find(CONFIG_PATH).expect("it is built in")),
            Err(code) => reply::bare(&mut client.output.tail, header, code),
        }
    }

    pub fn changed(&mut self, zxid: Zxid, event: Event, path: &str, acl: &Acl, parent_acl: Option<&Acl>) {
        if self.watches.is_empty() {
            return;
        }
        self.notify(zxid, event, path, acl);
        if let Some((acl, (parent, _))) = parent_acl.zip(path::split(path)) {
            self.notify(zxid, Event::ChildrenChanged, parent, acl);
        }
    }

    fn notify(&mut self, zxid: Zxid, event: Event, path: &str, acl: &Acl) {
        for id in self.watches.fire(event, path) {
            if let Some(client) = self.clients.get_mut(&id)
                && !client.is_closing
                && acl.allows(&client.identity, permission::READ)
            {
                reply::event(&mut client.output.tail, zxid, event, path);
                self.traffic.events += 1;
                client.traffic.events += 1;
                client.limit_backlog();
                client.wake.notify_one();
            }
        }
    }

    /// Ends the session's connection. If its own request to close is the cause, the reply to that is still sent.
    pub fn detach(&mut self, session: SessionId) {
        if let Some(client) = self.by_session.remove(&session).and_then(|id| self.clients.get_mut(&id)) {
            client.pending.truncate(1);
            client.pending.retain(|pending| matches!(pending.waiting, Waiting::Outcome(Shape::Close)));
            client.is_closing = true;
            client.wake.notify_one();
        }
    }

    pub fn close_all(&mut self) {
        self.clients.values_mut().for_each(Client::close);
    }

    /// Ordinary clients are dropped without a quorum, and read-only ones with it.
    pub fn set_serving(&mut self, is_serving: bool) {
        let dropped = if is_serving { ClientId::MIN..0 } else { 0..ClientId::MAX };
        self.clients.range_mut(dropped).for_each(|(_, client)| client.close());
    }
}

impl Client {
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// No reply may follow: it could show a change whose event the client has missed.
    pub fn close(&mut self) {
        self.pending.clear();
        self.is_closing = true;
        self.wake.notify_one();
    }

    fn is_read_only(&self) -> bool {
        self.id < 0
    }

    /// Turns a request that needs a quorum into its refusal.
    fn restrict<'a>(&mut self, request: ClientRequest<'a>) -> ClientRequest<'a> {
        match request {
            ClientRequest::Local(_) | ClientRequest::Authenticate(_) => request,
            ClientRequest::Logged(Shape::Close, _) => {
                self.close();
                // A session that the cluster knows is left to expire.
                ClientRequest::Local(if self.session < 0 { Query::Ping } else { Query::Refuse(error::NOT_READ_ONLY) })
            }
            _ => ClientRequest::Local(Query::Refuse(error::NOT_READ_ONLY)),
        }
    }

    fn note_reply(&mut self, latency: Duration, total: &mut Traffic) {
        self.traffic.note_reply(latency);
        total.note_reply(latency);
    }

    fn limit_backlog(&mut self) {
        if self.output.encoded_size() > CLIENT_BACKLOG_SIZE_MAX {
            tracing::warn!(from = self.remote_address, "dropped a client that does not read what it is sent");
            self.output = Output::default();
            self.close();
        }
    }
}
