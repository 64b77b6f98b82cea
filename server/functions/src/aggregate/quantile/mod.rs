//! Quantiles. Each method has a function for one level, and one that gives an array for several. NaN is left out.

mod digest;
mod exact;
mod ordinal;
mod sampled;
mod timing;

use arrow::{array::ArrayRef, buffer::ScalarBuffer};
use rafthouse_types::{DataType, Result, Value, array_from_values, bail};

use self::exact::Rank;
use super::{Call, Family, Plan, encoding::lists};
use crate::{number, parameter::Parameter};

const EXACT: Parameter = Parameter::new("x", "a number, Date, DateTime or DateTime64", |t| {
    t.is_number() || t.is_decimal() || t.is_date_or_date_time() || matches!(t, DataType::DateTime64 { .. })
});
const PLAIN: Parameter =
    Parameter::new("x", "an integer, float, Date or DateTime", |t| t.is_number() || t.is_date_or_date_time());
const WEIGHT: Parameter = Parameter::new("weight", "an unsigned integer", DataType::is_unsigned_integer);

type Method = fn(&DataType, Levels) -> Result<Plan>;

pub fn register(family: &mut Family) {
    let mut define =
        |suffix: &str, median: &'static [&'static str], arguments: &[Parameter], summary, method: Method| {
            let one = move |call: &Call| method(&call.types[0], Levels::new(call, false)?);
            family.define(&format!("quantile{suffix}"), arguments, summary, one).takes("[(level)]").aliases(median);
            let many = move |call: &Call| method(&call.types[0], Levels::new(call, true)?);
            family.define(&format!("quantiles{suffix}"), arguments, "An array of the same", many).takes("(level, ...)");
        };
    let summary = "The value at a level from 0 to 1, by default the median: between the two nearest of a random sample \
                   of 8,192 values";
    define("", &["median"], &[EXACT], summary, sampled::random);
    let summary = "`quantile` of a sample that the hashes of `key` choose, whatever the order of the rows";
    define("Deterministic", &["medianDeterministic"], &[PLAIN, WEIGHT.named("key")], summary, sampled::hashed);
    let summary = "One of the values, all of which are kept";
    define("Exact", &["medianExact"], &[EXACT], summary, |t, levels| exact::plan(t, levels, Rank::Nearest));
    let summary = "`quantileExact`, but of two middle values the median is the lower";
    define("ExactLow", &["medianExactLow"], &[EXACT], summary, |t, levels| exact::plan(t, levels, Rank::Low));
    let summary = "`quantileExact`: of two middle values the median is the higher";
    define("ExactHigh", &["medianExactHigh"], &[EXACT], summary, |t, levels| exact::plan(t, levels, Rank::Nearest));
    let summary = "Between two values, as by a spreadsheet's PERCENTILE.INC";
    define("ExactInclusive", &[], &[PLAIN], summary, |t, levels| exact::plan(t, levels, Rank::Inclusive));
    let summary = "Between two values, as by a spreadsheet's PERCENTILE.EXC";
    define("ExactExclusive", &[], &[PLAIN], summary, |t, levels| exact::plan(t, levels, Rank::Exclusive));
    let summary = "One of the values, each counted `weight` times";
    define("ExactWeighted", &["medianExactWeighted"], &[EXACT, WEIGHT], summary, exact::weighted);
    let summary = "For milliseconds up to 30,000: exact below 1,024 or for up to 5,670 rows, and else within 24";
    define("Timing", &["medianTiming"], &[PLAIN], summary, timing::plan);
    let summary = "`quantileTiming`, with each value counted `weight` times";
    define("TimingWeighted", &["medianTimingWeighted"], &[PLAIN, WEIGHT], summary, timing::plan);
    define("TDigest", &["medianTDigest"], &[PLAIN], "By a t-digest: within 1%, and closer at the ends", digest::plan);
    let summary = "`quantileTDigest`, with each value counted `weight` times";
    define("TDigestWeighted", &["medianTDigestWeighted"], &[PLAIN, WEIGHT], summary, digest::plan);
}

/// The levels that a call wants, and the type of a quantile.
struct Levels {
    levels: Vec<f64>,
    as_array: bool,
    item: DataType,
}

impl Levels {
    fn new(call: &Call, as_array: bool) -> Result<Self> {
        if if as_array { call.parameters.is_empty() } else { call.parameters.len() > 1 } {
            let expected = if as_array { "at least" } else { "at most" };
            bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function {} takes {expected} one level", call.name);
        }
        let level = |level: &Value| match level.as_f64() {
            Some(level @ 0.0..=1.0) => Ok(level),
            Some(_) => bail!(PARAMETER_OUT_OF_BOUND, "The level of a quantile must be from 0 to 1"),
            None => bail!(CANNOT_CONVERT_TYPE, "The level of a quantile must be a number"),
        };
        let levels = if call.parameters.is_empty() {
            vec![0.5]
        } else {
            call.parameters.iter().map(level).collect::<Result<_>>()?
        };
        Ok(Self { levels, as_array, item: call.types[0].clone() })
    }

    /// Quantiles of plain numbers become floats of this type; those of dates and decimals keep theirs.
    fn of_floats(self, float: DataType) -> Self {
        if self.item.is_number() { Self { item: float, ..self } } else { self }
    }

    fn result(&self) -> DataType {
        if self.as_array { DataType::array(self.item.clone()) } else { self.item.clone() }
    }

    /// `quantile` gives a state's value at a level, or `None` if the state is empty. A float is cut to the type.
    fn results<S>(&self, states: &mut [S], quantile: impl Fn(&mut S, f64) -> Option<Value>) -> Result<ArrayRef> {
        crate::memory::admit(states.len() * self.levels.len() * size_of::<Value>())?;
        let mut values = Vec::with_capacity(states.len() * self.levels.len());
        for state in states.iter_mut() {
            values.extend(self.levels.iter().map(|&level| match quantile(state, level) {
                None if self.item.is_float() => Value::Float(f64::NAN),
                None => Value::UInt(0),
                Some(Value::Float(float)) if !self.item.is_float() => Value::Wide(float as i128),
                Some(value) => value,
            }));
        }
        let items = array_from_values(&self.item, &values)?;
        if self.as_array { lists(states.iter().map(|_| self.levels.len()), items) } else { Ok(items) }
    }
}

/// The optional second argument.
struct Weights(Option<ScalarBuffer<u64>>);

impl Weights {
    fn of(args: &[ArrayRef]) -> Self {
        Self(args.get(1).map(|weights| number::values(weights)))
    }

    #[inline]
    fn at(&self, row: usize) -> u64 {
        self.0.as_ref().map_or(1, |weights| weights[row])
    }
}

/// The index of a level among sorted values.
fn nearest_rank(count: usize, level: f64) -> Option<usize> {
    Some(((level * count as f64) as usize).min(count.checked_sub(1)?))
}
