//! Turns the analyzer's plan into operators. Here the tables are opened, so here the order of joins is chosen.

mod aggregate;
mod cut;
mod join_order;
mod joins;
mod packed;
mod repeats;
mod rows;
mod sets;
mod shards;
mod sifting;
mod stream;

use std::vec::IntoIter;

use futures::future::BoxFuture;
use rafthouse_types::Result;

pub use self::shards::states_of;
use self::stream::{Size, Stream};
use super::Counter;
use super::operators::Operator;
use crate::analyzer::plan::{Origin, Plan, Selection, Step};
use crate::analyzer::{Fields, Terms};

/// Reading this many rows takes no time worth saving.
const SMALL_INPUT_ROWS: f64 = 65_536.0;

/// The operator's columns are the selection's outputs, by position.
pub async fn build(terms: &mut Terms, selection: &Selection, counter: Option<&Counter>) -> Result<Operator> {
    let mut builder = Builder { terms };
    let stream = builder.plan(&selection.plan, counter).await?;
    let outputs = builder.terms.lower_all(&selection.outputs)?.into_iter().enumerate();
    stream.projected(outputs.map(|(index, output)| (output.expr, format!("result {index}"))))
}

struct Builder<'a> {
    terms: &'a mut Terms,
}

impl Builder<'_> {
    fn plan<'a>(&'a mut self, plan: &'a Plan, counter: Option<&'a Counter>) -> BoxFuture<'a, Result<Stream>> {
        Box::pin(async move {
            let mut branches = Vec::new();
            for branch in plan.branches() {
                branches.push(self.plan(branch, None).await?);
            }
            let mut branches = branches.into_iter();
            let origin = match &plan.origin {
                Origin::One => Stream::one_row(),
                Origin::Scan(scan) if let Some(reading) = scan.source.shards() => {
                    return self.on_shards(reading, scan, plan, branches, counter);
                }
                Origin::Scan(scan) => {
                    let (columns, fields) = scan.columns.iter().copied().unzip();
                    self.scanned(scan.source.read(columns, &scan.conditions).await?, fields)?
                }
                Origin::Values { fields, rows } => Stream::of_batch(rows, fields.clone())?,
                Origin::Set { operation, operands, fields } => {
                    self.set(*operation, operands.iter().zip(branches.by_ref().take(operands.len())).collect(), fields)?
                }
            };
            self.steps(origin, plan, branches, counter)
        })
    }

    fn steps(
        &mut self,
        origin: Stream,
        plan: &Plan,
        mut branches: IntoIter<Stream>,
        counter: Option<&Counter>,
    ) -> Result<Stream> {
        let mut stream = self.keep(origin, &plan.needed[0])?;
        let counted = counted_position(&plan.steps, stream.size);
        let count = |stream: Stream, position| match counter.filter(|_| counted == Some(position)) {
            Some(counter) => stream.counted(counter.get_or_init(Default::default).clone()),
            None => stream,
        };
        for (index, step) in plan.steps.iter().enumerate() {
            let wanted = &plan.needed[index + 1];
            stream = self.step(count(stream, index), step, plan.steps.get(index + 1), &mut branches, wanted)?;
            // DISTINCT stops early only with its LIMIT directly above it.
            if !matches!(plan.steps[index..], [Step::Distinct(_), Step::Limit { .. }, ..]) {
                stream = self.keep(stream, wanted)?;
            }
        }
        Ok(count(stream, plan.steps.len()))
    }

    /// The result has at least the `wanted` fields.
    fn step(
        &mut self,
        input: Stream,
        step: &Step,
        next: Option<&Step>,
        branches: &mut IntoIter<Stream>,
        wanted: &Fields,
    ) -> Result<Stream> {
        match step {
            Step::Filter(conditions) => self.filter(input, conditions),
            Step::Compute(definitions) => self.compute(input, definitions, wanted),
            Step::Unfold { arrays, keeps_empty } => self.unfold(input, arrays, *keeps_empty, wanted),
            Step::Product { others, conditions } => {
                self.product([input].into_iter().chain(branches.take(others.len())).collect(), conditions, wanted)
            }
            Step::Join(join) => self.join(input, branches.next().expect("a join has a branch"), join, wanted),
            Step::Aggregate(aggregation) => self.aggregate(input, aggregation, wanted),
            Step::Window(window) => self.window(input, window),
            Step::Distinct(keys) => self.distinct(input, keys),
            Step::Sort(keys) => match next {
                Some(Step::Limit { offset, limit: Some(limit), ties }) if ties.is_empty() => {
                    Ok(input.sorted(keys, Some(offset.saturating_add(*limit))))
                }
                _ => Ok(input.sorted(keys, None)),
            },
            Step::LimitBy { keys, offset, limit } => Ok(input.limited_by(keys, *offset, *limit)),
            Step::Fill(filling) => self.fill(input, filling),
            Step::Limit { offset, limit, ties } => Ok(input.limited(*offset, *limit, ties)),
        }
    }
}

/// Before which step to count the rows that reach the last `LIMIT`, which clients take for a lower bound.
///
/// A count hides the `LIMIT` from the operators below, which then go on until they have a whole batch. So unless they
/// must read all their input anyway, or it is small, only the rows of the result are counted.
fn counted_position(steps: &[Step], input: Size) -> Option<usize> {
    let reads_all = |step: &Step| match step {
        Step::Aggregate(aggregation) => !aggregation.aggregates.is_empty(),
        other => matches!(other, Step::Sort(_) | Step::Window(_)),
    };
    let has_joins = steps.iter().any(|step| matches!(step, Step::Product { .. } | Step::Join(_)));
    let is_cheap = steps.iter().any(reads_all) || (input.unfiltered <= SMALL_INPUT_ROWS && !has_joins);
    match steps {
        // The sort drops rows itself.
        [.., Step::Sort(_), Step::Limit { .. }] => Some(steps.len() - 2),
        [.., Step::Limit { .. }] => Some(steps.len() - usize::from(is_cheap)),
        _ => None,
    }
}
