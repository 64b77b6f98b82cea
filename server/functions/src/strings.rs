//! What the families of functions on strings share: parameters, the usual kinds of kernel, and builders of results.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryViewArray, ByteView, make_view},
    buffer::OffsetBuffer,
};
use rafthouse_types::{DataType, Error, Result, Value, bail, nested};

use crate::{
    Typed,
    call::Call,
    input::{Arg, Input},
    lists::{Lists, check_items},
    memory::admit,
    parameter::{Parameter, is_text},
};

/// A string up to this long lies in its view.
const MAX_INLINE_BYTES: usize = 12;

pub const TEXT_OR_ENUM: Parameter =
    Parameter::new("string", "a String, FixedString or Enum", |t| is_text(t) || matches!(t, DataType::Enum(_)));
pub const UNSIGNED: Parameter = Parameter::new("count", "an unsigned integer", DataType::is_unsigned_integer);
pub const STRINGS: Parameter = Parameter::new(
    "strings",
    "an Array(String)",
    |t| matches!(t, DataType::Array(item) if item.plain() == DataType::String),
);

/// Turns these arguments into their text. A FixedString keeps its zero bytes.
pub fn as_text(mut call: Call<'_>, indexes: Range<usize>) -> Result<Call<'_>> {
    for index in indexes {
        if !is_text(call.type_of(index)) {
            call.cast_argument(index, DataType::String)?;
        }
    }
    Ok(call)
}

/// Refuses a FixedString as the first argument, with the code of the ClickHouse functions that find it out late.
pub fn refuse_fixed(call: &Call) -> Result<()> {
    if let fixed @ DataType::FixedString(_) = call.type_of(0) {
        bail!(ILLEGAL_COLUMN, "Function {} takes a String, and not a {fixed}", call.name);
    }
    Ok(())
}

/// Ends a call with a part of its first argument.
pub fn slices(call: Call, slice: impl Fn(&[u8]) -> &[u8] + Send + Sync + 'static) -> Result<Typed> {
    call.returns(DataType::String, move |input| slice_rows(input, |_, text| slice(text)))
}

/// Ends a call with a string that `write` makes of its first argument.
pub fn rewrites(
    call: Call,
    data_type: DataType,
    write: impl Fn(&[u8], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Result<Typed> {
    let width = if let DataType::FixedString(width) = data_type { Some(width) } else { None };
    call.returns(data_type, move |input| {
        let strings = input.arg(0).strings();
        match width {
            Some(width) => write_fixed(input, width, |row, out| write(strings.at(row), out)),
            None => input.write_rows(|row, out| write(strings.at(row), out)),
        }
    })
}

/// Like [`Input::write_rows`], for a type whose values, NULLs too, all have one width. Zeros fill a shorter one.
pub fn write_fixed(
    input: &Input,
    width: usize,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<ArrayRef> {
    Input::new(Vec::new(), input.rows).write_rows(|row, out| {
        if !input.is_null(row) {
            write(row, out)?;
        }
        out.resize(width, 0);
        Ok(())
    })
}

/// A column of a part of each of the first argument's strings.
pub fn slice_rows(input: &Input, mut slice: impl FnMut(usize, &[u8]) -> &[u8]) -> Result<ArrayRef> {
    let mut parts = Parts::new(input, 0);
    for row in 0..input.rows {
        let text = parts.start_row(row);
        parts.push(slice(row, text));
    }
    parts.finish()
}

/// Ends a call with the array of the parts that `split` finds in one argument. An array cannot be NULL, so a NULL
/// counts as `''`.
pub fn splits(call: Call, index: usize, split: impl Fn(&[u8], &mut Parts) + Send + Sync + 'static) -> Result<Typed> {
    call.seeing_nulls().returns(DataType::array(DataType::String), move |input| {
        let (mut parts, mut ends) = (Parts::new(input, index), Ends::default());
        for row in 0..input.rows {
            split(parts.start_row(row), &mut parts);
            ends.push(parts.len())?;
        }
        Ok(ends.list(parts.finish()?))
    })
}

/// Builds a column of parts of another's strings, without copying their bytes.
pub struct Parts<'a> {
    source: &'a BinaryViewArray,
    /// The current row's string and view.
    text: &'a [u8],
    view: ByteView,
    views: Vec<u128>,
    /// What the parts would take once they are copied, as they may overlap.
    bytes: usize,
    refusal: Option<Error>,
}

impl<'a> Parts<'a> {
    pub fn new(input: &'a Input, index: usize) -> Self {
        let (source, views) = (input.arg(index).0.as_binary_view(), Vec::with_capacity(input.rows));
        Self { source, text: &[], view: ByteView::default(), views, bytes: 0, refusal: None }
    }

    /// The string of which the next parts are; `''` for a NULL.
    #[inline]
    pub fn start_row(&mut self, row: usize) -> &'a [u8] {
        let row = if self.source.len() == 1 { 0 } else { row };
        self.view = self.source.views()[row].into();
        self.text = if self.source.is_null(row) { &[] } else { self.source.value(row) };
        self.text
    }

    /// Past the memory limit, parts are dropped and [`Parts::finish`] fails.
    #[inline]
    pub fn push(&mut self, part: &[u8]) {
        self.bytes += size_of::<u128>() + part.len();
        if self.views.len() == self.views.capacity() && !self.may_grow() {
            return;
        }
        let offset = match part.len() {
            ..=MAX_INLINE_BYTES => 0,
            _ => self.view.offset + self.text.element_offset(&part[0]).expect("a part of the row's string") as u32,
        };
        self.views.push(make_view(part, self.view.buffer_index, offset));
    }

    #[cold]
    fn may_grow(&mut self) -> bool {
        self.refusal = self.refusal.take().or_else(|| admit(2 * size_of_val(&self.views[..])).err());
        self.refusal.is_none()
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn finish(self) -> Result<ArrayRef> {
        self.refusal.map_or_else(|| admit(self.bytes), Err)?;
        Ok(Arc::new(BinaryViewArray::try_new(self.views.into(), self.source.data_buffers().to_vec(), None)?))
    }
}

/// Where each of a column's arrays ends.
pub struct Ends(Vec<i32>);

impl Default for Ends {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Ends {
    /// Ends an array, given the number of items in it and all before it.
    #[inline]
    pub fn push(&mut self, items: usize) -> Result<()> {
        check_items(items, 0, 0)?;
        self.0.push(items as i32);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    pub fn list(self, items: ArrayRef) -> ArrayRef {
        nested::list(OffsetBuffer::new(self.0.into()), items)
    }
}

/// An argument that is an array of strings. A lone string counts as an array of one.
struct StringLists {
    lists: Lists,
}

impl StringLists {
    fn new(arg: &Arg) -> Self {
        let singles = || Lists { offsets: OffsetBuffer::from_repeated_length(1, arg.0.len()), items: arg.0.clone() };
        Self { lists: if arg.0.data_type().is_nested() { Lists::of(arg) } else { singles() } }
    }

    fn at(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        let items = self.lists.items.as_binary_view();
        self.lists.at(row).map(|item| items.value(item))
    }
}

/// The strings of a constant that is a string or an array of them.
pub fn constant_strings(constant: &Value) -> Vec<&[u8]> {
    match constant {
        Value::List(items) => items.iter().filter_map(Value::as_bytes).collect(),
        _ => vec![constant.as_bytes().unwrap_or_default()],
    }
}

type Compile<T> = Box<dyn Fn(&[&[u8]]) -> Result<T> + Send + Sync>;

/// An argument that is compiled before use: once if it is constant, or else whenever it changes.
pub struct Compiled<T> {
    index: usize,
    constant: Option<T>,
    compile: Compile<T>,
}

impl<T> Compiled<T> {
    /// For a string.
    pub fn new(
        call: &Call,
        index: usize,
        compile: impl Fn(&[u8]) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::of_array(call, index, move |strings| compile(strings[0]))
    }

    pub fn of_array(
        call: &Call,
        index: usize,
        compile: impl Fn(&[&[u8]]) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let constant = call.constant(index).map(|value| compile(&constant_strings(value))).transpose()?;
        Ok(Self { index, constant, compile: Box::new(compile) })
    }

    /// Whether compiling is left to the rows.
    pub fn varies(&self) -> bool {
        self.constant.is_none()
    }

    pub fn rows(&self, input: &Input) -> CompiledRows<'_, T> {
        CompiledRows { of: self, sources: StringLists::new(input.arg(self.index)), last: None }
    }
}

pub struct CompiledRows<'a, T> {
    of: &'a Compiled<T>,
    sources: StringLists,
    /// With the row that it was compiled from.
    last: Option<(usize, T)>,
}

impl<T> CompiledRows<'_, T> {
    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&T> {
        if let Some(constant) = &self.of.constant {
            return Ok(constant);
        }
        let compiled = match self.last.take() {
            Some((last, compiled)) if self.sources.at(last).eq(self.sources.at(row)) => compiled,
            _ => (self.of.compile)(&self.sources.at(row).collect::<Vec<_>>())?,
        };
        Ok(&self.last.insert((row, compiled)).1)
    }
}
