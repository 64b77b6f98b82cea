//! Applies ALTER's commands to a definition. Whatever CREATE TABLE checks is checked afterwards.

use std::collections::HashMap;

use rafthouse_mergetree::{Descent, Settings, nested_name};
use rafthouse_types::{Code, Column, DataType, Error, Result, bail, error};

use super::indexes;
use crate::catalog::{columns_named, columns_under, flatten};
use crate::parser::{
    ColumnChange, ColumnDefinition, ColumnPosition, ColumnProperty, CreateTable, DefaultKind, DefineCommand, Expr,
    quote_identifier, unsupported,
};
use crate::storage::{LOGS, engine_name, has_parts, relabels};

/// Readers rely on them being the same for all of a table's parts.
const FIXED_SETTINGS: [&str; 3] = ["index_granularity", "index_granularity_bytes", "enable_mixed_granularity_parts"];

pub struct Editor<'a> {
    before: &'a CreateTable,
    pub create: CreateTable,
    /// For each column, its position in `before`.
    origins: Vec<Option<usize>>,
}

impl<'a> Editor<'a> {
    pub fn new(before: &'a CreateTable) -> Self {
        Self { before, create: before.clone(), origins: (0..before.columns.len()).map(Some).collect() }
    }

    pub fn apply(&mut self, command: &DefineCommand) -> Result<()> {
        let engine = engine_name(self.before).unwrap_or_default();
        let is_possible = match command {
            DefineCommand::ModifyComment(_) => true,
            DefineCommand::AddColumn { .. } | DefineCommand::Column { .. } => {
                self.before.has_engine() && !LOGS.contains(&engine)
            }
            DefineCommand::ModifyQuery(_) => self.before.materialized().is_some(),
            _ => has_parts(engine),
        };
        if !is_possible {
            return Err(unsupported(&format!("For the engine {engine}, {command}")));
        }
        match command {
            DefineCommand::AddColumn { column, if_not_exists, position } => {
                self.add(column, *if_not_exists, position)?
            }
            DefineCommand::Column { name, if_exists, change } => self.change(name, *if_exists, change)?,
            DefineCommand::AddIndex { index, if_not_exists, position } => {
                indexes::add(&mut self.create.indexes, index, *if_not_exists, position.as_ref())?
            }
            DefineCommand::DropIndex { name, if_exists } => {
                indexes::remove(&mut self.create.indexes, name, *if_exists)?
            }
            DefineCommand::ModifySampleBy(None) if self.create.sample_by.is_none() => {
                bail!(BAD_ARGUMENTS, "The table has no SAMPLE BY to remove")
            }
            DefineCommand::ModifySampleBy(key) => self.create.sample_by.clone_from(key),
            DefineCommand::ModifySettings(settings) => {
                for setting in settings {
                    check_changeable(&setting.name)?;
                    match self.create.settings.iter_mut().rfind(|old| old.name == setting.name) {
                        Some(old) => old.value = setting.value.clone(),
                        None => self.create.settings.push(setting.clone()),
                    }
                }
            }
            DefineCommand::ResetSettings(names) => {
                for name in names {
                    check_changeable(name)?;
                    if Settings::default().set(name, "0").is_err_and(|it| it.code == Code::UNKNOWN_SETTING) {
                        bail!(BAD_ARGUMENTS, "Cannot reset the unknown or unsupported table setting {name}");
                    }
                    self.create.settings.retain(|setting| setting.name != *name);
                }
            }
            DefineCommand::ModifyOrderBy(key) => {
                let old = self.create.order_by.replace(key.clone());
                self.create.primary_key = self.create.primary_key.take().or(old);
            }
            DefineCommand::ModifyTtl(rules) => self.create.ttl.clone_from(rules),
            DefineCommand::RemoveTtl if self.create.ttl.is_empty() => bail!(BAD_ARGUMENTS, "The table has no TTL"),
            DefineCommand::RemoveTtl => self.create.ttl.clear(),
            DefineCommand::ModifyComment(text) => self.create.comment = comment(text),
            DefineCommand::ModifyQuery(query) => {
                self.create.materialized_mut().into_iter().for_each(|view| view.query = query.clone());
            }
        }
        Ok(())
    }

    /// For a table that stores no rows.
    pub fn replace_columns(&mut self, columns: Vec<ColumnDefinition>) {
        (self.origins, self.create.columns) = (vec![None; columns.len()], columns);
    }

