//! One call of a scalar function, on its way from checked arguments to an expression.

use std::sync::Arc;

use arrow::{array::ArrayRef, buffer::BooleanBuffer, datatypes::DataType as ArrowType};
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, Signature, Volatility, lit};
use rafthouse_types::{DataType, Error, Result, TimeZone, Value, error};

use crate::{
    Context, Typed, cast, from_datafusion,
    input::{Arg, Input, booleans, choose},
    parameter::{is_day, zone_of},
    udf::{Kernel, Udf},
};

/// A function's resolver inspects the call, and ends it with [`Call::returns`] or [`Call::returns_truth`].
pub struct Call<'a> {
    pub name: &'a str,
    pub args: Vec<Typed>,
    pub context: &'a Context,
    /// Whether a NULL argument makes the result NULL, without the function's help.
    pub propagates_nulls: bool,
    may_fail: bool,
    volatile: bool,
    refusal: Option<fn() -> Error>,
}

impl<'a> Call<'a> {
    /// The name, the types and the arguments together must determine the kernel: see [`Udf`].
    pub fn new(name: &'a str, args: Vec<Typed>, context: &'a Context) -> Self {
        Self { name, args, context, propagates_nulls: true, may_fail: false, volatile: false, refusal: None }
    }

    /// Leaves NULLs, and the result's `Nullable`, to the function.
    pub fn seeing_nulls(self) -> Self {
        Self { propagates_nulls: false, ..self }
    }

    /// Must be set if the kernel can return an error, so that `if` and `and` keep it from rows that they rule out.
    pub fn may_fail(self, may_fail: bool) -> Self {
        Self { may_fail, ..self }
    }

    /// Gives every row its own result, whatever the arguments.
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    /// An argument's type, without `Nullable`.
    pub fn type_of(&self, index: usize) -> &DataType {
        self.args[index].data_type.non_nullable()
    }

    pub fn any_nullable(&self) -> bool {
        self.args.iter().any(|arg| arg.data_type.is_nullable())
    }

    pub fn all_constant(&self) -> bool {
        self.args.iter().all(|arg| arg.constant.is_some())
    }

    /// An argument's value, if it was given and is a constant.
    pub fn constant(&self, index: usize) -> Option<&Value> {
        self.args.get(index)?.constant.as_ref()
    }

    /// A constant string argument; empty if it was not given.
    pub fn bytes(&self, index: usize) -> &[u8] {
        self.constant(index).and_then(Value::as_bytes).unwrap_or_default()
    }

    /// [`Call::bytes`], for a name.
    pub fn text(&self, index: usize) -> String {
        String::from_utf8_lossy(self.bytes(index)).into_owned()
    }

    /// The zone named by the optional argument at `zone`, or else by the type of the argument at `time`.
    pub fn named_zone(&self, time: usize, zone: usize) -> Result<Option<TimeZone>> {
        match self.text(zone).as_str() {
            "" => Ok(self.args.get(time).and_then(|arg| zone_of(&arg.data_type))),
            name => TimeZone::parse(name).map(Some),
        }
    }

    /// [`Call::named_zone`], or else the cluster's.
    pub fn zone(&self, time: usize, zone: usize) -> Result<TimeZone> {
        Ok(self.named_zone(time, zone)?.unwrap_or(self.context.time_zone))
    }

    /// Refuses a zone at the index `zone` beside a Date at `date`, for a function in which it could have no effect.
    pub fn refuse_zone_of_date(&self, date: usize, zone: usize) -> Result<()> {
        if is_day(self.type_of(date)) && zone < self.args.len() { Err(self.illegal_types()) } else { Ok(()) }
    }

    /// Casts an argument to a type, and keeps its `Nullable`.
    pub fn cast_argument(&mut self, index: usize, target: DataType) -> Result<()> {
        let arg = self.args.remove(index);
        let target = target.nullable_if(arg.data_type.is_nullable());
        self.args.insert(index, cast(arg, &target, self.context)?);
        Ok(())
    }

    /// Makes a Float64 of an argument that is a Decimal, whose array holds its unscaled number.
    pub fn floats(&mut self, index: usize) -> Result<()> {
        if self.type_of(index).is_decimal() { self.cast_argument(index, DataType::Float64) } else { Ok(()) }
    }

