//! A statement's first word, `INSERT`, `SET` and `SYSTEM`, and the clauses that end any statement.

use rafthouse_types::{Error, Result};

use super::cursor::Parser;
use super::lexer::{Symbol, Token};
use super::{
    Assignment, CreateMode, Insert, InsertColumns, InsertSource, InsertTarget, KillMode, Literal, Parsed, Setting,
    Statement, SyncReplica, TableName, unsupported,
};
use crate::settings::map_text;

const UNSUPPORTED_STATEMENTS: &[&str] =
    &["BACKUP", "BEGIN", "COMMIT", "GRANT", "MOVE", "RESTORE", "REVOKE", "ROLLBACK", "UNDROP", "UPDATE", "WATCH"];

impl Parser<'_> {
    pub fn request(mut self) -> Result<Parsed> {
        let statement = self.statement()?;
        let mut format = None;
        if !matches!(statement, Statement::Insert(Insert { source: InsertSource::Data { .. }, .. })) {
            self.settings_clause()?;
            self.refuse(&["INTO OUTFILE"])?;
            format = self.after("FORMAT", |parser| parser.name("the name of a format"))?;
            self.settings_clause()?;
            self.end()?;
        }
        Ok(Parsed { statement, format, settings: self.settings })
    }

    pub fn end(&mut self) -> Result<()> {
        let mut expected = "the next clause or the end of the statement";
        while self.eat_symbol(Symbol::SemiColon) {
            expected = "nothing after ';' (a request holds one statement)";
        }
        if *self.peek(0) == Token::End { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.eat("INSERT") {
            self.insert().map(Statement::Insert)
        } else if self.at_select() || self.is_symbol(0, Symbol::LParen) {
            self.select().map(Statement::Select)
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat("ALTER") {
            self.alter().map(Statement::Alter)
        } else if self.eat("DELETE") {
            self.delete().map(Statement::Delete)
        } else if self.eat("REPLACE") {
            self.create_table_or_view(CreateMode::Replace)
        } else if self.eat("RENAME") {
            self.rename()
        } else if self.eat("EXCHANGE") {
            self.exchange()
        } else if self.eat("CHECK") {
            self.check().map(Statement::Check)
        } else if self.eat("DETACH") {
            self.detach().map(Statement::DetachTable)
        } else if self.eat("ATTACH") {
            self.attach().map(Statement::AttachTable)
        } else if self.eat("TRUNCATE") {
            self.truncate().map(Statement::Truncate)
        } else if self.eat("EXPLAIN") {
            self.explain()
        } else if self.eat("DROP") {
            self.drop_object()
        } else if self.eat("OPTIMIZE") {
            self.optimize().map(Statement::Optimize)
        } else if self.eat("SYSTEM") {
            self.system()
        } else if self.eat("SET") {
            self.refuse_after("SET", &["ROLE", "DEFAULT ROLE"])?;
            self.list(Self::assignment).map(Statement::Set)
        } else if self.eat("USE") {
            self.eat_kind("DATABASE");
            self.name("a database name").map(Statement::Use)
        } else if self.eat("KILL") {
            self.kill()
        } else if self.eat("SHOW") {
            self.show()
        } else if self.eat_any(&["DESCRIBE", "DESC"]) {
            self.describe().map(Statement::Describe)
        } else if self.eat("EXISTS") {
            self.exists()
        } else {
            self.refuse(UNSUPPORTED_STATEMENTS)?;
            Err(self.expected("SELECT, INSERT, CREATE, DROP, SHOW or another statement"))
        }
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        let first = self.name("a table name")?;
        if self.eat_symbol(Symbol::Period) {
            return Ok(TableName { database: Some(first), table: self.name("a table name")? });
        }
        Ok(TableName { database: None, table: first })
    }

    /// Consumes a keyword that may stand before a name, unless it is that name.
    pub fn eat_kind(&mut self, keyword: &str) -> bool {
        let before_name = self.at(keyword) && matches!(self.peek(1), Token::Word(_) | Token::Quoted(_));
        before_name
            && !["VALUES", "FORMAT", "SELECT", "SETTINGS"].iter().any(|word| self.is_word(1, word))
            && self.eat(keyword)
    }

    pub fn on_cluster(&mut self) -> Result<Option<String>> {
        self.after("ON CLUSTER", |parser| parser.name_or_string("a cluster name"))
    }

    pub fn settings_clause(&mut self) -> Result<()> {
        let settings = self.after("SETTINGS", |parser| parser.list(Self::setting))?;
        self.settings.extend(settings.into_iter().flatten());
        Ok(())
    }

    /// A name alone turns the setting on.
    pub fn setting(&mut self) -> Result<Setting> {
        let name = self.name("the name of a setting")?;
        if !self.eat_symbol(Symbol::Eq) {
            return Ok(Setting { name, value: Literal::Bool(true) });
        }
        self.refuse_after("A setting's", &["DEFAULT"])?;
        if self.is_symbol(0, Symbol::LBrace) && self.word(1).is_none() {
            return Ok(Setting { name, value: Literal::String(map_text(&self.string_map()?).into()) });
        }
        match self.signed_number().or_else(|| self.literal()).or_else(|| self.parameter_literal()) {
            Some(value) => Ok(Setting { name, value }),
            None => Err(self.expected("a number or a string in quotes")),
        }
    }

    pub fn string_map(&mut self) -> Result<Vec<(String, String)>> {
        self.expect_symbol(Symbol::LBrace)?;
        if self.eat_symbol(Symbol::RBrace) {
            return Ok(Vec::new());
        }
        let entries = self.list(|parser| {
            let key = parser.string("a key in quotes")?;
            parser.expect_symbol(Symbol::Colon)?;
            Ok((key, parser.string("a value in quotes")?))
        })?;
        self.expect_symbol(Symbol::RBrace).map(|()| entries)
    }

    fn assignment(&mut self) -> Result<Assignment> {
        if self.is_symbol(1, Symbol::Eq) && self.is_word(2, "DEFAULT") {
            let name = self.name("the name of a setting")?;
            self.expect_symbol(Symbol::Eq)?;
            return self.expect("DEFAULT").map(|()| Assignment { name, value: None });
        }
        self.setting().map(|Setting { name, value }| Assignment { name, value: Some(value) })
    }

    fn insert(&mut self) -> Result<Insert> {
        self.expect("INTO")?;
        self.eat_kind("TABLE");
        let target = match self.eat_kind("FUNCTION") {
            true => InsertTarget::Function {
                name: self.name("a table function")?,
                arguments: self.bracketed_expressions()?,
            },
            false => InsertTarget::Table(self.table_name()?),
        };
        let columns = match !self.at_subquery() && self.eat_symbol(Symbol::LParen) {
            true => self.insert_columns()?,
            false => InsertColumns::AllExcept(Vec::new()),
        };
        self.refuse_after("INSERT with", &["PARTITION BY"])?;
        self.refuse(&["FROM INFILE"])?;
        self.settings_clause()?;
        let source = if self.eat("VALUES") {
            InsertSource::Data { format: "Values".to_owned(), offset: self.consumed() }
        } else if self.eat("FORMAT") {
            InsertSource::Data { format: self.name("the name of a format")?, offset: self.data_offset()? }
        } else if self.at_select() || self.at_subquery() {
            InsertSource::Select(self.select()?)
        } else {
            return Err(self.expected("VALUES, FORMAT or SELECT"));
        };
        Ok(Insert { target, columns, source })
    }

    fn insert_columns(&mut self) -> Result<InsertColumns> {
        let columns = if !self.eat_symbol(Symbol::Mul) {
            InsertColumns::Listed(self.list(Self::column_name)?)
        } else if !self.eat("EXCEPT") {
            InsertColumns::AllExcept(Vec::new())
        } else if self.eat_symbol(Symbol::LParen) {
            let names = self.list(Self::column_name)?;
            self.expect_symbol(Symbol::RParen)?;
            InsertColumns::AllExcept(names)
        } else {
            InsertColumns::AllExcept(vec![self.column_name()?])
        };
        self.expect_symbol(Symbol::RParen)?;
        Ok(columns)
    }

    /// An element of a Nested column needs no quotes around its dot.
    pub fn column_name(&mut self) -> Result<String> {
        let mut name = self.name("a column name")?;
        while self.eat_symbol(Symbol::Period) {
            name.push('.');
            name += &self.name("a column name")?;
        }
        Ok(name)
    }

    /// The data starts after the blanks and the one line break that follow the format's name: in a binary format, or
    /// with an empty first field, any further white space is data.
    fn data_offset(&mut self) -> Result<usize> {
        let mut offset = self.consumed();
        if self.input.get(offset) == Some(&b';') {
            return Err(self.expected("the data, with no ';' before it"));
        }
        let blanks = self.input[offset..].iter().take(super::LOOKAHEAD - 2);
        offset += blanks.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0C')).count();
        for line_break in [b'\r', b'\n'] {
            offset += usize::from(self.input.get(offset) == Some(&line_break));
        }
        Ok(offset)
    }

    /// Refuses a statement of a large family by its first words.
    pub fn other_of_family(&mut self, family: &str, expected: &str) -> Error {
        let words: Vec<_> = (0..2).map_while(|ahead| self.word(ahead).map(str::to_ascii_uppercase)).collect();
        if words.is_empty() { self.expected(expected) } else { unsupported(&format!("{family} {}", words.join(" "))) }
    }

    fn kill(&mut self) -> Result<Statement> {
        let statement = if self.eat("QUERY") {
            Statement::KillQuery
        } else if self.eat("MUTATION") {
            Statement::KillMutation
        } else {
            return Err(self.other_of_family("KILL", "QUERY or MUTATION"));
        };
        self.refuse_after("KILL ...", &["ON CLUSTER"])?;
        self.expect("WHERE")?;
        let condition = self.expression()?;
        let mode = KillMode::ALL.into_iter().find(|mode| self.eat(mode.keyword()));
        Ok(statement(condition, mode.unwrap_or(KillMode::Async)))
    }

    fn system(&mut self) -> Result<Statement> {
        if self.eat("FLUSH DISTRIBUTED") {
            return self.table_name().map(Statement::FlushDistributed);
        }
        if self.eat("FLUSH LOGS") {
            self.eat("query_log");
            return Ok(Statement::FlushLogs);
        }
        if let Some(switch) = self.switch_merges()? {
            return Ok(Statement::SwitchMerges(switch));
        }
        if !self.eat("SYNC REPLICA") {
            return Err(self.other_of_family("SYSTEM", "SYNC REPLICA"));
        }
        let (cluster, table) = (self.on_cluster()?, self.table_name()?);
        let cluster = if cluster.is_some() { cluster } else { self.on_cluster()? };
        self.refuse_after("SYSTEM SYNC REPLICA", &["STRICT", "LIGHTWEIGHT", "PULL", "IF EXISTS"])?;
        Ok(Statement::SyncReplica(SyncReplica { table, cluster }))
    }
}
