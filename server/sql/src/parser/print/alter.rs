//! `ALTER TABLE` and `DELETE FROM` as text.

use std::fmt::{self, Display, Formatter};

use super::query::Bare;
use super::statement::on_cluster;
use super::{Name, clause, flag, joined, string};
use crate::parser::{Alter, AlterCommand, ColumnChange, ColumnPosition, DefineCommand, Delete, Mutate, MutateCommand};

impl Display for Alter {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        // Without the brackets, a list of settings would take the next command for one of its own.
        write!(out, "ALTER TABLE {}{} ({})", self.table, on_cluster(&self.cluster), joined(&self.commands, "), ("))
    }
}

impl Display for AlterCommand {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Define(command) => command.fmt(out),
            Self::Mutate(command) => command.fmt(out),
            Self::Partition(command) => command.fmt(out),
        }
    }
}

impl Display for DefineCommand {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddColumn { column, if_not_exists, position } => {
                let if_not_exists = flag("IF NOT EXISTS ", *if_not_exists);
                write!(out, "ADD COLUMN {if_not_exists}{column}{}", clause(" ", position.as_ref()))
            }
            Self::Column { name, if_exists, change } => {
                let (if_exists, name) = (flag("IF EXISTS ", *if_exists), Name(name));
                match change {
                    ColumnChange::Drop => write!(out, "DROP COLUMN {if_exists}{name}"),
                    ColumnChange::Rename(to) => write!(out, "RENAME COLUMN {if_exists}{name} TO {}", Name(to)),
                    ColumnChange::Modify(column, position) => {
                        write!(out, "MODIFY COLUMN {if_exists}{column}{}", clause(" ", position.as_ref()))
                    }
                    ColumnChange::Remove(property) => {
                        write!(out, "MODIFY COLUMN {if_exists}{name} REMOVE {}", property.keyword())
                    }
                    ColumnChange::Comment(text) => write!(out, "COMMENT COLUMN {if_exists}{name} {}", string(text)),
                }
            }
            Self::AddIndex { index, if_not_exists, position } => {
                let if_not_exists = flag("IF NOT EXISTS ", *if_not_exists);
                write!(out, "ADD INDEX {if_not_exists}{index}{}", clause(" ", position.as_ref()))
            }
            Self::DropIndex { name, if_exists } => {
                write!(out, "DROP INDEX {}{}", flag("IF EXISTS ", *if_exists), Name(name))
            }
            Self::ModifySampleBy(Some(key)) => write!(out, "MODIFY SAMPLE BY {}", Bare(key)),
            Self::ModifySampleBy(None) => out.write_str("REMOVE SAMPLE BY"),
            Self::ModifySettings(settings) => write!(out, "MODIFY SETTING {}", joined(settings, ", ")),
            Self::ResetSettings(names) => {
                write!(out, "RESET SETTING {}", joined(names.iter().map(|it| Name(it)), ", "))
            }
            Self::ModifyOrderBy(key) => write!(out, "MODIFY ORDER BY {}", Bare(key)),
            Self::ModifyQuery(query) => write!(out, "MODIFY QUERY {query}"),
            Self::ModifyTtl(rules) => write!(out, "MODIFY TTL {}", joined(rules, ", ")),
            Self::RemoveTtl => out.write_str("REMOVE TTL"),
            Self::ModifyComment(text) => write!(out, "MODIFY COMMENT {}", string(text)),
        }
    }
}

impl Display for ColumnPosition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => out.write_str("FIRST"),
            Self::After(name) => write!(out, "AFTER {}", Name(name)),
        }
    }
}

impl Display for MutateCommand {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let partition = clause(" IN PARTITION ", self.partition.as_ref());
        match &self.action {
            Mutate::Update { assignments, condition } => {
                let assignments = assignments.iter().map(|(name, value)| format!("{} = {}", Name(name), Bare(value)));
                write!(out, "UPDATE {}{partition} WHERE {}", joined(assignments, ", "), Bare(condition))
            }
            Mutate::Delete(condition) => write!(out, "DELETE{partition} WHERE {}", Bare(condition)),
            Mutate::MaterializeIndex { name, if_exists } => {
                write!(out, "MATERIALIZE INDEX {}{}{partition}", flag("IF EXISTS ", *if_exists), Name(name))
            }
            Mutate::ClearIndex { name, if_exists } => {
                write!(out, "CLEAR INDEX {}{}{partition}", flag("IF EXISTS ", *if_exists), Name(name))
            }
            Mutate::ClearColumn { name, if_exists } => {
                write!(out, "CLEAR COLUMN {}{}{partition}", flag("IF EXISTS ", *if_exists), Name(name))
            }
            Mutate::MaterializeTtl => write!(out, "MATERIALIZE TTL{partition}"),
            Mutate::MaterializeColumn(name) => write!(out, "MATERIALIZE COLUMN {}{partition}", Name(name)),
        }
    }
}

impl Display for Delete {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (cluster, partition) = (on_cluster(&self.cluster), clause(" IN PARTITION ", self.partition.as_ref()));
        write!(out, "DELETE FROM {}{cluster}{partition} WHERE {}", self.table, Bare(&self.condition))
    }
}
