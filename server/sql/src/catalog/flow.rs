//! The tables that an insert reaches through materialized views.
//!
//! A view goes by the names of its source and its target, so the way is found anew for each insert.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rafthouse_replication::Feed;
use rafthouse_types::{Result, bail};
use tokio::sync::RwLock;

use super::{Catalog, Databases, Lease, Table, TableId, find};
use crate::storage::{Keeping, keeping};

/// The most views that a row may pass through.
const CHAIN_LENGTH_MAX: usize = 100;

/// Whether a view that is being populated takes the rows of inserts yet. Until then, the rows that they add to its
/// source are still to be read from there. An insert holds it while it commits.
pub type Gate = Arc<RwLock<bool>>;

/// A table that an insert reaches.
pub struct Stop {
    pub table: Arc<Table>,
    /// The views that take its rows, each with the position of its target, which comes later.
    pub views: Vec<(Arc<Table>, usize)>,
    pub gate: Option<Gate>,
    /// If it is replicated, what its replicas must agree on.
    pub feeds: Vec<Feed>,
}

impl Stop {
    pub fn alone(table: Arc<Table>) -> Self {
        Self { table, views: Vec::new(), gate: None, feeds: Vec::new() }
    }
}

impl Catalog {
    /// The materialized views that take a table's inserts.
    pub fn views_of(&self, source: &TableId) -> Vec<Arc<Table>> {
        views_of(&self.databases.read(), source).cloned().collect()
    }

    /// `table`, which the caller has leased, and then the tables behind its views. The leases last until the commit.
    pub fn flow(&self, table: &Arc<Table>) -> Result<(Vec<Stop>, Vec<Lease>)> {
        let (databases, unlisted) = (self.databases.read(), self.unlisted.lock());
        // The views go by its name, which is not yet its own.
        if table.id.is_temporary()
            || unlisted.drafts.iter().any(|draft| draft.is(table) && !is_listed(&databases, table))
        {
            return Ok((vec![Stop::alone(table.clone())], Vec::new()));
        }
        if unlisted.populating.is_empty() && views_of(&databases, &table.id).next().is_none() {
            return Ok((vec![Stop::alone(table.clone())], vec![table.lease_for_insert()]));
        }
        let stops = Tracer::new(&databases, &unlisted.populating, false).trace(table)?;
        let leases = stops.iter().flat_map(|stop| [stop.table.lease(), stop.table.lease_for_insert()]).collect();
        Ok((stops, leases))
    }

    /// Tells each replica its views, after every change. Never returns.
    pub async fn declare_views(self: Arc<Self>) {
        loop {
            let turn = self.turn.lock().await;
            for table in self.tables() {
                if let Some(replica) = table.storage().ok().and_then(|storage| storage.replica()) {
                    replica.declare_views(feeds(&self.databases.read(), &table));
                }
            }
            drop(turn);
            self.change_begun.notified().await;
        }
    }
}

fn is_listed(databases: &Databases, table: &Table) -> bool {
    find(databases, &table.id).is_ok_and(|listed| listed.is(table))
}

fn views_of<'a>(databases: &'a Databases, source: &'a TableId) -> impl Iterator<Item = &'a Arc<Table>> {
    databases.values().flat_map(move |database| {
        database.materialized.get(source).into_iter().flatten().map(|name| &database.tables[name])
    })
}

/// The views that bring a replicated table's rows to other such tables, also by way of `Null` tables.
fn feeds(databases: &Databases, table: &Table) -> Vec<Feed> {
    let (mut feeds, mut seen) = (Vec::new(), BTreeSet::new());
    let mut unvisited = Vec::from_iter(table.address().map(|_| &table.id));
    while let Some(id) = unvisited.pop() {
        for view in views_of(databases, id) {
            let Ok(target) = target_of(databases, view) else { continue };
            match target.address() {
                Some(address) => feeds.push(Feed { view: view.id.to_string(), target: address.path }),
                None => unvisited.extend(Some(&target.id).filter(|id| seen.insert(*id))),
            }
        }
    }
    feeds
}

fn target_of<'a>(databases: &'a Databases, view: &'a Arc<Table>) -> Result<&'a Arc<Table>> {
    view.target_id().map_or(Ok(view), |id| find(databases, &id))
}

/// Fails if the views of `databases` would not let an insert pass through the table of this name.
pub(super) fn check_flows(databases: &Databases, through: &TableId) -> Result<()> {
    let mut feeders = HashMap::<_, Vec<_>>::new();
    for database in databases.values() {
        for (source, views) in &database.materialized {
            for view in views.iter().map(|name| &database.tables[name]) {
                feeders.entry(view.target_id().unwrap_or_else(|| view.id.clone())).or_default().push(source);
            }
        }
    }
    let (mut seen, mut unvisited) = (BTreeSet::new(), vec![through]);
    while let Some(id) = unvisited.pop() {
        if seen.insert(id) {
            unvisited.extend(feeders.get(id).into_iter().flatten());
            if let Ok(table) = find(databases, id) {
                Tracer::new(databases, &[], true).trace(table)?;
            }
        }
    }
    Ok(())
}

