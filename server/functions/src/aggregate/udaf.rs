//! Hands a resolved aggregate function to DataFusion.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use arrow::{
    array::{Array, ArrayRef, BooleanArray},
    buffer::BooleanBuffer,
    datatypes::{DataType as ArrowType, Field, FieldRef},
};
use datafusion_common::{Result, ScalarValue, stats::Precision};
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, GroupsAccumulator, Signature, StatisticsArgs,
    Volatility,
    function::{AccumulatorArgs, StateFieldsArgs},
    utils::AggregateOrderSensitivity,
};
use rafthouse_types::DataType;

use super::{
    Plan,
    states::{Rows, States},
};
use crate::{
    input::{Arg, set_nulls},
    to_datafusion,
};

/// A function with its types and parameters bound. Its name spells them out, so it alone identifies the function.
#[derive(Clone)]
pub struct Udaf {
    /// Whether the last argument is the condition of `-If`.
    pub conditional: bool,
    /// Whether the result is the number of input rows, which a table may know without reading them.
    pub counts_rows: bool,
    result: FieldRef,
    signature: Signature,
    plan: Arc<Plan>,
}

impl Udaf {
    pub fn new(name: &str, result: &DataType, plan: Plan) -> Self {
        Self {
            conditional: false,
            counts_rows: false,
            result: Arc::new(result.to_field(name)),
            signature: Signature::user_defined(Volatility::Immutable),
            plan: Arc::new(plan),
        }
    }

    pub fn call(self, args: Vec<Expr>) -> Expr {
        AggregateUDF::new_from_impl(self).call(args)
    }

    pub fn start(&self, groups: usize) -> Groups {
        let mut states = (self.plan.start)();
        states.resize(groups);
        Groups { function: self.clone(), states }
    }
}

impl AggregateUDFImpl for Udaf {
    fn name(&self) -> &str {
        self.result.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[ArrowType]) -> Result<Vec<ArrowType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[ArrowType]) -> Result<ArrowType> {
        Ok(self.result.data_type().clone())
    }

    fn return_field(&self, _: &[FieldRef]) -> Result<FieldRef> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |(index, column): (usize, ArrayRef)| {
            Arc::new(Field::new(format!("{}[{index}]", call.name), column.data_type().clone(), true))
        };
        Ok(self.start(0).states.partial(EmitTo::All).into_iter().enumerate().map(field).collect())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(self.start(1)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn groups_accumulator_supported_for_types(&self, _: &[ArrowType], _: bool) -> Option<bool> {
        Some(true)
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.start(0)))
    }

    fn value_from_stats(&self, input: &StatisticsArgs) -> Option<ScalarValue> {
        match input.statistics.num_rows {
            Precision::Exact(rows) if self.counts_rows => Some((rows as u64).into()),
            _ => None,
        }
    }
}

/// A function at work: on any number of groups, or as an [`Accumulator`] on exactly one.
pub struct Groups {
    function: Udaf,
    states: Box<dyn States>,
}

impl Groups {
    /// Adds the rows that pass the filter and the condition, and have no NULL argument.
    fn add(&mut self, args: &[ArrayRef], groups: Option<&[usize]>, filter: Option<&BooleanArray>) {
        let batch_size = args[0].len();
        let (args, condition) = args.split_at(args.len() - usize::from(self.function.conditional));
        let filter = filter.map(|filter| Arc::new(filter.clone()) as ArrayRef);
        let conditions = condition.iter().cloned().chain(filter).map(|condition| Arg(condition).is_true(batch_size));
        let present =
            args.iter().filter(|arg| arg.null_count() > 0).filter_map(|arg| Some(arg.nulls()?.inner().clone()));
        let selected: Option<BooleanBuffer> = conditions.chain(present).reduce(|a, b| &a & &b);
        self.states.add(args, Rows { batch_size, groups, selected: selected.as_ref() });
    }

    fn merge(&mut self, partials: &[ArrayRef], groups: Option<&[usize]>) {
        // A partial state that begins with NULL is that of no rows.
        let selected = partials[0].nulls().map(|nulls| nulls.inner());
        self.states.merge(partials, Rows { batch_size: partials[0].len(), groups, selected });
    }

    fn finish(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        let results = self.states.finish(groups);
        if self.function.result.is_nullable() { Ok(results) } else { set_nulls(results, None).map_err(to_datafusion) }
    }
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.states.resize(group_count);
        self.add(args, Some(groups), filter);
        Ok(())
    }

    fn merge_batch(&mut self, partials: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.states.resize(group_count);
        self.merge(partials, Some(groups));
        Ok(())
    }

    fn convert_to_state(&self, args: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let groups: Vec<_> = (0..args[0].len()).collect();
        let mut alone = self.function.start(groups.len());
        alone.add(args, Some(&groups), filter);
        Ok(alone.states.partial(EmitTo::All))
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(self.states.partial(groups))
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        self.finish(groups)
    }

    fn size(&self) -> usize {
        self.states.heap_bytes()
    }
}

/// `state` and `evaluate` use the group up, which suits an aggregation but not a window.
impl Accumulator for Groups {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        self.add(args, None, None);
        Ok(())
    }

    fn merge_batch(&mut self, partials: &[ArrayRef]) -> Result<()> {
        self.merge(partials, None);
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.states.partial(EmitTo::All).iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.finish(EmitTo::All)?, 0)
    }

    fn size(&self) -> usize {
        self.states.heap_bytes()
    }
}

impl PartialEq for Udaf {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Udaf {}

impl Hash for Udaf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Udaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.function.fmt(f)
    }
}
