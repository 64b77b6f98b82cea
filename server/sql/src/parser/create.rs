//! `CREATE DATABASE` and `CREATE TABLE`.

use rafthouse_types::{Code, DataType, Error, Result};

use super::cursor::{Parser, is_one_of};
use super::lexer::Symbol;
use super::{ColumnDefinition, CreateDatabase, CreateTable, Expr, Statement, TableEngine, unsupported};

const UNSUPPORTED_MODIFIERS: &[&str] =
    &["MATERIALIZED", "ALIAS", "EPHEMERAL", "CODEC", "TTL", "STATISTICS", "SETTINGS"];

impl Parser<'_> {
    /// After `CREATE`.
    pub fn create(&mut self) -> Result<Statement> {
        if self.eat("DATABASE") {
            return self.create_database().map(Statement::CreateDatabase);
        }
        if self.eat("TABLE") {
            return self.create_table().map(Statement::CreateTable);
        }
        self.refuse_after("CREATE", &["OR REPLACE"])?;
        Err(self.unknown_object("CREATE"))
    }

    fn create_database(&mut self) -> Result<CreateDatabase> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.name("a database name")?;
        let cluster = self.on_cluster()?;
        // There is one kind of database, which does the job of both of ClickHouse's plain engines.
        if let Some(engine) = self.after("ENGINE", Self::engine)?
            && (!["Atomic", "Ordinary"].contains(&engine.name.as_str()) || !engine.arguments.is_empty())
        {
            return Err(unsupported(&format!("The database engine {}", engine.name)));
        }
        self.refuse_after("CREATE DATABASE with", &["COMMENT", "UUID"])?;
        Ok(CreateDatabase { name, if_not_exists, cluster })
    }

    fn create_table(&mut self) -> Result<Box<CreateTable>> {
        let mut table = Box::new(CreateTable {
            if_not_exists: self.eat("IF NOT EXISTS"),
            name: self.table_name()?,
            cluster: self.on_cluster()?,
            columns: Vec::new(),
            engine: None,
            partition_by: None,
            primary_key: None,
            order_by: None,
            settings: Vec::new(),
            comment: None,
        });
        let has_columns = self.eat_symbol(Symbol::LParen);
        if has_columns {
            self.table_elements(&mut table)?;
        }
        while self.table_clause(&mut table)? {}
        self.refuse(&["TTL", "SAMPLE BY"])?;
        self.refuse_after("CREATE TABLE ...", &["AS", "EMPTY AS", "CLONE AS", "UUID"])?;
        if table.columns.is_empty() {
            return Err(self.expected("a list of columns"));
        }
        Ok(table)
    }

    fn table_elements(&mut self, table: &mut CreateTable) -> Result<()> {
        let mut key_columns = Vec::new();
        loop {
            if table.primary_key.is_none() && self.eat("PRIMARY KEY") {
                table.primary_key = Some(self.key()?);
            } else {
                table.columns.push(self.column_definition(&mut key_columns)?);
            }
            if !self.eat_symbol(Symbol::Comma) || self.is_symbol(0, Symbol::RParen) {
                break;
            }
        }
        if !key_columns.is_empty() && table.primary_key.replace(Expr::call("tuple", key_columns)).is_some() {
            return Err(Error::new(Code::BAD_ARGUMENTS, "A table has only one primary key"));
        }
        if self.eat_symbol(Symbol::RParen) { Ok(()) } else { Err(self.expected("',' or ')'")) }
    }

    fn column_definition(&mut self, key_columns: &mut Vec<Expr>) -> Result<ColumnDefinition> {
        let name = self.name("a column name")?;
        self.refuse_after("A column with", UNSUPPORTED_MODIFIERS)?;
        let data_type = if self.at("DEFAULT") { None } else { Some(self.column_type(&name)?) };
        let mut column = ColumnDefinition { name, data_type, default: None, comment: None };
        let mut nullable = None;
        loop {
            if nullable.is_none() && (self.at("NULL") || self.at("NOT NULL")) {
                nullable = Some(!self.eat("NOT NULL") && self.eat("NULL"));
            } else if column.default.is_none() && self.eat("DEFAULT") {
                column.default = Some(self.expression()?);
            } else if column.comment.is_none() && self.eat("COMMENT") {
                column.comment = Some(self.string("a comment in quotes")?);
            } else if self.eat("PRIMARY KEY") {
                key_columns.push(Expr::column(&column.name));
            } else {
                break;
            }
        }
        self.refuse_after("A column with", UNSUPPORTED_MODIFIERS)?;
        if let Some(nullable) = nullable {
            let Some(data_type) = column.data_type.filter(|data_type| !data_type.is_nullable()) else {
                let message = format!("NULL and NOT NULL need a type that is not Nullable, in column {}", column.name);
                return Err(Error::new(Code::ILLEGAL_SYNTAX_FOR_DATA_TYPE, message));
            };
            column.data_type = Some(if nullable { data_type.nullable() } else { data_type });
        }
        Ok(column)
    }

    fn column_type(&mut self, name: &str) -> Result<DataType> {
        self.type_name()?.parse().map_err(|error| {
            // These are column names only when a type follows.
            if is_one_of(name, &["INDEX", "PROJECTION", "CONSTRAINT", "FOREIGN"]) {
                return unsupported(&format!("{} in a table definition", name.to_ascii_uppercase()));
            }
            error
        })
    }

    /// Reads one clause after the columns, if one that was not given yet comes next.
    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        if table.engine.is_none() && self.eat("ENGINE") {
            table.engine = Some(self.engine()?);
        } else if table.partition_by.is_none() && self.eat("PARTITION BY") {
            table.partition_by = Some(self.key()?);
        } else if table.primary_key.is_none() && self.eat("PRIMARY KEY") {
            table.primary_key = Some(self.key()?);
        } else if table.order_by.is_none() && self.eat("ORDER BY") {
            table.order_by = Some(self.key()?);
        } else if table.settings.is_empty() && self.eat("SETTINGS") {
            table.settings = self.list(Self::setting)?;
        } else if table.comment.is_none() && self.eat("COMMENT") {
            table.comment = Some(self.string("a comment in quotes")?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn key(&mut self) -> Result<Expr> {
        let key = self.expression()?;
        self.refuse_after("A key with", &["ASC", "DESC"])?;
        Ok(key)
    }

    fn engine(&mut self) -> Result<TableEngine> {
        self.eat_symbol(Symbol::Eq);
        let name = self.name("an engine")?;
        let arguments = if self.is_symbol(0, Symbol::LParen) { self.bracketed_expressions()? } else { Vec::new() };
        Ok(TableEngine { name, arguments })
    }
}
