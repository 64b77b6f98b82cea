//! ClickHouse's types on Arrow arrays, and the ways they are written down: in parts, as text, and in data formats.

pub mod calendar;
pub mod codec;
mod data_type;
mod error;
pub mod format;
pub mod frame;
pub mod hash;
pub mod row_binary;
mod scan;
#[cfg(test)]
mod testing;
pub mod text;
mod time_zone;
mod type_name;
mod value;
mod views;

pub use data_type::{Column, DataType, IntervalUnit, arrow_schema};
pub use error::{Code, Error, Result};
pub use hash::ContentHasher;
pub use time_zone::TimeZone;
pub use value::{Native, Value, array_from_values};
