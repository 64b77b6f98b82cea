//! RENAME and EXCHANGE. They change names and nothing else: a table's files, its replica and its running statements
//! stay as they are.

use std::collections::BTreeSet;

use rafthouse_types::{Result, bail};

use super::changes::{Turn, database_exists, table_exists};
use super::detachment::{find_detached, name_is_detached};
use super::flow::check_flows;
use super::place::check_name;
use super::store::Rewrite;
use super::views::check_acyclic;
use super::{
    Catalog, DEFAULT_DATABASE, Database, Databases, TableId, find, is_built_in, list, unknown_database, unlist,
};

/// One step of a RENAME TABLE or an EXCHANGE TABLES.
pub struct Move {
    pub from: TableId,
    pub to: TableId,
    pub exchange: bool,
    pub if_exists: bool,
}

/// The catalog as it is going to be.
struct Plan {
    databases: Databases,
    changed: BTreeSet<TableId>,
    rewrite: Rewrite,
}

impl Plan {
    fn apply(&mut self, Move { from, to, exchange, if_exists }: Move) -> Result<()> {
        check_movable(&from.database)?;
        check_movable(&to.database)?;
        check_name(&to.table)?;
        let table = match find(&self.databases, &from) {
            Err(_) if if_exists => return Ok(()),
            found => found?.clone(),
        };
        if find_detached(&self.databases, &to).is_some() {
            return Err(name_is_detached(&to));
        }
        match find(&self.databases, &to).cloned() {
            Ok(other) if exchange => list(&mut self.databases, other.renamed(from.clone())),
            Ok(_) => return Err(table_exists(&to)),
            Err(missing) if exchange || !self.databases.contains_key(&to.database) => return Err(missing),
            Err(_) => _ = unlist(&mut self.databases, &from),
        }
        list(&mut self.databases, table.renamed(to.clone()));
        self.changed.extend([from, to]);
        Ok(())
    }
}

impl Catalog {
    /// Makes all the moves or none. `queued` is as for [`Catalog::create_table`].
    pub async fn move_tables(&self, moves: Vec<Move>, queued: Option<u64>) -> Result<()> {
        let turn = self.begin_change(false).await?;
        let mut plan = self.plan();
        moves.into_iter().try_for_each(|step| plan.apply(step))?;
        self.carry_out(&turn, plan, queued).await
    }

    pub async fn rename_database(&self, from: &str, to: &str, if_exists: bool, queued: Option<u64>) -> Result<()> {
        check_movable(from)?;
        check_name(to)?;
        if from == DEFAULT_DATABASE {
            bail!(DATABASE_ACCESS_DENIED, "Database {from} cannot be renamed");
        }
        let turn = self.begin_change(false).await?;
        let mut plan = self.plan();
        let Some(Database { comment, tables, detached, .. }) = plan.databases.get(from).cloned() else {
            return if if_exists { Ok(()) } else { Err(unknown_database(from)) };
        };
        if let Some(name) = detached.keys().next() {
            bail!(
                NOT_IMPLEMENTED,
                "Renaming a database that has a detached table is not supported: attach {name} first"
            );
        }
        let is_inside = |id: Option<TableId>| id.is_some_and(|id| id.database == from);
        if let Some(view) = self.tables().iter().find(|view| is_inside(view.source_id()) || is_inside(view.target_id()))
        {
            bail!(
                NOT_IMPLEMENTED,
                "Renaming a database whose tables the materialized view {} names is not supported: drop that first",
                view.id
            );
        }
        let renamed = Database { comment, ..Database::default() };
        plan.rewrite.database(to, Some(&renamed.definition(to).to_string()));
        plan.rewrite.database(from, None);
        if plan.databases.insert(to.into(), renamed).is_some() {
            return Err(database_exists(to));
        }
        for name in tables.keys() {
            let (from, to) = (TableId::new(from, name), TableId::new(to, name));
            plan.apply(Move { from, to, exchange: false, if_exists: false })?;
        }
        plan.databases.remove(from);
        self.carry_out(&turn, plan, queued).await
    }

    fn plan(&self) -> Plan {
        Plan { databases: self.databases.read().clone(), changed: BTreeSet::new(), rewrite: Rewrite::default() }
    }

    async fn carry_out(&self, turn: &Turn<'_>, plan: Plan, queued: Option<u64>) -> Result<()> {
        let Plan { databases, changed, mut rewrite } = plan;
        for id in &changed {
            let Ok(table) = find(&databases, id) else {
                rewrite.table(id, None);
                continue;
            };
            check_acyclic(&databases, table)?;
            check_flows(&databases, table.source_id().as_ref().unwrap_or(id))?;
            let (place, sql) = table.stored()?;
            rewrite.table(id, Some((place, &sql)));
        }
        self.rewrite(turn, rewrite, queued).await?;
        *self.databases.write() = databases;
        Ok(())
    }
}

fn check_movable(database: &str) -> Result<()> {
    if is_built_in(database) {
        bail!(NOT_IMPLEMENTED, "Renaming is not supported in the database {database}");
    }
    Ok(())
}
