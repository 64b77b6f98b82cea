//! The few functions that plans need and queries cannot call.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, Scalar, UInt64Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_not_null};
use arrow::datatypes::{DataType as ArrowType, FieldRef, Float64Type, Int64Type, UInt64Type};
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use rafthouse_functions::{Typed, column_of, filler, to_datafusion};
use rafthouse_types::{DataType, Result, nested};

use crate::parser::unsupported;

type Run = Box<dyn Fn(ArrayRef) -> Result<ArrayRef> + Send + Sync>;

/// Equal only to itself.
struct Kernel {
    result: FieldRef,
    signature: Signature,
    run: Run,
}

/// A function of one column.
pub fn apply(
    name: &str,
    argument: Typed,
    result: DataType,
    run: impl Fn(ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    call(name, Volatility::Immutable, argument, result, Box::new(run))
}

fn call(name: &str, volatility: Volatility, argument: Typed, result: DataType, run: Run) -> Typed {
    let kernel = Kernel { result: Arc::new(result.to_field(name)), signature: Signature::any(1, volatility), run };
    Typed::new(ScalarUDF::new_from_impl(kernel).call(vec![argument.expr]), result)
}

/// A column in which an outer join or a subtotal has left gaps, with the type's default value in them.
pub fn with_defaults(column: Typed) -> Typed {
    let data_type = column.data_type.clone();
    apply("withDefaults", column, data_type.clone(), move |array| fill_gaps(array, &data_type))
}

pub fn fill_gaps(array: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if array.null_count() == 0 || data_type.is_nullable() {
        return Ok(array);
    }
    let default = Scalar::new(filler(data_type).to_array(data_type, 1)?);
    Ok(zip(&is_not_null(&array)?, &array, &default)?)
}

/// A number for each row that no other row has.
pub fn row_ids() -> Typed {
    let next = AtomicU64::new(0);
    let run = move |rows: ArrayRef| {
        let first = next.fetch_add(rows.len() as u64, Ordering::Relaxed);
        Ok(Arc::new(UInt64Array::from_iter_values(first..first + rows.len() as u64)) as ArrayRef)
    };
    call("rowId", Volatility::Volatile, Typed::literal(0u8), DataType::UInt64, Box::new(run))
}

/// A value with an integer in place of each float, so that NaN lies between NULL and the numbers, and 0 equals -0.
/// Arrow orders floats by their bits.
pub fn rank(value: Typed, nan_is_high: bool) -> Typed {
    let (nan, result) = (if nan_is_high { i64::MAX } else { i64::MIN }, rank_type(&value.data_type));
    apply("rank", value, result, move |array| ranks(&array, nan))
}

fn rank_type(data_type: &DataType) -> DataType {
    let ranked = match (data_type.non_nullable(), data_type.item_type()) {
        (_, Some(item)) => DataType::array(rank_type(&item)),
        (DataType::Tuple(elements), _) => DataType::tuple(elements.iter().map(|it| rank_type(&it.data_type))),
        (other, _) => {
            if other.is_float() {
                DataType::Int64
            } else {
                other.clone()
            }
        }
    };
    ranked.nullable_if(data_type.is_nullable())
}

fn ranks(array: &ArrayRef, nan: i64) -> Result<ArrayRef> {
    let rank = |float: f64| {
        let magnitude = float.abs().to_bits() as i64;
        match float {
            _ if float.is_nan() => nan,
            ..0.0 => -magnitude,
            _ => magnitude,
        }
    };
    Ok(match array.data_type() {
        ArrowType::Float32 | ArrowType::Float64 => {
            Arc::new(cast(array, &ArrowType::Float64)?.as_primitive::<Float64Type>().unary::<_, Int64Type>(rank))
        }
        ArrowType::List(_) => {
            let (offsets, items) = nested::parts(array);
            nested::list(offsets, ranks(&items, nan)?)
        }
        ArrowType::Struct(_) => {
            let elements = array.as_struct().columns().iter().map(|element| ranks(element, nan));
            nested::nullable_tuple(elements.collect::<Result<_>>()?, array.len(), array.nulls().cloned())
        }
        _ => array.clone(),
    })
}

/// The key of a `RANGE` frame with offsets, in a type where taking an offset away cannot stop at zero.
pub fn measure(key: Typed) -> Result<Typed> {
    let result = match key.data_type.non_nullable() {
        float if float.is_float() => DataType::Float64,
        whole if whole.is_integer() || whole.is_date_or_date_time() || *whole == DataType::Date32 => DataType::Int64,
        other => return Err(unsupported(&format!("A RANGE frame with an offset over {other}"))),
    };
    let (target, result) = (result.to_arrow(), result.nullable_if(key.data_type.is_nullable()));
    Ok(apply("measure", key, result, move |array| match array.as_primitive_opt::<UInt64Type>() {
        Some(numbers) => Ok(Arc::new(numbers.unary::<_, Int64Type>(|number| number as i64 ^ i64::MIN))),
        None => Ok(cast(&array, &target)?),
    }))
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        self.result.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[ArrowType]) -> PlanResult<ArrowType> {
        Ok(self.result.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> PlanResult<FieldRef> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let argument = column_of(call.args.remove(0), call.number_rows);
        argument.and_then(&self.run).map(ColumnarValue::Array).map_err(to_datafusion)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
