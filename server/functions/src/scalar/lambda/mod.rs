//! Functions that take a lambda, as in `arrayFilter(x -> x > 0, array)`.
//!
//! The lambda runs once for a batch, over the items of all its rows. Each function then only combines the results.

mod choose;
mod fold;
mod numbers;

use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::{
    array::{ArrayRef, AsArray},
    buffer::BooleanBuffer,
};
use datafusion_expr::col;
use rafthouse_types::{Column, DataType, Result, Value, bail};

use super::Family;
use crate::{
    Context, Program, Typed,
    call::Call,
    input::{Arg, Input},
    labels,
    lists::{Lists, item_type},
    parameter::{self, ARRAY, MAP, Parameter},
    udf::may_fail,
};

/// Stands for the lambda in the reference. No value is one.
const LAMBDA: Parameter = Parameter::new("lambda", "a lambda, such as `x -> x + 1`", |_| false);

pub struct Lambda {
    pub parameters: Vec<Column>,
    /// Refers, by name, only to the parameters and the captures.
    pub body: Typed,
    /// Values of the row, evaluated outside the lambda.
    pub captures: Vec<(String, Typed)>,
}

/// A function's view of its call.
struct Shape<'a> {
    /// The type of the first array or map.
    collection: &'a DataType,
    /// A function may wrap it in further calls.
    body: &'a mut Typed,
    context: &'a Context,
}

/// The first array or map of a batch, and the lambda's result for each of its items.
struct Mapped {
    lists: Lists,
    results: ArrayRef,
    rows: usize,
}

/// The result's type, and how to compute it.
type Plan = (DataType, Box<dyn Fn(Mapped) -> Result<ArrayRef> + Send + Sync>);

fn plan(result: DataType, combine: impl Fn(Mapped) -> Result<ArrayRef> + Send + Sync + 'static) -> Result<Plan> {
    Ok((result, Box::new(combine)))
}

struct HigherOrder {
    name: &'static str,
    /// Without a lambda, the function takes the items as they are.
    needs_lambda: bool,
    summary: &'static str,
    plan: fn(Shape) -> Result<Plan>,
}

impl HigherOrder {
    const fn new(name: &'static str, summary: &'static str, plan: fn(Shape) -> Result<Plan>) -> Self {
        Self { name, needs_lambda: true, summary, plan }
    }

    const fn lambda_optional(self) -> Self {
        Self { needs_lambda: false, ..self }
    }

    fn all() -> impl Iterator<Item = &'static Self> {
        choose::FUNCTIONS.iter().chain(numbers::FUNCTIONS)
    }

    fn find(name: &str) -> Result<&'static Self> {
        let Some(function) = Self::all().find(|function| function.name == name) else {
            bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Function {name} takes no lambda");
        };
        Ok(function)
    }

    fn takes_map(&self) -> bool {
        self.name.starts_with("map")
    }

    fn collections(&self) -> Vec<Parameter> {
        if self.takes_map() { vec![MAP] } else { vec![ARRAY, ARRAY.repeated()] }
    }
}

pub fn register(family: &mut Family) {
    for function in HigherOrder::all() {
        let collections = function.collections();
        if function.needs_lambda {
            add_for_reference(family, function.name, &collections, function.summary);
        } else {
            let summary = format!("{}. A lambda may come first", function.summary);
            family
                .add(function.name, &collections[..1], &summary, |call| without_lambda(function, call))
                .sees_wrappers();
        }
    }
    add_for_reference(family, fold::NAME, fold::PARAMETERS, fold::SUMMARY);
}

/// Lists a function that [`resolve_higher_order`] alone can call, and refuses calls without a lambda.
fn add_for_reference(family: &mut Family, name: &str, others: &[Parameter], summary: &str) {
    family.add(name, &[&[LAMBDA], others].concat(), summary, |call| Err(call.illegal_types()));
}

fn without_lambda(function: &HigherOrder, call: Call) -> Result<Typed> {
    let types = lambda_parameters(function.name, &call.args)?;
    let parameters: Vec<_> = ["first", "second"].into_iter().zip(types).map(|(name, t)| Column::new(name, t)).collect();
    let mut items: Vec<_> = parameters.iter().map(|it| Typed::new(col(&it.name), it.data_type.clone())).collect();
    let body =
        if function.takes_map() { crate::resolve_scalar("tuple", items, call.context)? } else { items.remove(0) };
    resolve_higher_order(function.name, Lambda { parameters, body, captures: Vec::new() }, call.args, call.context)
}

