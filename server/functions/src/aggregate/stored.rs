//! The types `AggregateFunction` and `SimpleAggregateFunction`, and columns of states outside a GROUP BY.

use std::sync::Arc;

use arrow::array::ArrayRef;
use rafthouse_types::{AggregateSignature, DataType, Result, bail, error, state_layout::StateLayout};

use super::{
    Aggregate, layers,
    states::{Form, Plan, Rows, States},
};
use crate::memory::admit;

/// The rows that states take between two looks at the memory.
const CHUNK_ROWS: usize = 8_192;

pub fn form_of(signature: &AggregateSignature) -> Form {
    Form::Stored { version: signature.version.unwrap_or(0) }
}

/// Refuses a version that we do not read, given the signature of the newest.
pub fn check_version(newest: &AggregateSignature, version: Option<u8>) -> Result<()> {
    if version > Some(newest.version.unwrap_or(0)) {
        bail!(NOT_IMPLEMENTED, "Version {} of the states of {} is not supported", version.unwrap_or(0), newest.name);
    }
    Ok(())
}

/// A function written with its parameters, such as `quantiles(0.5, 0.9)`.
pub fn parse_function(text: &str) -> Result<Aggregate> {
    if text.is_empty() {
        bail!(BAD_ARGUMENTS, "The name of an aggregate function is empty");
    }
    match DataType::parse(&format!("AggregateFunction({text})")) {
        Ok(DataType::AggregateFunction(signature)) if signature.arguments.is_empty() => {
            Aggregate::find(&signature.name, &signature.parameters)
        }
        _ => Err(error!(UNKNOWN_AGGREGATE_FUNCTION, "There is no aggregate function named `{text}`")),
    }
}

/// Checks the aggregate functions in the type of a new column, at any depth. Returns the type as ClickHouse would
/// store it: with the functions' own names, and the newest version of their states.
pub fn check_aggregate_type(data_type: &DataType) -> Result<DataType> {
    let boxed = |inner: &DataType| check_aggregate_type(inner).map(Box::new);
    let mut checked = data_type.clone();
    match &mut checked {
        DataType::AggregateFunction(signature) => *signature = Arc::new(check_signature(signature)?),
        DataType::SimpleAggregateFunction { function, inner } => {
            let result = parse_function(function)?.plan(&[(**inner).clone()])?.result;
            if result != inner.plain() && result != DataType::array(DataType::DateTime(None)) {
                bail!(BAD_ARGUMENTS, "The function {function} gives {result}, but its column has the type {inner}");
            }
        }
        DataType::Array(inner) | DataType::Map(_, inner) => *inner = boxed(inner)?,
        DataType::Tuple(elements) | DataType::Nested(elements) => {
            for element in elements {
                element.data_type = check_aggregate_type(&element.data_type)?;
            }
        }
        _ => {}
    }
    Ok(checked)
}

fn check_signature(written: &AggregateSignature) -> Result<AggregateSignature> {
    let function = Aggregate::find(&written.name, &written.parameters)?.for_stored_states();
    let newest = function.signature(written.arguments.clone(), &function.plan(&written.arguments)?)?;
    if written.version.is_some_and(|version| version != newest.version.unwrap_or(0)) {
        bail!(NOT_IMPLEMENTED, "A table can hold only the newest version of the states of {}", newest.name);
    }
    StateLayout::of(&newest)?;
    Ok(newest)
}

/// The plan that merges states of a type, and gives their function's result.
pub fn merger(signature: &AggregateSignature) -> Result<Plan> {
    Aggregate::find(&signature.name, &signature.parameters)?.merge(signature)
}

/// Runs a plan outside a query: `groups` has the group of each row, and all are below `group_count`.
pub fn by_group(plan: &Plan, args: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<ArrayRef> {
    let mut states = plan.start(group_count);
    for (groups, start) in groups.chunks(CHUNK_ROWS).zip((0..).step_by(CHUNK_ROWS)) {
        states.add(&Vec::from_iter(args.iter().map(|arg| arg.slice(start, groups.len()))), Rows::grouped(groups))?;
        admit(0)?;
    }
    states.results(0..group_count)
}

/// The result of each row alone.
pub fn by_row(plan: &Plan, args: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    by_group(plan, args, &Vec::from_iter(0..rows), rows)
}

/// Merges columns of states outside a query. It reads every state, so it also tells whether bytes are states at all.
pub struct StateMerger(Plan);

impl StateMerger {
    /// The two types may differ in their version, and in the levels of a quantile.
    pub fn new(from: &AggregateSignature, to: &Arc<AggregateSignature>) -> Result<Self> {
        let plain = |signature: &AggregateSignature| Vec::from_iter(signature.arguments.iter().map(DataType::plain));
        merger(to)?;
        match Aggregate::find(&to.name, &to.parameters)?.merge(from) {
            Ok(plan) if plain(from) == plain(to) => {
                Ok(Self(layers::to_states(plan, form_of(to), DataType::AggregateFunction(to.clone()))))
            }
            _ => bail!(CANNOT_CONVERT_TYPE, "States of {from} cannot be converted to states of {to}"),
        }
    }

    /// One state for each group. `groups` has the group of each row, and all are below `group_count`.
    pub fn by_group(&self, states: &ArrayRef, groups: &[usize], group_count: usize) -> Result<ArrayRef> {
        by_group(&self.0, std::slice::from_ref(states), groups, group_count)
    }
}

/// An aggregate function over one column, for the merges of a table.
pub struct ColumnFunction(Plan);

impl ColumnFunction {
    /// `function` is written with its parameters.
    pub fn new(function: &str, argument: &DataType) -> Result<Self> {
        parse_function(function)?.plan(std::slice::from_ref(argument)).map(Self)
    }

    /// What makes one value of several in a column of this type, if the type says.
    pub fn of_type(data_type: &DataType) -> Result<Option<Self>> {
        match data_type {
            DataType::AggregateFunction(signature) => Ok(Some(Self(StateMerger::new(signature, signature)?.0))),
            DataType::SimpleAggregateFunction { function, inner } => Self::new(function, inner).map(Some),
            _ => Ok(None),
        }
    }

    pub fn result(&self) -> &DataType {
        &self.0.result
    }

    pub fn start(&self) -> RunningGroups {
        RunningGroups(self.0.start(0))
    }
}

/// Groups whose rows may come in several batches.
pub struct RunningGroups(Box<dyn States>);

impl RunningGroups {
    /// `groups` has the group of each row, and all are below `group_count`.
    pub fn add(&mut self, args: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.0.resize(group_count);
        self.0.add(args, Rows::grouped(groups))
    }

    /// The results of the first groups. The later ones move up.
    pub fn take(&mut self, groups: usize) -> Result<ArrayRef> {
        let results = self.0.results(0..groups)?;
        self.0.forget(groups)?;
        Ok(results)
    }
}
