//! The clauses of one `SELECT` as terms: positions, `ALL` and `*` replaced by what they stand for.

use std::collections::HashSet;

use rafthouse_types::{Result, bail};

use super::{refuse_accumulations, refuse_windows};
use crate::analyzer::plan::Direction;
use crate::analyzer::resolve::{Named, Resolver};
use crate::analyzer::terms::{Kind, TermId, Terms};
use crate::parser::{Expr, GroupBy, Literal, OrderBy, SimpleSelect, Subtotals, unsupported};

/// DataFusion's planning cannot be interrupted, and its time grows with the square of both counts.
const MAX_COLUMNS: usize = 10_000;
const MAX_KEYS: usize = 1_000;

/// Each row is aggregated once for each grouping set.
const MAX_GROUPING_SETS: usize = 4_096;

/// DataFusion tells grouping sets apart by a word with a bit for each key, and a count of repeats.
const MAX_SET_KEYS: usize = 48;

#[derive(Default)]
pub(super) struct Clauses {
    pub outputs: Vec<Named>,
    /// The operands of `PREWHERE` and `WHERE`, and likewise below.
    pub filter: Vec<TermId>,
    /// `None` if the query does not aggregate.
    pub grouping: Option<Grouping>,
    pub having: Vec<TermId>,
    pub qualify: Vec<TermId>,
    pub order: Vec<Ordering>,
    pub limit_by: Option<(Vec<TermId>, Bounds)>,
    pub bounds: Bounds,
}

#[derive(Default)]
pub(super) struct Grouping {
    /// Empty without `GROUP BY`: there is then one row even for no input.
    pub keys: Vec<TermId>,
    /// For each grouping set, which keys it leaves out.
    pub sets: Vec<Vec<bool>>,
    pub aggregates: Vec<TermId>,
}

pub(super) struct Ordering {
    pub term: TermId,
    pub direction: Direction,
    /// `FROM`, `TO` and `STEP`.
    pub fill: Option<[Option<TermId>; 3]>,
}

#[derive(Default, Clone, Copy)]
pub(super) struct Bounds {
    pub offset: u64,
    pub limit: Option<u64>,
}

