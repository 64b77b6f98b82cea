//! Resolves the names in expressions, and gives result columns theirs.
//!
//! ClickHouse names a result after its expression, with every operator as a call and an alias in place of what it names.

mod calls;
mod matchers;
mod names;
mod shards;
mod subqueries;
mod windows;

use rafthouse_types::{Result, bail};

pub(super) use self::subqueries::Subqueries;
use super::bind::Binder;
use super::env::Env;
use super::input::Input;
use super::terms::{Kind, Spelled, TermId};
use crate::parser::{Expr, MAX_DEPTH, too_deep};

/// A term, and the name of a result column that holds it.
#[derive(Clone)]
pub(super) struct Named {
    pub term: TermId,
    pub name: String,
}

/// A lambda's parameter, and what it stands for.
struct Local<'a> {
    name: &'a str,
    value: Named,
}

pub(super) struct Resolver<'a, 'b> {
    pub binder: &'a mut Binder<'b>,
    env: &'a Env<'a>,
    pub input: &'a Input,
    /// The query that the expression at hand was written in: another than `env` inside an inherited alias.
    home: &'a Env<'a>,
    locals: Vec<Local<'a>>,
    /// Whether anyone will read [`Named::name`].
    is_naming: bool,
}

impl<'a, 'b> Resolver<'a, 'b> {
    pub fn new(binder: &'a mut Binder<'b>, env: &'a Env<'a>, input: &'a Input) -> Self {
        Resolver { binder, env, input, home: env, locals: Vec::new(), is_naming: false }
    }

    pub fn resolve(&mut self, expr: &'a Expr) -> Result<TermId> {
        let was_naming = std::mem::replace(&mut self.is_naming, false);
        let resolved = self.named(expr)?;
        self.is_naming = was_naming;
        Ok(resolved.term)
    }

    pub fn optional(&mut self, expr: &'a Option<Expr>) -> Result<Option<TermId>> {
        expr.as_ref().map(|expr| self.resolve(expr)).transpose()
    }

    /// The columns of the result that a select list gives.
    pub fn outputs(&mut self, exprs: &'a [Expr]) -> Result<Vec<Named>> {
        self.is_naming = true;
        let outputs = self.list(exprs)?;
        self.is_naming = false;
        Ok(outputs)
    }

    /// An alias may be defined more than once only if every definition means the same.
    pub fn check_aliases(&mut self) -> Result<()> {
        for (name, aliases) in &self.env.aliases {
            let mut definitions = aliases.iter().filter(|alias| !alias.is_in_lambda).map(|alias| alias.definition);
            let Some(first) = definitions.next() else { continue };
            for other in definitions {
                if other != first && self.resolve(other)? != self.resolve(first)? {
                    bail!(MULTIPLE_EXPRESSIONS_FOR_ALIAS, "The alias {name} is defined twice: {other} and {first}");
                }
            }
        }
        Ok(())
    }

    fn named(&mut self, expr: &'a Expr) -> Result<Named> {
        match expr {
            Expr::Literal(literal) => {
                let term = self.add(Kind::Literal(Spelled(literal.clone())), Vec::new())?;
                Ok(self.called(term, || literal.to_string()))
            }
            Expr::Identifier(parts) => self.identifier(parts),
            Expr::Alias(inner, name) => {
                let term = self.inside_alias(name, |resolver| resolver.resolve(inner))?;
                Ok(self.called(term, || name.clone()))
            }
            Expr::Function(function) => self.deeper(|resolver| resolver.function(function)),
            Expr::Window(call) => self.deeper(|resolver| resolver.window_function(call)),
            Expr::Subquery(select) => self.deeper(|resolver| resolver.scalar(select)),
            Expr::Asterisk(_) => bail!(UNSUPPORTED_METHOD, "* stands only in a select list or among arguments"),
        }
    }

    /// Expressions of which each may stand for several.
    fn list(&mut self, exprs: &'a [Expr]) -> Result<Vec<Named>> {
        let mut all = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match self.several(expr)? {
                Some(several) => all.extend(several),
                None => all.push(self.named(expr)?),
            }
        }
        Ok(all)
    }

    fn deeper<T>(&mut self, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.binder.levels >= MAX_DEPTH {
            return Err(too_deep());
        }
        self.binder.levels += 1;
        let resolved = resolve(self)?;
        self.binder.levels -= 1;
        Ok(resolved)
    }

    /// While an alias is being expanded its own name skips it, which is why `a + 1 AS a` reads the column.
    fn inside_alias<T>(&mut self, name: &str, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.binder.charge(1)?;
        self.binder.open_aliases.push((self.home.id, name.to_owned()));
        let resolved = self.deeper(resolve)?;
        self.binder.open_aliases.pop();
        Ok(resolved)
    }

    fn add(&mut self, kind: Kind, arguments: Vec<TermId>) -> Result<TermId> {
        let is_leaf = arguments.is_empty();
        let term = self.binder.terms.add(kind, arguments);
        let facts = self.binder.terms.facts(term);
        if facts.height > MAX_DEPTH {
            return Err(too_deep());
        }
        self.binder.charge(if is_leaf { facts.size } else { 1 })?;
        Ok(term)
    }

    fn apply(&mut self, function: &str, arguments: impl Into<Vec<TermId>>) -> Result<TermId> {
        self.add(Kind::Call(function.to_owned()), arguments.into())
    }

    fn called(&self, term: TermId, name: impl FnOnce() -> String) -> Named {
        Named { term, name: if self.is_naming { name() } else { String::new() } }
    }
}

fn terms_of(named: &[Named]) -> Vec<TermId> {
    named.iter().map(|named| named.term).collect()
}

fn names_of(named: &[Named]) -> String {
    named.iter().map(|named| named.name.as_str()).collect::<Vec<_>>().join(", ")
}
