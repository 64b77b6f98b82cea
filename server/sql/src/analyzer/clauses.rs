//! The clauses of one `SELECT` as terms: positions, `ALL` and `*` replaced by what they stand for.

use std::collections::HashSet;

use rafthouse_types::{Code, Error, Result, bail};

use super::order::Direction;
use super::resolve::Resolver;
use super::terms::{Term, TermId, Terms};
use crate::parser::{Expr, GroupBy, Literal, OrderBy, Select};

const UNEXPECTED_EXPRESSION: Code = Code::new(183, "UNEXPECTED_EXPRESSION", 500);

/// DataFusion's planning cannot be interrupted, and its time grows with the square of both counts.
const MAX_COLUMNS: usize = 10_000;
const MAX_KEYS: usize = 1_000;

pub(super) struct Clauses {
    pub outputs: Vec<TermId>,
    pub names: Vec<String>,
    pub filter: Option<TermId>,
    /// `None` if the query does not aggregate.
    pub grouping: Option<Grouping>,
    pub having: Option<TermId>,
    pub order: Vec<(TermId, Direction)>,
    pub limit: Option<TermId>,
    pub offset: Option<TermId>,
}

pub(super) struct Grouping {
    /// `None` without `GROUP BY`: there is then one row even for no input.
    pub keys: Option<Vec<TermId>>,
    pub aggregates: Vec<TermId>,
}

impl Clauses {
    pub fn resolve<'a>(select: &'a Select, resolver: &mut Resolver<'a>) -> Result<Clauses> {
        let (mut outputs, mut names) = (Vec::new(), Vec::new());
        for column in &select.columns {
            for (term, name) in resolver.outputs(column)? {
                outputs.push(term);
                names.push(name);
            }
        }
        let mut optional = |expr: &'a Option<Expr>| expr.as_ref().map(|expr| resolver.resolve(expr)).transpose();
        let (filter, having) = (optional(&select.filter)?, optional(&select.having)?);
        let (limit, offset) = (optional(&select.limit)?, optional(&select.offset)?);
        let mut clauses = Clauses { outputs, names, filter, grouping: None, having, order: Vec::new(), limit, offset };

        let keys = clauses.group_keys(select, resolver)?;
        for order_by in &select.order_by {
            clauses.add_order(order_by, resolver)?;
        }
        let mut seen = HashSet::new();
        clauses.order.retain(|(term, _)| seen.insert(*term));
        resolver.check_aliases()?;

        let terms = &resolver.terms;
        refuse_aggregates(terms, filter.as_slice(), "WHERE")?;
        refuse_aggregates(terms, keys.as_deref().unwrap_or_default(), "GROUP BY")?;
        let aggregates = terms.find(&clauses.after_grouping(), |id| matches!(terms[id], Term::Aggregate { .. }));
        check_count(clauses.outputs.len(), MAX_COLUMNS, "columns in a select list")?;
        check_count(aggregates.len(), MAX_COLUMNS, "aggregate functions")?;
        check_count(keys.as_ref().map_or(0, Vec::len), MAX_KEYS, "keys in GROUP BY")?;
        check_count(clauses.order.len(), MAX_KEYS, "keys in ORDER BY")?;
        clauses.grouping = (keys.is_some() || !aggregates.is_empty()).then_some(Grouping { keys, aggregates });
        Ok(clauses)
    }

    /// The terms that are evaluated on groups, if there are groups.
    pub fn after_grouping(&self) -> Vec<TermId> {
        self.outputs.iter().copied().chain(self.having).chain(self.order.iter().map(|(term, _)| *term)).collect()
    }

    fn group_keys<'a>(&self, select: &'a Select, resolver: &mut Resolver<'a>) -> Result<Option<Vec<TermId>>> {
        match &select.group_by {
            None => Ok(None),
            Some(GroupBy::Keys(exprs)) => {
                let keys = exprs.iter().map(|expr| self.key(expr, resolver)).collect::<Result<Vec<_>>>()?;
                Ok(Some(resolver.terms.find(&keys.concat(), |_| true)))
            }
            Some(GroupBy::All) => {
                let terms = &resolver.terms;
                let mut keys = terms.find(&self.outputs, |id| terms.aggregate_in(id).is_none_or(|found| found == id));
                keys.retain(|&id| terms.aggregate_in(id).is_none() && terms.reads_column(id));
                Ok((!keys.is_empty()).then_some(keys))
            }
        }
    }

    fn add_order<'a>(&mut self, order_by: &'a OrderBy, resolver: &mut Resolver<'a>) -> Result<()> {
        let direction = Direction { descending: order_by.descending, nulls_first: order_by.nulls_first };
        let keys = match &order_by.key {
            Some(expr) => self.key(expr, resolver)?,
            None if self.names.iter().any(|name| name.eq_ignore_ascii_case("all")) => {
                return Err(Error::new(
                    UNEXPECTED_EXPRESSION,
                    "ORDER BY ALL is ambiguous when a column is named `all`",
                ));
            }
            None => self.outputs.clone(),
        };
        self.order.extend(keys.into_iter().map(|key| (key, direction)));
        Ok(())
    }

    /// A key of `GROUP BY` or `ORDER BY`. An integer is a position in the select list, from its end if negative, and a
    /// tuple is its elements.
    fn key<'a>(&self, expr: &'a Expr, resolver: &mut Resolver<'a>) -> Result<Vec<TermId>> {
        let count = self.outputs.len() as i128;
        let unaliased = if let Expr::Alias(inner, _) = expr { inner } else { expr };
        let index = match *unaliased {
            Expr::Literal(Literal::UInt(position)) => i128::from(position) - 1,
            Expr::Literal(Literal::Int(position)) => count + i128::from(position),
            _ => {
                let term = resolver.resolve(expr)?;
                return Ok(resolver.terms.elements(term));
            }
        };
        if !(0..count).contains(&index) {
            bail!(BAD_ARGUMENTS, "There is no position {unaliased} in a select list of {count} columns");
        }
        Ok(vec![self.outputs[index as usize]])
    }
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<()> {
    if count > limit {
        bail!(TOO_BIG_AST, "The query has {count} {what}, and the limit is {limit}");
    }
    Ok(())
}

fn refuse_aggregates(terms: &Terms, roots: &[TermId], clause: &str) -> Result<()> {
    match roots.iter().find_map(|&root| terms.aggregate_in(root)).map(|id| &terms[id]) {
        Some(Term::Aggregate { name, .. }) => {
            bail!(ILLEGAL_AGGREGATION, "The aggregate function {name} is in {clause}")
        }
        _ => Ok(()),
    }
}
