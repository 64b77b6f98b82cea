//! The engine Merge and the table function `merge`: all the tables whose names match a pattern, read as one.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::physical_plan::ExecutionPlan;
use rafthouse_functions::common_supertype;
use rafthouse_types::{Column, DataType, Result, Value, bail, error};
use regex::Regex;

use super::rowless::replace;
use super::{Blueprint, Change, Read, Storage};
use crate::analyzer::analyze_expression;
use crate::catalog::{Table, TableId};
use crate::parser::{ColumnDefinition, CreateTable, DefaultKind, Expr, Literal, TableName};
use crate::scope::Scope;

pub const MERGE: &str = "Merge";

pub struct Merge {
    choice: Choice,
    columns: Vec<Column>,
    /// Of the table function, the columns that its tables compute.
    computed: Vec<Column>,
}

/// Which tables are read. They are found anew for each query.
struct Choice {
    databases: Databases,
    tables: Regex,
}

enum Databases {
    Named(String),
    Matching(Regex),
}

/// The pattern in `REGEXP('pattern')`.
pub fn database_pattern(argument: &Expr) -> Option<&Expr> {
    match argument {
        Expr::Function(call) if call.name.eq_ignore_ascii_case("REGEXP") && call.arguments.len() == 1 => {
            call.arguments.first()
        }
        _ => None,
    }
}

fn pattern(text: &str) -> Result<Regex> {
    Regex::new(text).map_err(|cause| error!(CANNOT_COMPILE_REGEXP, "Cannot compile `{text}`: {cause}"))
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| error!(BAD_ARGUMENTS, "The arguments of Merge must be constant strings"))
}

impl Choice {
    /// From arguments that have been through [`resolve_merge`].
    fn of_engine(arguments: &[Expr]) -> Result<Self> {
        let [database, tables] = arguments else {
            bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "The engine Merge takes a database and a pattern of tables");
        };
        let value = |argument: &Expr| match argument {
            Expr::Literal(Literal::String(bytes)) => bytes.clone().into(),
            _ => Value::Null,
        };
        let databases = match database_pattern(database) {
            Some(databases) => Databases::Matching(pattern(text(&value(databases))?)?),
            None => Databases::Named(text(&value(database))?.into()),
        };
        Ok(Self { databases, tables: pattern(text(&value(tables))?)? })
    }

    fn find(&self, scope: &Scope, except: Option<&TableId>) -> Result<Vec<Arc<Table>>> {
        let mut tables = match &self.databases {
            Databases::Named(name) => scope.engine.catalog.tables_of(name)?,
            Databases::Matching(names) => {
                scope.engine.catalog.tables().into_iter().filter(|table| names.is_match(&table.id.database)).collect()
            }
        };
        tables.retain(|table| self.tables.is_match(&table.id.table) && Some(&table.id) != except);
        Ok(tables)
    }

    /// The columns of all the tables, each with a type that holds its values in any of them.
    fn columns(&self, scope: &Scope, except: Option<&TableId>) -> Result<Vec<ColumnDefinition>> {
        let (mut columns, mut positions) = (Vec::<ColumnDefinition>::new(), HashMap::new());
        for table in self.find(scope, except)? {
            for column in &table.definition()?.columns {
                let position = *positions.entry(column.name.clone()).or_insert(columns.len());
                match columns.get_mut(position) {
                    None => columns.push(ColumnDefinition { default: column.default.clone(), ..typed(column).into() }),
                    Some(known) if known.data_type == column.data_type => {}
                    Some(known) => {
                        let both = common_supertype(&[typed(known).data_type, typed(column).data_type]);
                        let named = format!("Column {} of {}", column.name, table.id);
                        known.data_type = Some(both.map_err(|cause| cause.context(named))?);
                    }
                }
            }
        }
        if columns.is_empty() {
            bail!(CANNOT_EXTRACT_TABLE_STRUCTURE, "No table matches `{}`, so its columns are not known", self.tables);
        }
        Ok(columns)
    }
}

fn typed(column: &ColumnDefinition) -> Column {
    Column::new(&column.name, column.data_type.clone().expect("a table's columns have types"))
}

/// If the engine is Merge, writes the values of its arguments into the statement, and its columns if it has none.
pub fn resolve_merge(scope: &Scope, create: &mut CreateTable) -> Result<()> {
    let Some(engine) = create.engine.as_mut().filter(|engine| engine.name == MERGE) else { return Ok(()) };
    let evaluated = |argument: &Expr| match argument.as_name() {
        Some(word) => Ok(Expr::string(word)),
        None => {
            let constant = analyze_expression(argument, &[], &scope.context)?.typed.constant;
            text(&constant.unwrap_or(Value::Null)).map(Expr::string)
        }
    };
    for argument in &mut engine.arguments {
        *argument = match database_pattern(argument) {
            Some(databases) => Expr::call("REGEXP", vec![evaluated(databases)?]),
            None => evaluated(argument)?,
        };
    }
    let choice = Choice::of_engine(&engine.arguments)?;
    if create.columns.is_empty() && create.source.is_none() {
        create.columns = choice.columns(scope, Some(&scope.resolve(&create.name)))?;
    }
    Ok(())
}

impl Merge {
    pub fn new(arguments: &[Expr], columns: Vec<Column>) -> Result<Self> {
        Ok(Self { choice: Choice::of_engine(arguments)?, columns, computed: Vec::new() })
    }

    /// `merge([database,] tables)`. A pattern of databases comes as an array that holds it.
    pub fn of_function(scope: &Scope, arguments: &[Value]) -> Result<Self> {
        let (databases, tables) = match arguments {
            [tables] => (Databases::Named(scope.context.database.clone()), tables),
            [Value::List(names), tables] if names.len() == 1 => {
                (Databases::Matching(pattern(text(&names[0])?)?), tables)
            }
            [name, tables] => (Databases::Named(text(name)?.into()), tables),
            _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Table function merge takes [a database and] a pattern"),
        };
        let choice = Choice { databases, tables: pattern(text(tables)?)? };
        let all = choice.columns(scope, None)?;
        let is_listed = |column: &&ColumnDefinition| matches!(column.kind(), None | Some(DefaultKind::Default));
        let columns = all.iter().filter(is_listed).map(typed).collect();
        Ok(Self { choice, columns, computed: all.iter().filter(|it| !is_listed(it)).map(typed).collect() })
    }
}

#[async_trait]
impl Storage for Merge {
    fn engine(&self) -> &'static str {
        MERGE
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn virtual_columns(&self) -> Vec<Column> {
        let name = DataType::LowCardinality(DataType::String.into());
        let origin = ["_database", "_table"].map(|it| Column::new(it, name.clone()));
        [&self.computed[..], &origin, &super::indexes::virtual_columns()].concat()
    }

    fn members(&self, scope: &Scope, own: Option<&TableId>) -> Result<Option<Vec<TableName>>> {
        Ok(Some(self.choice.find(scope, own)?.iter().map(|table| table.id.to_name()).collect()))
    }

    async fn read(&self, _: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        bail!(LOGICAL_ERROR, "A Merge table was read in place of its tables")
    }

    fn alter(&self, blueprint: Blueprint, change: Change) -> Result<Option<u64>> {
        replace(blueprint, &change)
    }
}
