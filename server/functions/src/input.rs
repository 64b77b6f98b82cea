//! A batch of arguments as a kernel sees it, and the loops that kernels share.
//!
//! A constant argument is an array of one row. A kernel also runs over NULL rows, whose slots hold anything: it must
//! not panic on them, and the `try_` loops ignore its errors there.

use std::{cell::OnceCell, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, UInt32Array, make_array},
    buffer::{BooleanBuffer, NullBuffer, ScalarBuffer},
    datatypes::DataType as ArrowType,
};
use rafthouse_types::{Result, bail, views::MAX_STRING_BYTES};

use crate::copying::{interleave, take};
use crate::memory::admit;
use crate::number::{self, Number, with_number};

pub struct Input {
    pub args: Vec<Arg>,
    pub rows: usize,
    nulls: OnceCell<Option<NullBuffer>>,
}

/// One argument: a value for every row, or one for all.
#[derive(Clone)]
pub struct Arg(pub ArrayRef);

/// An argument's values, read by row whether or not it is constant.
pub struct Values<V> {
    values: V,
    /// Zero for a constant, so that every row reads the first value without a branch.
    row_mask: usize,
}

pub type Numbers<T> = Values<ScalarBuffer<T>>;
pub type Strings<'a> = Values<&'a BinaryViewArray>;

impl<T: Number> Numbers<T> {
    #[inline]
    pub fn at(&self, row: usize) -> T {
        self.values[row & self.row_mask]
    }

    /// Tests each pair of values.
    pub fn test(&self, other: &Self, rows: usize, test: impl Fn(T, T) -> bool) -> BooleanBuffer {
        match (&*self.values, &*other.values) {
            (column, &[b]) if column.len() == rows => bits(column, |a| test(a, b)),
            (&[a], column) if column.len() == rows => bits(column, |b| test(a, b)),
            _ => BooleanBuffer::collect_bool(rows, |row| test(self.at(row), other.at(row))),
        }
    }
}

impl<'a> Strings<'a> {
    #[inline]
    pub fn at(&self, row: usize) -> &'a [u8] {
        self.values.value(row & self.row_mask)
    }

    /// Reads only the view, and not the bytes.
    #[inline]
    pub fn length(&self, row: usize) -> usize {
        self.values.views()[row & self.row_mask] as u32 as usize
    }
}

/// Tests 64 values at a time, a form that the compiler vectorizes.
fn bits<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let word = |chunk: &[T]| chunk.iter().enumerate().fold(0, |word, (bit, &v)| word | (u64::from(test(v)) << bit));
    let (chunks, rest) = values.as_chunks::<64>();
    let words: Vec<u64> = chunks.iter().map(|chunk| word(chunk)).chain([word(rest)]).map(u64::to_le).collect();
    BooleanBuffer::new(words.into(), 0, values.len())
}

/// The same bit for every row.
pub fn all(truth: bool, rows: usize) -> BooleanBuffer {
    if truth { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// The array with these NULLs in place of its own.
pub fn set_nulls(array: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        _ if nulls.is_none() && array.nulls().is_none() => array,
        ArrowType::Null => array,
        _ if nulls.as_ref().is_some_and(|nulls| nulls.len() != array.len()) => {
            bail!(LOGICAL_ERROR, "A function returned {} rows for a batch of another size", array.len())
        }
        // SAFETY: the buffers are those of a valid array, all of whose slots are valid, and the lengths agree.
        _ => make_array(unsafe { array.to_data().into_builder().nulls(nulls).build_unchecked() }),
    })
}

/// Each row's value from `then` where `taken` is set, and else from `otherwise`. Both have one type.
pub fn choose(taken: &BooleanBuffer, then: &Arg, otherwise: &Arg) -> Result<Arg> {
    fn numbers<T: Number>(taken: &BooleanBuffer, then: &Arg, otherwise: &Arg) -> ArrayRef {
        let (then, otherwise) = (then.numbers::<T>(), otherwise.numbers::<T>());
        let pick = |(row, taken)| std::hint::select_unpredictable(taken, then.at(row), otherwise.at(row));
        number::array::<T>(taken.iter().enumerate().map(pick).collect::<Vec<_>>())
    }

    let rows = taken.len();
    if !then.0.data_type().is_primitive() {
        let sources = [&otherwise.0, &then.0];
        let pick = |(row, taken): (usize, bool)| (taken.into(), row.min(sources[usize::from(taken)].len() - 1));
        return Ok(Arg(interleave(&sources, &taken.iter().enumerate().map(pick).collect::<Vec<_>>())?));
    }
    let values = with_number!(then.0.data_type(), T => numbers::<T>(taken, then, otherwise));
    let valid = &(taken & &then.is_not_null(rows)) | &(&!taken & &otherwise.is_not_null(rows));
    set_nulls(values, Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)).map(Arg)
}

impl Arg {
    fn read<V>(&self, values: V) -> Values<V> {
        Values { values, row_mask: if self.0.len() == 1 { 0 } else { usize::MAX } }
    }

    /// The numbers, converted to `T` as by `CAST`.
    pub fn numbers<T: Number>(&self) -> Numbers<T> {
        self.read(number::values(&self.0))
    }

    /// The row of the array that holds a row of the batch.
    #[inline]
    pub fn index(&self, row: usize) -> usize {
        row.min(self.0.len() - 1)
    }

