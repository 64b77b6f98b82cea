//! The aggregate functions. Each family gives [`States`]; NULLs, `-If` and DataFusion's protocol are handled for it.

mod collections;
mod distinct;
mod extremes;
mod quantile;
mod states;
mod sums;
#[cfg(test)]
mod tests;
mod udaf;

use std::sync::{Arc, LazyLock};

use datafusion_expr::lit;
use rafthouse_types::{DataType, Result, Value, bail};

use self::{states::States, udaf::Udaf};
use crate::{
    Context, Typed,
    call::types,
    parameter::{self, CONDITION, Parameter},
    registry::{self, Function, Registry},
};

pub static AGGREGATES: LazyLock<Registry<Resolver>> = LazyLock::new(|| {
    Registry::new(&[
        ("Counts, sums and averages", sums::register),
        ("Choosing a value", extremes::register),
        ("Distinct counts", distinct::register),
        ("Quantiles", quantile::register),
    ])
});

pub struct Resolver {
    plan: fn(&Call) -> Result<Plan>,
    /// Whether it takes constants in brackets of their own, as in `quantileExact(0.9)(x)`.
    pub parametric: bool,
}

type Family = registry::Family<Resolver>;

impl Family {
    fn define(
        &mut self,
        name: &str,
        parameters: &[Parameter],
        summary: &str,
        plan: fn(&Call) -> Result<Plan>,
    ) -> &mut Function<Resolver> {
        self.push(name, parameters, summary, Resolver { plan, parametric: false })
    }
}

/// A call whose arguments have been checked.
struct Call {
    parameters: Vec<Value>,
    /// Without `Nullable`.
    types: Vec<DataType>,
    /// Whether any argument is Nullable, which makes the result NULL for a group without rows.
    nullable: bool,
}

/// How to compute a call.
struct Plan {
    /// Without `Nullable`.
    result: DataType,
    start: Arc<dyn Fn() -> Box<dyn States> + Send + Sync>,
}

impl Plan {
    fn new<S: States + 'static>(result: DataType, start: impl Fn() -> S + Send + Sync + 'static) -> Result<Self> {
        Ok(Self { result, start: Arc::new(move || Box::new(start())) })
    }
}

/// The suffixes that make one aggregate function out of another.
#[derive(Clone, Copy, PartialEq)]
enum Combinator {
    If,
    Distinct,
}

/// A function, and its combinators as they were written.
fn split_name(name: &str) -> Option<(&'static Function<Resolver>, Vec<Combinator>, &str)> {
    let (mut base, mut combinators) = (name, Vec::new());
    loop {
        if let Some(function) = AGGREGATES.find(base) {
            return Some((function, combinators, &name[base.len()..]));
        }
        let mut suffixes = [("If", Combinator::If), ("Distinct", Combinator::Distinct)].into_iter();
        let (rest, combinator) = suffixes.find_map(|(suffix, kind)| Some((base.strip_suffix(suffix)?, kind)))?;
        // One repeat of each is enough to tell the user about it.
        if combinators.len() == 4 {
            return None;
        }
        base = rest;
        combinators.push(combinator);
    }
}

pub fn canonical_name(name: &str) -> Option<String> {
    split_name(name).map(|(function, _, suffixes)| format!("{}{suffixes}", function.name))
}

/// Whether a name, with any combinators, is that of an aggregate function.
pub fn is_aggregate(name: &str) -> bool {
    split_name(name).is_some()
}

/// Resolves `name(parameters)(args)`. The result is an aggregate expression, or a constant if no row can change it.
pub fn resolve_aggregate(name: &str, parameters: Vec<Typed>, mut args: Vec<Typed>, _: &Context) -> Result<Typed> {
    let Some((mut function, combinators, _)) = split_name(name) else {
        bail!(UNKNOWN_AGGREGATE_FUNCTION, "There is no aggregate function named `{name}`");
    };
    if combinators.windows(2).any(|pair| pair[0] == pair[1]) || combinators.len() > 2 {
        bail!(ILLEGAL_AGGREGATION, "Function {name} has the same combinator twice");
    }
    let mut distinct = combinators.contains(&Combinator::Distinct);
    if distinct && function.name == "count" {
        function = AGGREGATES.find("uniqExact").expect("uniqExact is registered");
    }
    // Repeated values change nothing in these.
    distinct &= !matches!(function.name.as_str(), "min" | "max" | "any" | "uniq" | "uniqExact");
    let condition = combinators.contains(&Combinator::If).then(|| take_condition(name, &mut args)).transpose()?;
    parameter::check(name, &function.parameters, &args)?;
    if !parameters.is_empty() && !function.resolve.parametric {
        bail!(AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS, "The aggregate function {name} takes no parameters");
    }
    let Some(parameters) = parameters.into_iter().map(|parameter| parameter.constant).collect() else {
        bail!(BAD_ARGUMENTS, "The parameters of the aggregate function {name} must be constants");
    };
    if args.iter().any(Typed::is_null_literal) {
        return if function.sees_nulls {
            Typed::constant(0u64, DataType::UInt64)
        } else {
            Ok(Typed::literal(Value::Null))
        };
    }

    let call = Call {
        parameters,
        types: args.iter().map(|arg| arg.data_type.non_nullable().clone()).collect(),
        nullable: args.iter().any(|arg| arg.data_type.is_nullable()),
    };
    let plan = (function.resolve.plan)(&call)?;
    let plan = if distinct { distinct::once_each(name, &call, plan)? } else { plan };
    let result = plan.result.clone().nullable_if(call.nullable && !function.sees_nulls);
    let mut udaf = Udaf::new(&format!("{name}{:?}[{}]", call.parameters, types(&args)), &result, plan);
    udaf.conditional = condition.is_some();
    udaf.counts_rows = function.name == "count" && !call.nullable && !udaf.conditional;
    let mut exprs: Vec<_> = args.into_iter().map(|arg| arg.expr).collect();
    exprs.extend(condition.map(Typed::into_predicate).transpose()?);
    if exprs.is_empty() {
        // An accumulator learns the number of rows only from its arguments.
        exprs.push(lit(0u8));
    }
    Ok(Typed::new(udaf.call(exprs), result))
}

fn take_condition(name: &str, args: &mut Vec<Typed>) -> Result<Typed> {
    let Some(condition) = args.pop() else {
        bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function {name} needs a condition as its last argument");
    };
    CONDITION.check(name, args.len(), &condition)?;
    Ok(condition)
}
