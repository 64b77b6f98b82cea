//! The four-letter words that list connections, sessions and watches.
//!
//! A word carries no credential, so a path is shown only if the asker's address may list its parent.

use std::collections::BTreeMap;

use super::clients::{Client, Clients};
use crate::acl::{Identity, permission};
use crate::limits::WORD_PATHS_MAX;
use crate::local::Local;
use crate::op::SessionId;
use crate::state::{Machine, Tree, path};

pub(super) fn connections(clients: &Clients, in_detail: bool) -> String {
    let line = |client: &Client| {
        let Client { remote_address, session, timeout_ms, traffic, .. } = client;
        let (queued, received, sent) = (client.pending_count(), traffic.received, traffic.sent());
        let (least, mean, most) = traffic.latency();
        let detail = format!(",sid={session:#x},to={timeout_ms},minlat={least},avglat={mean:.0},maxlat={most}");
        let detail = if in_detail { &detail } else { "" };
        format!(" /{remote_address}[1](queued={queued},recved={received},sent={sent}{detail})\n")
    };
    clients.iter().map(line).collect::<String>() + "\n"
}

/// A watch's path is any text, and only a valid one is sure to keep to its line.
fn is_visible(tree: &Tree, path: &str, asker: &Identity) -> bool {
    let parent = || path::ancestors(path).skip(1).find_map(|ancestor| tree.find(ancestor));
    path::is_valid_path(path) && parent().is_none_or(|parent| parent.acl.allows(asker, permission::READ))
}

/// Each key on a line, followed by its values, indented.
fn grouped(pairs: impl Iterator<Item = (String, String)>) -> String {
    let mut groups = BTreeMap::<String, String>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().extend(["\t", &value, "\n"]));
    groups.iter().map(|(key, values)| format!("{key}\n{values}")).collect()
}

pub(super) fn dump(machine: &Machine, asker: &Identity) -> String {
    let sessions: String = machine.sessions().keys().map(|id| format!("{id:#x}\n")).collect();
    let owners = machine.state().ephemerals.iter().filter(|(_, paths)| !paths.is_empty());
    let nodes = owners.clone().flat_map(|(owner, paths)| paths.iter().map(move |path| (owner, path)));
    let nodes = nodes.take(WORD_PATHS_MAX).filter(|(_, path)| is_visible(machine.tree(), path, asker));
    let nodes = grouped(nodes.map(|(owner, path)| (format!("{owner:#x}:"), path.clone())));
    let (session_count, owner_count) = (machine.sessions().len(), owners.count());
    format!("Sessions dump ({session_count}):\n{sessions}Sessions with Ephemerals ({owner_count}):\n{nodes}")
}

pub(super) fn watch_summary(clients: &Clients) -> String {
    let watches = &clients.watches;
    let (connections, paths, total) = (watches.client_count(), watches.path_count(), watches.len());
    format!("{connections} connections watching {paths} paths\nTotal watches:{total}\n")
}

fn watches<'a>(local: &'a Local, asker: &'a Identity) -> impl Iterator<Item = (SessionId, &'a str)> {
    let of = |client: &'a Client| local.clients.watches.paths_of(client.id).map(|path| (client.session, path));
    let watches = local.clients.iter().flat_map(of).take(WORD_PATHS_MAX);
    watches.filter(|(_, path)| is_visible(local.machine.tree(), path, asker))
}

pub(super) fn watches_by_session(local: &Local, asker: &Identity) -> String {
    grouped(watches(local, asker).map(|(session, path)| (format!("{session:#x}"), path.into()))) + "\n"
}

pub(super) fn watches_by_path(local: &Local, asker: &Identity) -> String {
    grouped(watches(local, asker).map(|(session, path)| (path.into(), format!("{session:#x}")))) + "\n"
}
