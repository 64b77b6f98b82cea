//! Hands a resolved scalar function to DataFusion, and tells its optimizer only what is true.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use arrow::{
    array::ArrayRef,
    datatypes::{DataType as ArrowType, Field, FieldRef},
};
use datafusion_common::{
    Result as DataFusionResult, ScalarValue,
    tree_node::{TreeNode, TreeNodeRecursion},
};
use datafusion_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    expr::ScalarFunction,
};
use rafthouse_types::{Error, Result, TimeZone, bail};

use crate::{
    from_datafusion,
    input::Input,
    memory::{admit, check_running},
    to_datafusion,
};

/// Computes a batch of results.
pub type Kernel = Arc<dyn Fn(&Input) -> Result<ArrayRef> + Send + Sync>;

/// The largest expression that a function may evaluate twice. Without a limit, nested calls grow exponentially.
const MAX_REPEATED_NODES: usize = 2000;

/// A function with its types bound.
///
/// DataFusion merges calls that are equal or print alike. So a kernel must follow from the name (which spells out
/// the ClickHouse types), the time zone and the arguments; constant arguments stay in the expression for that reason.
pub struct Udf {
    pub name: String,
    pub time_zone: TimeZone,
    /// Whether some input makes the kernel fail, so that it must not run on a branch that is not taken.
    pub may_fail: bool,
    /// Why no plan may hold the call. A query may still name it, in a column that nothing reads.
    pub refusal: Option<fn() -> Error>,
    pub signature: Signature,
    /// Whether it gives a column even for constant arguments.
    pub is_for_each_row: bool,
    result: FieldRef,
    kernel: Kernel,
}

impl Udf {
    pub fn new(name: String, result: ArrowType, nullable: bool, kernel: Kernel) -> Self {
        let result = Arc::new(Field::new(&name, result, nullable));
        let signature = Signature::user_defined(Volatility::Immutable);
        Self {
            name,
            time_zone: TimeZone::UTC,
            may_fail: false,
            refusal: None,
            signature,
            is_for_each_row: false,
            result,
            kernel,
        }
    }

    pub fn call(self, args: Vec<Expr>) -> Expr {
        Expr::ScalarFunction(ScalarFunction::new_udf(Arc::new(ScalarUDF::new_from_impl(self)), args))
    }

    /// The function at the top of an expression, if it is one of ours.
    pub fn of(expr: &Expr) -> Option<&Self> {
        match expr {
            Expr::ScalarFunction(call) => call.func.inner().downcast_ref(),
            _ => None,
        }
    }

    fn identity(&self) -> (&FieldRef, TimeZone) {
        (&self.result, self.time_zone)
    }
}

/// Whether evaluating an expression can raise an error for some rows.
pub fn may_fail(expr: &Expr) -> bool {
    expr.exists(|node| Ok(Udf::of(node).is_some_and(|udf| udf.may_fail))).unwrap_or(true)
}

/// Fails if an expression that is about to be compiled has a call that must not be computed.
pub fn check_computable(expr: &Expr) -> Result<()> {
    refusal_in(expr)?.map_or(Ok(()), |refusal| Err(refusal()))
}

pub fn refusal_in(expr: &Expr) -> Result<Option<fn() -> Error>> {
    let mut refusal = None;
    let is_refused = |node: &Expr| {
        refusal = Udf::of(node).and_then(|udf| udf.refusal);
        Ok(refusal.is_some())
    };
    expr.exists(is_refused).map_err(from_datafusion)?;
    Ok(refusal)
}

/// A second copy of an expression, for a function that needs it in two places.
pub fn repeat(expr: &Expr) -> Result<Expr> {
    let mut nodes = 0;
    let count = |_: &Expr| {
        nodes += 1;
        Ok(if nodes > MAX_REPEATED_NODES { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    if expr.apply(count).map_err(from_datafusion)? == TreeNodeRecursion::Stop {
        bail!(TOO_BIG_AST, "An expression that is needed twice has more than {MAX_REPEATED_NODES} elements");
    }
    Ok(expr.clone())
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[ArrowType]) -> DataFusionResult<Vec<ArrowType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[ArrowType]) -> DataFusionResult<ArrowType> {
        Ok(self.result.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> DataFusionResult<FieldRef> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let once = !self.is_for_each_row
            && call.number_rows > 0
            && call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let arrays = call.args.into_iter().map(|arg| match arg {
            ColumnarValue::Array(array) => Ok(array),
            ColumnarValue::Scalar(scalar) => scalar.to_array(),
        });
        let input = Input::new(arrays.collect::<DataFusionResult<_>>()?, if once { 1 } else { call.number_rows });
        let result = (self.kernel)(&input).map_err(to_datafusion)?;
        check_running().and_then(|()| admit(0)).map_err(to_datafusion)?;
        Ok(if once { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
    }
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Udf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
