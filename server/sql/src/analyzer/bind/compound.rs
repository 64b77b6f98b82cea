//! `UNION`, `INTERSECT` and `EXCEPT`. The result has the first operand's names, and types that hold every operand's.

use rafthouse_functions::{are_held_alike, keep_labels, type_of_values};
use rafthouse_types::{DataType, Result, bail};

use super::{Binder, Bound, Role, check_extent};
use crate::analyzer::env::Env;
use crate::analyzer::plan::{Definition, Origin, Plan, Selection, Step};
use crate::analyzer::resolve::Named;
use crate::parser::{Select, SetOperation, SetOperator};

impl Binder<'_> {
    pub(super) fn compound<'a>(
        &mut self,
        first: &'a Select,
        rest: &[(SetOperator, Select)],
        outer: &Env,
        mut shared: Env<'a>,
    ) -> Result<Bound> {
        shared.define_aliases(&first.first().with);
        shared.define_ctes(&first.first().ctes)?;
        // A run of unions is one step. `distinct` is how many of its operands a DISTINCT has applied to.
        let (mut run, mut distinct) = (vec![self.query(first, outer, Role::Table)?], 0);
        for (operator, operand) in rest {
            let operand = self.query(operand, &shared, Role::Table)?;
            if operator.operation == SetOperation::Union {
                let Some(is_distinct) = operator.distinct.or(shared.options.union_is_distinct) else {
                    bail!(EXPECTED_ALL_OR_DISTINCT, "UNION needs ALL or DISTINCT, or the setting union_default_mode");
                };
                run.push(operand);
                distinct = if is_distinct { run.len() } else { distinct };
            } else {
                let mut left = self.union(run, distinct)?;
                if operator.distinct == Some(true) {
                    self.make_distinct(&mut left);
                }
                (run, distinct) = (vec![self.set(operator.operation, vec![left, operand])?], 0);
            }
        }
        self.union(run, distinct)
    }

    fn union(&mut self, mut operands: Vec<Bound>, distinct: usize) -> Result<Bound> {
        if distinct > 0 {
            let mut first = self.set(SetOperation::Union, operands.drain(..distinct).collect())?;
            self.make_distinct(&mut first);
            operands.insert(0, first);
        }
        if operands.len() == 1 { Ok(operands.remove(0)) } else { self.set(SetOperation::Union, operands) }
    }

    fn make_distinct(&self, bound: &mut Bound) {
        let outputs: Vec<_> = bound.outputs.iter().map(|output| output.term).collect();
        bound.plan.steps.push(Step::Distinct(self.terms.fields(&outputs)));
    }

    fn set(&mut self, operation: SetOperation, operands: Vec<Bound>) -> Result<Bound> {
        let width = operands[0].outputs.len();
        if let Some(other) = operands.iter().map(|operand| operand.outputs.len()).find(|&other| other != width) {
            let keyword = operation.keyword();
            bail!(UNION_ALL_RESULT_STRUCTURES_MISMATCH, "The operands of {keyword} have {width} and {other} columns");
        }
        let mut outputs = Vec::new();
        for (index, Named { name, .. }) in operands[0].outputs.iter().enumerate() {
            let values = operands.iter().map(|operand| self.terms.lower(operand.outputs[index].term));
            let values = values.collect::<Result<Vec<_>>>()?;
            let supertype = type_of_values(&values)?;
            let mut types: Vec<_> = values.into_iter().map(|value| value.data_type).collect();
            types.dedup();
            let supertype = if types.len() == 1 || is_one_type(&supertype, &types[0]) {
                types.remove(0)
            } else if supertype.plain() == types[0].plain() {
                keep_labels(supertype, &types[..1])
            } else {
                supertype
            };
            outputs.push(Named { term: self.terms.field(name, supertype), name: name.clone() });
        }
        let fields: Vec<_> = outputs.iter().map(|output| output.term).collect();
        let (mut selections, mut totals) = (Vec::new(), None);
        for operand in operands {
            let mut convert = |(output, &field): (&Named, _)| {
                let data_type = self.terms.column(field).1.clone();
                Definition { field, term: self.terms.cast(output.term, &data_type) }
            };
            let converted: Vec<_> = operand.outputs.iter().zip(&fields).map(&mut convert).collect();
            selections.push(Selection { plan: operand.plan, outputs: converted.iter().map(|it| it.term).collect() });
            if let (None, Some(mut own)) = (&totals, operand.totals) {
                own.steps.push(Step::Compute(converted));
                totals = Some(own);
            }
        }
        let plan = Plan::new(Origin::Set { operation, operands: selections, fields });
        check_extent(&plan)?;
        Ok(Bound { plan, outputs, totals, correlation: Vec::new() })
    }
}

/// ClickHouse tells types apart neither by a Decimal's precision nor by a time zone, so the first operand's stays.
fn is_one_type(a: &DataType, b: &DataType) -> bool {
    match (a.non_nullable(), b.non_nullable()) {
        (DataType::DateTime64 { scale, .. }, DataType::DateTime64 { scale: other, .. }) => {
            scale == other && a.is_nullable() == b.is_nullable()
        }
        _ => are_held_alike(a, b),
    }
}