    pub fn strings(&self) -> Strings<'_> {
        self.read(self.0.as_binary_view())
    }

    /// An array with a value for every row.
    pub fn expand(&self, rows: usize) -> Result<ArrayRef> {
        if self.0.len() == rows {
            return Ok(self.0.clone());
        }
        take(&self.0, &UInt32Array::from_value(0, rows))
    }

    fn expand_bits(&self, bits: BooleanBuffer, rows: usize) -> BooleanBuffer {
        if self.0.len() == rows { bits } else { all(bits.value(0), rows) }
    }

    /// `None` if no row is NULL.
    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.0.logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if nulls.len() == rows { nulls } else { NullBuffer::new_null(rows) })
    }

    pub fn is_not_null(&self, rows: usize) -> BooleanBuffer {
        self.nulls(rows).map_or_else(|| all(true, rows), NullBuffer::into_inner)
    }

    /// The rows that are neither zero nor NULL.
    pub fn is_true(&self, rows: usize) -> BooleanBuffer {
        let truths = match self.0.data_type() {
            ArrowType::Null => return all(false, rows),
            ArrowType::Boolean => self.0.as_boolean().values().clone(),
            other => with_number!(other, T => bits(&number::values::<T>(&self.0), |number| number != T::default())),
        };
        let truths = self.expand_bits(truths, rows);
        self.nulls(rows).map_or_else(|| truths.clone(), |nulls| &truths & nulls.inner())
    }
}

impl Input {
    pub fn new(arrays: Vec<ArrayRef>, rows: usize) -> Self {
        Self { args: arrays.into_iter().map(Arg).collect(), rows, nulls: OnceCell::new() }
    }

    pub fn arg(&self, index: usize) -> &Arg {
        &self.args[index]
    }

    /// The rows in which any argument is NULL.
    pub fn nulls(&self) -> Option<&NullBuffer> {
        let union = |all: Option<NullBuffer>, arg: &Arg| NullBuffer::union(all.as_ref(), arg.nulls(self.rows).as_ref());
        self.nulls.get_or_init(|| self.args.iter().fold(None, union)).as_ref()
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Makes a result NULL wherever an argument is.
    pub fn with_nulls(&self, result: ArrayRef) -> Result<ArrayRef> {
        let nulls = NullBuffer::union(self.nulls(), result.nulls());
        set_nulls(result, nulls)
    }

    /// Maps the first argument.
    pub fn map<A: Number, R: Number>(&self, map: impl Fn(A) -> R) -> ArrayRef {
        match *number::values::<A>(&self.arg(0).0) {
            [constant] => number::array(vec![map(constant); self.rows]),
            ref column => number::array(column.iter().map(|&a| map(a)).collect::<Vec<_>>()),
        }
    }

    /// Maps the first two arguments.
    pub fn map2<A: Number, R: Number>(&self, map: impl Fn(A, A) -> R) -> ArrayRef {
        let (left, right) = (self.arg(0).numbers::<A>(), self.arg(1).numbers::<A>());
        number::array::<R>(match (&*left.values, &*right.values) {
            (&[a], &[b]) => vec![map(a, b); self.rows],
            (column, &[b]) => column.iter().map(|&a| map(a, b)).collect(),
            (&[a], column) => column.iter().map(|&b| map(a, b)).collect(),
            (left, right) => left.iter().zip(right).map(|(&a, &b)| map(a, b)).collect(),
        })
    }

    pub fn map_rows<R: Number>(&self, map: impl FnMut(usize) -> R) -> ArrayRef {
        number::array((0..self.rows).map(map).collect::<Vec<_>>())
    }

    pub fn try_map_rows<R: Number>(&self, mut map: impl FnMut(usize) -> Result<R>) -> Result<ArrayRef> {
        let mut results = vec![R::ZERO; self.rows];
        for (row, result) in results.iter_mut().enumerate() {
            match map(row) {
                Ok(number) => *result = number,
                Err(_) if self.is_null(row) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(number::array(results))
    }

    pub fn test_rows(&self, test: impl FnMut(usize) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.rows, test)
    }

    pub fn try_test_rows(&self, mut test: impl FnMut(usize) -> Result<bool>) -> Result<BooleanBuffer> {
        let truths = self.try_map_rows(|row| if self.is_null(row) { Ok(0) } else { test(row).map(u8::from) })?;
        Ok(Arg(truths).is_true(self.rows))
    }

    /// Builds a string column: `write` appends one row's bytes to an empty buffer.
    pub fn write_rows(&self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
        let mut strings = BinaryViewBuilder::with_capacity(self.rows);
        let mut buffer = Vec::new();
        for row in 0..self.rows {
            buffer.clear();
            if !self.is_null(row) {
                write(row, &mut buffer)?;
            }
            admit(buffer.len())?;
            strings.try_append_value(&buffer)?;
        }
        Ok(Arc::new(strings.finish()))
    }
}

/// Extends a string that is being built, up to the limit.
#[inline]
pub fn append(text: &mut Vec<u8>, more: &[u8]) -> Result<()> {
    check_length(text.len() + more.len())?;
    text.extend_from_slice(more);
    Ok(())
}

/// Whether a string of this length may be built.
#[inline]
pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > MAX_STRING_BYTES {
        bail!(TOO_LARGE_STRING_SIZE, "A function would make a string of more than {MAX_STRING_BYTES} bytes");
    }
    admit(bytes)
}

/// Bits as a column without NULLs.
pub fn booleans(bits: BooleanBuffer) -> ArrayRef {
    Arc::new(BooleanArray::from(bits))
}
