//! Which results of aggregate functions keep their argument's label `SimpleAggregateFunction`.

use std::sync::Arc;

use rafthouse_types::{DataType, Value, state_layout::Combinator};

use super::{Aggregate, stored::parse_function};
use crate::{
    Typed,
    labels::{keep, without_label_of_nulls},
    lists::item_type,
};

impl Aggregate {
    /// `result` is that of the plan for arguments of these types.
    pub fn labelled(&self, types: &[DataType], mut result: DataType) -> DataType {
        match (self.last_combinator(), types, &mut result) {
            (Some(Combinator::State), _, DataType::AggregateFunction(signature)) => {
                for (argument, given) in Arc::make_mut(signature).arguments.iter_mut().zip(types) {
                    *argument = keep(argument.clone(), std::slice::from_ref(given));
                }
                result
            }
            (Some(Combinator::SimpleState), _, DataType::SimpleAggregateFunction { inner, .. }) => {
                **inner = self.inner().labelled(types, (**inner).clone());
                result
            }
            (Some(Combinator::Merge), [DataType::AggregateFunction(signature)], _) => {
                self.inner().labelled(&signature.arguments, result)
            }
            (Some(Combinator::Array), ..) => {
                self.inner().labelled(&Vec::from_iter(types.iter().map(item_type)), result)
            }
            (Some(_), ..) => self.inner().labelled(types, result),
            (None, [first, ..], _) => match self.base_name() {
                "minMap" | "maxMap" if types.len() > 1 => keep(result, &[DataType::tuple(types.to_vec())]),
                "groupArray" if result == DataType::array(first.plain()) => {
                    DataType::array(keep(item_type(&result), &[without_label_of_nulls(first)]))
                }
                name if gives_its_values(name) => keep(result, &[without_label_of_nulls(first)]),
                _ => result,
            },
            _ => result,
        }
    }
}

fn gives_its_values(function: &str) -> bool {
    let quantile = function.strip_prefix("quantile").map(|rest| rest.trim_start_matches('s'));
    matches!(quantile, Some("Exact" | "ExactLow" | "ExactHigh" | "ExactWeighted"))
        || matches!(function, "min" | "max" | "any" | "anyLast" | "argMin" | "argMax" | "minMap" | "maxMap")
        || matches!(function, "groupArray" | "groupUniqArray" | "groupArraySorted" | "topK" | "topKWeighted")
}

/// For a scalar function whose first argument names an aggregate function of the others.
pub fn labels_within_row(args: &[Typed], result: DataType) -> DataType {
    let types: Vec<_> = args[1..].iter().map(|arg| arg.data_type.clone()).collect();
    match args[0].constant.as_ref().and_then(Value::as_str).map(parse_function) {
        Some(Ok(function)) => function.labelled(&types, result),
        _ => result,
    }
}
