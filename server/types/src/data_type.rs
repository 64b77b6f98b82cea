//! ClickHouse's types, their names, and the Arrow type that holds each.
//!
//! Several types share an Arrow type, so a [`DataType`] always travels beside its array and is never derived from it.

use std::{fmt, str::FromStr, sync::Arc};

use arrow::datatypes::{DataType as ArrowType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, TimeZone, Value, bail};

/// Serialized as its name, so that adding a variant changes nothing stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum DataType {
    /// Has no values. `NULL` is a `Nullable(Nothing)`.
    Nothing,
    /// A UInt8 that holds 0 or 1.
    Bool,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Int8,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    /// Any bytes, as a `BinaryViewArray`.
    String,
    /// Days since 1970-01-01, as a UInt16.
    Date,
    /// Unix seconds, as a UInt32. Without a zone it is shown in the cluster's.
    DateTime(Option<TimeZone>),
    /// A count of the unit, as an Int64. The type of `INTERVAL 1 DAY`; no table stores it.
    Interval(IntervalUnit),
    /// The inner type's array with a null buffer. What a NULL row's slot holds is undefined.
    Nullable(Box<DataType>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IntervalUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl IntervalUnit {
    pub const ALL: [Self; 8] =
        [Self::Second, Self::Minute, Self::Hour, Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];
}

impl DataType {
    /// Parses a type as written in SQL or `columns.txt`, SQL's aliases (`BIGINT`, `VARCHAR(10)`) included.
    pub fn parse(text: &str) -> Result<Self> {
        crate::type_name::parse(text)
    }

    /// `Nullable(self)`, unless it already is.
    pub fn nullable(self) -> Self {
        if self.is_nullable() { self } else { Self::Nullable(Box::new(self)) }
    }

    pub fn nullable_if(self, nullable: bool) -> Self {
        if nullable { self.nullable() } else { self }
    }

    pub fn is_nullable(&self) -> bool {
        matches!(self, Self::Nullable(_))
    }

    /// The type inside `Nullable`, or the type itself.
    pub fn non_nullable(&self) -> &Self {
        match self {
            Self::Nullable(inner) => inner,
            other => other,
        }
    }

    /// True of Bool too. Like the other predicates, false of any `Nullable`.
    pub fn is_unsigned_integer(&self) -> bool {
        matches!(self, Self::Bool | Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
    }

    pub fn is_signed_integer(&self) -> bool {
        matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }

    pub fn is_integer(&self) -> bool {
        self.is_unsigned_integer() || self.is_signed_integer()
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    pub fn is_date_or_date_time(&self) -> bool {
        matches!(self, Self::Date | Self::DateTime(_))
    }

    /// Bytes per value, for the types whose values all have one size.
    pub fn fixed_width(&self) -> Option<usize> {
        if self.is_nullable() { None } else { self.to_arrow().primitive_width() }
    }

    /// What a column without a DEFAULT expression holds where no value was given.
    pub fn default_value(&self) -> Value {
        match self {
            Self::Nothing | Self::Nullable(_) => Value::Null,
            Self::String => Value::String(Vec::new()),
            Self::Interval(_) => Value::Int(0),
            _ if self.is_float() => Value::Float(0.0),
            _ if self.is_signed_integer() => Value::Int(0),
            _ => Value::UInt(0),
        }
    }

    pub fn to_arrow(&self) -> ArrowType {
        match self {
            Self::Nothing => ArrowType::Null,
            Self::Bool | Self::UInt8 => ArrowType::UInt8,
            Self::UInt16 | Self::Date => ArrowType::UInt16,
            Self::UInt32 | Self::DateTime(_) => ArrowType::UInt32,
            Self::UInt64 => ArrowType::UInt64,
            Self::Int8 => ArrowType::Int8,
            Self::Int16 => ArrowType::Int16,
            Self::Int32 => ArrowType::Int32,
            Self::Int64 | Self::Interval(_) => ArrowType::Int64,
            Self::Float32 => ArrowType::Float32,
            Self::Float64 => ArrowType::Float64,
            Self::String => ArrowType::BinaryView,
            Self::Nullable(inner) => inner.to_arrow(),
        }
    }

    pub fn to_field(&self, name: impl Into<String>) -> Field {
        Field::new(name, self.to_arrow(), matches!(self, Self::Nullable(_) | Self::Nothing))
    }
}

/// Runs `$primitive` with `$t` naming the Arrow primitive type (`UInt8Type`, ...) that holds a [`DataType`], looking
/// through `Nullable`; runs `$other` for the types that no primitive array holds.
#[macro_export]
macro_rules! with_primitive {
    ($data_type:expr, $t:ident => $primitive:expr, _ => $other:expr $(,)?) => {
        $crate::with_primitive!(@match $data_type, $t, $primitive, $other;
            UInt8 UInt8Type, UInt16 UInt16Type, UInt32 UInt32Type, UInt64 UInt64Type,
            Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type,
            Float32 Float32Type, Float64 Float64Type)
    };
    (@match $data_type:expr, $t:ident, $primitive:expr, $other:expr; $($variant:ident $arrow:ident),*) => {
        match $data_type.to_arrow() {
            $(::arrow::datatypes::DataType::$variant => {
                type $t = ::arrow::datatypes::$arrow;
                $primitive
            })*
            _ => $other,
        }
    };
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DateTime(None) => f.write_str("DateTime"),
            Self::DateTime(Some(zone)) => write!(f, "DateTime('{zone}')"),
            Self::Interval(unit) => write!(f, "Interval{unit:?}"),
            Self::Nullable(inner) => write!(f, "Nullable({inner})"),
            // The other variants have ClickHouse's names.
            plain => fmt::Debug::fmt(plain, f),
        }
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl TryFrom<String> for DataType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<DataType> for String {
    fn from(data_type: DataType) -> Self {
        data_type.to_string()
    }
}

/// A column's name and type, without its data.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
}

impl Column {
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type }
    }

    pub fn to_field(&self) -> Field {
        self.data_type.to_field(&self.name)
    }

    /// Refuses a column that a table cannot store.
    pub fn check_storable(&self) -> Result<()> {
        if matches!(self.data_type.non_nullable(), DataType::Nothing | DataType::Interval(_)) {
            bail!(
                DATA_TYPE_CANNOT_BE_USED_IN_TABLES,
                "Column {} has type {}, which cannot be used in tables",
                self.name,
                self.data_type
            );
        }
        Ok(())
    }
}

/// The schema of the batches that hold these columns.
pub fn arrow_schema<'a>(columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
    Arc::new(Schema::new(columns.into_iter().map(Column::to_field).collect::<Vec<_>>()))
}
