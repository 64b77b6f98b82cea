//! Converts a column from one type to another: what `CAST`, the `toType` functions and INSERTs share.
//!
//! A [`Conversion`] is planned once from the two types, and those of nested types are made of their elements'.

mod bytes;
mod moments;
mod nested;
mod numbers;
pub mod parsing;

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryViewBuilder, BooleanBufferBuilder, new_null_array},
    buffer::NullBuffer,
};
pub use bytes::{ipv4_as_ipv6, without_padding};
use rafthouse_types::{Code, DataType, Error, Result, TimeZone, Value, bail, text};

use crate::{
    StateMerger,
    input::set_nulls,
    number::{self, Number},
    parameter::{is_day_or_time, is_text, zone_of},
};

/// What becomes of a value that the target cannot hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// An integer wraps and a date clamps. A string that cannot be read is NULL if the target is Nullable.
    Cast,
    /// As `Cast`, but reads fewer spellings of a time, as the functions ending in `OrNull` and `OrZero` do.
    Plain,
    /// A number must keep its value, as in `accurateCast`.
    Accurate,
    /// As `Accurate`, but a failure is NULL if the target is Nullable.
    AccurateOrNull,
    /// As in the input formats: nothing wraps, clamps or turns into NULL.
    Exact,
}

/// A row's failure is only its code, which costs nothing where it turns into NULL.
pub type Outcome<T> = Result<T, Code>;

type Run = Arc<dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync>;

#[derive(Clone)]
pub struct Conversion {
    /// `None` if the array stays as it is.
    run: Option<Run>,
    pub may_fail: bool,
}

impl Conversion {
    const IDENTITY: Self = Self { run: None, may_fail: false };

    /// `zone` serves where neither type names one.
    pub fn new(from: &DataType, to: &DataType, mode: Mode, zone: TimeZone) -> Result<Self> {
        Self::in_zone(from, to, mode, zone_of(from).or(zone_of(to)).unwrap_or(zone))
    }

    /// Reads and shows local times in `zone`, whatever the types name.
    pub fn in_zone(from: &DataType, to: &DataType, mode: Mode, zone: TimeZone) -> Result<Self> {
        let (source, target) = (from.non_nullable().plain(), to.non_nullable().plain());
        if source == DataType::Nothing && (to.is_nullable() || !from.is_nullable()) {
            return Ok(Self::all_null(&target));
        }
        let gives_null = to.is_nullable()
            && match mode {
                Mode::Cast | Mode::Plain => is_text(&source),
                Mode::AccurateOrNull => true,
                Mode::Accurate | Mode::Exact => false,
            };
        let conversion = match (Job { from: source, to: target, mode, zone, gives_null }).plan() {
            Err(cause) if gives_null && mode == Mode::AccurateOrNull && is_unrelated(cause.code) => Self::all_null(to),
            planned => planned?,
        };
        Ok(if from.is_nullable() && !to.is_nullable() {
            Self::fallible(refuse_nulls).then(conversion)
        } else {
            conversion
        })
    }

    /// NULLs stay NULL.
    pub fn run(&self, array: &ArrayRef) -> Result<ArrayRef> {
        self.run.as_ref().map_or_else(|| Ok(array.clone()), |run| run(array))
    }

    pub fn is_identity(&self) -> bool {
        self.run.is_none()
    }

    fn all_null(target: &DataType) -> Self {
        let target = target.to_arrow();
        Self::infallible(move |array| Ok(new_null_array(&target, array.len())))
    }

    fn infallible(run: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self { run: Some(Arc::new(run)), may_fail: false }
    }

    fn fallible(run: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self { run: Some(Arc::new(run)), may_fail: true }
    }

    fn of_states(merger: StateMerger) -> Self {
        Self::fallible(move |states| merger.by_group(states, &Vec::from_iter(0..states.len()), states.len()))
    }

    fn then(self, next: Self) -> Self {
        let may_fail = self.may_fail || next.may_fail;
        Self { may_fail, ..Self::infallible(move |array| next.run(&self.run(array)?)) }
    }
}

