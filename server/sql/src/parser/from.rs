//! `FROM`: tables, joins and `ARRAY JOIN`.

use rafthouse_types::Result;

use super::cursor::Parser;
use super::lexer::{Symbol, Token};
use super::{
    Constraint, Expr, Join, JoinKind, Joined, Relation, RelationSource, Select, SimpleSelect, Strictness, unsupported,
};

impl Parser<'_> {
    /// Reads `FROM` and its joins, if they come next.
    pub fn tables(&mut self, select: &mut SimpleSelect) -> Result<()> {
        select.from = self.after("FROM", Self::relation)?;
        loop {
            let keeps_empty = self.eat("LEFT ARRAY JOIN");
            if keeps_empty || self.eat_any(&["ARRAY JOIN", "INNER ARRAY JOIN"]) {
                select.joins.push(Joined::Arrays { keeps_empty, arrays: self.list(Self::aliased_expression)? });
            } else if select.from.is_some()
                && let Some(join) = self.join()?
            {
                select.joins.push(Joined::Table(join));
            } else {
                return Ok(());
            }
        }
    }

    fn relation(&mut self) -> Result<Relation> {
        let source = self.relation_source()?;
        let alias = if self.eat("AS") || self.at_bare_alias() { Some(self.name("an alias")?) } else { None };
        let columns = if alias.is_some() { self.column_names()? } else { Vec::new() };
        let is_final = self.eat("FINAL");
        Ok(Relation { source, alias, columns, is_final, sample: self.after("SAMPLE", Self::sample)? })
    }

    fn relation_source(&mut self) -> Result<RelationSource> {
        if self.is_symbol(0, Symbol::LParen) && self.is_word(1, "VALUES") {
            self.take();
            self.take();
            let row = |parser: &mut Self| Ok(Expr::call("tuple", parser.bracketed_expressions()?));
            let arguments = self.list(row)?;
            self.expect_symbol(Symbol::RParen)?;
            Ok(RelationSource::Function { name: "values".into(), arguments })
        } else if self.is_symbol(0, Symbol::LParen) {
            self.subquery().map(RelationSource::Subquery)
        } else if self.is_symbol(1, Symbol::LParen) {
            if let Some(query) = self.view_function()? {
                return Ok(RelationSource::Subquery(query));
            }
            let name = self.name("a table function")?;
            Ok(RelationSource::Function { name, arguments: self.bracketed_expressions()? })
        } else if matches!(self.peek(0), Token::String(_)) {
            Err(unsupported("Reading a file by its name alone"))
        } else {
            self.table_name().map(RelationSource::Table)
        }
    }

    /// The query of `view(query)` or of `viewIfPermitted(query ELSE function(..))`, if one comes next. A user may read
    /// every table, so the function after `ELSE` is never the answer.
    pub fn view_function(&mut self) -> Result<Option<Box<Select>>> {
        let has_else = self.is_word(0, "viewIfPermitted");
        if !(has_else || self.is_word(0, "view")) || !self.is_subquery(1) {
            return Ok(None);
        }
        self.take();
        self.expect_symbol(Symbol::LParen)?;
        let query = self.nested(Self::select)?;
        if has_else {
            self.expect("ELSE")?;
            self.name("a table function")?;
            self.bracketed_expressions()?;
        }
        self.expect_symbol(Symbol::RParen)?;
        Ok(Some(query))
    }

    /// `(a, b)`, if a bracket comes next.
    pub fn column_names(&mut self) -> Result<Vec<String>> {
        if self.is_symbol(0, Symbol::LParen) {
            self.bracketed_list(|parser| parser.name("a column"))
        } else {
            Ok(Vec::new())
        }
    }

    /// `(a, b)`, with one item or more.
    pub fn bracketed_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_symbol(Symbol::LParen)?;
        let items = self.list(item)?;
        self.expect_symbol(Symbol::RParen)?;
        Ok(items)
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

    fn join(&mut self) -> Result<Option<Box<Join>>> {
        let start = self.consumed();
        // Every join is GLOBAL.
        self.eat("GLOBAL");
        self.refuse(&["PASTE JOIN"])?;
        if self.eat_symbol(Symbol::Comma) || self.eat("CROSS JOIN") {
            let (kind, strictness, constraint) = (JoinKind::Inner, Strictness::All, Constraint::Cross);
            return Ok(Some(Box::new(Join { kind, strictness, relation: self.relation()?, constraint })));
        }
        let is_natural = self.eat("NATURAL");
        let strictness = self.strictness();
        let kinds = [JoinKind::Inner, JoinKind::Left, JoinKind::Right, JoinKind::Full];
        let kind = kinds.into_iter().find(|kind| self.eat(kind.keyword()));
        self.eat("OUTER");
        let strictness = strictness.or_else(|| self.strictness()).unwrap_or(Strictness::All);
        self.eat("OUTER");
        if self.consumed() == start && !self.at("JOIN") {
            return Ok(None);
        }
        let is_one_sided = matches!(strictness, Strictness::Semi | Strictness::Anti);
        let kind = kind.unwrap_or(if is_one_sided { JoinKind::Left } else { JoinKind::Inner });
        if is_one_sided && matches!(kind, JoinKind::Inner | JoinKind::Full) {
            return Err(self.expected("LEFT or RIGHT with SEMI or ANTI"));
        }
        self.expect("JOIN")?;
        let relation = self.relation()?;
        let constraint = if is_natural { Constraint::Natural } else { self.constraint()? };
        Ok(Some(Box::new(Join { kind, strictness, relation, constraint })))
    }

    fn strictness(&mut self) -> Option<Strictness> {
        let all = [Strictness::All, Strictness::Any, Strictness::Semi, Strictness::Anti, Strictness::Asof];
        all.into_iter().find(|strictness| self.eat(strictness.keyword()))
    }

    fn constraint(&mut self) -> Result<Constraint> {
        if self.eat("ON") {
            return self.aliased_expression().map(Constraint::On);
        }
        if !self.eat("USING") {
            return Err(self.expected("ON or USING"));
        }
        let name = |parser: &mut Self| parser.name("a column");
        if self.is_symbol(0, Symbol::LParen) { self.bracketed_list(name) } else { self.list(name) }
            .map(Constraint::Using)
    }
}
