//! An expression with its ClickHouse type, and the bridge between ClickHouse's UInt8 truth and DataFusion's Boolean.

use std::{cell::Cell, sync::Arc};

use arrow::{
    array::{Array, ArrayRef},
    datatypes::DataType as ArrowType,
};
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, lit};
use rafthouse_types::{DataType, Result, Value, bail, nested};

use crate::{
    from_datafusion,
    input::{Input, booleans},
    memory::admit,
    udf::{Kernel, Udf},
};

/// The function that turns a Boolean into a UInt8. [`Typed::into_predicate`] takes it off again, so that a chain of
/// comparisons and logic stays Boolean, and DataFusion sees its conjuncts.
const FROM_PREDICATE: &str = "fromPredicate";

/// An expression whose Arrow type is `data_type.to_arrow()`.
#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub data_type: DataType,
    /// The value, if it is the same for every row.
    pub constant: Option<Value>,
}

impl Typed {
    /// A column, or anything else that is not a constant.
    pub fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type, constant: None }
    }

    /// A constant of the type that ClickHouse gives a literal: the smallest that holds it.
    pub fn literal(value: impl Into<Value>) -> Self {
        let value = value.into();
        let data_type = match value {
            Value::Null => DataType::Nothing.nullable(),
            Value::String(_) => DataType::String,
            Value::Float(_) => DataType::Float64,
            _ => match value.as_integer().unwrap_or_default() {
                0..0x100 => DataType::UInt8,
                0x100..0x1_0000 => DataType::UInt16,
                0x1_0000..0x1_0000_0000 => DataType::UInt32,
                0x1_0000_0000.. => DataType::UInt64,
                -0x80..0 => DataType::Int8,
                -0x8000..-0x80 => DataType::Int16,
                -0x8000_0000..-0x8000 => DataType::Int32,
                _ => DataType::Int64,
            },
        };
        Self::constant(value, data_type).expect("the type was chosen to hold the value")
    }

    /// A constant of a given type. Fails if the type cannot hold the value.
    pub fn constant(value: impl Into<Value>, data_type: DataType) -> Result<Self> {
        Self::from_array(&value.into().to_array(&data_type, 1)?, data_type)
    }

    /// The constant in an array's first row.
    pub(crate) fn from_array(array: &dyn Array, data_type: DataType) -> Result<Self> {
        if array.data_type().is_nested() {
            admit(leaves(&array.slice(0, 1)) * size_of::<Value>())?;
        }
        let expr = lit(ScalarValue::try_from_array(array, 0).map_err(from_datafusion)?);
        Ok(Self { expr, data_type, constant: Some(Value::from_array(array, 0)) })
    }

    /// The expression, for DataFusion to use as a column. It would copy a constant array for every row, unweighed.
    pub(crate) fn into_column(self) -> Expr {
        let data_type = match &self.expr {
            Expr::Literal(value, _) if value.data_type().is_nested() => value.data_type(),
            _ => return self.expr,
        };
        let kernel: Kernel = Arc::new(|input: &Input| input.arg(0).expand(input.rows));
        let mut copies = Udf::new("copies".into(), data_type, self.data_type.is_nullable(), kernel);
        copies.is_for_each_row = true;
        copies.call(vec![self.expr])
    }

    /// A Boolean expression as a UInt8.
    pub fn from_predicate(predicate: Expr, nullable: bool) -> Self {
        let data_type = DataType::UInt8.nullable_if(nullable);
        if let Expr::Literal(ScalarValue::Boolean(truth), _) = predicate {
            let expr = lit(ScalarValue::UInt8(truth.map(u8::from)));
            return Self { expr, data_type, constant: Some(truth.into()) };
        }
        let kernel: Kernel = Arc::new(|input: &Input| input.with_nulls(input.map(|truth: u8| truth)));
        Self::new(Udf::new(FROM_PREDICATE.into(), ArrowType::UInt8, nullable, kernel).call(vec![predicate]), data_type)
    }

    /// A Boolean expression that is true where this number is not zero, and NULL where it is NULL.
    pub fn into_predicate(self) -> Result<Expr> {
        if !self.is_null_literal() && !self.data_type.non_nullable().is_number() {
            bail!(
                ILLEGAL_TYPE_OF_COLUMN_FOR_FILTER,
                "Illegal type {} of a condition: it must be a number",
                self.data_type
            );
        }
        if self.constant.is_some() || self.is_null_literal() {
            return Ok(lit(ScalarValue::Boolean(self.truth())));
        }
        if Udf::of(&self.expr).is_some_and(|udf| udf.name == FROM_PREDICATE)
            && let Expr::ScalarFunction(mut call) = self.expr
        {
            return Ok(call.args.remove(0));
        }
        let kernel: Kernel = Arc::new(|input: &Input| input.with_nulls(booleans(input.arg(0).is_true(input.rows))));
        Ok(Udf::new("isTrue".into(), ArrowType::Boolean, self.data_type.is_nullable(), kernel).call(vec![self.expr]))
    }

    /// Whether a constant number is other than zero; `None` for NULL and for what is not constant.
    pub(crate) fn truth(&self) -> Option<bool> {
        Some(self.constant.as_ref()?.as_f64()? != 0.0)
    }

    /// Whether this has the type of a bare `NULL`, which holds nothing else.
    pub(crate) fn is_null_literal(&self) -> bool {
        *self.data_type.non_nullable() == DataType::Nothing
    }
}

/// How many numbers and strings an array has, at any depth.
fn leaves(array: &ArrayRef) -> usize {
    let count = Cell::new(0);
    nested::map_leaves(array, &|leaf| {
        count.update(|count| count + leaf.len());
        leaf.clone()
    });
    count.get()
}
