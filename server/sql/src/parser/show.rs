//! `SHOW`, `DESCRIBE`, `EXISTS` and `EXPLAIN`, each after its first word.

use rafthouse_types::{Result, bail};

use super::cursor::Parser;
use super::ddl::UNSUPPORTED_OBJECTS;
use super::lexer::Symbol;
use super::{Described, ExplainKind, Listed, Pattern, Show, Statement, TableKind, TableName, unsupported};

impl Parser<'_> {
    pub fn show(&mut self) -> Result<Statement> {
        if self.eat("PROCESSLIST") {
            return Ok(Statement::ShowProcesslist);
        }
        // `SHOW TABLE t` and `SHOW DATABASE d` are short for `SHOW CREATE`.
        if self.eat("CREATE") || ["TABLE", "VIEW", "DATABASE"].iter().any(|kind| self.at(kind)) {
            if self.eat_kind("DATABASE") {
                return self.name("a database name").map(Statement::ShowCreateDatabase);
            }
            return self.kind_and_name("SHOW CREATE").map(|(kind, name)| Statement::ShowCreateTable(kind, name));
        }
        let (listed, pattern) = (self.listed()?, self.pattern()?);
        let (filter, limit) = (self.after("WHERE", Self::expression)?, self.after("LIMIT", Self::expression)?);
        Ok(Statement::Show(Box::new(Show { listed, pattern, filter, limit })))
    }

    fn listed(&mut self) -> Result<Listed> {
        self.refuse_after("SHOW", &["SETTINGS PROFILES"])?;
        let full = self.eat("FULL");
        let temporary = self.eat("TEMPORARY TABLES");
        Ok(if temporary || self.eat("TABLES") {
            Listed::Tables { full, temporary, database: self.in_database()? }
        } else if self.eat_any(&["COLUMNS FROM", "COLUMNS IN", "FIELDS FROM", "FIELDS IN"]) {
            let mut table = self.table_name()?;
            if table.database.is_none() {
                table.database = self.in_database()?;
            }
            Listed::Columns { full, table }
        } else if full {
            return Err(self.expected("TABLES or COLUMNS FROM"));
        } else if self.eat("DATABASES") {
            Listed::Databases
        } else if self.eat("SETTINGS") {
            Listed::Settings { changed: false }
        } else if self.eat("CHANGED SETTINGS") {
            Listed::Settings { changed: true }
        } else if self.eat("SETTING") {
            Listed::Setting(self.name("the name of a setting")?)
        } else if self.eat("FUNCTIONS") {
            Listed::Functions
        } else if self.eat("ENGINES") {
            Listed::Engines
        } else if self.eat("CLUSTERS") {
            Listed::Clusters
        } else {
            return Err(self.other_of_family("SHOW", "TABLES, DATABASES, COLUMNS, SETTINGS or CREATE"));
        })
    }

    fn in_database(&mut self) -> Result<Option<String>> {
        self.eat_any(&["FROM", "IN"]).then(|| self.name("a database name")).transpose()
    }

    fn pattern(&mut self) -> Result<Option<Pattern>> {
        let negated = self.eat("NOT");
        let any_case = self.eat("ILIKE");
        if any_case || self.eat("LIKE") {
            return Ok(Some(Pattern { negated, any_case, text: self.string("a pattern in quotes")? }));
        }
        if negated { Err(self.expected("LIKE or ILIKE")) } else { Ok(None) }
    }

    fn kind_and_name(&mut self, statement: &str) -> Result<(TableKind, TableName)> {
        let kind = self.table_kind();
        if kind.is_none() && self.is_free_name(1) {
            self.refuse_after(statement, UNSUPPORTED_OBJECTS)?;
        }
        Ok((kind.unwrap_or(TableKind::Any), self.table_name()?))
    }

    pub fn describe(&mut self) -> Result<Described> {
        if self.is_symbol(1, Symbol::LParen) || self.is_word(1, "SELECT") {
            self.eat("TABLE");
        }
        self.eat_kind("TABLE");
        if self.at("SELECT") || self.at("WITH") || self.is_symbol(0, Symbol::LParen) {
            self.select().map(Described::Query)
        } else if let Some(query) = self.view_function()? {
            Ok(Described::Query(query))
        } else if self.is_symbol(1, Symbol::LParen) {
            Ok(Described::Function { name: self.name("a table function")?, arguments: self.bracketed_expressions()? })
        } else {
            self.table_name().map(Described::Table)
        }
    }

    pub fn exists(&mut self) -> Result<Statement> {
        if self.eat_kind("DATABASE") {
            return self.name("a database name").map(Statement::ExistsDatabase);
        }
        self.kind_and_name("EXISTS").map(|(kind, name)| Statement::ExistsTable(kind, name))
    }

    pub fn explain(&mut self) -> Result<Statement> {
        self.refuse_after("EXPLAIN", &["AST", "QUERY TREE", "ESTIMATE", "ANALYZE", "TABLE OVERRIDE"])?;
        let kinds = [("SYNTAX", ExplainKind::Syntax), ("PIPELINE", ExplainKind::Pipeline), ("PLAN", ExplainKind::Plan)];
        let mut kind = kinds.into_iter().find(|(word, _)| self.eat(word)).map_or(ExplainKind::Plan, |(_, kind)| kind);
        if kind == ExplainKind::Plan && self.at("indexes") {
            kind = match &*self.setting()?.text() {
                "0" => ExplainKind::Plan,
                "1" => ExplainKind::Indexes,
                other => bail!(INVALID_SETTING_VALUE, "The EXPLAIN option indexes must be 0 or 1, not {other}"),
            };
            self.eat_symbol(Symbol::Comma);
        }
        if self.is_symbol(1, Symbol::Eq) {
            return Err(unsupported(&format!("The EXPLAIN option {}", self.name("an option")?)));
        }
        if !(self.at_select() || self.is_symbol(0, Symbol::LParen)) && self.word(0).is_some() {
            bail!(INCORRECT_QUERY, "Only a SELECT can be explained");
        }
        Ok(Statement::Explain(kind, self.select()?))
    }
}