    /// Where each stored column comes from.
    pub fn descents(&self) -> Result<Vec<Descent>> {
        let stored_before = self.before.columns.iter().enumerate().filter(|(_, column)| is_stored(column));
        let positions: HashMap<_, _> = stored_before.zip(0..).map(|((declared, _), at)| (declared, at)).collect();
        let stored = self.create.columns.iter().zip(&self.origins).filter(|(column, _)| is_stored(column));
        let descents = stored.map(|(column, origin)| {
            let Some((origin, &from)) = origin.and_then(|origin| Some((origin, positions.get(&origin)?))) else {
                return Ok(Descent::Added);
            };
            let (old, new) = (type_of(&self.before.columns[origin]), type_of(column));
            if old.is_nullable() && !new.is_nullable() && column.default.is_none() {
                let name = quote_identifier(&column.name);
                bail!(BAD_ARGUMENTS, "To change column {name} from {old} to {new}, give it a DEFAULT for its NULLs");
            }
            Ok(if relabels(old, new) { Descent::Kept(from) } else { Descent::Converted(from) })
        });
        descents.collect()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.create.columns.iter().position(|column| column.name == name)
    }

    fn place(&self, position: &ColumnPosition) -> Result<usize> {
        let ColumnPosition::After(name) = position else { return Ok(0) };
        match columns_under(&self.create.columns, name).last() {
            Some(last) => Ok(last + 1),
            None => bail!(NO_SUCH_COLUMN_IN_TABLE, "There is no column {} to put one after", quote_identifier(name)),
        }
    }

    fn add(&mut self, column: &ColumnDefinition, if_not_exists: bool, position: &Option<ColumnPosition>) -> Result<()> {
        let (name, columns) = (quote_identifier(&column.name), flatten(checked(column)?));
        if column.data_type.is_none() {
            bail!(BAD_ARGUMENTS, "The new column {name} needs a type");
        }
        let is_taken = |column: &ColumnDefinition| !columns_under(&self.create.columns, &column.name).is_empty();
        if is_taken(column) || columns.iter().any(is_taken) {
            return if if_not_exists { Ok(()) } else { Err(duplicate(&column.name)) };
        }
        let at = position.as_ref().map_or(Ok(self.origins.len()), |position| self.place(position))?;
        self.origins.splice(at..at, columns.iter().map(|_| None));
        self.create.columns.splice(at..at, columns);
        Ok(())
    }

    fn change(&mut self, name: &str, if_exists: bool, change: &ColumnChange) -> Result<()> {
        let all = columns_under(&self.create.columns, name);
        match (change, self.position(name)) {
            _ if all.is_empty() && if_exists => Ok(()),
            _ if all.is_empty() => bail!(NOT_FOUND_COLUMN_IN_BLOCK, "There is no column {}", quote_identifier(name)),
            (ColumnChange::Drop, _) => self.drop_columns(&all),
            (_, None) => Err(unsupported("A change to a whole Nested, other than DROP COLUMN,")),
            (ColumnChange::Rename(to), Some(at)) => self.rename(at, to),
            (ColumnChange::Modify(column, position), Some(at)) => self.modify(at, checked(column)?, position),
            (ColumnChange::Remove(property), Some(at)) => remove(&mut self.create.columns[at], *property),
            (ColumnChange::Comment(text), Some(at)) => {
                self.create.columns[at].comment = comment(text);
                Ok(())
            }
        }
    }

    fn drop_columns(&mut self, dropped: &[usize]) -> Result<()> {
        let (columns, positions) = (&self.create.columns, positions(&self.create));
        for (_, reader) in columns.iter().enumerate().filter(|(at, _)| !dropped.contains(at)) {
            let mut read = reader.expression().into_iter().flat_map(|expr| columns_named(expr, &positions));
            if let Some(at) = read.find(|at| dropped.contains(at)) {
                let [name, reader] = [&columns[at], reader].map(|column| quote_identifier(&column.name));
                bail!(ILLEGAL_COLUMN, "Cannot drop column {name}, because column {reader} depends on it");
            }
        }
        dropped.iter().try_for_each(|&at| check_not_in_key(&self.create, at, "DROP"))?;
        if dropped.len() == columns.len() {
            bail!(BAD_ARGUMENTS, "Cannot drop all the columns of a table");
        }
        for &at in dropped.iter().rev() {
            self.create.columns.remove(at);
            self.origins.remove(at);
        }
        Ok(())
    }

    fn rename(&mut self, at: usize, to: &str) -> Result<()> {
        let column = &self.create.columns[at];
        if !columns_under(&self.create.columns, to).is_empty() {
            return Err(duplicate(to));
        }
        check_not_in_key(&self.create, at, "RENAME")?;
        let [old, new] = [&*column.name, to].map(|name| Column::new(name, type_of(column).clone()));
        if nested_name(&old) != nested_name(&new) {
            bail!(BAD_ARGUMENTS, "RENAME COLUMN cannot move a column into or out of a Nested");
        }
        let names: Vec<_> = self.create.columns.iter().map(|column| column.name.clone()).collect();
        for (_, expr) in self.create.columns.iter_mut().filter_map(|column| column.default.as_mut()) {
            rename_in(expr, &names, &old.name, to)?;
        }
        for index in &mut self.create.indexes {
            rename_in(&mut index.key, &names, &old.name, to)?;
        }
        self.create.ttl_expressions().try_for_each(|expr| rename_in(expr, &names, &old.name, to).map(drop))?;
        self.create.columns[at].name = new.name;
        Ok(())
    }

