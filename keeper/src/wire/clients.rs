//! The clients of this node, without their sockets: requests in, and replies and events out, in ZooKeeper's order.
//!
//! A write leaves for the log at once. A read behind it waits, and is answered from the tree as that write left it,
//! before the next write is applied. So a client may pipeline freely, and each read sees exactly its earlier writes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use tokio::sync::Notify;

use super::output::{Output, Piece};
use super::reply::{self, Header};
use super::request::{ClientRequest, Query, Shape, View, error};
use super::watches::{Kind, Watches};
use crate::error::{Code, Error};
use crate::limits::{CLIENT_OUTPUT_SIZE_MAX, CLIENT_REQUESTS_MAX, CLIENT_REQUESTS_SIZE_MAX, QUEUED_SIZE_MAX};
use crate::local::{Outbox, Waiter};
use crate::op::{SessionId, Zxid};
use crate::state::{Done, Event, Outcome, Request, Tree, path};

/// A connection is known by the generation that it gave its session, which no other has.
pub(crate) type ClientId = Zxid;

enum Waiting {
    Outcome(Shape),
    Turn(Query),
}

struct Pending {
    xid: i32,
    size: usize,
    waiting: Waiting,
}

pub(super) struct Client {
    id: ClientId,
    session: SessionId,
    /// The first, if any, waits for an outcome.
    pending: VecDeque<Pending>,
    pending_size: usize,
    output: Output,
    /// The connection ends once the output has been sent.
    is_closing: bool,
    wake: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct Clients {
    clients: BTreeMap<ClientId, Client>,
    by_session: BTreeMap<SessionId, ClientId>,
    watches: Watches,
    heard: BTreeSet<SessionId>,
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

    /// Returns the signal that there is output, room for requests, or an end.
    pub(super) fn add(&mut self, id: ClientId, session: SessionId) -> Arc<Notify> {
        let (pending, output, wake) = Default::default();
        self.by_session.insert(session, id);
        let client = Client { id, session, pending, pending_size: 0, output, is_closing: false, wake };
        self.clients.entry(id).or_insert(client).wake.clone()
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        self.watches.remove_all(id);
        if let Some(client) = self.clients.remove(&id)
            && self.by_session.get(&client.session) == Some(&id)
        {
            self.by_session.remove(&client.session);
        }
    }

    pub(super) fn is_closing(&self, id: ClientId) -> bool {
        self.clients.get(&id).is_none_or(|client| client.is_closing)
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

    pub(super) fn pop_output(&mut self, id: ClientId) -> Option<Piece> {
        self.clients.get_mut(&id)?.output.pop()
    }

    /// Takes a request whose frame had `size` bytes.
    pub(super) fn receive(
        &mut self,
        id: ClientId,
        (xid, request): (i32, ClientRequest),
        size: usize,
        tree: &Tree,
        outbox: &mut Outbox,
    ) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        let session = client.session;
        self.heard.insert(session);
        let waiting = match request {
            ClientRequest::Local(query) if client.pending.is_empty() => {
                return client.query(xid, query, tree, &mut self.watches);
            }
            ClientRequest::Local(query) => Waiting::Turn(query),
            ClientRequest::Logged(shape, ops) => {
                let request = match shape {
                    Shape::Single(_) | Shape::Multi(_) => Request::Write { session, generation: id, ops },
                    Shape::Sync(_) => Request::Sync,
                    Shape::Close => Request::CloseSession { session, generation: Some(id) },
                };
                outbox.push(Waiter::Client(id), |out| request.encode(false, out));
                Waiting::Outcome(shape)
            }
        };
        client.pending_size += size;
        client.pending.push_back(Pending { xid, size, waiting });
    }

    /// Replies to the client's oldest logged request, and to the queries that waited for it.
    pub fn answer(&mut self, id: ClientId, tree: &Tree, outcome: Outcome) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        let Some(Pending { xid, size, waiting: Waiting::Outcome(shape) }) = client.pending.pop_front() else { return };
        client.pending_size -= size;
        let (out, header) = (&mut client.output.tail, Header { xid, zxid: tree.zxid() });
        match outcome {
            Ok(Done::Committed(committed)) => reply::succeeded(out, header, &shape, &committed.results),
            Ok(Done::At(_)) => reply::succeeded(out, header, &shape, &[]),
            Err(Error::Failed { index, code, .. }) => reply::failed(out, header, &shape, index, code),
            // The session has ended or moved. The client learns which when it reconnects.
            Err(_) => client.close(),
        }
        while !client.is_closing
            && let Some(Pending { xid, size, waiting: Waiting::Turn(query) }) =
                client.pending.pop_front_if(|pending| matches!(pending.waiting, Waiting::Turn(_)))
        {
            client.pending_size -= size;
            client.query(xid, query, tree, &mut self.watches);
        }
        client.wake.notify_one();
    }

