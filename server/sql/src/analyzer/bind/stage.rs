//! A plan that is being laid out, and which of a query's terms its fields already hold.

use std::collections::HashMap;

use rafthouse_types::{Code, DataType, Error, Result, bail};

use super::{Binder, MAX_PLAN_HEIGHT, check_extent, unsupported_correlation};
use crate::analyzer::plan::{Definition, Direction, Plan, SortKey, Step};
use crate::analyzer::terms::{Kind, TermId};
use crate::parser::Literal;

pub(super) struct Stage {
    pub plan: Plan,
    /// Takes each step that computes a field, and none that drops rows.
    pub totals: Option<Plan>,
    /// What each term has become. After `GROUP BY`, at first only its keys and aggregates.
    pub known: HashMap<TermId, TermId>,
    pub is_grouped: bool,
    /// Older fields are those of an enclosing query.
    start: TermId,
}

impl Stage {
    pub fn new(plan: Plan, totals: Option<Plan>, start: TermId) -> Stage {
        Stage { plan, totals, known: HashMap::new(), is_grouped: false, start }
    }

    pub fn finish(self) -> (Plan, Option<Plan>) {
        (self.plan, self.totals)
    }

    pub fn push(&mut self, step: Step) {
        if let (Some(totals), Step::Compute(_) | Step::Unfold { .. } | Step::Join(_) | Step::Window(_)) =
            (&mut self.totals, &step)
        {
            totals.steps.push(step.clone());
        }
        self.plan.steps.push(step);
    }

    pub fn is_foreign(&self, binder: &Binder, term: TermId) -> bool {
        binder.terms.facts(term).oldest_field.is_some_and(|field| field < self.start)
    }

    /// A query's term over the plan's fields. `arrayJoin`, a random value and a correlated subquery each get a step.
    pub fn prepare(&mut self, binder: &mut Binder, term: TermId) -> Result<TermId> {
        if let Some(&known) = self.known.get(&term) {
            return Ok(known);
        }
        let prepared = if binder.terms.is_field(term) {
            self.field(binder, term)?
        } else {
            match self.prepare_arguments(binder, term) {
                Ok(call) => self.call(binder, call)?,
                Err(cause) => constant_instead(binder, term, cause)?,
            }
        };
        self.known.insert(term, prepared);
        Ok(prepared)
    }

    pub fn prepare_all(&mut self, binder: &mut Binder, terms: &[TermId]) -> Result<Vec<TermId>> {
        let mut prepared = Vec::with_capacity(terms.len());
        for &term in terms {
            prepared.push(self.prepare(binder, term)?);
        }
        Ok(prepared)
    }

    pub fn prepare_arguments(&mut self, binder: &mut Binder, term: TermId) -> Result<TermId> {
        let arguments = binder.terms[term].arguments.clone();
        let arguments = self.prepare_all(binder, &arguments)?;
        Ok(binder.terms.with_arguments(term, arguments))
    }

    fn field(&mut self, binder: &mut Binder, field: TermId) -> Result<TermId> {
        if field < self.start {
            return Err(unsupported_correlation("that reads the outer query anywhere but in its own WHERE"));
        }
        if let Some(mut dependent) = binder.subqueries.dependents.get(&field).cloned() {
            let prepared = self.prepare_all(binder, &dependent.outer_fields)?;
            let mut outer = dependent.outer_fields.into_iter().zip(prepared).collect();
            for condition in &mut dependent.join.conditions {
                *condition = binder.terms.substitute(*condition, &mut outer);
            }
            self.push(Step::Join(Box::new(dependent.join)));
            check_extent(&self.plan)?;
        } else if self.is_grouped {
            // A group has rows of any number of nodes, and is this one's.
            if let Some(&call) = binder.node_calls.get(&field) {
                return Ok(call);
            }
            let name = binder.terms.label(field);
            bail!(NOT_AN_AGGREGATE, "The column `{name}` is neither in GROUP BY nor inside an aggregate function");
        }
        Ok(field)
    }

