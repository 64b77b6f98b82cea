//! `SELECT`, its set operations, and its clauses other than `FROM`.

use rafthouse_types::{Result, bail};

use super::cursor::{Parser, is_one_of};
use super::lexer::{Symbol, Token};
use super::{
    Cte, Expr, Fill, GroupBy, LimitBy, Literal, MAX_SUBQUERY_DEPTH, OrderBy, Select, SetOperation, SetOperator,
    SimpleSelect, Subtotals,
};

impl Parser<'_> {
    pub fn at_select(&mut self) -> bool {
        self.at("SELECT") || self.at("WITH") || self.at_from_clause()
    }

    pub fn at_subquery(&mut self) -> bool {
        self.is_subquery(0)
    }

    pub fn is_subquery(&mut self, ahead: usize) -> bool {
        self.is_symbol(ahead, Symbol::LParen) && (self.is_word(ahead + 1, "SELECT") || self.is_word(ahead + 1, "WITH"))
    }

    /// A query in brackets.
    pub fn subquery(&mut self) -> Result<Box<Select>> {
        self.expect_symbol(Symbol::LParen)?;
        let select = self.nested(Self::select)?;
        self.expect_symbol(Symbol::RParen)?;
        Ok(select)
    }

    pub fn nested<T>(&mut self, query: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.subqueries >= MAX_SUBQUERY_DEPTH {
            bail!(TOO_DEEP_SUBQUERIES, "Subqueries are nested more than {MAX_SUBQUERY_DEPTH} deep");
        }
        self.subqueries += 1;
        let query = query(self)?;
        self.subqueries -= 1;
        Ok(query)
    }

    /// A query up to its `FORMAT`, which belongs to the request.
    pub fn select(&mut self) -> Result<Box<Select>> {
        let first = self.set_operand()?;
        self.set_operations(first).map(Box::new)
    }

    /// The rest of a query that starts with `first`. `INTERSECT` binds more tightly than the other two.
    pub fn set_operations(&mut self, first: Select) -> Result<Select> {
        let (first, mut rest) = (self.intersections(first)?, Vec::new());
        while let Some(operator) = self.set_operator(&[SetOperation::Union, SetOperation::Except]) {
            let operand = self.set_operand()?;
            rest.push((operator, self.intersections(operand)?));
        }
        Ok(compound(first, rest))
    }

    fn intersections(&mut self, first: Select) -> Result<Select> {
        let mut rest = Vec::new();
        while let Some(operator) = self.set_operator(&[SetOperation::Intersect]) {
            rest.push((operator, self.set_operand()?));
        }
        Ok(compound(first, rest))
    }

    pub fn at_set_operator(&mut self) -> bool {
        self.word(0).is_some_and(|word| is_one_of(word, &["UNION", "INTERSECT", "EXCEPT"]))
    }

    fn set_operator(&mut self, operations: &[SetOperation]) -> Option<SetOperator> {
        let operation = *operations.iter().find(|operation| self.eat(operation.keyword()))?;
        let distinct = if self.eat("ALL") { Some(false) } else { self.eat("DISTINCT").then_some(true) };
        Some(SetOperator { operation, distinct })
    }

    fn set_operand(&mut self) -> Result<Select> {
        if self.is_symbol(0, Symbol::LParen) { Ok(*self.subquery()?) } else { self.clauses().map(Select::Simple) }
    }

    fn clauses(&mut self) -> Result<Box<SimpleSelect>> {
        let mut select = Box::<SimpleSelect>::default();
        if self.eat("WITH") {
            self.refuse_after("WITH", &["RECURSIVE"])?;
            self.list(|parser| parser.with_element(&mut select))?;
        }
        self.tables(&mut select)?;
        self.select_list(&mut select)?;
        if select.from.is_none() {
            self.tables(&mut select)?;
        }
        self.row_clauses(&mut select)?;
        self.ordering(&mut select)?;
        self.limits(&mut select)?;
        self.own_settings(&mut select)?;
        Ok(select)
    }

    fn with_element(&mut self, select: &mut SimpleSelect) -> Result<()> {
        if !self.at_cte() {
            select.with.push(self.named_expression()?);
            return Ok(());
        }
        let (name, columns) = (self.name("a name")?, self.column_names()?);
        self.expect("AS")?;
        self.refuse_after("WITH name AS", &["MATERIALIZED"])?;
        select.ctes.push(Cte { name, columns, query: *self.subquery()? });
        Ok(())
    }

    pub fn named_expression(&mut self) -> Result<Expr> {
        match self.aliased_expression()? {
            named @ Expr::Alias(..) => Ok(named),
            _ => Err(self.expected("AS and a name")),
        }
    }

    /// Whether `name [(column, ...)] AS (` comes next.
    fn at_cte(&mut self) -> bool {
        let mut ahead = 1;
        if self.is_symbol(1, Symbol::LParen) {
            ahead += 1;
            while matches!(self.peek(ahead), Token::Word(_) | Token::Quoted(_) | Token::Symbol(Symbol::Comma)) {
                ahead += 1;
            }
            ahead += 1;
        }
        let materialized = usize::from(self.is_word(ahead + 1, "MATERIALIZED"));
        self.is_word(ahead, "AS") && self.is_symbol(ahead + 1 + materialized, Symbol::LParen)
    }

    /// Whether a name comes next that is an alias without `AS`. `COMMENT 'text'` may follow a view's query.
    pub fn at_bare_alias(&mut self) -> bool {
        self.is_free_name(0) && !self.at("ELSE") && !(self.at("COMMENT") && matches!(self.peek(1), Token::String(_)))
    }

    fn select_list(&mut self, select: &mut SimpleSelect) -> Result<()> {
        self.expect("SELECT")?;
        if self.eat("DISTINCT ON") {
            let keys = self.bracketed_list(Self::aliased_expression)?;
            select.limit_by = Some(LimitBy { limit: Expr::Literal(Literal::UInt(1)), offset: None, keys });
        } else {
            select.distinct = !self.eat_quantifier("ALL") && self.eat_quantifier("DISTINCT");
        }
        if self.at("TOP") && matches!(self.peek(1), Token::Number(_)) {
            self.take();
            select.limit = self.signed_number().map(Expr::Literal);
            select.with_ties = self.eat("WITH TIES");
        }
        loop {
            let mut column = self.aliased()?;
            if self.at_bare_alias() && !matches!(column.expr, Expr::Alias(..) | Expr::Asterisk(_)) {
                column = column.named(self.name("an alias")?)?;
            }
            select.columns.push(self.finish(column));
            // A comma may trail.
            if !self.eat_symbol(Symbol::Comma) || self.at_from_clause() || *self.peek(0) == Token::End {
                return Ok(());
            }
        }
    }

    fn row_clauses(&mut self, select: &mut SimpleSelect) -> Result<()> {
        select.prewhere = self.after("PREWHERE", Self::aliased_expression)?;
        select.filter = self.after("WHERE", Self::aliased_expression)?;
        if self.eat("GROUP BY") {
            self.group_by(select)?;
        }
        select.with_totals = self.eat("WITH TOTALS");
        select.having = self.after("HAVING", Self::aliased_expression)?;
        select.windows = self.after("WINDOW", |parser| parser.list(Self::named_window))?.unwrap_or_default();
        select.qualify = self.after("QUALIFY", Self::aliased_expression)?;
        Ok(())
    }

    fn group_by(&mut self, select: &mut SimpleSelect) -> Result<()> {
        if self.eat("GROUPING SETS") {
            let set = |parser: &mut Self| Ok(parser.aliased_expression()?.key_elements().to_vec());
            select.group_by = Some(GroupBy::Sets(self.bracketed_list(set)?));
            return Ok(());
        }
        if self.is_symbol(1, Symbol::LParen)
            && let Some(subtotals) = self.subtotals("")
        {
            select.subtotals = Some(subtotals);
            select.group_by = Some(GroupBy::Keys(self.bracketed_list(Self::aliased_expression)?));
            return Ok(());
        }
        let keys = if self.eat("ALL") { GroupBy::All } else { GroupBy::Keys(self.list(Self::aliased_expression)?) };
        (select.group_by, select.subtotals) = (Some(keys), self.subtotals("WITH "));
        Ok(())
    }

    fn subtotals(&mut self, before: &str) -> Option<Subtotals> {
        [Subtotals::Rollup, Subtotals::Cube].into_iter().find(|kind| self.eat(&format!("{before}{}", kind.keyword())))
    }

    fn ordering(&mut self, select: &mut SimpleSelect) -> Result<()> {
        if !self.eat("ORDER BY") {
            return Ok(());
        }
        if self.at("ALL") && !self.is_symbol(1, Symbol::Comma) {
            self.take();
            select.order_by = vec![self.direction(None)?];
            return Ok(());
        }
        select.order_by = self.list(Self::filled_key)?;
        if select.order_by.iter().any(|key| key.fill.is_some()) && self.eat("INTERPOLATE") {
            let column = |parser: &mut Self| Ok((parser.name("a column")?, parser.after("AS", Self::expression)?));
            let has_list = self.is_symbol(0, Symbol::LParen);
            select.interpolate = Some(if has_list { self.bracketed_list(column)? } else { Vec::new() });
        }
        Ok(())
    }

    pub fn sort_key(&mut self) -> Result<OrderBy> {
        let key = self.aliased_expression()?;
        self.direction(Some(key))
    }

    fn filled_key(&mut self) -> Result<OrderBy> {
        let mut key = self.sort_key()?;
        if self.eat("WITH FILL") {
            let mut part = |keyword| self.after(keyword, Self::expression);
            key.fill = Some(Box::new(Fill { from: part("FROM")?, to: part("TO")?, step: part("STEP")? }));
            self.refuse(&["STALENESS"])?;
        }
        Ok(key)
    }

    fn direction(&mut self, key: Option<Expr>) -> Result<OrderBy> {
        let descending = !self.eat_any(&["ASC", "ASCENDING"]) && self.eat_any(&["DESC", "DESCENDING"]);
        let nulls_first = if self.eat("NULLS LAST") { Some(false) } else { self.eat("NULLS FIRST").then_some(true) };
        self.refuse(&["COLLATE"])?;
        Ok(OrderBy { key, descending, nulls_first, fill: None })
    }

    fn limits(&mut self, select: &mut SimpleSelect) -> Result<()> {
        // `TOP` has been read.
        if select.limit.is_some() {
            return Ok(());
        }
        self.limit(select)?;
        if select.limit_by.is_none()
            && let Some(limit) = select.limit.take_if(|_| self.eat("BY"))
        {
            let keys = if self.eat("ALL") { Vec::new() } else { self.list(Self::aliased_expression)? };
            select.limit_by = Some(LimitBy { limit, offset: select.offset.take(), keys });
            self.limit(select)?;
        }
        if select.limit.is_some() {
            select.with_ties = self.eat("WITH TIES");
        } else if self.eat_any(&["FETCH FIRST", "FETCH NEXT"]) {
            select.limit = Some(self.expression()?);
            self.eat_any(&["ROW", "ROWS"]);
            select.with_ties = self.eat("WITH TIES");
            if !select.with_ties {
                self.expect("ONLY")?;
            }
        }
        Ok(())
    }

    fn limit(&mut self, select: &mut SimpleSelect) -> Result<()> {
        select.limit = self.after("LIMIT", Self::aliased_expression)?;
        if select.limit.is_some() && self.eat_symbol(Symbol::Comma) {
            select.offset = select.limit.replace(self.aliased_expression()?);
        } else if self.eat("OFFSET") {
            select.offset = Some(self.aliased_expression()?);
            self.eat_any(&["ROW", "ROWS"]);
        }
        Ok(())
    }

    /// The settings that end a statement are the request's. They also stay in the tree, for a view to keep, except
    /// for the two that would then act twice.
    fn own_settings(&mut self, select: &mut SimpleSelect) -> Result<()> {
        select.settings = self.after("SETTINGS", |parser| parser.list(Self::setting))?.unwrap_or_default();
        if self.subqueries == 0 && !self.at_set_operator() {
            self.settings.extend(select.settings.iter().cloned());
            select.settings.retain(|setting| !matches!(setting.name.as_str(), "limit" | "offset"));
        }
        Ok(())
    }
}

fn compound(first: Select, rest: Vec<(SetOperator, Select)>) -> Select {
    if rest.is_empty() { first } else { Select::Compound(Box::new(first), rest) }
}
