//! Aggregation, `DISTINCT` and window functions.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType as ArrowType, Schema, UInt64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Aggregate, Expr as PlanExpr, WindowFunctionDefinition};
use datafusion::physical_expr::aggregate::{AggregateFunctionExpr, LoweredAggregateBuilder};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::window::StandardWindowFunctionExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::windows::create_udwf_window_expr;
use rafthouse_functions::{Typed, check_computable, from_datafusion};
use rafthouse_types::{DataType, Result, bail};

use super::Builder;
use super::stream::{Compiler, Size, Stream, sort_options};
use crate::analyzer::plan::{Aggregation, Definition, Direction, SortKey, Windowing};
use crate::analyzer::{Fields, TermId, kernel, reference};
use crate::query::operators::{Operator, Streams, TransformExec, Window, Windows};

/// A guess of how many rows make a group.
const ROWS_PER_GROUP: f64 = 4.0;

impl Builder<'_> {
    pub(super) fn aggregate(&mut self, input: Stream, aggregation: &Aggregation, wanted: &Fields) -> Result<Stream> {
        let Aggregation { keys, aggregates, sets, groupings } = aggregation;
        if keys.is_empty() && aggregates.is_empty() {
            return Ok(Stream::one_row());
        }
        let compiler = input.compiler()?;
        let key = |key: &Definition| Ok((compiler.compile(&self.terms.lower(key.term)?.expr)?, self.name(key.field)));
        let exprs = keys.iter().map(key).collect::<Result<Vec<_>>>()?;
        let key_fields: Vec<_> = keys.iter().map(|key| key.field).collect();
        let mut fields = key_fields.clone();
        let group_by = if sets.is_empty() {
            PhysicalGroupBy::new_single(exprs)
        } else {
            let null = |&field: &TermId| {
                let null =
                    ScalarValue::try_new_null(&self.terms.column(field).1.to_arrow()).map_err(from_datafusion)?;
                Ok((lit(null), self.name(field)))
            };
            let nulls = key_fields.iter().map(null).collect::<Result<_>>()?;
            // Stands for DataFusion's column that tells the sets apart.
            fields.push(self.terms.field("set", DataType::UInt64));
            PhysicalGroupBy::new(exprs, nulls, sets.clone(), true)
        };
        let functions = aggregates.iter().map(|aggregate| self.aggregate_function(aggregate, &compiler));
        let operator = aggregated(input.operator, group_by, functions.collect::<Result<_>>()?)?;
        fields.extend(aggregates.iter().map(|aggregate| aggregate.field));
        let rows = if keys.is_empty() { 1.0 } else { input.size.rows / ROWS_PER_GROUP };
        let groups = Stream { operator, fields, size: Size::exactly(rows) };
        if sets.is_empty() {
            return Ok(groups);
        }
        let masks = groupings.iter().map(|(field, positions)| (*field, grouping(keys.len(), positions.clone())));
        let groups = self.extend(groups, masks.collect(), |field| wanted.contains(field))?;
        self.with_defaults(groups, &key_fields, wanted)
    }

    fn aggregate_function(&self, aggregate: &Definition, compiler: &Compiler) -> Result<Arc<AggregateFunctionExpr>> {
        let (call, Compiler { schema, properties, context }) = (self.terms.lower(aggregate.term)?.expr, compiler);
        check_computable(&call)?;
        let builder = LoweredAggregateBuilder::new(&call, schema, schema.as_arrow(), properties, context);
        Ok(builder.with_name(self.name(aggregate.field)).build().map_err(from_datafusion)?.aggregate)
    }

    /// Any other field comes from the first of the equal rows.
    pub(super) fn distinct(&self, input: Stream, keys: &[TermId]) -> Result<Stream> {
        if keys.is_empty() || input.fields.len() > keys.len() {
            return Ok(input.limited_by(keys, 0, 1));
        }
        let exprs = input.fields.iter().enumerate().map(|(index, &field)| (input.column(index), self.name(field)));
        let group_by = PhysicalGroupBy::new_single(exprs.collect());
        Ok(Stream { operator: aggregated(input.operator, group_by, Vec::new())?, ..input })
    }

    pub(super) fn window(
        &self,
        input: Stream,
        Windowing { partition, order, functions }: &Windowing,
    ) -> Result<Stream> {
        let leading = partition.iter().map(|&field| SortKey { field, direction: Direction::default() });
        let mut input = input.sorted(&leading.chain(order.iter().copied()).collect::<Vec<_>>(), None);
        let compiler = input.compiler()?;
        let (mut columns, mut calls) = (input.operator.schema().fields().to_vec(), Vec::new());
        for (function, frame) in functions {
            let call = self.window_function(function, &compiler)?;
            columns.push(call.field().map_err(from_datafusion)?);
            calls.push((call, Arc::new(frame.clone())));
            input.fields.push(function.field);
        }
        let schema = Arc::new(Schema::new(columns));
        let windows = Arc::new(Windows {
            schema: schema.clone(),
            partition: input.positions(partition),
            order: order.iter().map(|key| (input.position(key.field), sort_options(key.direction))).collect(),
            functions: calls,
        });
        let start = move || Ok(Window::new(windows.clone()));
        let operator = TransformExec::plan("WindowExec", vec![input.operator], schema, Streams::Extended, start);
        Ok(Stream { operator, ..input })
    }

    fn window_function(
        &self,
        function: &Definition,
        compiler: &Compiler,
    ) -> Result<Arc<dyn StandardWindowFunctionExpr>> {
        if let PlanExpr::WindowFunction(call) = self.terms.lower(function.term)?.expr
            && let WindowFunctionDefinition::WindowUDF(udf) = &call.fun
        {
            let args = call.params.args.iter().map(|arg| compiler.compile(arg)).collect::<Result<Vec<_>>>()?;
            let (schema, name) = (compiler.schema.as_arrow(), self.name(function.field));
            return create_udwf_window_expr(udf, &args, schema, name, false).map_err(from_datafusion);
        }
        bail!(LOGICAL_ERROR, "A window function has become another expression")
    }
}