    fn call(&mut self, binder: &mut Binder, term: TermId) -> Result<TermId> {
        let facts = binder.terms.facts(term);
        let (is_random, is_closed) = (facts.is_volatile, facts.parameters.is_empty());
        let step = match binder.terms.call(term) {
            Some(("grouping", _)) => bail!(BAD_ARGUMENTS, "The arguments of grouping must be keys of GROUP BY"),
            Some(("arrayJoin", _)) if !is_closed => bail!(BAD_ARGUMENTS, "arrayJoin cannot read a lambda's parameter"),
            Some(("arrayJoin", _)) => |items| Step::Unfold { arrays: vec![items], keeps_empty: false },
            Some(_) if is_random && is_closed => |value| Step::Compute(vec![value]),
            _ => return Ok(term),
        };
        let field = binder.terms.field("value", binder.terms.type_of(term)?);
        let term = if let Some(("arrayJoin", &[array])) = binder.terms.call(term) { array } else { term };
        self.push(step(Definition { field, term }));
        if self.plan.steps.len() > MAX_PLAN_HEIGHT {
            check_extent(&self.plan)?;
        }
        Ok(field)
    }

    /// Keeps the rows that meet the conditions, which are a query's terms.
    pub fn filter(&mut self, binder: &mut Binder, conditions: &[TermId]) -> Result<()> {
        let prepared = self.prepare_all(binder, conditions)?;
        if !prepared.is_empty() {
            self.push(Step::Filter(prepared));
        }
        Ok(())
    }

    /// Computes prepared terms. Each becomes a field, or a constant if it needs no computing.
    pub fn define(&mut self, binder: &mut Binder, terms: &[TermId]) -> Result<Vec<TermId>> {
        self.compute(binder, terms, true)
    }

    /// Computes prepared terms. Each becomes a field.
    pub fn materialize(&mut self, binder: &mut Binder, terms: &[TermId]) -> Result<Vec<TermId>> {
        self.compute(binder, terms, false)
    }

    fn compute(&mut self, binder: &mut Binder, terms: &[TermId], keeps_constants: bool) -> Result<Vec<TermId>> {
        let (mut definitions, mut done) = (Vec::new(), HashMap::new());
        for &term in terms {
            if done.contains_key(&term) {
                continue;
            }
            let typed = binder.lower_kept(term)?;
            let value = if keeps_constants && typed.constant.is_some() {
                binder.terms.constant(typed)
            } else if keeps_constants && typed.data_type == DataType::Nothing.nullable() {
                binder.terms.literal(Literal::Null)
            } else if binder.terms.is_field(term) {
                term
            } else {
                definitions.push_mut(Definition { field: binder.terms.field("", typed.data_type), term }).field
            };
            done.insert(term, value);
        }
        if !definitions.is_empty() {
            self.push(Step::Compute(definitions));
        }
        Ok(terms.iter().map(|term| done[term]).collect())
    }

    /// Computes the fields by which DataFusion sorts prepared terms as ClickHouse does.
    pub fn sort_keys(&mut self, binder: &mut Binder, keys: &[(TermId, Direction)]) -> Result<Vec<SortKey>> {
        let mut terms = Vec::new();
        for &(term, Direction { descending, nulls_first }) in keys {
            let has_floats = binder.terms.type_of(term)?.contains(&DataType::is_float);
            let rank = Kind::Rank { nan_is_high: descending == nulls_first };
            terms.push(if has_floats { binder.terms.add(rank, vec![term]) } else { term });
        }
        let fields = self.materialize(binder, &terms)?.into_iter().zip(keys);
        Ok(fields.map(|(field, &(_, direction))| SortKey { field, direction }).collect())
    }
}

/// `toTypeName(a)` needs no value of `a`, and so `a` need not be a key.
fn constant_instead(binder: &mut Binder, term: TermId, cause: Error) -> Result<TermId> {
    let typed = (cause.code == Code::NOT_AN_AGGREGATE).then(|| binder.terms.lower(term).ok()).flatten();
    typed.filter(|typed| typed.constant.is_some()).map(|typed| binder.terms.constant(typed)).ok_or(cause)
}
