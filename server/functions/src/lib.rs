//! ClickHouse's scalar and aggregate functions, as DataFusion expressions.
//!
//! A call is resolved once, during analysis, by ClickHouse's types. The result is exactly typed, so it needs none of
//! DataFusion's coercion; its nullability is true; and if all its arguments are constants it is already a constant.
//! Operators go by their function names: `plus`, `equals`, `and`, `like`, `isNull`.
//!
//! To add a function, add an entry to its family under `scalar/` or `aggregate/`. The entry's parameters drive the
//! argument checks and `docs/functions.md`; NULLs, constant arguments and folding are handled for it.

mod aggregate;
mod call;
mod compare;
mod context;
mod convert;
mod copying;
mod decimal;
mod error;
mod input;
mod labels;
mod lists;
pub mod memory;
mod moment;
mod number;
mod parameter;
mod program;
#[cfg(test)]
mod reference;
mod registry;
mod scalar;
mod strings;
mod supertype;
#[cfg(test)]
mod tests;
mod typed;
mod udf;

pub use aggregate::{
    ColumnFunction, RunningGroups, StateMerger, check_aggregate_type, is_aggregate, is_window_only, resolve_aggregate,
    resolve_window, value_bytes, value_size,
};
pub use context::Context;
pub use copying::row_bytes;
pub use error::{from_datafusion, to_datafusion};
pub use labels::keep as keep_labels;
pub use lists::filler;
pub use program::{Program, batch_of, column_of};
pub use registry::{FunctionName, canonical_name, function_names, is_deterministic, is_monotonic, resolve_scalar};
pub use scalar::{Lambda, is_higher_order, lambda_parameters, resolve_higher_order};
pub use scalar::{cast, exact_cast, exact_value, in_list};
pub use supertype::{are_held_alike, common_supertype, type_of_values};
pub use typed::Typed;
pub use udf::check_computable;
