//! `CREATE DATABASE`, `CREATE TABLE` and `CREATE VIEW`.

use rafthouse_types::{Code, DataType, Error, Result, bail};

use super::cursor::{Parser, is_one_of};
use super::lexer::Symbol;
use super::{
    ColumnDefinition, CreateDatabase, CreateMode, CreateTable, DefaultKind, Expr, Literal, Select, Statement,
    TableEngine, TableKind, TableSource, unsupported,
};
use crate::settings;

const UNSUPPORTED_MODIFIERS: &[&str] = &["EPHEMERAL", "STATISTICS"];

/// ClickHouse's database engines, other than the two plain ones.
const UNSUPPORTED_DATABASE_ENGINES: &[&str] =
    &["DataLakeCatalog", "Lazy", "MaterializedPostgreSQL", "Memory", "MySQL", "PostgreSQL", "Replicated", "SQLite"];

impl Parser<'_> {
    /// After `CREATE`.
    pub fn create(&mut self) -> Result<Statement> {
        if self.eat("DATABASE") {
            return self.create_database().map(Statement::CreateDatabase);
        }
        if self.eat("INDEX") {
            return self.create_index();
        }
        let mode = if self.eat("OR REPLACE") { CreateMode::OrReplace } else { CreateMode::Create };
        if self.eat("CLUSTER") {
            return self.create_cluster(mode).map(Statement::Cluster);
        }
        self.create_table_or_view(mode)
    }

    fn create_database(&mut self) -> Result<CreateDatabase> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.name("a database name")?;
        let cluster = self.on_cluster()?;
        // There is one kind of database, which does the job of both of ClickHouse's plain engines.
        if let Some(TableEngine { name, arguments }) = self.after("ENGINE", Self::engine)? {
            match name.as_str() {
                "Atomic" | "Ordinary" if arguments.is_empty() => {}
                "Atomic" | "Ordinary" => bail!(BAD_ARGUMENTS, "The database engine {name} takes no arguments"),
                known if UNSUPPORTED_DATABASE_ENGINES.contains(&known) => {
                    return Err(unsupported(&format!("The database engine {name}")));
                }
                _ => bail!(UNKNOWN_DATABASE_ENGINE, "Unknown or unsupported database engine {name}"),
            }
        }
        self.refuse_after("CREATE DATABASE with", &["UUID"])?;
        Ok(CreateDatabase { name, if_not_exists, cluster, comment: self.comment()? })
    }

    pub(super) fn comment(&mut self) -> Result<Option<String>> {
        self.after("COMMENT", |parser| parser.string("a comment in quotes"))
    }

    pub fn create_table_or_view(&mut self, mode: CreateMode) -> Result<Statement> {
        let is_materialized = self.eat("MATERIALIZED VIEW");
        let kind = if is_materialized { Some(TableKind::View) } else { self.table_kind() };
        let kind = kind.ok_or_else(|| self.unknown_object("CREATE"))?;
        let mode = if mode == CreateMode::Create && self.eat("IF NOT EXISTS") { CreateMode::IfNotExists } else { mode };
        let mut table = Box::new(CreateTable::named(self.table_name()?));
        (table.mode, table.temporary, table.cluster) = (mode, kind == TableKind::Temporary, self.on_cluster()?);
        match kind {
            _ if is_materialized => self.materialized_view(&mut table),
            TableKind::View => self.view(&mut table),
            _ => self.table(&mut table),
        }?;
        if table.comment.is_none() {
            table.comment = self.comment()?;
        }
        Ok(Statement::CreateTable(table))
    }

    fn view(&mut self, view: &mut CreateTable) -> Result<()> {
        let at_names = |parser: &mut Self| parser.is_symbol(1, Symbol::Comma) || parser.is_symbol(1, Symbol::RParen);
        let mut has_list = self.eat_symbol(Symbol::LParen);
        if has_list && !at_names(self) {
            view.columns = self.list(|parser| {
                let name = parser.column_name()?;
                let data_type = Some(parser.column_type(&name)?);
                let comment = parser.comment()?;
                Ok(ColumnDefinition { name, data_type, default: None, comment, codec: None, ttl: None })
            })?;
            self.expect_symbol(Symbol::RParen)?;
            has_list = self.eat_symbol(Symbol::LParen);
        }
        let mut names = Vec::new();
        if has_list {
            names = self.list(Self::column_name)?;
            self.expect_symbol(Symbol::RParen)?;
        }
        self.refuse_after("CREATE VIEW with", &["DEFINER", "SQL SECURITY", "UUID"])?;
        view.comment = self.comment()?;
        self.expect("AS")?;
        view.source = Some(TableSource::View { query: self.stored_query()?, names });
        Ok(())
    }

    /// The query of a view.
    pub(super) fn stored_query(&mut self) -> Result<Box<Select>> {
        let query = self.select();
        // Its value would have to come with each read.
        if self.lacks_parameter() {
            return Err(unsupported("A view with parameters"));
        }
        let query = query?;
        // The view keeps only the settings that are part of its query.
        let kept = self.settings.len();
        self.settings_clause()?;
        match self.settings[kept..].iter().find(|setting| !settings::only_tunes(&setting.name)) {
            Some(setting) => Err(unsupported(&format!("The setting {} after a view's query", setting.name))),
            None => Ok(query),
        }
    }

    fn table(&mut self, table: &mut CreateTable) -> Result<()> {
        if self.eat_symbol(Symbol::LParen) {
            self.table_elements(table)?;
        }
        while self.table_clause(table)? {}
        self.refuse_after("CREATE TABLE ...", &["CLONE AS", "UUID"])?;
        let empty = self.eat("EMPTY AS");
        if empty || self.eat("AS") {
            if empty || !table.columns.is_empty() || self.at_select() || self.is_symbol(0, Symbol::LParen) {
                table.source = Some(TableSource::Query { query: self.select()?, empty });
            } else if self.is_symbol(1, Symbol::LParen) {
                return Err(unsupported("CREATE TABLE AS a table function"));
            } else {
                table.source = Some(TableSource::Table(self.table_name()?));
                while self.table_clause(table)? {}
            }
        }
        Ok(())
    }

    pub(super) fn table_elements(&mut self, table: &mut CreateTable) -> Result<()> {
        let mut key_columns = Vec::new();
        loop {
            if table.primary_key.is_none() && self.eat("PRIMARY KEY") {
                table.primary_key = Some(self.key()?);
            } else if self.at_index() && self.eat("INDEX") {
                table.indexes.push(self.index_definition()?);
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
        let name = self.column_name()?;
        self.column_after_name(name, false, key_columns)
    }

    pub fn column_after_name(
        &mut self,
        name: String,
        is_untyped: bool,
        key_columns: &mut Vec<Expr>,
    ) -> Result<ColumnDefinition> {
        self.refuse_after("A column with", UNSUPPORTED_MODIFIERS)?;
        let at_default = DefaultKind::ALL.iter().any(|kind| self.at(kind.keyword()));
        let data_type = if at_default || is_untyped { None } else { Some(self.column_type(&name)?) };
        let mut column = ColumnDefinition { name, data_type, default: None, comment: None, codec: None, ttl: None };
        let mut nullable = None;
        loop {
            if nullable.is_none() && (self.at("NULL") || self.at("NOT NULL")) {
                nullable = Some(!self.eat("NOT NULL") && self.eat("NULL"));
            } else if column.default.is_none()
                && let Some(kind) = DefaultKind::ALL.into_iter().find(|kind| self.eat(kind.keyword()))
            {
                column.default = Some((kind, self.expression()?));
            } else if column.comment.is_none() && self.eat("COMMENT") {
                column.comment = Some(self.string("a comment in quotes")?);
            } else if column.codec.is_none() && self.eat("CODEC") {
                column.codec = Some(self.codec()?);
            } else if column.ttl.is_none() && self.eat("TTL") {
                column.ttl = Some(self.expression()?);
            } else if self.eat("PRIMARY KEY") {
                key_columns.push(Expr::column(&column.name));
            } else {
                break;
            }
        }
        self.refuse_after("A column with", UNSUPPORTED_MODIFIERS)?;
        // Without a bracket, they are those of an ALTER that ends with the column.
        if self.is_symbol(1, Symbol::LParen) {
            self.refuse_after("A column with", &["SETTINGS"])?;
        }
        let defaults_to_null = matches!(column.default, Some((DefaultKind::Default, Expr::Literal(Literal::Null))));
        if defaults_to_null && nullable == Some(false) {
            bail!(CANNOT_CONVERT_TYPE, "Column {} is NOT NULL, and cannot have DEFAULT NULL", column.name);
        }
        if let Some(nullable) = nullable {
            let Some(data_type) = column.data_type.filter(|data_type| !data_type.is_nullable()) else {
                let message = format!("NULL and NOT NULL need a type that is not Nullable, in column {}", column.name);
                return Err(Error::new(Code::ILLEGAL_SYNTAX_FOR_DATA_TYPE, message));
            };
            column.data_type = Some(if nullable { data_type.nullable() } else { data_type });
        } else if defaults_to_null {
            column.data_type = column.data_type.map(DataType::nullable);
        }
        Ok(column)
    }

    fn column_type(&mut self, name: &str) -> Result<DataType> {
        self.type_name()?.parse().map_err(|error| {
            // These are column names only when a type follows.
            if is_one_of(name, &["PROJECTION", "CONSTRAINT", "FOREIGN"]) {
                return unsupported(&format!("{} in a table definition", name.to_ascii_uppercase()));
            }
            error
        })
    }

    /// Reads one clause after the columns, if one that was not given yet comes next.
    pub(super) fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        if table.engine.is_none() && self.eat("ENGINE") {
            table.engine = Some(self.engine()?);
        } else if table.partition_by.is_none() && self.eat("PARTITION BY") {
            table.partition_by = Some(self.key()?);
        } else if table.primary_key.is_none() && self.eat("PRIMARY KEY") {
            table.primary_key = Some(self.key()?);
        } else if table.order_by.is_none() && self.eat("ORDER BY") {
            table.order_by = Some(self.key()?);
        } else if table.sample_by.is_none() && self.eat("SAMPLE BY") {
            table.sample_by = Some(self.key()?);
        } else if table.ttl.is_empty() && self.eat("TTL") {
            table.ttl = self.list(Self::ttl_rule)?;
        } else if table.settings.is_empty() && self.eat("SETTINGS") {
            // The clause may hold settings of the statement too.
            let written = self.list(Self::setting)?.into_iter();
            let (others, own): (Vec<_>, _) = written.partition(|setting| settings::exists(&setting.name));
            self.settings.extend(others);
            table.settings = own;
        } else if table.comment.is_none() && self.eat("COMMENT") {
            table.comment = Some(self.string("a comment in quotes")?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn key(&mut self) -> Result<Expr> {
        let key = self.expression()?;
        self.refuse_after("A key with", &["ASC", "DESC"])?;
        Ok(key)
    }

    pub fn engine(&mut self) -> Result<TableEngine> {
        self.eat_symbol(Symbol::Eq);
        let name = self.name("an engine")?;
        let arguments = if self.is_symbol(0, Symbol::LParen) { self.bracketed_expressions()? } else { Vec::new() };
        Ok(TableEngine { name, arguments })
    }
}
