//! Checks and types a query, and decides what each of its steps computes.

mod array_join;
mod clauses;
mod compound;
mod fill;
mod fragment;
mod gather;
mod grouping;
mod joins;
mod reading;
mod select;
mod stage;
mod tables;
mod values;
mod windows;

use std::collections::HashMap;

use rafthouse_functions::{Context, Typed};
use rafthouse_types::{Result, bail};

use super::env::Env;
use super::input::Input;
use super::plan::{Plan, Selection, Step};
use super::resolve::{Named, Subqueries};
use super::terms::{TermId, Terms};
use super::{Collected, Options, Tables, optimized};
use crate::parser::{MAX_ELEMENTS, Select, too_big, unsupported};

/// The most queries that may enclose one another, with views and `WITH` queries expanded.
pub(super) const MAX_QUERY_DEPTH: usize = 100;

/// The most `SELECT`s that a statement may expand to.
pub(super) const MAX_SELECTS: usize = 4_096;

/// The most steps that a row may pass through. DataFusion recurses a few times for each.
pub(super) const MAX_PLAN_HEIGHT: usize = 500;

/// The most steps of a plan.
const MAX_PLAN_SIZE: usize = 20_000;

/// What a query's rows are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Table,
    /// A scalar subquery, which may be correlated.
    Value,
    /// `EXISTS`, which may be correlated.
    Existence,
}

pub(super) struct Bound {
    pub plan: Plan,
    /// Each is a field of the plan, or a constant.
    pub outputs: Vec<Named>,
    /// Gives the same fields as `plan`, in one row.
    pub totals: Option<Plan>,
    /// The conditions that also read fields of the enclosing query. The plan leaves them to a join.
    pub correlation: Vec<TermId>,
}

/// What a `FROM` gives.
struct Rows {
    plan: Plan,
    input: Input,
    totals: Option<Plan>,
}

/// The state of a statement's analysis. An error ends it, so nothing is put back after one.
pub(super) struct Binder<'a> {
    tables: &'a dyn Tables,
    pub terms: Terms,
    /// False if only the result's columns are wanted.
    pub needs_rows: bool,
    pub subqueries: Subqueries,
    /// The calls such as `hostName()` that columns of shards stand for.
    pub node_calls: HashMap<TermId, TermId>,
    /// The levels of expressions that are open, over all open queries.
    pub levels: usize,
    /// The aliases being expanded, with the ids of their queries.
    pub open_aliases: Vec<(usize, String)>,
    pub open_parameters: Vec<String>,
    /// The `WITH` queries being expanded, as the ids of their queries and their positions.
    open_ctes: Vec<(usize, usize)>,
    open_queries: usize,
    selects: usize,
    elements: usize,
    constant_bytes: usize,
}

impl<'a> Binder<'a> {
    pub fn new(tables: &'a dyn Tables, context: &Context, needs_rows: bool) -> Self {
        Binder {
            tables,
            terms: Terms::new(context),
            needs_rows,
            subqueries: Subqueries::default(),
            node_calls: HashMap::new(),
            levels: 0,
            open_aliases: Vec::new(),
            open_parameters: Vec::new(),
            open_ctes: Vec::new(),
            open_queries: 0,
            selects: 0,
            elements: 0,
            constant_bytes: 0,
        }
    }

    pub fn query(&mut self, select: &Select, outer: &Env, role: Role) -> Result<Bound> {
        self.selects += 1;
        if self.selects > MAX_SELECTS {
            bail!(TOO_BIG_AST, "The statement expands to more than {MAX_SELECTS} SELECTs");
        }
        if self.open_queries > MAX_QUERY_DEPTH {
            bail!(
                TOO_DEEP_SUBQUERIES,
                "Subqueries, views and WITH queries are nested more than {MAX_QUERY_DEPTH} deep"
            );
        }
        let env = Env { id: self.selects, ..outer.inner() };
        self.open_queries += 1;
        let bound = match select {
            Select::Simple(select) => self.select(select, env, role)?,
            Select::Compound(first, rest) => self.compound(first, rest, outer, env)?,
        };
        self.open_queries -= 1;
        check_extent(&bound.plan)?;
        Ok(bound)
    }

    /// A query that is written in brackets.
    pub fn subquery(&mut self, select: &Select, outer: &Env, role: Role) -> Result<Bound> {
        self.subqueries.count += 1;
        self.query(select, outer, role)
    }

    pub fn run(&mut self, selection: Selection) -> Result<Collected> {
        let selection = optimized(&mut self.terms, selection);
        self.tables.run(&mut self.terms, selection)
    }

    /// Counts elements that the statement expands to.
    pub fn charge(&mut self, elements: usize) -> Result<()> {
        self.elements = self.elements.saturating_add(elements);
        if self.elements > MAX_ELEMENTS { Err(too_big()) } else { Ok(()) }
    }

    /// Types a term that the plan will hold, and counts its constants.
    fn lower_kept(&mut self, term: TermId) -> Result<Typed> {
        self.terms.lower_counted(term, &[], &mut self.constant_bytes)
    }

    /// Types a term that stands where no step can be added for it: it must follow from one row.
    pub fn row_value(&self, term: TermId, place: &str) -> Result<Typed> {
        refuse_accumulations(&self.terms, &[term], place)?;
        let needs_step =
            |id| matches!(self.terms.call(id), Some(("arrayJoin", _))) || self.subqueries.dependents.contains_key(&id);
        if !self.terms.find(&[term], needs_step).is_empty() {
            return Err(unsupported(&format!("In {place}, arrayJoin or a correlated subquery")));
        }
        self.terms.lower(term)
    }
}

impl Bound {
    /// Applies the settings `offset` and `limit`.
    pub fn limit_by_settings(&mut self, Options { limit, offset, .. }: Options) {
        if limit > 0 || offset > 0 {
            self.plan.steps.push(Step::Limit { offset, limit: (limit > 0).then_some(limit), ties: Vec::new() });
        }
    }
}

fn check_extent(plan: &Plan) -> Result<()> {
    let (height, size) = plan.extent();
    if height > MAX_PLAN_HEIGHT || size > MAX_PLAN_SIZE {
        bail!(
            TOO_BIG_AST,
            "The query's plan has more than {MAX_PLAN_HEIGHT} steps in a row, or {MAX_PLAN_SIZE} in all"
        );
    }
    Ok(())
}

fn refuse_accumulations(terms: &Terms, roots: &[TermId], place: &str) -> Result<()> {
    let is_grouping = |id| matches!(terms.call(id), Some(("grouping", _)));
    if roots.iter().any(|&root| terms.facts(root).aggregate.is_some()) || !terms.find(roots, is_grouping).is_empty() {
        bail!(ILLEGAL_AGGREGATION, "An aggregate function is in {place}");
    }
    refuse_windows(terms, roots, place)
}

fn refuse_windows(terms: &Terms, roots: &[TermId], place: &str) -> Result<()> {
    if roots.iter().any(|&root| terms.facts(root).window.is_some()) {
        bail!(ILLEGAL_AGGREGATION, "A window function is in {place}");
    }
    Ok(())
}

fn unsupported_correlation(what: &str) -> rafthouse_types::Error {
    unsupported(&format!("A correlated subquery {what}"))
}
