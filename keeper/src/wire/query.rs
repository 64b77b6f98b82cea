//! Answers the requests that need only this node's state.

use std::borrow::Cow;
use std::ops::Bound;
use std::sync::Arc;

use super::clients::Client;
use super::codes::error;
use super::output::Piece;
use super::reply::{self, Header};
use super::request::{Dialect, Query, Read, View};
use super::watches::{Kind, Watches};
use crate::acl::permission;
use crate::error::Code;
use crate::limits::MULTI_READ_SIZE_MAX;
use crate::op::Zxid;
use crate::state::{Event, State, Tree, Znode};

/// The zxid of a message that stands for no point in the order of writes.
const NO_ZXID: Zxid = -1;

impl Client {
    pub(super) fn query(&mut self, xid: i32, query: Query, state: State, watches: &mut Watches) {
        let (tree, mut header) = (state.tree, Header { xid, zxid: state.tree.zxid() });
        let code = match query {
            Query::Ping => 0,
            Query::Read(read) => match self.read(&read, tree, watches) {
                Ok((view, node)) => return self.output.push_read(header, view, node),
                Err(code) => code,
            },
            Query::MultiRead(reads) => {
                let item = |(opcode, read)| {
                    let found = self.read(&Read { watch: false, ..read }, tree, watches);
                    (opcode, found.map(|(view, node)| (view, node.clone())))
                };
                let items = reads.into_iter().map(item).collect();
                let piece = Piece::MultiRead(header, self.dialect.unwrap_or(Dialect::ZooKeeper), items);
                // A filter may visit many children and give none, so the reply's real size does not bound the work.
                if piece.size() <= MULTI_READ_SIZE_MAX {
                    return self.output.push(piece);
                }
                Code::BadArguments as i32
            }
            Query::Ephemerals { prefix } => {
                let from = (Bound::Included(&*prefix), Bound::Unbounded);
                let paths =
                    state.ephemerals.get(&self.session).into_iter().flat_map(|paths| paths.range::<str, _>(from));
                return reply::strings(
                    &mut self.output.tail,
                    header,
                    paths.take_while(|path| path.starts_with(&*prefix)),
                );
            }
            Query::WhoAmI => return reply::identity(&mut self.output.tail, header, &self.identity),
            Query::SetWatches { since, lists } => self.set_watches(since, lists, tree, watches),
            Query::AddWatch { path, kind } if watches.add(self.id, kind, &path) => {
                return reply::watch_added(&mut self.output.tail, header);
            }
            Query::AddWatch { .. } => error::QUOTA_EXCEEDED,
            Query::FindWatches { path, kinds, remove } => {
                let is_found = kinds.iter().any(|kind| watches.contains(self.id, *kind, &path));
                kinds.iter().filter(|_| remove).for_each(|kind| watches.remove(self.id, *kind, &path));
                if is_found { 0 } else { error::NO_WATCHER }
            }
            Query::Auth { is_accepted } => {
                header.zxid = 0;
                if is_accepted { 0 } else { self.close_with(error::AUTH_FAILED) }
            }
            Query::Refuse(code) => code,
            Query::RefuseMulti { len, code } => {
                return reply::failed_multi(&mut self.output.tail, header, len, 0, code);
            }
            Query::Unimplemented => {
                header.zxid = NO_ZXID;
                self.close_with(error::UNIMPLEMENTED)
            }
        };
        reply::bare(&mut self.output.tail, header, code);
    }

    fn close_with(&mut self, code: i32) -> i32 {
        self.close();
        code
    }

    /// Arms the watch, and gives what the client may see or the reply's code.
    fn read<'t>(&self, read: &Read, tree: &'t Tree, watches: &mut Watches) -> Result<(View, &'t Arc<Znode>), i32> {
        let Read { view, ref path, watch } = *read;
        let node = tree.find(path);
        let is_denied = |permissions| node.is_some_and(|node| !node.acl.allows(&self.identity, permissions));
        if is_denied(if view == View::Acl { permission::READ | permission::ADMIN } else { permission::READ }) {
            return Err(Code::NoAuth as i32);
        }
        if node.is_none() && view == View::Stat && path.contains('\0') {
            return Err(Code::BadArguments as i32);
        }
        let kind = if matches!(view, View::Stat | View::Data) { Kind::Data } else { Kind::Children };
        if watch && (node.is_some() || view == View::Stat) && !watches.add(self.id, kind, path) {
            return Err(error::QUOTA_EXCEEDED);
        }
        let view = if view == View::Acl && is_denied(permission::ADMIN) { View::MaskedAcl } else { view };
        Ok((view, node.ok_or(Code::NoNode as i32)?))
    }

    /// Sends the events that were missed since the zxid, and arms the other watches. Returns the reply's code.
    fn set_watches(&mut self, since: Zxid, lists: [Vec<Cow<str>>; 5], tree: &Tree, watches: &mut Watches) -> i32 {
        type Missed = fn(Option<&Arc<Znode>>, Zxid) -> Option<Event>;
        let rules: [(Kind, Missed); 5] = [
            (Kind::Data, |node, since| {
                node.map_or(Some(Event::Deleted), |node| (node.mzxid > since).then_some(Event::DataChanged))
            }),
            (Kind::Data, |node, _| node.map(|_| Event::Created)),
            (Kind::Children, |node, since| {
                node.map_or(Some(Event::Deleted), |node| {
                    (node.counters().pzxid > since).then_some(Event::ChildrenChanged)
                })
            }),
            (Kind::Persistent, |_, _| None),
            (Kind::Recursive, |_, _| None),
        ];
        for (paths, (kind, missed)) in lists.iter().zip(rules) {
            for path in paths {
                match missed(tree.find(path), since) {
                    Some(event) => reply::event(&mut self.output.tail, NO_ZXID, event, path),
                    None if watches.add(self.id, kind, path) => {}
                    // Clients ignore this reply, and would wait for events that never come.
                    None => return self.close_with(error::QUOTA_EXCEEDED),
                }
            }
        }
        0
    }
}
