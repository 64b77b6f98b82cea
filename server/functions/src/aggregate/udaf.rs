//! Hands a resolved aggregate function to DataFusion.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, BooleanArray},
    datatypes::{DataType as ArrowType, Field, FieldRef},
};
use datafusion_common::{Result, ScalarValue, stats::Precision};
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, GroupsAccumulator, Signature, StatisticsArgs,
    Volatility,
    function::{AccumulatorArgs, StateFieldsArgs},
    utils::AggregateOrderSensitivity,
};

use super::states::{Plan, Rows, States};
use crate::{input::Arg, memory::admit, to_datafusion};

/// A function with its types and parameters bound. Its name spells them out, so it alone identifies the function.
#[derive(Clone)]
pub struct Udaf {
    /// Whether the result is the number of input rows, which a table may know without reading them.
    counts_rows: bool,
    result: FieldRef,
    signature: Signature,
    plan: Plan,
}

impl Udaf {
    pub fn new(name: &str, plan: Plan, counts_rows: bool) -> Self {
        let signature = Signature::user_defined(Volatility::Immutable);
        Self { counts_rows, result: Arc::new(plan.result.to_field(name)), signature, plan }
    }

    pub fn call(self, args: Vec<Expr>) -> Expr {
        AggregateUDF::new_from_impl(self).call(args)
    }

    pub fn start(&self, groups: usize) -> Groups {
        Groups { function: self.clone(), states: self.plan.start(groups), count: groups }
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
        Ok(self.plan.start(0).partial(0).map_err(to_datafusion)?.into_iter().enumerate().map(field).collect())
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
    count: usize,
}

impl Groups {
    /// Comes before each batch. An operator reserves memory only after all of its functions have taken the batch.
    fn prepare(&mut self, count: usize) -> Result<()> {
        if count != self.count {
            self.count = count;
            self.states.resize(count);
        }
        admit(0).map_err(to_datafusion)
    }

    /// Gives what `read` makes of so many groups, and then forgets them.
    fn emit<T>(
        &mut self,
        groups: EmitTo,
        read: impl FnOnce(&mut dyn States, usize) -> rafthouse_types::Result<T>,
    ) -> Result<T> {
        let count = if let EmitTo::First(count) = groups { count } else { self.count };
        let emitted = read(&mut *self.states, count).map_err(to_datafusion)?;
        self.count -= count;
        self.states.forget(count).map_err(to_datafusion)?;
        Ok(emitted)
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
        self.prepare(group_count)?;
        let filter = filter.map(|filter| Arg(Arc::new(filter.clone())).is_true(groups.len()));
        Rows::grouped(groups).passing(filter, |rows| self.states.add(args, rows)).map_err(to_datafusion)
    }

    fn merge_batch(&mut self, partials: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.prepare(group_count)?;
        self.states.merge(partials, Rows::grouped(groups)).map_err(to_datafusion)
    }

    fn convert_to_state(&self, args: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (groups, mut alone) = (Vec::from_iter(0..args[0].len()), self.function.start(0));
        GroupsAccumulator::update_batch(&mut alone, args, &groups, filter, groups.len())?;
        GroupsAccumulator::state(&mut alone, EmitTo::All)
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        self.emit(groups, |states, count| states.partial(count))
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        self.emit(groups, |states, count| states.results(0..count))
    }

    fn size(&self) -> usize {
        self.states.heap_bytes()
    }
}

impl Accumulator for Groups {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        self.prepare(1)?;
        self.states.add(args, Rows::ungrouped(args[0].len())).map_err(to_datafusion)
    }

    fn merge_batch(&mut self, partials: &[ArrayRef]) -> Result<()> {
        self.prepare(1)?;
        self.states.merge(partials, Rows::ungrouped(partials[0].len())).map_err(to_datafusion)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let partials = GroupsAccumulator::state(self, EmitTo::All)?;
        partials.iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.states.results(0..1).map_err(to_datafusion)?, 0)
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