/// Of the codes for a missing conversion, those that ClickHouse's `accurateCastOrNull` turns into NULL.
fn is_unrelated(code: Code) -> bool {
    code == Code::CANNOT_CONVERT_TYPE || code == Code::NOT_IMPLEMENTED
}

fn refuse_nulls(array: &ArrayRef) -> Result<ArrayRef> {
    if array.null_count() > 0 {
        bail!(CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN, "Cannot convert NULL to a type that is not Nullable");
    }
    set_nulls(array.clone(), None)
}

/// A conversion being planned, between two types without wrappers.
#[derive(Clone)]
struct Job {
    from: DataType,
    to: DataType,
    mode: Mode,
    zone: TimeZone,
    /// Whether a row that fails becomes NULL.
    gives_null: bool,
}

impl Job {
    fn plan(self) -> Result<Conversion> {
        use DataType::*;
        match (&self.from, &self.to) {
            (from, to) if from == to => Ok(Conversion::IDENTITY),
            (Nothing, _) | (_, Nothing) => Err(self.refused(Code::CANNOT_CONVERT_TYPE)),
            (_, String | FixedString(_)) => bytes::to_text(self),
            (_, Array(_) | Tuple(_) | Map(..)) => nested::plan(self),
            (String, AggregateFunction(to)) => Ok(Conversion::of_states(StateMerger::new(to, to)?)),
            (AggregateFunction(from), AggregateFunction(to)) => Ok(Conversion::of_states(StateMerger::new(from, to)?)),
            (AggregateFunction(_), _) | (_, AggregateFunction(_)) => Err(self.refused(Code::CANNOT_CONVERT_TYPE)),
            (Array(_) | Tuple(_) | Map(..), to) => Err(self.refused(match to {
                Decimal { .. } | DateTime64 { .. } | Enum(_) => Code::CANNOT_CONVERT_TYPE,
                _ => Code::ILLEGAL_TYPE_OF_ARGUMENT,
            })),
            (Uuid | Ipv6, Bool | Ipv4) | (_, Uuid | Ipv6) => bytes::plan_addresses(self),
            (String | FixedString(_), _) if self.mode == Mode::Exact => Ok(bytes::parse_strictly(self)),
            (String | FixedString(_), _) => parsing::to_number(self),
            (Uuid | Ipv6, _) => Err(self.unrelated()),
            (_, to) if is_day_or_time(to) => moments::plan(self),
            _ => numbers::plan(self),
        }
    }

    fn refused(&self, code: Code) -> Error {
        Error::new(code, format!("Cannot convert {} to {}", self.from, self.to))
    }

    /// The error for two simple types with no conversion between them. Its code tells which part of ClickHouse refuses.
    fn unrelated(&self) -> Error {
        use DataType::*;
        self.refused(match (&self.from, &self.to) {
            (Date | Date32 | DateTime(_), Decimal { .. }) => Code::ILLEGAL_COLUMN,
            (_, Decimal { .. } | DateTime64 { .. } | Enum(_)) | (DateTime64 { .. }, Interval(_)) => {
                Code::CANNOT_CONVERT_TYPE
            }
            (Decimal { .. }, Interval(_)) => Code::ILLEGAL_TYPE_OF_ARGUMENT,
            (Decimal { .. }, _) => Code::ILLEGAL_COLUMN,
            _ => Code::NOT_IMPLEMENTED,
        })
    }

    fn is_lenient(&self) -> bool {
        matches!(self.mode, Mode::Cast | Mode::Plain)
    }

    /// For the targets of which even a Nullable one does not make `CAST` forgive a bad string.
    fn never_null_in_cast(self) -> Self {
        Self { gives_null: self.gives_null && !self.is_lenient(), ..self }
    }

    /// Keeps each number, as far as the target's width does.
    fn wrap(self) -> Conversion {
        let target = self.to.to_arrow();
        if self.from.to_arrow() == target {
            return Conversion::IDENTITY;
        }
        Conversion::infallible(move |array| Ok(number::convert_with_nulls(array, &target, array.nulls().cloned())))
    }

