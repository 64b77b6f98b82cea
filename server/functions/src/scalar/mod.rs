//! The scalar functions, one family a file.

mod arithmetic;
mod array;
mod bits;
mod characters;
mod comparison;
mod conditional;
mod constants;
mod conversion;
mod date_arithmetic;
mod date_difference;
mod date_format;
mod date_making;
mod date_parsing;
mod date_parts;
mod date_rounding;
mod decimal_arithmetic;
mod distance;
mod encoding;
mod hash;
mod inspection;
mod ip;
mod json;
mod lambda;
mod logic;
mod map;
mod matching;
mod math;
mod node;
mod pattern;
mod printf;
mod random;
mod readable;
mod reinterpret;
mod replace;
mod rounding;
mod search;
mod set;
mod split;
mod string;
mod substring;
mod transform;
mod tuple;
mod unit;
mod url;
mod uuid;
mod vector;

pub use array::{Order, for_collections, keys};
pub use constants::exact_value;
pub use conversion::{cast, exact_cast};
pub use date_parts::days_never_repeat;
pub use lambda::{Lambda, is_higher_order, lambda_parameters, resolve_higher_order};
pub use set::in_list;

use crate::registry::{Function, Resolver, Section};

pub type Family = crate::registry::Family<Resolver>;

/// A function just added, on which more can be set.
pub type Entry<'a> = &'a mut Function<Resolver>;

pub const FAMILIES: &[Section<Resolver>] = &[
    ("Arithmetic", arithmetic::register),
    ("Comparison", comparison::register),
    ("Logic", logic::register),
    ("Conditions and NULLs", conditional::register),
    ("Replacing by a table", transform::register),
    ("Conversion", conversion::register),
    ("Reinterpreting bytes", reinterpret::register),
    ("Rounding", rounding::register),
    ("Mathematics", math::register),
    ("Bits", bits::register),
    ("Parts of dates and times", date_parts::register),
    ("Rounding dates and times", date_rounding::register),
    ("Arithmetic on dates and times", date_arithmetic::register),
    ("Differences of dates and times", date_difference::register),
    ("Dates and times from numbers", date_making::register),
    ("Dates and times from strings", date_parsing::register),
    ("Formatting dates and times", date_format::register),
    ("Strings", string::register),
    ("Parts of strings", substring::register),
    ("Characters", characters::register),
    ("Splitting", split::register),
    ("Search", search::register),
    ("Patterns", matching::register),
    ("Replacing", replace::register),
    ("Distances between strings", distance::register),
    ("URLs", url::register),
    ("JSON", json::register),
    ("Encodings", encoding::register),
    ("IP addresses", ip::register),
    ("UUIDs", uuid::register),
    ("Hashes", hash::register),
    ("Random values", random::register),
    ("Numbers for people", readable::register),
    ("Arrays", array::register),
    ("Arrays and maps with a lambda", lambda::register),
    ("Tuples", tuple::register),
    ("Maps", map::register),
    ("Aggregating within a row", crate::aggregate::register_scalars),
    ("The node and the statement", node::register),
    ("Inspection and effects", inspection::register),
];
