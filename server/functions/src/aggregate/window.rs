//! The window functions: ranks, values of other rows, and every aggregate. Each works on a whole partition at once.

use std::{
    fmt,
    hash::{Hash, Hasher},
    iter::repeat_n,
    ops::Range,
    sync::{Arc, LazyLock},
};

use arrow::{
    array::ArrayRef,
    datatypes::{DataType as ArrowType, FieldRef},
};
use datafusion_common::Result as DataFusionResult;
use datafusion_expr::{
    Expr, PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl,
    function::{PartitionEvaluatorArgs, WindowUDFFieldArgs},
};
use rafthouse_types::{DataType, Result, Value, bail};

use super::{Aggregate, Plan, bind, frames, is_aggregate};
use crate::{
    Context, Typed,
    call::types,
    cast, common_supertype,
    copying::interleave,
    labels, number,
    parameter::{self, ANY, Parameter},
    registry::{Family, Registry},
    to_datafusion,
};

pub static WINDOWS: LazyLock<Registry<Kind>> = LazyLock::new(|| Registry::new(&[("Window functions", register)]));

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    RowNumber,
    Tile,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeShare,
    /// The value so many rows before, or after.
    Shifted {
        forwards: bool,
        in_frame: bool,
    },
    Nth,
}

fn register(family: &mut Family<Kind>) {
    family.push("row_number", &[], "The row's number in its partition, from 1", Kind::RowNumber).any_case();
    family.push("rank", &[], "The `row_number` of the first of the row's peers", Kind::Rank).any_case();
    let summary = "The number of the row's group of peers, from 1";
    family.push("denseRank", &[], summary, Kind::DenseRank).sql_aliases(&["dense_rank"]);
    let summary = "`(rank - 1) / (rows - 1)`";
    family.push("percentRank", &[], summary, Kind::PercentRank).sql_aliases(&["percent_rank"]);
    let summary = "The share of the rows that come before the row, or are its peers";
    family.push("cume_dist", &[], summary, Kind::CumulativeShare).any_case();
    let summary = "Which of `n` parts of nearly equal size the row is in, from 1";
    family.push("ntile", &[ANY.named("n")], summary, Kind::Tile).any_case();
    let arguments: &[Parameter] = &[ANY, ANY.named("offset").optional(), ANY.named("default").optional()];
    for (name, forwards, side) in [("lag", false, "before"), ("lead", true, "after")] {
        let summary = format!("`x` of the row `offset` rows {side}, by default 1; or else `default`, or the type's");
        family.push(name, arguments, &summary, Kind::Shifted { forwards, in_frame: false }).any_case();
        let summary = format!("`{name}`, if that row is in the frame");
        family.push(&format!("{name}InFrame"), arguments, &summary, Kind::Shifted { forwards, in_frame: true });
    }
    let summary = "`x` of the frame's row `n`, from 1; or else the type's default";
    family.push("nth_value", &[ANY, ANY.named("n")], summary, Kind::Nth).any_case();
}

/// Whether a function has no meaning without `OVER`.
pub fn is_window_only(name: &str) -> bool {
    WINDOWS.find(name).is_some()
}

pub fn canonical_name(name: &str) -> Option<String> {
    WINDOWS.find(name).map(|function| function.name.clone())
}

/// Resolves `name(parameters)(args) OVER ()`. The result is a constant if no row can change it, and otherwise an
/// `Expr::WindowFunction` whose partitions, order and frame the caller sets.
pub fn resolve_window(name: &str, parameters: &[Value], args: Vec<Typed>, context: &Context) -> Result<Typed> {
    let Some(function) = WINDOWS.find(name) else {
        if !is_aggregate(name) {
            bail!(UNKNOWN_FUNCTION, "There is no aggregate or window function named `{name}`");
        }
        let call = |name: &str, plan: Plan, args| Udwf::call(name, plan.result.clone(), Work::Aggregate(plan), args);
        return bind(&Aggregate::find(name, parameters)?, args, call);
    };
    let (name, kind) = (&function.name, function.resolve);
    if !parameters.is_empty() {
        bail!(AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS, "The window function {name} takes no parameters");
    }
    match (kind, args.len()) {
        (Kind::Shifted { .. }, 0) => bail!(TOO_FEW_ARGUMENTS_FOR_FUNCTION, "Function {name} needs an argument"),
        (Kind::Shifted { .. }, 4..) => bail!(TOO_MANY_ARGUMENTS_FOR_FUNCTION, "Function {name} takes three arguments"),
        _ => parameter::check(name, &function.parameters, &args)?,
    }
    let given: Vec<_> = args.iter().step_by(2).map(|arg| arg.data_type.clone()).collect();
    let (args, result) = match kind {
        Kind::Shifted { .. } | Kind::Nth => with_offset_and_default(name, args, context)?,
        Kind::Tile
            if !args[0].data_type.is_integer() || args[0].constant.as_ref().and_then(Value::as_u64) < Some(1) =>
        {
            bail!(BAD_ARGUMENTS, "The argument of ntile must be a positive constant integer")
        }
        Kind::PercentRank | Kind::CumulativeShare => (args, DataType::Float64),
        _ => (args, DataType::UInt64),
    };
    let name = format!("{name}[{}]", types(&args));
    let call = Udwf::call(&name, result.clone(), Work::Own(kind), args.into_iter().map(|arg| arg.expr).collect());
    Ok(Typed::new(call, labels::keep(result, &given)))
}

