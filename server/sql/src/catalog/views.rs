//! Keeps views from reading or feeding themselves.

use std::collections::BTreeSet;
use std::sync::Arc;

use rafthouse_types::{Result, bail};

use super::flow::check_flows;
use super::{Databases, Table, TableId, find, list};

/// Fails unless `table` can take the place of whatever has its name.
pub fn check_listable(databases: &Databases, table: &Arc<Table>) -> Result<()> {
    check_acyclic(databases, table)?;
    let Some(source) = table.source_id() else { return Ok(()) };
    let mut next = databases.clone();
    list(&mut next, table.clone());
    check_flows(&next, &source)
}

/// Fails if `view`, under its name, would read itself through any views of `databases`.
pub fn check_acyclic(databases: &Databases, view: &Table) -> Result<()> {
    let (mut seen, mut unvisited) = (BTreeSet::new(), tables_read(view));
    while let Some(id) = unvisited.pop() {
        if id == view.id {
            bail!(INFINITE_LOOP, "The view {id} would read itself");
        }
        if let Ok(table) = find(databases, &id)
            && seen.insert(id)
        {
            unvisited.extend(tables_read(table));
        }
    }
    Ok(())
}

/// A stored query names each table with its database.
fn tables_read(view: &Table) -> Vec<TableId> {
    let mut read = Vec::from_iter(view.target_id());
    if let Some(query) = view.definition().ok().and_then(|create| create.view_query()) {
        query.clone().for_each_table(&mut |name| {
            read.extend(name.database.as_ref().map(|database| TableId::new(database, &name.table)));
        });
    }
    read
}
