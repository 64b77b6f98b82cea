//! `DROP`, `RENAME`, `EXCHANGE`, `TRUNCATE` and `OPTIMIZE`, each after its first word.

use rafthouse_types::{Error, Result};

use super::cursor::Parser;
use super::lexer::Token;
use super::{
    DropDatabase, DropTable, Expr, Optimize, Partition, RenameDatabase, RenameTables, Renaming, Statement, TableKind,
    Truncate,
};

/// What ClickHouse can create and drop, besides tables, views and databases.
pub(super) const UNSUPPORTED_OBJECTS: &[&str] = &[
    "DICTIONARY",
    "FUNCTION",
    "LIVE VIEW",
    "NAMED COLLECTION",
    "POLICY",
    "PROFILE",
    "QUOTA",
    "RESOURCE",
    "ROLE",
    "ROW POLICY",
    "SETTINGS PROFILE",
    "TEMPORARY VIEW",
    "UNIQUE INDEX",
    "USER",
    "WINDOW VIEW",
    "WORKLOAD",
];

impl Parser<'_> {
    /// The error for what follows `verb` and is no table, view or database.
    pub fn unknown_object(&mut self, verb: &str) -> Error {
        self.refuse_after(verb, UNSUPPORTED_OBJECTS).err().unwrap_or_else(|| self.expected("TABLE, VIEW or DATABASE"))
    }

    /// Consumes the words that may stand before a table's name.
    pub fn table_kind(&mut self) -> Option<TableKind> {
        if self.eat("TEMPORARY TABLE") {
            Some(TableKind::Temporary)
        } else if self.eat_kind("VIEW") {
            Some(TableKind::View)
        } else {
            self.eat_kind("TABLE").then_some(TableKind::Any)
        }
    }

    pub fn drop_object(&mut self) -> Result<Statement> {
        if self.eat("CLUSTER") {
            return self.drop_cluster().map(Statement::Cluster);
        }
        if self.eat("INDEX") {
            return self.drop_index();
        }
        if self.eat("DATABASE") {
            let if_exists = self.eat("IF EXISTS");
            self.refuse_after("DROP", &["IF EMPTY"])?;
            let (name, cluster) = (self.name("a database name")?, self.on_cluster()?);
            return Ok(Statement::DropDatabase(DropDatabase { name, if_exists, cluster, sync: self.sync() }));
        }
        let kind = self.table_kind().ok_or_else(|| self.unknown_object("DROP"))?;
        let if_exists = self.eat("IF EXISTS");
        self.refuse_after("DROP", &["IF EMPTY"])?;
        let (names, cluster) = (self.list(Self::table_name)?, self.on_cluster()?);
        Ok(Statement::DropTable(DropTable { kind, names, if_exists, cluster, sync: self.sync() }))
    }

    fn sync(&mut self) -> bool {
        self.eat_any(&["SYNC", "NO DELAY"])
    }

    pub fn rename(&mut self) -> Result<Statement> {
        if !self.eat_kind("DATABASE") {
            self.refuse_after("RENAME", &["DICTIONARY"])?;
            self.eat_kind("TABLE");
            return self.renamings(false);
        }
        let (if_exists, from) = (self.eat("IF EXISTS"), self.name("a database name")?);
        self.expect("TO")?;
        let (to, cluster) = (self.name("a database name")?, self.on_cluster()?);
        Ok(Statement::RenameDatabase(RenameDatabase { from, to, if_exists, cluster }))
    }

    pub fn exchange(&mut self) -> Result<Statement> {
        self.refuse_after("EXCHANGE", &["DICTIONARIES"])?;
        self.expect("TABLES")?;
        self.renamings(true)
    }

    fn renamings(&mut self, exchange: bool) -> Result<Statement> {
        let renamings = self.list(|parser| {
            let (if_exists, from) = (!exchange && parser.eat("IF EXISTS"), parser.table_name()?);
            parser.expect(if exchange { "AND" } else { "TO" })?;
            Ok(Renaming { from, to: parser.table_name()?, if_exists })
        })?;
        Ok(Statement::RenameTables(RenameTables { exchange, renamings, cluster: self.on_cluster()? }))
    }

    pub fn truncate(&mut self) -> Result<Truncate> {
        self.refuse_after("TRUNCATE", &["DATABASE", "ALL TABLES", "TABLES FROM"])?;
        let kind = self.table_kind().unwrap_or(TableKind::Any);
        let (if_exists, name, cluster) = (self.eat("IF EXISTS"), self.table_name()?, self.on_cluster()?);
        // The rows are gone when the statement returns, with this word or without.
        self.sync();
        Ok(Truncate { kind, name, if_exists, cluster })
    }

    /// After the word `PARTITION`.
    pub fn partition(&mut self) -> Result<Partition> {
        match matches!(self.peek(1), Token::String(_)) && self.eat("ID") {
            true => self.string("a partition id in quotes").map(Partition::Id),
            false => self.expression().map(Partition::Value),
        }
    }

    pub fn optimize(&mut self) -> Result<Optimize> {
        self.expect("TABLE")?;
        let (table, cluster) = (self.table_name()?, self.on_cluster()?);
        self.refuse_after("OPTIMIZE", &["PARTITION ALL"])?;
        let partition = self.after("PARTITION", Self::partition)?;
        let is_final = self.eat_any(&["FINAL", "FORCE"]);
        let column = |parser: &mut Self| match parser.expression()? {
            column @ (Expr::Identifier(_) | Expr::Asterisk(_)) => Ok(column),
            _ => Err(parser.expected("only columns after BY")),
        };
        let deduplicate =
            self.after("DEDUPLICATE", |parser| Ok(parser.after("BY", |it| it.list(column))?.unwrap_or_default()))?;
        self.refuse_after("OPTIMIZE", &["CLEANUP", "DRY RUN"])?;
        Ok(Optimize { table, cluster, partition, is_final, deduplicate })
    }
}