    fn modify(&mut self, at: usize, given: ColumnDefinition, position: &Option<ColumnPosition>) -> Result<()> {
        if let Some(DataType::Nested(_)) = given.data_type {
            return Err(unsupported("MODIFY COLUMN to a Nested"));
        }
        let column = &mut self.create.columns[at];
        column.data_type = given.data_type.or(column.data_type.take());
        column.default = given.default.or(column.default.take());
        column.comment = given.comment.map_or(column.comment.take(), |text| comment(&text));
        column.codec = given.codec.or(column.codec.take());
        column.ttl = given.ttl.or(column.ttl.take());
        if let Some(position) = position {
            let place = self.place(position)?;
            let to = if place > at { place - 1 } else { place };
            let (column, origin) = (self.create.columns.remove(at), self.origins.remove(at));
            self.create.columns.insert(to, column);
            self.origins.insert(to, origin);
        }
        Ok(())
    }
}

/// Refuses a command on a column that a key or the engine names.
pub fn check_not_in_key(create: &CreateTable, column: usize, verb: &str) -> Result<()> {
    // A sum may be cleared, as it may be updated.
    let engine = create.engine.iter().filter(|engine| verb != "CLEAR" || !engine.name.ends_with("SummingMergeTree"));
    let arguments = engine.flat_map(|engine| &engine.arguments);
    let keys = [&create.partition_by, &create.primary_key, &create.order_by].into_iter().flatten().chain(arguments);
    let positions = positions(create);
    if keys.into_iter().any(|key| columns_named(key, &positions).contains(&column)) {
        let name = quote_identifier(&create.columns[column].name);
        bail!(ALTER_OF_COLUMN_IS_FORBIDDEN, "Cannot {verb} column {name}, which a key or the engine reads");
    }
    Ok(())
}

fn positions(create: &CreateTable) -> HashMap<&str, usize> {
    create.columns.iter().map(|column| column.name.as_str()).zip(0..).collect()
}

fn is_stored(column: &ColumnDefinition) -> bool {
    column.kind() != Some(DefaultKind::Alias)
}

fn type_of(column: &ColumnDefinition) -> &DataType {
    column.data_type.as_ref().expect("a table's columns have types")
}

fn checked(column: &ColumnDefinition) -> Result<ColumnDefinition> {
    let data_type = column.data_type.as_ref().map(rafthouse_functions::check_aggregate_type).transpose()?;
    Ok(ColumnDefinition { data_type, ..column.clone() })
}

fn comment(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

fn duplicate(name: &str) -> Error {
    error!(DUPLICATE_COLUMN, "There is a column {} already", quote_identifier(name))
}

fn check_changeable(setting: &str) -> Result<()> {
    if FIXED_SETTINGS.contains(&setting) {
        bail!(READONLY_SETTING, "The setting {setting} cannot be changed once the table exists");
    }
    Ok(())
}

fn remove(column: &mut ColumnDefinition, property: ColumnProperty) -> Result<()> {
    let had = match property {
        ColumnProperty::Default(kind) => column.default.take_if(|(own, _)| *own == kind).is_some(),
        ColumnProperty::Comment => column.comment.take().is_some(),
        ColumnProperty::Codec => column.codec.take().is_some(),
        ColumnProperty::Ttl => column.ttl.take().is_some(),
    };
    if !had {
        bail!(BAD_ARGUMENTS, "Column {} has no {} to remove", quote_identifier(&column.name), property.keyword());
    }
    Ok(())
}

/// Returns whether the expression names the column. `names` are those of all columns.
fn rename_in(expr: &mut Expr, names: &[String], from: &str, to: &str) -> Result<bool> {
    if let Expr::Identifier(parts) = expr {
        // What follows a column's name is one of its elements.
        let length = (1..=parts.len()).rev().find(|&length| names.contains(&parts[..length].join(".")));
        let Some(length) = length.filter(|&length| parts[..length].join(".") == from) else { return Ok(false) };
        parts.splice(..length, [to.to_owned()]);
        return Ok(true);
    }
    let parameters = expr.as_lambda().map(|(parameters, _)| parameters).unwrap_or_default();
    let (is_hidden, would_hide) = (parameters.contains(&from), parameters.contains(&to));
    let mut is_named = false;
    for child in expr.children_mut().filter(|_| !is_hidden) {
        is_named |= rename_in(child, names, from, to)?;
    }
    if is_named && would_hide {
        bail!(BAD_ARGUMENTS, "In {expr}, the lambda's parameter would hide the column {}", quote_identifier(to));
    }
    Ok(is_named)
}