struct Tracer<'a> {
    databases: &'a Databases,
    populating: &'a [(Arc<Table>, Gate)],
    skips_missing: bool,
    /// Each after all that it feeds.
    stops: Vec<Stop>,
    /// With a table's position in `stops`, or `None` while the tables behind it are being visited.
    visited: HashMap<TableId, Option<usize>>,
}

impl<'a> Tracer<'a> {
    fn new(databases: &'a Databases, populating: &'a [(Arc<Table>, Gate)], skips_missing: bool) -> Self {
        Self { databases, populating, skips_missing, stops: Vec::new(), visited: HashMap::new() }
    }

    fn trace(mut self, table: &Arc<Table>) -> Result<Vec<Stop>> {
        let last = self.visit(table, 0)?;
        self.stops.reverse();
        self.stops.iter_mut().flat_map(|stop| &mut stop.views).for_each(|(_, target)| *target = last - *target);
        check_atomic(&self.stops)?;
        Ok(self.stops)
    }

    fn visit(&mut self, table: &Arc<Table>, depth: usize) -> Result<usize> {
        match self.visited.get(&table.id) {
            Some(Some(position)) => return Ok(*position),
            Some(None) => bail!(INFINITE_LOOP, "Materialized views would bring the rows of {} back to it", table.id),
            None if depth > CHAIN_LENGTH_MAX => {
                bail!(TOO_DEEP_RECURSION, "A chain of materialized views is longer than {CHAIN_LENGTH_MAX}")
            }
            None => self.visited.insert(table.id.clone(), None),
        };
        let (databases, mut views) = (self.databases, Vec::new());
        for view in views_of(databases, &table.id) {
            let target = match target_of(databases, view) {
                Err(_) if self.skips_missing => continue,
                found => found.map_err(|cause| cause.context(format_args!("The target of the view {}", view.id)))?,
            };
            views.push((view.clone(), self.visit(target, depth + 1)?));
        }
        for (view, gate) in self.populating {
            if view.source_id().as_ref() == Some(&table.id) && !is_listed(databases, view) {
                views.push((view.clone(), self.stops.len()));
                self.stops.push(Stop { gate: Some(gate.clone()), ..Stop::alone(view.clone()) });
            }
        }
        self.visited.insert(table.id.clone(), Some(self.stops.len()));
        self.stops.push(Stop { table: table.clone(), views, gate: None, feeds: feeds(databases, table) });
        Ok(self.stops.len() - 1)
    }
}

/// Refuses tables that no one commit can cover, or that would hold one node's share of a replicated table.
fn check_atomic(stops: &[Stop]) -> Result<()> {
    let kinds: Vec<_> = stops.iter().map(|stop| stop.table.definition().map_or(Keeping::Nowhere, keeping)).collect();
    let (mut shared_sources, mut paths) = (vec![None; stops.len()], HashMap::new());
    for (position, Stop { table, views, .. }) in stops.iter().enumerate() {
        let id = &table.id;
        if let Some(source) = shared_sources[position]
            && !matches!(kinds[position], Keeping::Replicated | Keeping::Nowhere)
        {
            bail!(
                NOT_IMPLEMENTED,
                "A materialized view from the replicated table {source} into {id} is not supported, since that would \
                 hold only the inserts of this node. Give it a replicated engine"
            );
        }
        if let Some(twin) = table.address().and_then(|address| paths.insert(address.path, id)) {
            bail!(BAD_ARGUMENTS, "Materialized views would bring one insert to {twin} and {id}, replicas of one table");
        }
        let source = shared_sources[position].or((kinds[position] == Keeping::Replicated).then_some(id));
        views.iter().for_each(|&(_, target)| shared_sources[target] = shared_sources[target].or(source));
    }
    let mut durable = stops.iter().map(|stop| &stop.table.id).zip(kinds).filter(|(_, kind)| kind.is_durable());
    if let Some((first, kind)) = durable.next()
        && let Some((other, _)) = durable.find(|(_, other)| *other != kind || kind == Keeping::Elsewhere)
    {
        bail!(
            NOT_IMPLEMENTED,
            "Materialized views that bring one insert to both {first} and {other} are not supported, since the two \
             cannot be committed together. Give both a replicated engine, or both a local one, or make the source Null"
        );
    }
    Ok(())
}
