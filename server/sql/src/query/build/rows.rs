//! The steps that filter, extend or add rows one at a time.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::logical_expr::Expr as PlanExpr;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use rafthouse_functions::{Program, from_datafusion};
use rafthouse_types::{Column, Result, arrow_schema};

use super::Builder;
use super::stream::{Size, Stream};
use crate::analyzer::plan::{Definition, Filling, Series, Stride};
use crate::analyzer::{Fields, TermId, kernel, truth};
use crate::query::operators::{Fill, Formula, Level, Operator, Streams, TransformExec, Unfold};

/// A table that does not say how many rows it has may be endless, and so must not be the side that a join holds.
pub(super) const UNKNOWN_ROWS: f64 = 1e15;

impl Builder<'_> {
    pub(super) fn name(&self, field: TermId) -> String {
        self.terms.column(field).0.to_owned()
    }

    fn column(&self, field: TermId) -> Column {
        Column::new(self.name(field), self.terms.column(field).1.clone())
    }

    pub(super) fn schema(&self, fields: &[TermId]) -> SchemaRef {
        arrow_schema(&Vec::from_iter(fields.iter().map(|&field| self.column(field))))
    }

    pub(super) fn scanned(&self, operator: Operator, fields: Vec<TermId>) -> Result<Stream> {
        let statistics = StatisticsContext::new().compute(operator.as_ref(), &StatisticsArgs::new());
        let rows = statistics.map_err(from_datafusion)?.num_rows.get_value().map_or(UNKNOWN_ROWS, |&rows| rows as f64);
        let scan = Stream { operator, fields, size: Size::exactly(rows) };
        let renamed = scan.fields.iter().enumerate().map(|(index, &field)| (scan.column(index), self.name(field)));
        Ok(Stream { operator: scan.with_columns(renamed.collect())?, ..scan })
    }

    pub(super) fn keep(&self, input: Stream, wanted: &Fields) -> Result<Stream> {
        self.extend(input, Vec::new(), |field| wanted.contains(field))
    }

    /// The input's fields that `is_kept` accepts, then the `added` ones, which may take the place of others.
    pub(super) fn extend(
        &self,
        input: Stream,
        added: Vec<(TermId, PlanExpr)>,
        is_kept: impl Fn(&TermId) -> bool,
    ) -> Result<Stream> {
        if added.is_empty() && input.fields.iter().all(&is_kept) {
            return Ok(input);
        }
        let replaced: Fields = added.iter().map(|(field, _)| *field).collect();
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (index, field) in input.fields.iter().enumerate().filter(|(_, it)| is_kept(it) && !replaced.contains(it)) {
            fields.push(*field);
            columns.push((input.column(index), self.name(*field)));
        }
        let compiler = input.compiler()?;
        for (field, expr) in added {
            fields.push(field);
            columns.push((compiler.compile(&expr)?, self.name(field)));
        }
        Ok(Stream { operator: input.with_columns(columns)?, fields, size: input.size })
    }

    pub(super) fn compute(&self, input: Stream, definitions: &[Definition], wanted: &Fields) -> Result<Stream> {
        let added = definitions.iter().map(|it| Ok((it.field, self.terms.lower(it.term)?.expr)));
        self.extend(input, added.collect::<Result<_>>()?, |field| wanted.contains(field))
    }

    /// Puts defaults in the gaps of `fields`, and keeps the `wanted`.
    pub(super) fn with_defaults(&self, input: Stream, fields: &[TermId], wanted: &Fields) -> Result<Stream> {
        let mut filled = Vec::new();
        for &field in
            fields.iter().filter(|&field| wanted.contains(field) && !self.terms.column(*field).1.is_nullable())
        {
            filled.push((field, kernel::with_defaults(self.terms.lower(field)?).expr));
        }
        self.extend(input, filled, |field| wanted.contains(field))
    }

    pub(super) fn filter(&mut self, mut input: Stream, conditions: &[TermId]) -> Result<Stream> {
        let all = self.terms.connect("and", conditions.to_vec());
        let condition = self.terms.lower(all)?;
        match truth(&condition) {
            Some(true) => return Ok(input),
            Some(false) => return Ok(input.emptied()),
            None => {}
        }
        input.size.rows *= conditions.iter().map(|&condition| self.selectivity(condition)).product::<f64>();
        let predicate = input.compiler()?.compile(&condition.into_predicate()?)?;
        Ok(Stream {
            operator: Arc::new(FilterExec::try_new(predicate, input.operator).map_err(from_datafusion)?),
            ..input
        })
    }

    /// A guess of the share of rows that meet a condition.
    pub(super) fn selectivity(&self, condition: TermId) -> f64 {
        match self.terms.call(condition).map(|(name, _)| name) {
            Some("equals") => 0.1,
            Some("in" | "like" | "ilike" | "startsWith" | "or") => 0.2,
            Some("notEquals" | "notIn" | "notLike" | "isNotNull") => 0.9,
            _ => 0.5,
        }
    }

    pub(super) fn unfold(
        &mut self,
        input: Stream,
        arrays: &[Definition],
        keeps_empty: bool,
        wanted: &Fields,
    ) -> Result<Stream> {
        let mut held = Vec::new();
        for array in arrays {
            let array = self.terms.lower(array.term)?;
            held.push((self.terms.field("array", array.data_type), array.expr));
        }
        let mut input = self.extend(input, held, |field| wanted.contains(field))?;
        input.fields.truncate(input.fields.len() - arrays.len());
        let mut columns: Vec<Field> = input.operator.schema().fields().iter().map(|it| Field::clone(it)).collect();
        columns.truncate(input.fields.len());
        columns.extend(arrays.iter().map(|array| self.column(array.field).to_field()));
        input.fields.extend(arrays.iter().map(|array| array.field));

        let types: Vec<_> = arrays.iter().map(|array| self.column(array.field).data_type).collect();
        let schema = Arc::new(Schema::new(columns));
        let own = schema.clone();
        let start = move || Ok(Unfold::new(own.clone(), types.clone(), keeps_empty));
        let operator = TransformExec::plan("ArrayJoinExec", vec![input.operator], schema, Streams::Apart, start);
        Ok(Stream { operator, fields: input.fields, size: Size::exactly(4.0 * input.size.rows) })
    }

    pub(super) fn fill(&self, input: Stream, filling: &Filling) -> Result<Stream> {
        let formula = |term: TermId| -> Result<_> {
            let fields = self.terms.fields(&[term]);
            let columns: Vec<_> = fields.iter().map(|&field| self.column(field)).collect();
            let program = Program::compile(&self.terms.lower(term)?, &columns)?;
            Ok(Arc::new(Formula { program, inputs: input.positions(&fields).into_iter().zip(columns).collect() }))
        };
        let level = |Series { key, from, to, stride }: &Series| {
            let stride = match stride {
                Stride::Number(step) => Stride::Number(step.clone()),
                Stride::Computed(term) => Stride::Computed(formula(*term)?),
            };
            Ok(Level {
                column: input.position(key.field),
                direction: key.direction,
                from: from.clone(),
                to: to.clone(),
                stride,
            })
        };
        let levels = filling.series.iter().map(level).collect::<Result<Vec<_>>>()?;
        let interpolated = filling.interpolated.iter().map(|it| Ok((input.position(it.field), formula(it.term)?)));
        let interpolated = interpolated.collect::<Result<Vec<_>>>()?;
        let columns: Vec<_> = input.fields.iter().map(|&field| self.column(field)).collect();
        let (prefix, schema) = (input.positions(&filling.prefix), arrow_schema(&columns));
        let own = schema.clone();
        let start =
            move || Ok(Fill::new(own.clone(), columns.clone(), prefix.clone(), levels.clone(), interpolated.clone()));
        Ok(Stream {
            operator: TransformExec::plan("FillExec", vec![input.operator], schema, Streams::Merged, start),
            ..input
        })
    }
}