/// All three arguments, with the value and the default of one type.
fn with_offset_and_default(name: &str, args: Vec<Typed>, context: &Context) -> Result<(Vec<Typed>, DataType)> {
    let mut args = args.into_iter();
    let (value, offset) = (args.next().expect("it was checked"), args.next().unwrap_or(Typed::literal(1u8)));
    if !offset.data_type.plain().is_integer() {
        bail!(BAD_ARGUMENTS, "The offset of {name} must be an integer, and not {}", offset.data_type);
    }
    let own = value.data_type.plain();
    let default = args.next().map_or_else(|| Typed::constant(crate::filler(&own), own.clone()), Ok)?;
    let result = if default.data_type == own { own } else { common_supertype(&[own, default.data_type.plain()])? };
    Ok((vec![cast(value, &result, context)?, offset, cast(default, &result, context)?], result))
}

#[derive(Clone)]
enum Work {
    Own(Kind),
    Aggregate(Plan),
}

/// A function with its types and parameters bound. Its name spells them out, so it alone identifies the function.
#[derive(Clone)]
struct Udwf {
    result: FieldRef,
    signature: Arc<Signature>,
    work: Work,
    /// DataFusion puts the keys of the order after the arguments.
    arity: usize,
}

impl Udwf {
    fn call(name: &str, result: DataType, work: Work, args: Vec<Expr>) -> Expr {
        let signature = match args.len() {
            0 => Signature::nullary(Volatility::Immutable),
            _ => Signature::user_defined(Volatility::Immutable),
        };
        let function =
            Self { result: result.to_field(name).into(), signature: signature.into(), work, arity: args.len() };
        WindowUDF::new_from_impl(function).call(args)
    }

    fn is(&self, test: impl Fn(Kind) -> bool) -> bool {
        matches!(self.work, Work::Own(kind) if test(kind))
    }

    /// `frame` gives the rows that a row can see.
    fn pick(&self, args: &[ArrayRef], frame: impl Fn(usize) -> Range<usize>) -> Result<ArrayRef> {
        let (offsets, is_nth) = (number::values::<i64>(&args[1]), self.is(|kind| kind == Kind::Nth));
        if offsets.iter().any(|&offset| offset < is_nth.into()) {
            bail!(BAD_ARGUMENTS, "The offset of a window function must be at least {}", u8::from(is_nth));
        }
        let source = |(row, &offset): (usize, &i64)| {
            let (frame, offset) = (frame(row), offset as usize);
            let other = match self.work {
                Work::Own(Kind::Nth) => frame.start.checked_add(offset - 1),
                Work::Own(Kind::Shifted { forwards: true, .. }) => row.checked_add(offset),
                _ => row.checked_sub(offset),
            };
            other.filter(|other| frame.contains(other)).map_or((1, row), |other| (0, other))
        };
        interleave(&[&args[0], &args[2]], &offsets.iter().enumerate().map(source).collect::<Vec<_>>())
    }
}

/// The first `rows % parts` parts have one row more.
fn tiles(rows: u64, parts: u64) -> Vec<u64> {
    (0..parts.min(rows))
        .flat_map(|part| repeat_n(part + 1, (rows / parts + u64::from(part < rows % parts)) as usize))
        .collect()
}

impl PartitionEvaluator for Udwf {
    fn uses_window_frame(&self) -> bool {
        matches!(self.work, Work::Aggregate(_) | Work::Own(Kind::Nth | Kind::Shifted { in_frame: true, .. }))
    }

    fn include_rank(&self) -> bool {
        self.is(|kind| matches!(kind, Kind::Rank | Kind::DenseRank | Kind::PercentRank | Kind::CumulativeShare))
    }

    fn evaluate_all(&mut self, args: &[ArrayRef], rows: usize) -> DataFusionResult<ArrayRef> {
        Ok(match self.work {
            Work::Own(Kind::RowNumber) => number::array::<u64>(Vec::from_iter(1..=rows as u64)),
            Work::Own(Kind::Tile) => {
                number::array::<u64>(tiles(rows as u64, number::values(&args[0]).first().copied().unwrap_or(1)))
            }
            _ => self.pick(args, |_| 0..rows).map_err(to_datafusion)?,
        })
    }

    fn evaluate_ranges(&mut self, args: &[ArrayRef], frames: &[Range<usize>]) -> DataFusionResult<ArrayRef> {
        match &self.work {
            Work::Aggregate(plan) => frames::evaluate(plan, &args[..self.arity], frames),
            Work::Own(_) => self.pick(args, |row| frames[row].clone()),
        }
        .map_err(to_datafusion)
    }

    fn evaluate_all_with_rank(&self, rows: usize, peers: &[Range<usize>]) -> DataFusionResult<ArrayRef> {
        let of_peers = |(index, peers): (usize, &Range<usize>)| {
            let value = match self.work {
                Work::Own(Kind::Rank) => (peers.start + 1) as f64,
                Work::Own(Kind::DenseRank) => (index + 1) as f64,
                Work::Own(Kind::PercentRank) => peers.start as f64 / (rows.max(2) - 1) as f64,
                _ => peers.end as f64 / rows as f64,
            };
            repeat_n(value, peers.len())
        };
        let values = number::array::<f64>(peers.iter().enumerate().flat_map(of_peers).collect::<Vec<_>>());
        Ok(number::convert(&values, self.result.data_type()))
    }
}

impl WindowUDFImpl for Udwf {
    fn name(&self) -> &str {
        self.result.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[ArrowType]) -> DataFusionResult<Vec<ArrowType>> {
        Ok(types.to_vec())
    }

    fn field(&self, call: WindowUDFFieldArgs) -> DataFusionResult<FieldRef> {
        Ok(Arc::new((*self.result).clone().with_name(call.name())))
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> DataFusionResult<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }
}

impl PartialEq for Udwf {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Udwf {}

impl Hash for Udwf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for Udwf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
