//! `SELECT` and its clauses.

use rafthouse_types::{Code, Error, Result};

use super::cursor::Parser;
use super::lexer::{Symbol, Token};
use super::{Expr, GroupBy, MAX_SUBQUERY_DEPTH, OrderBy, Relation, RelationSource, Select, unsupported};

/// The words that a join can start with.
const JOIN_WORDS: &[&str] = &[
    "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ANY", "ALL", "ASOF", "SEMI", "ANTI", "GLOBAL", "PASTE",
    "NATURAL",
];

const SET_OPERATIONS: &[&str] = &["UNION", "INTERSECT", "EXCEPT"];

impl Parser<'_> {
    pub fn at_select(&mut self) -> bool {
        self.at("SELECT") || self.at("WITH") || self.at_from_clause()
    }

    pub fn at_subquery(&mut self) -> bool {
        self.is_symbol(0, Symbol::LParen) && (self.is_word(1, "SELECT") || self.is_word(1, "WITH"))
    }

    /// A query in brackets.
    pub fn subquery(&mut self) -> Result<Box<Select>> {
        if self.subqueries >= MAX_SUBQUERY_DEPTH {
            let message = format!("Subqueries are nested more than {MAX_SUBQUERY_DEPTH} deep");
            return Err(Error::new(Code::TOO_DEEP_SUBQUERIES, message));
        }
        self.expect_symbol(Symbol::LParen)?;
        self.subqueries += 1;
        let select = self.select()?;
        self.subqueries -= 1;
        self.refuse_after("In a subquery,", &["SETTINGS"])?;
        self.expect_symbol(Symbol::RParen)?;
        Ok(select)
    }

    /// A query up to its `SETTINGS` and `FORMAT`, which belong to the request.
    pub fn select(&mut self) -> Result<Box<Select>> {
        let select = if self.is_symbol(0, Symbol::LParen) { self.subquery()? } else { self.clauses()? };
        self.refuse(SET_OPERATIONS)?;
        Ok(select)
    }

    fn clauses(&mut self) -> Result<Box<Select>> {
        let mut select = Box::<Select>::default();
        if self.eat("WITH") {
            self.refuse_after("WITH", &["RECURSIVE"])?;
            select.with = self.list(Self::with_element)?;
        }
        select.from = self.after("FROM", Self::relation)?;
        self.select_list(&mut select)?;
        if select.from.is_none() {
            select.from = self.after("FROM", Self::relation)?;
        }
        self.row_clauses(&mut select)?;
        self.limit(&mut select)?;
        Ok(select)
    }

    fn with_element(&mut self) -> Result<Expr> {
        let materialized = usize::from(self.is_word(2, "MATERIALIZED"));
        if self.is_word(1, "AS") && self.is_symbol(2 + materialized, Symbol::LParen) {
            return Err(unsupported("WITH name AS (subquery)"));
        }
        match self.aliased_expression()? {
            named @ Expr::Alias(..) => Ok(named),
            _ => Err(self.expected("AS and a name")),
        }
    }

    fn select_list(&mut self, select: &mut Select) -> Result<()> {
        self.expect("SELECT")?;
        self.refuse(&["DISTINCT ON"])?;
        select.distinct = !self.eat_quantifier("ALL") && self.eat_quantifier("DISTINCT");
        if self.at("TOP") && matches!(self.peek(1), Token::Number(_)) {
            return Err(unsupported("SELECT TOP"));
        }
        loop {
            let mut column = self.aliased()?;
            if self.is_free_name(0) && !matches!(column.expr, Expr::Alias(..) | Expr::Asterisk(_)) {
                column = column.named(self.name("an alias")?)?;
            }
            select.columns.push(self.finish(column));
            // A comma may trail.
            if !self.eat_symbol(Symbol::Comma) || self.at_from_clause() || *self.peek(0) == Token::End {
                return Ok(());
            }
        }
    }

    fn relation(&mut self) -> Result<Relation> {
        let source = if self.is_symbol(0, Symbol::LParen) {
            RelationSource::Subquery(self.subquery()?)
        } else if self.is_symbol(1, Symbol::LParen) {
            let name = self.name("a table function")?;
            RelationSource::Function { name, arguments: self.bracketed_expressions()? }
        } else if matches!(self.peek(0), Token::String(_)) {
            return Err(unsupported("Reading a file"));
        } else {
            RelationSource::Table(self.table_name()?)
        };
        let alias = if self.eat("AS") || self.is_free_name(0) { Some(self.name("an alias")?) } else { None };
        self.refuse(&["FINAL", "SAMPLE", "ARRAY JOIN", "LEFT ARRAY JOIN", "INNER ARRAY JOIN"])?;
        if self.is_symbol(0, Symbol::Comma) || JOIN_WORDS.iter().any(|word| self.at(word)) {
            return Err(unsupported("JOIN"));
        }
        Ok(Relation { source, alias })
    }

    /// `(a, b)`, with any number of expressions.
    pub fn bracketed_expressions(&mut self) -> Result<Vec<Expr>> {
        if self.at_subquery() {
            return Ok(vec![self.expression()?]);
        }
        self.expect_symbol(Symbol::LParen)?;
        let trees = self.arguments_until(Symbol::RParen)?;
        Ok(trees.into_iter().map(|tree| self.finish(tree)).collect())
    }

    fn row_clauses(&mut self, select: &mut Select) -> Result<()> {
        self.refuse(&["PREWHERE", "ARRAY JOIN", "LEFT ARRAY JOIN"])?;
        select.filter = self.after("WHERE", Self::aliased_expression)?;
        select.group_by = self.after("GROUP BY", Self::group_by)?;
        self.refuse(&["WITH ROLLUP", "WITH CUBE", "WITH TOTALS"])?;
        select.having = self.after("HAVING", Self::aliased_expression)?;
        self.refuse(&["WINDOW", "QUALIFY"])?;
        select.order_by = self.after("ORDER BY", Self::order_by)?.unwrap_or_default();
        Ok(())
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        self.refuse(&["GROUPING SETS"])?;
        if self.is_symbol(1, Symbol::LParen) {
            self.refuse(&["ROLLUP", "CUBE"])?;
        }
        if self.eat("ALL") { Ok(GroupBy::All) } else { self.list(Self::aliased_expression).map(GroupBy::Keys) }
    }

    fn order_by(&mut self) -> Result<Vec<OrderBy>> {
        if self.at("ALL") && !self.is_symbol(1, Symbol::Comma) {
            self.take();
            return Ok(vec![self.direction(None)?]);
        }
        self.list(|parser| {
            let key = parser.aliased_expression()?;
            parser.direction(Some(key))
        })
    }

    fn direction(&mut self, key: Option<Expr>) -> Result<OrderBy> {
        let descending = !self.eat_any(&["ASC", "ASCENDING"]) && self.eat_any(&["DESC", "DESCENDING"]);
        let nulls_first = !self.eat("NULLS LAST") && self.eat("NULLS FIRST");
        self.refuse(&["COLLATE", "WITH FILL", "INTERPOLATE"])?;
        Ok(OrderBy { key, descending, nulls_first })
    }

    fn limit(&mut self, select: &mut Select) -> Result<()> {
        select.limit = self.after("LIMIT", Self::aliased_expression)?;
        if select.limit.is_some() && self.eat_symbol(Symbol::Comma) {
            select.offset = select.limit.replace(self.aliased_expression()?);
        } else if self.eat("OFFSET") {
            select.offset = Some(self.aliased_expression()?);
            self.eat_any(&["ROW", "ROWS"]);
        }
        self.refuse_after("LIMIT", &["BY", "WITH TIES"])?;
        self.refuse(&["FETCH"])
    }
}