    /// The error for arguments whose types are each acceptable, but not together.
    pub fn illegal_types(&self) -> Error {
        error!(ILLEGAL_TYPE_OF_ARGUMENT, "Illegal types {} of arguments of function {}", types(&self.args), self.name)
    }

    /// Ends the call with a kernel that gives a column of `data_type`.
    pub fn returns(
        self,
        data_type: DataType,
        kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.bind_value(data_type, Arc::new(kernel))
    }

    /// Ends a call that has a type, but fails any query that would compute it, even for no rows.
    pub fn refused(self, data_type: DataType, refusal: fn() -> Error) -> Result<Typed> {
        Self { refusal: Some(refusal), ..self }.may_fail(true).returns(data_type, move |_| Err(refusal()))
    }

    /// Ends the call with a kernel that gives a UInt8 of 0 or 1, as bits.
    pub fn returns_truth(
        self,
        kernel: impl Fn(&Input) -> Result<BooleanBuffer> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let data_type = self.result_type(DataType::UInt8);
        let kernel = Arc::new(move |input: &Input| kernel(input).map(booleans));
        let predicate = match self.bind(&data_type, ArrowType::Boolean, kernel)? {
            Bound::Folded(truth) => lit(ScalarValue::try_from_array(&truth, 0).map_err(from_datafusion)?),
            Bound::Expr(predicate) => predicate,
        };
        Ok(Typed::from_predicate(predicate, data_type.is_nullable()))
    }

    fn result_type(&self, data_type: DataType) -> DataType {
        data_type.nullable_if(self.propagates_nulls && self.any_nullable())
    }

    fn bind_value(self, data_type: DataType, kernel: Kernel) -> Result<Typed> {
        let data_type = self.result_type(data_type);
        match self.bind(&data_type, data_type.to_arrow(), kernel)? {
            Bound::Folded(value) => Typed::from_array(&value, data_type),
            Bound::Expr(expr) => Ok(Typed::new(expr, data_type)),
        }
    }

    fn bind(self, data_type: &DataType, arrow_type: ArrowType, mut kernel: Kernel) -> Result<Bound> {
        if self.propagates_nulls && self.any_nullable() && data_type.is_nullable() {
            kernel = Arc::new(move |input: &Input| input.with_nulls(kernel(input)?));
        } else if self.propagates_nulls && self.any_nullable() {
            // An Array cannot be NULL, so it is empty.
            let default = Arg(data_type.default_value().to_array(data_type, 1)?);
            kernel = Arc::new(move |input: &Input| match input.nulls() {
                Some(nulls) => Ok(choose(nulls.inner(), &Arg(kernel(input)?), &default)?.0),
                None => kernel(input),
            });
        }
        if self.all_constant() && !self.volatile {
            let arrays = self.args.iter().filter_map(|arg| Some(arg.constant.as_ref()?.to_array(&arg.data_type, 1)));
            return kernel(&Input::new(arrays.collect::<Result<_>>()?, 1)).map(Bound::Folded);
        }
        let name = format!("{}[{} -> {data_type}]", self.name, types(&self.args));
        let mut udf = Udf::new(name, arrow_type, data_type.is_nullable(), kernel);
        udf.time_zone = self.context.time_zone;
        udf.may_fail = self.may_fail;
        udf.refusal = self.refusal;
        udf.is_for_each_row = self.volatile;
        if self.volatile {
            // DataFusion accepts a call without arguments only under such a signature.
            udf.signature = Signature::any(self.args.len(), Volatility::Volatile);
            if self.args.is_empty() {
                udf.signature = Signature::nullary(Volatility::Volatile);
            }
        }
        Ok(Bound::Expr(udf.call(self.args.into_iter().map(|arg| arg.expr).collect())))
    }
}

enum Bound {
    Folded(ArrayRef),
    Expr(Expr),
}

/// The arguments' types, for a message or a name.
pub fn types(args: &[Typed]) -> String {
    args.iter().map(|arg| arg.data_type.to_string()).collect::<Vec<_>>().join(", ")
}
