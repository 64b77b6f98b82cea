//! A plan over a Distributed table: its first steps run on the shards, and the rest here.

use std::sync::Arc;
use std::vec::IntoIter;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::{LexOrdering, Partitioning, PhysicalSortExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use rafthouse_functions::from_datafusion;
use rafthouse_types::{Result, error};

use super::Builder;
use super::cut::{Cut, cut};
use super::rows::UNKNOWN_ROWS;
use super::stream::{Size, Stream, sort_options};
use crate::analyzer::export;
use crate::analyzer::plan::{Origin, Plan, Scan, SortKey, Step};
use crate::query::Counter;
use crate::query::distribute::streams;
use crate::query::operators::Operator;
use crate::shards::Reading;

impl Builder<'_> {
    pub(super) fn on_shards(
        &mut self,
        reading: Reading,
        scan: &Scan,
        plan: &Plan,
        mut branches: IntoIter<Stream>,
        mut counter: Option<&Counter>,
    ) -> Result<Stream> {
        let sizes: Vec<_> = branches.as_slice().iter().map(|branch| branch.size.rows).collect();
        let Cut { steps: done, branches: sent, head_start } = cut(self.terms, &plan.steps, &sizes);
        let sides: Vec<_> = branches.by_ref().take(sent).collect();
        let mut theirs = Plan { steps: plan.steps[..done].to_vec(), ..Plan::new(plan.origin.clone()) };
        let fields = Vec::from_iter(&theirs.fields() & &plan.needed[done]);
        // Stands for the shards' rows until their operator is known, and for good if no shard can have any.
        let operator = Arc::new(EmptyExec::new(self.schema(&fields)));
        let mut stream = Stream { operator, fields, size: self.size_on_shards(&reading, &theirs.steps) };
        theirs.steps.extend(head_start.iter().cloned());

        let inputs = scan.columns.iter().map(|&(position, field)| (field, reading.table.input(position).1)).collect();
        let gives_states = matches!(head_start[..], [Step::Aggregate(_)]);
        let side_fields: Vec<_> = sides.iter().map(|side| &side.fields[..]).collect();
        let outputs = (!gives_states).then_some(&stream.fields[..]);
        let (fragment, sets) = export(self.terms, inputs, scan.prewhere, &theirs.steps, &side_fields, outputs)?;
        let attachments = (sides.into_iter().map(|side| side.operator).collect(), sets);
        // Only the shards see the rows that their sorts drop.
        let is_top = matches!(plan.steps[done..], [Step::Sort(_), Step::Limit { limit: Some(_), .. }]);
        let count = counter.take_if(|_| is_top).map(|counter| counter.get_or_init(Default::default).clone());
        let shards = |schema| reading.operator(&scan.conditions, fragment, attachments, schema, count);

        let mut next = done;
        if let [Step::Aggregate(aggregation)] = &head_start[..] {
            stream = self.aggregate(stream, aggregation, &plan.needed[done + 1])?;
            let states = last_merge(&stream.operator)?.input().clone();
            if let Some(shards) = shards(states.schema())? {
                stream.operator = replaced(stream.operator, &states, shards)?;
            }
            next += 1;
        } else if let Some(shards) = shards(stream.operator.schema())? {
            stream.operator = shards;
            if let [Step::Sort(keys), ..] = &head_start[..] {
                stream = merged(stream, keys);
                next += 1;
            }
        }
        let (steps, needed) = (plan.steps[next..].to_vec(), plan.needed[next..].to_vec());
        self.steps(stream, &Plan { origin: Origin::One, steps, needed }, branches, counter)
    }

    fn size_on_shards(&self, reading: &Reading, steps: &[Step]) -> Size {
        let unfiltered = reading.rows().unwrap_or(UNKNOWN_ROWS);
        let conditions = steps.iter().flat_map(|step| if let Step::Filter(all) = step { &all[..] } else { &[] });
        Size { rows: unfiltered * conditions.map(|&it| self.selectivity(it)).product::<f64>(), unfiltered }
    }
}

/// Merges streams that are each sorted.
fn merged(stream: Stream, keys: &[SortKey]) -> Stream {
    let key =
        |key: &SortKey| PhysicalSortExpr::new(stream.column(stream.position(key.field)), sort_options(key.direction));
    let Some(ordering) = LexOrdering::new(keys.iter().map(key)) else { return stream };
    Stream { operator: Arc::new(SortPreservingMergeExec::new(ordering, stream.operator)), ..stream }
}

/// The operator that merges the states of a plan's last aggregation, above which are only projections.
fn last_merge(mut operator: &Operator) -> Result<&AggregateExec> {
    loop {
        match operator.downcast_ref() {
            Some(merge) => return Ok(merge),
            None => operator = operator.children().pop().ok_or_else(|| error!(LOGICAL_ERROR, "No aggregation"))?,
        }
    }
}

fn replaced(operator: Operator, old: &Operator, new: Operator) -> Result<Operator> {
    let replace = |own: Operator| match Arc::ptr_eq(&own, old) {
        true => Ok(Transformed::new(new.clone(), true, TreeNodeRecursion::Jump)),
        false => Ok(Transformed::no(own)),
    };
    operator.transform_down(replace).data().map_err(from_datafusion)
}

/// The keys and states of a plan's last aggregation, in place of its results. Each key is sent about once, however
/// many threads have met it.
pub fn states_of(operator: &Operator) -> Result<Operator> {
    let merge = last_merge(operator)?;
    let (states, keys) = (merge.input().clone(), merge.group_expr());
    if keys.is_empty() || streams(&states) == 1 {
        return Ok(states);
    }
    let partitioning = Partitioning::Hash(keys.input_exprs(), streams(&states));
    let by_key = Arc::new(RepartitionExec::try_new(states, partitioning).map_err(from_datafusion)?);
    let (functions, filters) = (merge.aggr_expr().to_vec(), merge.filter_expr().to_vec());
    let mode = AggregateMode::PartialReduce;
    let reduced = AggregateExec::try_new(mode, keys.clone(), functions, filters, by_key, merge.input_schema());
    Ok(Arc::new(reduced.map_err(from_datafusion)?))
}