impl Clauses {
    pub fn resolve<'a>(select: &'a SimpleSelect, resolver: &mut Resolver<'a, '_>) -> Result<Clauses> {
        let mut clauses = Clauses { outputs: resolver.outputs(&select.columns)?, ..Clauses::default() };
        if clauses.outputs.is_empty() {
            bail!(EMPTY_LIST_OF_COLUMNS_QUERIED, "The select list has no columns");
        }
        if select.joins.is_empty() && !resolver.input.has_prewhere {
            clauses.filter = conditions(&select.prewhere, resolver)?;
        }
        clauses.filter.extend(conditions(&select.filter, resolver)?);
        let mut grouping = clauses.group_keys(select, resolver)?;
        (clauses.having, clauses.qualify) =
            (conditions(&select.having, resolver)?, conditions(&select.qualify, resolver)?);
        for order_by in &select.order_by {
            clauses.add_order(order_by, resolver)?;
        }
        let mut seen = HashSet::new();
        clauses.order.retain(|key| seen.insert(key.term));
        if let Some(by) = &select.limit_by {
            let keys =
                if by.keys.is_empty() { clauses.unaggregated(resolver) } else { clauses.keys(&by.keys, resolver)? };
            clauses.limit_by = Some((keys, bounds(Some(&by.limit), by.offset.as_ref(), resolver)?));
        }
        clauses.bounds = bounds(select.limit.as_ref(), select.offset.as_ref(), resolver)?;
        resolver.check_aliases()?;

        let terms = &resolver.binder.terms;
        refuse_accumulations(terms, &clauses.filter, "WHERE")?;
        refuse_accumulations(terms, &grouping.keys, "GROUP BY")?;
        refuse_windows(terms, &clauses.having, "HAVING")?;
        grouping.aggregates = clauses.find(terms, |kind| matches!(kind, Kind::Aggregate { .. }));
        check_count(clauses.outputs.len(), MAX_COLUMNS, "columns in a select list")?;
        check_count(grouping.aggregates.len(), MAX_COLUMNS, "aggregate functions")?;
        check_count(grouping.keys.len(), MAX_KEYS, "keys in GROUP BY")?;
        check_count(clauses.order.len(), MAX_KEYS, "keys in ORDER BY")?;
        check_count(clauses.limit_by.as_ref().map_or(0, |(keys, _)| keys.len()), MAX_KEYS, "keys in LIMIT BY")?;
        let is_grouped = !(grouping.keys.is_empty() && grouping.aggregates.is_empty());
        clauses.grouping = (is_grouped || matches!(select.group_by, Some(GroupBy::Keys(_)))).then_some(grouping);
        clauses.check_modifiers(select)?;
        Ok(clauses)
    }

    fn check_modifiers(&self, select: &SimpleSelect) -> Result<()> {
        if select.with_ties && self.order.is_empty() {
            bail!(WITH_TIES_WITHOUT_ORDER_BY, "WITH TIES needs ORDER BY");
        }
        match &self.grouping {
            None if select.with_totals => Err(unsupported("WITH TOTALS without aggregation")),
            Some(_) if select.with_totals && matches!(select.group_by, Some(GroupBy::Sets(_))) => {
                Err(unsupported("WITH TOTALS with GROUPING SETS"))
            }
            Some(_) if select.with_totals && select.subtotals.is_some() && select.having.is_some() => {
                Err(unsupported("WITH TOTALS with both HAVING and ROLLUP or CUBE"))
            }
            _ => Ok(()),
        }
    }

    /// The outermost terms of a kind among those that are evaluated on groups, if there are groups.
    pub fn find(&self, terms: &Terms, is_wanted: impl Fn(&Kind) -> bool) -> Vec<TermId> {
        let mut roots = self.output_terms();
        roots.extend(self.having.iter().chain(&self.qualify));
        roots.extend(self.order.iter().map(|key| key.term));
        roots.extend(self.limit_by.iter().flat_map(|(keys, _)| keys));
        terms.find(&roots, |id| is_wanted(&terms[id].kind))
    }

    pub fn output_terms(&self) -> Vec<TermId> {
        self.outputs.iter().map(|output| output.term).collect()
    }

    /// The largest parts of the select list that are outside aggregate and window functions.
    fn unaggregated(&self, resolver: &Resolver) -> Vec<TermId> {
        let terms = &resolver.binder.terms;
        let is_plain = |id| {
            let facts = terms.facts(id);
            let is_value = terms[id].kind != Kind::Lambda && !matches!(terms.call(id), Some(("grouping", _)));
            is_value && facts.aggregate.or(facts.window).is_none() && facts.parameters.is_empty()
        };
        let mut keys = terms.find(&self.output_terms(), |id| is_plain(id) || terms.facts(id).aggregate == Some(id));
        let unfolds = |id| !terms.find(&[id], |id| matches!(terms.call(id), Some(("arrayJoin", _)))).is_empty();
        keys.retain(|&id| is_plain(id) && (terms.reads_column(id) || unfolds(id)));
        keys
    }

    fn group_keys<'a>(&self, select: &'a SimpleSelect, resolver: &mut Resolver<'a, '_>) -> Result<Grouping> {
        let mut sets = match &select.group_by {
            None => Vec::new(),
            Some(GroupBy::All) => vec![self.unaggregated(resolver)],
            Some(GroupBy::Keys(exprs)) => vec![self.keys(exprs, resolver)?],
            Some(GroupBy::Sets(sets)) => sets.iter().map(|set| self.keys(set, resolver)).collect::<Result<_>>()?,
        };
        let mut keys = resolver.binder.terms.find(&sets.concat(), |_| true);
        let has_sets = select.subtotals.is_some() || matches!(select.group_by, Some(GroupBy::Sets(_)));
        if !has_sets {
            return Ok(Grouping { keys, ..Grouping::default() });
        }
        check_count(keys.len(), MAX_SET_KEYS, "keys in grouping sets")?;
        let count = if select.subtotals == Some(Subtotals::Cube) { 1 << keys.len() } else { sets.len() };
        check_count(count, MAX_GROUPING_SETS, "grouping sets")?;
        match select.subtotals {
            Some(Subtotals::Rollup) => sets = (0..=keys.len()).rev().map(|length| keys[..length].to_vec()).collect(),
            Some(Subtotals::Cube) => {
                let is_kept = |set: usize, key: usize| set >> (keys.len() - 1 - key) & 1 == 0;
                let subset = |set| (0..keys.len()).filter(|&key| is_kept(set, key)).map(|key| keys[key]).collect();
                sets = (0..count).map(subset).collect();
            }
            None => {}
        }
        if keys.is_empty() {
            keys.push(resolver.binder.terms.literal(Literal::UInt(0)));
        }
        let sets = sets.iter().map(|set| keys.iter().map(|key| !set.contains(key)).collect()).collect();
        Ok(Grouping { keys, sets, aggregates: Vec::new() })
    }

    fn add_order<'a>(&mut self, order_by: &'a OrderBy, resolver: &mut Resolver<'a, '_>) -> Result<()> {
        let keys = match &order_by.key {
            Some(expr) => self.keys(std::slice::from_ref(expr), resolver)?,
            None if self.outputs.iter().any(|output| output.name.eq_ignore_ascii_case("all")) => {
                bail!(UNEXPECTED_EXPRESSION, "ORDER BY ALL is ambiguous when a column is named `all`")
            }
            None => self.output_terms(),
        };
        let fill = match &order_by.fill {
            Some(fill) => {
                Some([resolver.optional(&fill.from)?, resolver.optional(&fill.to)?, resolver.optional(&fill.step)?])
            }
            None => None,
        };
        self.order.extend(keys.into_iter().map(|term| Ordering { term, direction: Direction::of(order_by), fill }));
        Ok(())
    }

    /// Keys of `GROUP BY`, `ORDER BY` or `LIMIT BY`. An integer is a position in the select list, from its end if
    /// negative, and a tuple is its elements.
    fn keys<'a>(&self, exprs: &'a [Expr], resolver: &mut Resolver<'a, '_>) -> Result<Vec<TermId>> {
        let (count, mut keys) = (self.outputs.len() as i128, Vec::new());
        for expr in exprs {
            let unaliased = if let Expr::Alias(inner, _) = expr { inner } else { expr };
            let index = match *unaliased {
                Expr::Literal(Literal::UInt(position)) => i128::from(position) - 1,
                Expr::Literal(Literal::Int(position)) => count + i128::from(position),
                Expr::Asterisk(_) => {
                    keys.extend(resolver.outputs(std::slice::from_ref(expr))?.iter().map(|column| column.term));
                    continue;
                }
                _ => {
                    let term = resolver.resolve(expr)?;
                    keys.extend(resolver.binder.terms.elements(term));
                    continue;
                }
            };
            if !(0..count).contains(&index) {
                bail!(BAD_ARGUMENTS, "There is no position {unaliased} in a select list of {count} columns");
            }
            keys.push(self.outputs[index as usize].term);
        }
        Ok(keys)
    }
}