    fn map<A: Number, R: Number>(self, map: impl Fn(A) -> R + Send + Sync + 'static) -> Conversion {
        let target = self.to.to_arrow();
        Conversion::infallible(move |array| {
            let results = number::array::<R>(number::values(array).iter().map(|&a| map(a)).collect::<Vec<_>>());
            Ok(number::convert_with_nulls(&results, &target, array.nulls().cloned()))
        })
    }

    fn try_map<A: Number, R: Number>(self, map: impl Fn(A) -> Outcome<R> + Send + Sync + 'static) -> Conversion {
        self.by_rows(move |rows| {
            let numbers = number::values::<A>(rows.source);
            rows.numbers(|row| map(numbers[row]))
        })
    }

    /// From the text of a String or FixedString.
    fn read<R: Number>(self, read: impl Fn(&[u8]) -> Outcome<R> + Send + Sync + 'static) -> Conversion {
        let is_padded = self.from != DataType::String;
        self.by_rows(move |rows| {
            let strings = rows.source.as_binary_view();
            rows.numbers(|row| read(if is_padded { without_padding(strings.value(row)) } else { strings.value(row) }))
        })
    }

    fn by_rows(self, run: impl Fn(Rows) -> Result<ArrayRef> + Send + Sync + 'static) -> Conversion {
        let may_fail = !self.gives_null;
        Conversion { may_fail, ..Conversion::infallible(move |source| run(Rows { job: &self, source, valid: None })) }
    }
}

/// One run of a conversion whose rows may fail.
struct Rows<'a> {
    job: &'a Job,
    source: &'a ArrayRef,
    /// Made when the first row turns into NULL.
    valid: Option<BooleanBufferBuilder>,
}

impl Rows<'_> {
    fn numbers<R: Number>(mut self, convert: impl Fn(usize) -> Outcome<R>) -> Result<ArrayRef> {
        let mut results = vec![R::ZERO; self.source.len()];
        for (row, result) in results.iter_mut().enumerate() {
            match convert(row) {
                Ok(number) => *result = number,
                Err(code) => self.fail(row, code)?,
            }
        }
        Ok(number::convert_with_nulls(&number::array::<R>(results), &self.job.to.to_arrow(), self.nulls()))
    }

    /// `write` appends the bytes of a row that is not NULL to an empty buffer.
    fn strings(mut self, write: impl Fn(usize, &mut Vec<u8>) -> Outcome<()>) -> Result<ArrayRef> {
        let (mut strings, mut buffer) = (BinaryViewBuilder::with_capacity(self.source.len()), Vec::new());
        for row in 0..self.source.len() {
            buffer.clear();
            if self.source.is_valid(row)
                && let Err(code) = write(row, &mut buffer)
            {
                self.fail(row, code)?;
            }
            crate::memory::admit(buffer.len())?;
            strings.try_append_value(&buffer)?;
        }
        set_nulls(Arc::new(strings.finish()), self.nulls())
    }

    #[cold]
    fn fail(&mut self, row: usize, code: Code) -> Result<()> {
        let (Job { from, to, zone, gives_null, .. }, rows) = (self.job, self.source.len());
        if *gives_null {
            let all_valid = || {
                let mut valid = BooleanBufferBuilder::new(rows);
                valid.append_n(rows, true);
                valid
            };
            self.valid.get_or_insert_with(all_valid).set_bit(row, false);
        } else if self.source.is_valid(row) {
            let mut value = Vec::new();
            text::write_value(&mut value, &Value::from_array(self.source, row), from, *zone);
            let action = if is_text(from) { "parse" } else { "hold" };
            return Err(Error::new(code, format!("Cannot {action} {} as {to}", text::shown(&value))));
        }
        Ok(())
    }

    fn nulls(&mut self) -> Option<NullBuffer> {
        let valid = self.valid.take().map(|mut valid| NullBuffer::new(valid.finish()));
        NullBuffer::union(self.source.nulls(), valid.as_ref())
    }
}
