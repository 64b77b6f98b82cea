//! Statements as text.

use std::fmt::{self, Display, Formatter};

use super::query::Bare;
use super::{Name, clause, flag, joined, string};
use crate::parser::{
    Assignment, Described, DropDatabase, DropTable, ExplainKind, Insert, InsertColumns, InsertSource, InsertTarget,
    Listed, Optimize, Partition, Pattern, RenameDatabase, RenameTables, Show, Statement, SyncReplica, TableKind,
    Truncate,
};

pub(super) fn on_cluster(cluster: &Option<String>) -> impl Display {
    clause(" ON CLUSTER ", cluster.as_deref().map(Name))
}

fn names(names: &[String]) -> impl Display {
    joined(names.iter().map(|name| Name(name)), ", ")
}

impl Display for TableKind {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            TableKind::Any => "TABLE",
            TableKind::Temporary => "TEMPORARY TABLE",
            TableKind::View => "VIEW",
        })
    }
}

impl Display for DropDatabase {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (if_exists, sync) = (flag("IF EXISTS ", self.if_exists), flag(" SYNC", self.sync));
        write!(out, "DROP DATABASE {if_exists}{}{}{sync}", Name(&self.name), on_cluster(&self.cluster))
    }
}

impl Display for DropTable {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (if_exists, sync) = (flag("IF EXISTS ", self.if_exists), flag(" SYNC", self.sync));
        write!(out, "DROP {} {if_exists}{}{}{sync}", self.kind, joined(&self.names, ", "), on_cluster(&self.cluster))
    }
}

impl Display for RenameDatabase {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (if_exists, from, to) = (flag("IF EXISTS ", self.if_exists), Name(&self.from), Name(&self.to));
        write!(out, "RENAME DATABASE {if_exists}{from} TO {to}{}", on_cluster(&self.cluster))
    }
}

impl Display for RenameTables {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (verb, between) = if self.exchange { ("EXCHANGE TABLES", "AND") } else { ("RENAME TABLE", "TO") };
        let pairs = self.renamings.iter().map(|renaming| {
            format!("{}{} {between} {}", flag("IF EXISTS ", renaming.if_exists), renaming.from, renaming.to)
        });
        write!(out, "{verb} {}{}", joined(pairs, ", "), on_cluster(&self.cluster))
    }
}

impl Display for Truncate {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let if_exists = flag("IF EXISTS ", self.if_exists);
        write!(out, "TRUNCATE {} {if_exists}{}{}", self.kind, self.name, on_cluster(&self.cluster))
    }
}

impl Display for Optimize {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "OPTIMIZE TABLE {}{}", self.table, on_cluster(&self.cluster))?;
        clause(" PARTITION ", self.partition.as_ref()).fmt(out)?;
        write!(out, "{}{}", flag(" FINAL", self.is_final), flag(" DEDUPLICATE", self.deduplicate.is_some()))?;
        write!(
            out,
            "{}",
            clause(" BY ", self.deduplicate.as_ref().filter(|by| !by.is_empty()).map(|by| joined(by, ", ")))
        )
    }
}

/// Without the word `PARTITION`.
impl Display for Partition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Partition::Id(id) => write!(out, "ID {}", string(id)),
            Partition::Value(value) => Bare(value).fmt(out),
        }
    }
}

impl Display for SyncReplica {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "SYSTEM SYNC REPLICA {}{}", self.table, on_cluster(&self.cluster))
    }
}

/// Without the data.
impl Display for Insert {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.target {
            InsertTarget::Table(table) => write!(out, "INSERT INTO {table}"),
            InsertTarget::Function { name, arguments } => {
                write!(out, "INSERT INTO FUNCTION {}({})", Name(name), joined(arguments, ", "))
            }
        }?;
        match &self.columns {
            InsertColumns::Listed(listed) => write!(out, " ({})", names(listed)),
            InsertColumns::AllExcept(left_out) if left_out.is_empty() => Ok(()),
            InsertColumns::AllExcept(left_out) => write!(out, " (* EXCEPT ({}))", names(left_out)),
        }?;
        match &self.source {
            InsertSource::Data { format, .. } => write!(out, " FORMAT {}", Name(format)),
            InsertSource::Select(select) => write!(out, " {select}"),
        }
    }
}

impl Display for Assignment {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} = ", Name(&self.name))?;
        match &self.value {
            Some(value) => value.fmt(out),
            None => out.write_str("DEFAULT"),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}LIKE {}", flag("NOT ", self.negated), flag("I", self.any_case), string(&self.text))
    }
}