fn conditions<'a>(clause: &'a Option<Expr>, resolver: &mut Resolver<'a, '_>) -> Result<Vec<TermId>> {
    let Some(condition) = resolver.optional(clause)? else { return Ok(Vec::new()) };
    let terms = &resolver.binder.terms;
    terms.lower(condition)?.into_predicate()?;
    Ok(terms.operands("and", condition))
}

fn bounds<'a>(limit: Option<&'a Expr>, offset: Option<&'a Expr>, resolver: &mut Resolver<'a, '_>) -> Result<Bounds> {
    let mut count = |expr: &'a Expr, clause: &str| {
        let term = resolver.resolve(expr)?;
        let count = resolver.binder.row_value(term, clause)?;
        let is_number = count.data_type.non_nullable().is_number();
        let Some(value) = count.constant.filter(|value| is_number && !value.is_null()) else {
            bail!(INVALID_LIMIT_EXPRESSION, "{clause} must be a constant number");
        };
        value.as_u64().ok_or_else(|| unsupported(&format!("A negative or fractional {clause}")))
    };
    let limit = limit.map(|limit| count(limit, "LIMIT")).transpose()?;
    Ok(Bounds { limit, offset: offset.map_or(Ok(0), |offset| count(offset, "OFFSET"))? })
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<()> {
    if count > limit {
        bail!(TOO_BIG_AST, "The query has {count} {what}, and the limit is {limit}");
    }
    Ok(())
}
