//! The scalar functions that run an aggregate function within each row.

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, bail, state_layout::mapped_arrays};

use super::{
    Aggregate, layers,
    states::Plan,
    stored::{by_row, merger, parse_function},
};
use crate::{
    Typed,
    call::Call,
    parameter::{ANY, Parameter, STRING},
    scalar::Family,
};

pub fn register(family: &mut Family) {
    let function = STRING.named("function").constant();
    let state = Parameter::new("state", "the state of an aggregate function", |data_type| {
        matches!(data_type, DataType::AggregateFunction(_))
    });
    let summary = "An aggregate function, such as `'quantile(0.9)'`, of the items of arrays of one size";
    family.add("arrayReduce", &[function, ANY.named("array").repeated()], summary, array_reduce).sees_nulls();
    let summary = "An aggregate function, such as `'uniqState'`, of one row";
    family.add("initializeAggregation", &[function, ANY, ANY.repeated()], summary, initialize).sees_nulls();
    family.add("finalizeAggregation", &[state], "The result that a state stands for", |call| {
        let DataType::AggregateFunction(signature) = call.type_of(0) else { return Err(call.illegal_types()) };
        let (plan, function) = (merger(signature)?, Aggregate::find(&signature.name, &signature.parameters)?);
        let data_type = function.labelled(&signature.arguments, plan.result.clone());
        Ok(Typed { data_type, ..run(call, plan, 0)? })
    });
}

fn argument_types(call: &Call) -> Vec<DataType> {
    call.args[1..].iter().map(|arg| arg.data_type.plain()).collect()
}

fn array_reduce(call: Call) -> Result<Typed> {
    let types = argument_types(&call);
    let items = match &types[..] {
        [] => bail!(TOO_FEW_ARGUMENTS_FOR_FUNCTION, "Function arrayReduce needs an array"),
        [DataType::Array(_), ..] if let Some(items) = mapped_arrays(&types) => items,
        _ => return Err(call.illegal_types()),
    };
    let plan = parse_function(&call.text(0))?.plan(&items)?;
    run(call, layers::over_items(plan), 1)
}

fn initialize(call: Call) -> Result<Typed> {
    let plan = parse_function(&call.text(0))?.plan(&argument_types(&call))?;
    run(call, plan, 1)
}

/// Gives the plan the arguments from `first` on.
fn run(call: Call, plan: Plan, first: usize) -> Result<Typed> {
    call.may_fail(true).returns(plan.result.clone(), move |input| {
        let args: Vec<ArrayRef> =
            input.args[first..].iter().map(|arg| arg.expand(input.rows)).collect::<Result<_>>()?;
        by_row(&plan, &args, input.rows)
    })
}