    pub fn changed(&mut self, zxid: Zxid, event: Event, path: &str) {
        let mut watchers = self.watches.take(Kind::Data, path);
        if event == Event::Deleted {
            watchers.append(&mut self.watches.take(Kind::Children, path));
        }
        self.notify(watchers, zxid, event, path);
        if let Some((parent, _)) = path::split(path).filter(|_| event != Event::DataChanged) {
            let watchers = self.watches.take(Kind::Children, parent);
            self.notify(watchers, zxid, Event::ChildrenChanged, parent);
        }
    }

    fn notify(&mut self, watchers: BTreeSet<ClientId>, zxid: Zxid, event: Event, path: &str) {
        for id in watchers {
            if let Some(client) = self.clients.get_mut(&id).filter(|client| !client.is_closing) {
                reply::event(&mut client.output.tail, zxid, event, path);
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
}

impl Client {
    /// No reply may follow: it could show a change whose event the client has missed.
    fn close(&mut self) {
        self.pending.clear();
        self.is_closing = true;
        self.wake.notify_one();
    }

    fn query(&mut self, xid: i32, query: Query, tree: &Tree, watches: &mut Watches) {
        let header = Header { xid, zxid: tree.zxid() };
        let code = match query {
            Query::Ping => 0,
            Query::Read { view, path, watch } => {
                let node = tree.find(&path);
                let kind = if matches!(view, View::Stat | View::Data) { Kind::Data } else { Kind::Children };
                let arms = watch && (node.is_some() || view == View::Stat);
                match node {
                    _ if arms && !watches.add(self.id, kind, &path) => error::QUOTA_EXCEEDED,
                    Some(node) => return self.output.push_read(header, view, node),
                    None => Code::NoNode as i32,
                }
            }
            Query::SetWatches { since, data, exist, children } => {
                self.set_watches(since, [data, exist, children], tree, watches)
            }
            Query::FindWatches { path, kind, remove } => self.find_watches(&path, kind, remove, watches),
            Query::Refuse(code) => code,
            Query::RefuseMulti { len, index, code } => {
                return reply::failed_multi(&mut self.output.tail, header, len, index, code);
            }
            Query::RefuseAndClose(code) => {
                self.close();
                code
            }
        };
        reply::bare(&mut self.output.tail, header, code);
    }

    /// Sends the events that were missed since the zxid, and arms the other watches. Returns the reply's code.
    fn set_watches(&mut self, since: Zxid, lists: [Vec<String>; 3], tree: &Tree, watches: &mut Watches) -> i32 {
        let [data, exist, children] = lists;
        let missed = |path: &str, event, changed_at: fn(crate::op::Stat) -> Zxid| match tree.stat(path) {
            Some(stat) => (changed_at(stat) > since).then_some(event),
            None => Some(Event::Deleted),
        };
        let data = data.iter().map(|path| (Kind::Data, path, missed(path, Event::DataChanged, |stat| stat.mzxid)));
        let exist = exist.iter().map(|path| (Kind::Data, path, tree.exists(path).then_some(Event::Created)));
        let children =
            children.iter().map(|path| (Kind::Children, path, missed(path, Event::ChildrenChanged, |stat| stat.pzxid)));
        for (kind, path, event) in data.chain(exist).chain(children) {
            match event {
                Some(event) => reply::event(&mut self.output.tail, -1, event, path),
                None if watches.add(self.id, kind, path) => {}
                None => {
                    // Clients ignore this reply, and would wait for events that never come.
                    self.close();
                    return error::QUOTA_EXCEEDED;
                }
            }
        }
        0
    }

    fn find_watches(&self, path: &str, kind: i32, remove: bool, watches: &mut Watches) -> i32 {
        let kinds: &[Kind] = match kind {
            1 => &[Kind::Children],
            2 => &[Kind::Data],
            3 => &[Kind::Children, Kind::Data],
            _ => &[],
        };
        let is_found = kinds.iter().any(|kind| watches.contains(self.id, *kind, path));
        if remove {
            kinds.iter().for_each(|kind| watches.remove(self.id, *kind, path));
        }
        if is_found { 0 } else { error::NO_WATCHER }
    }
}
