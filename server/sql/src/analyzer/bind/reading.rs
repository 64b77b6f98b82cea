//! The clauses that a table carries out as it is read: `SAMPLE`, and `PREWHERE` before `FINAL`.

use std::sync::Arc;

use rafthouse_functions::{Program, Typed};
use rafthouse_mergetree::Formula;
use rafthouse_types::{Column, DataType, Result, bail, error};

use super::{Binder, Rows};
use crate::analyzer::Prewhere;
use crate::analyzer::plan::{Origin, Plan, Step};
use crate::analyzer::pruning::key_condition;
use crate::analyzer::terms::TermId;
use crate::parser::{Relation, RelationSource, Sample, SetOperation, unsupported};

impl Rows {
    /// Whether they are straight from a table that is read with `FINAL`.
    pub(super) fn is_final(&self) -> bool {
        self.input.is_table && has_final(&self.plan)
    }

    pub(super) fn sample(&mut self, relation: &Relation, sample: Sample) -> Result<()> {
        if let RelationSource::Subquery(_) = relation.source {
            bail!(UNSUPPORTED_METHOD, "A subquery has no SAMPLE");
        }
        let sampled = self.input.is_table.then(|| sample_all(&mut self.plan, sample)).flatten();
        sampled.ok_or_else(|| error!(SAMPLING_NOT_SUPPORTED, "In {relation}, there is no table with a SAMPLE BY"))
    }
}

/// Samples a table, or each of those that it shows.
fn sample_all(plan: &mut Plan, sample: Sample) -> Option<()> {
    match &mut plan.origin {
        _ if plan.steps.iter().any(|step| !matches!(step, Step::Filter(_))) => None,
        Origin::Scan(scan) => scan.source.with_sample(sample).map(|source| scan.source = source),
        Origin::Set { operation: SetOperation::Union, operands, .. } => {
            operands.iter_mut().try_for_each(|operand| sample_all(&mut operand.plan, sample))
        }
        _ => None,
    }
}

fn has_final(plan: &Plan) -> bool {
    matches!(&plan.origin, Origin::Scan(scan) if scan.source.is_final()) || plan.branches().into_iter().any(has_final)
}

impl Binder<'_> {
    /// For rows that [are final](Rows::is_final).
    pub(super) fn filter_before_final(&mut self, rows: &mut Rows, condition: TermId) -> Result<()> {
        let predicate = Typed::new(self.row_value(condition, "PREWHERE")?.into_predicate()?, DataType::UInt8);
        self.check_local(rows.plan.fields(), &[condition], "PREWHERE")?;
        rows.input.has_prewhere = true;
        let refusal = || unsupported("For this engine, PREWHERE with FINAL");
        let Origin::Scan(scan) = &mut rows.plan.origin else { return Err(refusal()) };
        if scan.source.shards().is_some() {
            scan.prewhere = Some(condition);
            return Ok(());
        }
        let fields = self.terms.fields(&[condition]);
        let read = scan.columns.iter().filter(|(_, field)| fields.contains(field)).map(|&(position, field)| {
            let (name, data_type) = self.terms.column(field);
            (position, Column::new(name, data_type.clone()))
        });
        let (reads, columns): (_, Vec<_>) = read.unzip();
        let program = Program::compile(&predicate, &columns)?;
        let evaluate = Arc::new(move |arrays, rows| program.run(arrays, rows));
        let conditions = scan.keys.iter().map(|key| key_condition(&self.terms, condition, key)).collect();
        let prewhere = Prewhere { condition: Formula { text: "PREWHERE".into(), reads, evaluate }, conditions };
        scan.source = scan.source.with_prewhere(prewhere).ok_or_else(refusal)?;
        Ok(())
    }
}