impl Display for Show {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.listed {
            Listed::Databases => write!(out, "SHOW DATABASES"),
            Listed::Tables { full, temporary, database } => {
                let from = clause(" FROM ", database.as_deref().map(Name));
                write!(out, "SHOW {}{}TABLES{from}", flag("FULL ", *full), flag("TEMPORARY ", *temporary))
            }
            Listed::Columns { full, table } => write!(out, "SHOW {}COLUMNS FROM {table}", flag("FULL ", *full)),
            Listed::Settings { changed } => write!(out, "SHOW {}SETTINGS", flag("CHANGED ", *changed)),
            Listed::Setting(name) => write!(out, "SHOW SETTING {}", Name(name)),
            Listed::Functions => write!(out, "SHOW FUNCTIONS"),
            Listed::Engines => write!(out, "SHOW ENGINES"),
            Listed::Clusters => write!(out, "SHOW CLUSTERS"),
        }?;
        clause(" ", self.pattern.as_ref()).fmt(out)?;
        clause(" WHERE ", self.filter.as_ref().map(Bare)).fmt(out)?;
        clause(" LIMIT ", self.limit.as_ref().map(Bare)).fmt(out)
    }
}

impl Display for Described {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Described::Table(table) => table.fmt(out),
            Described::Function { name, arguments } => write!(out, "{}({})", Name(name), joined(arguments, ", ")),
            Described::Query(query) => write!(out, "({query})"),
        }
    }
}

impl Display for Statement {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Statement::Select(select) => select.fmt(out),
            Statement::Insert(insert) => insert.fmt(out),
            Statement::CreateDatabase(create) => create.fmt(out),
            Statement::CreateTable(create) => create.fmt(out),
            Statement::DropDatabase(drop) => drop.fmt(out),
            Statement::DropTable(drop) => drop.fmt(out),
            Statement::RenameDatabase(rename) => rename.fmt(out),
            Statement::RenameTables(rename) => rename.fmt(out),
            Statement::Alter(alter) => alter.fmt(out),
            Statement::Delete(delete) => delete.fmt(out),
            Statement::Check(check) => check.fmt(out),
            Statement::DetachTable(detach) => detach.fmt(out),
            Statement::AttachTable(attach) => attach.fmt(out),
            Statement::SwitchMerges(switch) => switch.fmt(out),
            Statement::Truncate(truncate) => truncate.fmt(out),
            Statement::Optimize(optimize) => optimize.fmt(out),
            Statement::SyncReplica(sync) => sync.fmt(out),
            Statement::Cluster(change) => change.fmt(out),
            Statement::Set(assignments) => write!(out, "SET {}", joined(assignments, ", ")),
            Statement::Use(database) => write!(out, "USE {}", Name(database)),
            Statement::FlushDistributed(table) => write!(out, "SYSTEM FLUSH DISTRIBUTED {table}"),
            Statement::FlushLogs => out.write_str("SYSTEM FLUSH LOGS"),
            Statement::KillQuery(condition, mode) => write!(out, "KILL QUERY WHERE {condition} {}", mode.keyword()),
            Statement::KillMutation(condition, mode) => {
                write!(out, "KILL MUTATION WHERE {condition} {}", mode.keyword())
            }
            Statement::ShowProcesslist => out.write_str("SHOW PROCESSLIST"),
            Statement::Show(show) => show.fmt(out),
            Statement::ShowCreateDatabase(database) => write!(out, "SHOW CREATE DATABASE {}", Name(database)),
            Statement::ShowCreateTable(kind, table) => write!(out, "SHOW CREATE {kind} {table}"),
            Statement::Describe(described) => write!(out, "DESCRIBE TABLE {described}"),
            Statement::ExistsDatabase(database) => write!(out, "EXISTS DATABASE {}", Name(database)),
            Statement::ExistsTable(kind, table) => write!(out, "EXISTS {kind} {table}"),
            Statement::Explain(ExplainKind::Syntax, query) => write!(out, "EXPLAIN SYNTAX {query}"),
            Statement::Explain(ExplainKind::Plan, query) => write!(out, "EXPLAIN PLAN {query}"),
            Statement::Explain(ExplainKind::Indexes, query) => write!(out, "EXPLAIN PLAN indexes = 1 {query}"),
            Statement::Explain(ExplainKind::Pipeline, query) => write!(out, "EXPLAIN PIPELINE {query}"),
        }
    }
}