pub fn is_higher_order(name: &str) -> bool {
    name == fold::NAME || HigherOrder::find(name).is_ok()
}

/// The types of the lambda's parameters, given the arguments that follow it.
pub fn lambda_parameters(name: &str, args: &[Typed]) -> Result<Vec<DataType>> {
    if name == fold::NAME {
        return fold::lambda_parameters(args);
    }
    parameter::check(name, &HigherOrder::find(name)?.collections(), args)?;
    let without_low_cardinality = |own: &DataType| labels::keep(own.plain(), &[DataType::array(own.clone())]);
    Ok(match args[0].data_type.non_nullable() {
        DataType::Map(key, value) => vec![without_low_cardinality(key), without_low_cardinality(value)],
        _ => args.iter().map(|arg| without_low_cardinality(&item_type(&arg.data_type))).collect(),
    })
}

pub fn resolve_higher_order(name: &str, mut lambda: Lambda, args: Vec<Typed>, context: &Context) -> Result<Typed> {
    let wanted = lambda_parameters(name, &args)?.len();
    if lambda.parameters.len() != wanted {
        bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "The lambda of function {name} must have {wanted} parameters");
    }
    if name == fold::NAME {
        return fold::resolve(lambda, args, context);
    }
    if args.iter().any(Typed::is_null_literal) {
        return Ok(Typed::literal(Value::Null));
    }
    let function = HigherOrder::find(name)?;
    let source = match name {
        "arrayMap" | "arrayMin" | "arrayMax" | "mapApply" => Some(lambda.body.data_type.clone()),
        "arrayFilter" | "arrayFill" | "arrayReverseFill" | "arraySplit" | "arrayReverseSplit" | "arraySort"
        | "arrayReverseSort" | "arrayCompact" | "arrayFirst" | "arrayLast" | "arrayFirstOrNull" | "arrayLastOrNull" => {
            Some(item_type(&args[0].data_type))
        }
        _ => None,
    };
    // LowCardinality stays inside the items that `arrayMap` makes, and in a map whose pairs are only chosen.
    if name != "arrayMap" || lambda.body.data_type.is_low_cardinality() {
        lambda.body.data_type = lambda.body.data_type.plain();
    }
    let collection =
        if function.takes_map() { args[0].data_type.non_nullable().clone() } else { args[0].data_type.plain() };
    let shape = Shape { collection: &collection, body: &mut lambda.body, context };
    let (result, combine) = (function.plan)(shape)?;
    let result = labels::keep(result, source.as_slice());
    let (count, takes_map) = (args.len(), function.takes_map());
    bind(name, lambda, args, result, context, move |program, input| {
        let mut all = Lists::aligned(&input.args[..count], input.rows)?;
        let mut columns: Vec<_> = all.iter().map(|lists| lists.items.clone()).collect();
        let lists = all.swap_remove(0);
        if takes_map {
            columns = lists.items.as_struct().columns().to_vec();
        }
        for capture in &input.args[count..] {
            columns.push(lists.spread(capture)?.expand(lists.items.len())?);
        }
        let results = program.run(columns, lists.items.len())?;
        combine(Mapped { lists, results, rows: input.rows })
    })
}

/// Ends a call whose kernel runs the lambda. The kernel's arguments are `args` and then the captures; the program's
/// inputs are the parameters and then the captures.
fn bind(
    name: &str,
    lambda: Lambda,
    mut args: Vec<Typed>,
    result: DataType,
    context: &Context,
    kernel: impl Fn(&Program, &Input) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Typed> {
    let Lambda { parameters: mut inputs, body, captures } = lambda;
    let may_differ_in_size = args.len() > 1;
    for (name, value) in captures {
        inputs.push(Column::new(name, value.data_type.clone()));
        args.push(value);
    }
    let program = Program::compile(&body, &inputs)?;
    // The name must tell this call from one with another lambda.
    let mut hasher = DefaultHasher::new();
    (&inputs, &body.expr, &body.data_type).hash(&mut hasher);
    let name = format!("{name}#{:x}", hasher.finish());
    let call = Call::new(&name, args, context).seeing_nulls().may_fail(may_differ_in_size || may_fail(&body.expr));
    let call = if body.expr.is_volatile() { call.volatile() } else { call };
    call.returns(result, move |input| kernel(&program, input))
}

impl Mapped {
    /// The results as conditions.
    fn truths(&self) -> BooleanBuffer {
        Arg(self.results.clone()).is_true(self.results.len())
    }
}