/// Each stream is aggregated apart, and then the states are merged, in parallel if there are keys.
fn aggregated(
    input: Operator,
    group_by: PhysicalGroupBy,
    functions: Vec<Arc<AggregateFunctionExpr>>,
) -> Result<Operator> {
    let (schema, filters) = (input.schema(), vec![None; functions.len()]);
    let mode = if group_by.is_empty() { AggregateMode::Final } else { AggregateMode::FinalPartitioned };
    let partial =
        AggregateExec::try_new(AggregateMode::Partial, group_by, functions, filters.clone(), input, schema.clone());
    let partial = Arc::new(partial.map_err(from_datafusion)?);
    let (group_by, functions) = (partial.group_expr().as_final(), partial.aggr_expr().to_vec());
    Ok(Arc::new(AggregateExec::try_new(mode, group_by, functions, filters, partial, schema).map_err(from_datafusion)?))
}

/// A bit for each of the keys at `positions`, set where a row's grouping set leaves it out. DataFusion's column has
/// the same for all `keys`.
fn grouping(keys: usize, positions: Vec<usize>) -> PlanExpr {
    let set = Typed::new(reference(Aggregate::INTERNAL_GROUPING_ID), DataType::UInt64);
    let mask = move |set: u64| positions.iter().fold(0, |mask, position| mask << 1 | set >> (keys - 1 - position) & 1);
    let masks = kernel::apply("grouping", set, DataType::UInt64, move |sets| {
        Ok(Arc::new(cast(&sets, &ArrowType::UInt64)?.as_primitive::<UInt64Type>().unary::<_, UInt64Type>(&mask)))
    });
    masks.expr
}
