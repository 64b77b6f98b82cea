//! ClickHouse's sort order on DataFusion's sort.
//!
//! NULL comes last, or first with `NULLS FIRST`, whatever the direction. NaN lies between NULL and the numbers, and 0
//! equals -0. Arrow orders floats by their bits, so a float is sorted by an integer that has the right order.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType as ArrowType, Float64Type, Int64Type};
use datafusion::logical_expr::{ColumnarValue, Expr as PlanExpr, SortExpr, Volatility, create_udf};
use rafthouse_types::DataType;

#[derive(Debug, Clone, Copy)]
pub(super) struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub fn sort(self, key: PlanExpr, data_type: &DataType) -> SortExpr {
        let key = if data_type.non_nullable().is_float() { self.float_rank(key, data_type) } else { key };
        key.sort(!self.descending, self.nulls_first)
    }

    fn float_rank(self, key: PlanExpr, data_type: &DataType) -> PlanExpr {
        let (name, nan) =
            if self.descending == self.nulls_first { ("rank_nan_high", i64::MAX) } else { ("rank_nan_low", i64::MIN) };
        let ranks = move |arguments: &[ColumnarValue]| {
            let floats = cast(&ColumnarValue::values_to_arrays(arguments)?[0], &ArrowType::Float64)?;
            let ranks = floats.as_primitive::<Float64Type>().unary::<_, Int64Type>(|float| rank(float, nan));
            Ok(ColumnarValue::Array(Arc::new(ranks) as ArrayRef))
        };
        let argument_types = vec![data_type.to_arrow()];
        create_udf(name, argument_types, ArrowType::Int64, Volatility::Immutable, Arc::new(ranks)).call(vec![key])
    }
}

fn rank(float: f64, nan: i64) -> i64 {
    let magnitude = float.abs().to_bits() as i64;
    match float {
        _ if float.is_nan() => nan,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}
