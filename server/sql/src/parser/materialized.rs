//! `CREATE MATERIALIZED VIEW`, after its name.

use rafthouse_types::{Result, bail};

use super::cursor::Parser;
use super::lexer::Symbol;
use super::{CreateTable, Materialized, TableSource};

impl Parser<'_> {
    pub(super) fn materialized_view(&mut self, view: &mut CreateTable) -> Result<()> {
        self.refuse_after("A materialized view with", &["REFRESH", "UUID", "TO INNER UUID"])?;
        let to = self.after("TO", Self::table_name)?;
        if self.eat_symbol(Symbol::LParen) {
            self.table_elements(view)?;
        }
        while self.table_clause(view)? {}
        let populate = self.eat("POPULATE");
        if !populate {
            self.eat("EMPTY");
        }
        if to.is_some() && !view.engine_clauses("").is_empty() {
            bail!(SYNTAX_ERROR, "A materialized view has either TO or an ENGINE with its keys and settings");
        }
        self.refuse_after("A materialized view with", &["DEFINER", "SQL SECURITY"])?;
        if view.comment.is_none() {
            view.comment = self.comment()?;
        }
        self.expect("AS")?;
        view.source = Some(TableSource::Materialized(Materialized { query: self.stored_query()?, to, populate }));
        Ok(())
    }
}
