//! ClickHouse's types on Arrow arrays, and the ways they are written down: in parts, as text, and in data formats.

pub mod calendar;
mod data_type;
mod error;
mod time_zone;
mod type_name;
mod value;

pub use data_type::{Column, DataType, arrow_schema};
pub use error::{Code, Error, Result};
pub use time_zone::TimeZone;
pub use value::{Native, Value, array_from_values};
