//! SHOW, DESCRIBE and EXISTS.

use rafthouse_types::{Code, DataType, Error, Result};

use crate::listing::{Listing, column, text_or_empty};
use crate::parser::{ColumnDefinition, TableName};
use crate::query::Rows;
use crate::scope::Scope;

pub fn databases(scope: &Scope) -> Result<Rows> {
    strings("name", &scope.engine.catalog.database_names())
}

pub fn tables(scope: &Scope, database: Option<&str>) -> Result<Rows> {
    let tables = scope.engine.catalog.tables_of(database.unwrap_or(&scope.context.database))?;
    strings("name", &tables.iter().map(|table| table.id.table.clone()).collect::<Vec<_>>())
}

pub fn create_table(scope: &Scope, name: &TableName) -> Result<Rows> {
    let table = scope.engine.catalog.table(&scope.resolve(name)).map_err(|missing| {
        if missing.code == Code::UNKNOWN_TABLE {
            Error::new(Code::CANNOT_GET_CREATE_TABLE_QUERY, missing.message)
        } else {
            missing
        }
    })?;
    strings("statement", &[table.definition()?.pretty()])
}

pub fn describe(scope: &Scope, name: &TableName) -> Result<Rows> {
    let table = scope.engine.catalog.table(&scope.resolve(name))?;
    let columns = [
        column("name", DataType::String, |column: &ColumnDefinition| column.name.as_str().into()),
        column("type", DataType::String, |column| text_or_empty(column.data_type.as_ref())),
        column("default_type", DataType::String, |column| text_or_empty(column.default.as_ref().map(|_| "DEFAULT"))),
        column("default_expression", DataType::String, |column| text_or_empty(column.default.as_ref())),
        column("comment", DataType::String, |column| text_or_empty(column.comment.as_ref())),
        column("codec_expression", DataType::String, |_| "".into()),
        column("ttl_expression", DataType::String, |_| "".into()),
    ];
    Listing::of(&table.definition()?.columns, &columns).map(Rows::from)
}

pub fn flag(value: bool) -> Result<Rows> {
    Listing::of(&[value], &[column("result", DataType::UInt8, |&value: &bool| value.into())]).map(Rows::from)
}

fn strings(name: &str, values: &[String]) -> Result<Rows> {
    Listing::of(values, &[column(name, DataType::String, |value: &String| value.as_str().into())]).map(Rows::from)
}
