//! Drops from a plan what its result does not depend on, and notes which fields each step must pass on.

use super::plan::{Definition, Origin, Plan, Selection, Step};
use super::terms::{Fields, TermId, Terms};
use crate::parser::SetOperation;

pub fn trim_selection(terms: &Terms, selection: &mut Selection) {
    trim(terms, &mut selection.plan, terms.fields(&selection.outputs).into_iter().collect());
}

/// `needed` may also hold fields that the plan does not have.
fn trim(terms: &Terms, plan: &mut Plan, mut needed: Fields) {
    let mut kept = Vec::new();
    while let Some(mut step) = plan.steps.pop() {
        let after = needed.clone();
        if trim_step(terms, &mut step, &mut needed) {
            kept.push((step, after));
        }
    }
    match &mut plan.origin {
        Origin::One | Origin::Values { .. } => {}
        Origin::Scan(scan) => {
            let filtered = terms.fields(scan.prewhere.as_slice());
            scan.columns.retain(|(_, field)| needed.contains(field) || filtered.contains(field));
        }
        Origin::Set { operation, operands, fields } => {
            // The other operations compare whole rows.
            let is_kept = |field: &TermId| *operation != SetOperation::Union || needed.contains(field);
            for operand in operands {
                let mut is_kept = fields.iter().map(is_kept);
                operand.outputs.retain(|_| is_kept.next() == Some(true));
                trim_selection(terms, operand);
            }
            fields.retain(is_kept);
        }
    }
    plan.needed = vec![needed];
    for (step, after) in kept.into_iter().rev() {
        plan.steps.push(step);
        plan.needed.push(after);
    }
}

/// Changes `needed` from what follows the step to what it takes. False if the step can go.
fn trim_step(terms: &Terms, step: &mut Step, needed: &mut Fields) -> bool {
    let read = |definitions: &[Definition]| terms.fields(&Vec::from_iter(definitions.iter().map(|it| it.term)));
    match step {
        Step::Filter(conditions) => needed.extend(terms.fields(conditions)),
        Step::Compute(definitions) => {
            definitions.retain(|definition| needed.remove(&definition.field));
            needed.extend(read(definitions));
            return !definitions.is_empty();
        }
        Step::Unfold { arrays, .. } => {
            // One array is needed for its length.
            let first = arrays[0];
            arrays.retain(|array| needed.remove(&array.field));
            arrays.extend(arrays.is_empty().then_some(first));
            needed.extend(read(arrays));
        }
        Step::Product { others, conditions } => {
            needed.extend(terms.fields(conditions));
            others.iter_mut().for_each(|other| trim_side(terms, other, needed));
        }
        Step::Join(join) => {
            needed.extend(terms.fields(&join.conditions));
            trim_side(terms, &mut join.right, needed);
        }
        Step::Aggregate(aggregation) => {
            aggregation.aggregates.retain(|aggregate| needed.contains(&aggregate.field));
            aggregation.groupings.retain(|(field, _)| needed.contains(field));
            *needed = read(&aggregation.keys).into_iter().chain(read(&aggregation.aggregates)).collect();
        }
        Step::Window(window) => {
            window.functions.retain(|(function, _)| needed.remove(&function.field));
            if window.functions.is_empty() {
                return false;
            }
            needed.extend(read(&Vec::from_iter(window.functions.iter().map(|(function, _)| *function))));
            needed.extend(window.order.iter().map(|key| key.field).chain(window.partition.iter().copied()));
        }
        Step::Sort(keys) => needed.extend(keys.iter().map(|key| key.field)),
        Step::Distinct(keys) | Step::LimitBy { keys, .. } | Step::Limit { ties: keys, .. } => needed.extend(&*keys),
        Step::Fill(filling) => {
            needed.extend(filling.series.iter().map(|series| series.key.field).chain(filling.prefix.iter().copied()));
            needed
                .extend(read(&filling.interpolated).into_iter().chain(filling.interpolated.iter().map(|it| it.field)));
        }
    }
    true
}

fn trim_side(terms: &Terms, side: &mut Plan, needed: &mut Fields) {
    let own = &side.fields() & needed;
    needed.retain(|field| !own.contains(field));
    trim(terms, side, own);
}
