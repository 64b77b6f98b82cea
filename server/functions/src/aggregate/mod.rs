//! The aggregate functions.
//!
//! A family turns a call into a [`Plan`], which starts [`states::States`]. NULLs and combinators wrap one plan in
//! another, and the same plan serves GROUP BY, windows and `arrayReduce`.

mod bits;
mod collections;
mod combinators;
mod distinct;
mod each;
mod encoding;
mod extremes;
mod flagged;
mod frames;
mod funnel;
mod histogram;
mod kept;
mod labels;
mod layers;
mod least;
mod maps;
mod moments;
mod per_key;
mod quantile;
mod reduce;
mod states;
mod stored;
mod sums;
#[cfg(test)]
mod tests;
mod top;
mod total;
mod udaf;
mod uniq;
mod window;

use std::sync::LazyLock;

use datafusion_expr::{Expr, lit};
use rafthouse_types::{
    DataType, Result, Value, bail,
    state_layout::{Combinator, is_never_null},
};

use self::{combinators::Aggregate, states::Plan, udaf::Udaf};
pub use self::{
    kept::{value_bytes, value_size},
    labels::labels_within_row,
    reduce::register as register_scalars,
    stored::{ColumnFunction, RunningGroups, StateMerger, check_aggregate_type},
    window::{WINDOWS, is_window_only, resolve_window},
};
use crate::{
    Context, Typed,
    call::types,
    parameter::Parameter,
    registry::{self, Function, Registry},
};

pub static AGGREGATES: LazyLock<Registry<Resolver>> = LazyLock::new(|| {
    Registry::new(&[
        ("Counts, sums and averages", sums::register),
        ("Statistics", moments::register),
        ("Choosing a value", extremes::register),
        ("Distinct counts", uniq::register),
        ("Quantiles", quantile::register),
        ("Collecting values", collections::register),
        ("The most frequent values", top::register),
        ("Values by key", maps::register),
        ("Bits of a group", bits::register),
        ("Funnels", funnel::register),
    ])
});

type Planner = dyn Fn(&Call) -> Result<Plan> + Send + Sync;

pub struct Resolver {
    plan: Box<Planner>,
    /// The constants that it takes in brackets of their own, as in `quantileExact(0.9)(x)`; empty if it takes none.
    pub parameters: &'static str,
}

type Family = registry::Family<Resolver>;

impl Family {
    fn define(
        &mut self,
        name: &str,
        arguments: &[Parameter],
        summary: &str,
        plan: impl Fn(&Call) -> Result<Plan> + Send + Sync + 'static,
    ) -> &mut Function<Resolver> {
        self.push(name, arguments, summary, Resolver { plan: Box::new(plan), parameters: "" })
    }
}

impl Function<Resolver> {
    fn takes(&mut self, parameters: &'static str) -> &mut Self {
        self.resolve.parameters = parameters;
        self
    }
}

/// A call whose arguments have been checked.
struct Call<'a> {
    name: &'a str,
    parameters: &'a [Value],
    /// Without `Nullable`.
    types: &'a [DataType],
    /// Whether states will be read or written in ClickHouse's form, which may cost more.
    stored: bool,
}

impl Call<'_> {
    fn check_parameter_count(&self, most: usize) -> Result<()> {
        if self.parameters.len() > most {
            bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "The aggregate function {} has too many parameters", self.name);
        }
        Ok(())
    }

    /// An optional parameter that must be in a range.
    fn bounded(&self, index: usize, default: u64, least: u64, most: u64) -> Result<u64> {
        match self.parameters.get(index).map_or(Some(default), Value::as_u64) {
            Some(number) if (least..=most).contains(&number) => Ok(number),
            _ => {
                bail!(ARGUMENT_OUT_OF_BOUND, "Parameter {} of {} must be from {least} to {most}", index + 1, self.name)
            }
        }
    }
}

pub fn canonical_name(name: &str) -> Option<String> {
    Aggregate::find(name, &[]).ok().map(|function| function.name()).or_else(|| window::canonical_name(name))
}

/// Whether a name, with any combinators, is that of an aggregate function.
pub fn is_aggregate(name: &str) -> bool {
    Combinator::split(name, |name| AGGREGATES.find(name)).is_some()
}

/// Resolves `name(parameters)(args)`. The result is an aggregate expression, or a constant if no row can change it.
pub fn resolve_aggregate(name: &str, parameters: Vec<Typed>, args: Vec<Typed>, _: &Context) -> Result<Typed> {
    let Some(parameters): Option<Vec<_>> = parameters.into_iter().map(|parameter| parameter.constant).collect() else {
        bail!(BAD_ARGUMENTS, "The parameters of the aggregate function {name} must be constants");
    };
    let function = Aggregate::find(name, &parameters)?;
    let counts_rows = function.name() == "count" && !args.iter().any(|arg| arg.data_type.is_nullable());
    bind(&function, args, |name, plan, args| Udaf::new(name, plan, counts_rows).call(args))
}

/// Plans a call, and lets `call` make an expression of it, under a name that identifies the plan.
fn bind(function: &Aggregate, args: Vec<Typed>, call: impl FnOnce(&str, Plan, Vec<Expr>) -> Expr) -> Result<Typed> {
    let given: Vec<_> = args.iter().map(|arg| arg.data_type.clone()).collect();
    let plan = function.plan(&given)?;
    let values = args.len() - usize::from(function.is_conditional());
    if args[..values].iter().any(Typed::is_null_literal) {
        let of_nothing =
            if is_never_null(function.base_name()) && !plan.result.is_nullable() { 0u64.into() } else { Value::Null };
        return Typed::constant(of_nothing, plan.result);
    }
    let name = format!("{}{:?}[{}]", function.name(), function.parameters, types(&args));
    let result = function.labelled(&given, plan.result.clone());
    // A condition stays Boolean, as its comparison made it.
    let expr = |(index, arg): (usize, Typed)| if index < values { Ok(arg.expr) } else { arg.into_predicate() };
    let mut exprs: Vec<_> = args.into_iter().enumerate().map(expr).collect::<Result<_>>()?;
    if exprs.is_empty() {
        // An accumulator learns the number of rows only from its arguments.
        exprs.push(lit(0u8));
    }
    Ok(Typed::new(call(&name, plan, exprs), result))
}
