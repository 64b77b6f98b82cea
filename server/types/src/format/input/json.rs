//! JSONEachRow: one object for each row, with white space or commas between them, perhaps all in one array.

use super::{
    Layout, Target,
    cell::{Cell, Fault, Found, Kind, Source, Tokenizer, closing_quote, shown_from, skip_while},
};
use crate::{
    Error, Result, bail, error,
    text::{shown, unescape_json},
};

/// The keys of so many of a row's fields are remembered for the next row.
const MAX_REMEMBERED_KEYS: usize = 4096;

#[inline(always)]
fn skip_space(text: &[u8], at: usize) -> usize {
    skip_while(text, at, |byte| byte <= b' ' && byte.is_ascii_whitespace())
}

pub(super) fn read_start(text: &[u8], start: usize, is_all: bool) -> Option<(Layout, usize)> {
    let at = skip_space(text, start);
    let in_array = text.get(at) == Some(&b'[');
    (is_all || at < text.len()).then(|| (Layout { in_array, ..Layout::default() }, at + usize::from(in_array)))
}

/// Where the next object ends. Any other byte counts as a row, for the tokenizer to refuse.
#[inline]
pub(super) fn row_end(text: &[u8], at: usize) -> Option<usize> {
    let at = skip_while(text, at, |byte| byte.is_ascii_whitespace() || matches!(byte, b',' | b']' | b';'));
    if *text.get(at)? == b'{' { nested_end(text, at) } else { Some(at + 1) }
}

/// Where the object or array ends that opens at `at`. It counts, and so takes any depth.
#[inline]
fn nested_end(text: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        match *text.get(at)? {
            b'"' => at = closing_quote(text, at + 1, b'"')?.0,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// A key as it was written, quotes included, and its column.
#[derive(Clone, Copy)]
struct Key {
    start: usize,
    end: usize,
    column: Option<usize>,
    /// For a key that is skipped, the column that it was likely meant for.
    near_miss: Option<usize>,
}

pub(super) struct Json<'a> {
    target: &'a Target,
    at: usize,
    /// The text must end with the array's closing bracket.
    closes_array: bool,
    /// Those of the row before: most rows repeat them, and a comparison is cheaper than a look-up.
    keys: Vec<Key>,
    /// Those of this row that have a near miss.
    suspects: Vec<Key>,
}

impl<'a> Json<'a> {
    pub fn new(target: &'a Target, closes_array: bool) -> Self {
        Self { target, at: 0, closes_array, keys: Vec::new(), suspects: Vec::new() }
    }

    /// The column of the key at `at`, which is the row's field number `place`, and where the key ends.
    #[inline(always)]
    fn key(&mut self, source: &mut Source, at: usize, place: usize) -> Result<(Option<usize>, usize)> {
        let text = source.text;
        match self.keys.get(place) {
            Some(key) if text[at..].starts_with(&text[key.start..key.end]) => {
                if key.near_miss.is_some() {
                    self.suspects.push(*key);
                }
                Ok((key.column, at + key.end - key.start))
            }
            _ => self.new_key(source, at, place),
        }
    }

    fn new_key(&mut self, source: &mut Source, start: usize, place: usize) -> Result<(Option<usize>, usize)> {
        if source.text.get(start) != Some(&b'"') {
            return Err(expected("a key in double quotes", source.text, start));
        }
        let (name, end) = string(source, start)?;
        let skip_unknown = self.target.settings.input_format_skip_unknown_fields;
        let (names, name) = (&self.target.names, source.bytes(name));
        let column = names.resolve(name, skip_unknown != Some(false))?;
        let near_miss = (column.is_none() && skip_unknown.is_none()).then(|| names.near_miss(name)).flatten();
        let key = Key { start, end, column, near_miss };
        self.suspects.extend(near_miss.map(|_| key));
        match self.keys.get_mut(place) {
            Some(remembered) => *remembered = key,
            None if place < MAX_REMEMBERED_KEYS => self.keys.push(key),
            None => {}
        }
        Ok((key.column, end))
    }

    /// Refuses a row whose skipped keys look like a mistake and not like extra data.
    #[cold]
    fn check_skipped(&mut self, text: &[u8], row: &[Cell]) -> Result<()> {
        const ADVICE: &str = "To store defaults all the same, set input_format_skip_unknown_fields=1";
        for Key { start, end, near_miss, .. } in self.suspects.drain(..) {
            if let Some(column) = near_miss.filter(|&column| row[column].kind == Kind::Absent) {
                let (key, name) = (shown(&text[start + 1..end - 1]), &self.target.columns[column].name);
                bail!(INCORRECT_DATA, "The object has the key {key} where the column is `{name}`. {ADVICE}");
            }
        }
        if self.target.settings.input_format_skip_unknown_fields.is_none()
            && row.iter().all(|it| it.kind == Kind::Absent)
        {
            bail!(INCORRECT_DATA, "No key of the object names a column. {ADVICE}");
        }
        Ok(())
    }

    /// Checks what follows the last row.
    fn end(&self, text: &[u8], mut at: usize) -> Result<Found> {
        if self.closes_array {
            at = after(b']', "'{' or ']'", text, at)?;
        }
        if skip_while(text, at, |byte| byte == b';' || byte.is_ascii_whitespace()) < text.len() {
            return Err(expected(if self.closes_array { "nothing after ']'" } else { "'{'" }, text, at));
        }
        Ok(Found::End)
    }
}

impl Tokenizer for Json<'_> {
    #[inline]
    fn next_row(&mut self, source: &mut Source, row: &mut [Cell]) -> Result<Found, Fault> {
        let text = source.text;
        let mut at = skip_while(text, self.at, |byte| byte == b',' || byte.is_ascii_whitespace());
        if text.get(at) != Some(&b'{') {
            return Ok(self.end(text, at)?);
        }
        at = skip_space(text, at + 1);
        let (mut place, mut is_any_known) = (0, false);
        while text.get(at) != Some(&b'}') {
            let (column, key_end) = self.key(source, at, place)?;
            is_any_known |= column.is_some();
            let in_column = |error| Fault { column, error };
            let start = after(b':', "':'", text, skip_space(text, key_end)).map_err(in_column)?;
            let (cell, end) = value(source, start).map_err(in_column)?;
            if column.is_some_and(|column| std::mem::replace(&mut row[column], cell).kind != Kind::Absent) {
                return Err(in_column(error!(INCORRECT_DATA, "The object has this key twice")));
            }
            (at, place) = (skip_space(text, end), place + 1);
            if text.get(at) != Some(&b'}') {
                at = after(b',', "',' or '}'", text, at).map_err(in_column)?;
            }
        }
        if (place > 0 && !is_any_known) || !self.suspects.is_empty() {
            self.check_skipped(text, row)?;
        }
        self.at = at + 1;
        Ok(Found::Row)
    }
}

/// Steps over a byte that must be there, and the white space after it.
#[inline(always)]
fn after(byte: u8, what: &str, text: &[u8], at: usize) -> Result<usize> {
    if text.get(at) == Some(&byte) { Ok(skip_space(text, at + 1)) } else { Err(expected(what, text, at)) }
}

/// An object or an array is taken as its text.
#[inline(always)]
fn value(source: &mut Source, start: usize) -> Result<(Cell, usize)> {
    let text = source.text;
    match text.get(start) {
        Some(b'"') => string(source, start),
        Some(b'{' | b'[') => {
            let end = nested_end(text, start).ok_or_else(|| expected("a closing bracket", text, text.len()))?;
            Ok((Cell::new(Kind::Text, start..end), end))
        }
        _ => {
            let end = skip_while(text, start, |byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
            if end > start && text[end - 1].is_ascii_digit() {
                return Ok((Cell::new(Kind::Bare, start..end), end));
            }
            let end = skip_while(text, end, |byte| byte.is_ascii_alphabetic());
            match &text[start..end] {
                b"null" => Ok((Cell::NULL, end)),
                // Python writes these three, although JSON lacks them.
                b"true" | b"false" | b"NaN" | b"Infinity" | b"-Infinity" => {
                    Ok((Cell::new(Kind::Bare, start..end), end))
                }
                _ => Err(expected("a JSON value", text, start)),
            }
        }
    }
}

#[inline(always)]
fn string(source: &mut Source, opening: usize) -> Result<(Cell, usize)> {
    let text = source.text;
    let cell_and_closing = match closing_quote(text, opening + 1, b'"') {
        Some((closing, false)) => (Cell::new(Kind::Text, opening + 1..closing), closing),
        Some((closing, true)) => {
            (source.rewrite(Kind::Text, |out| unescape_json(out, &text[opening + 1..closing]))?, closing)
        }
        None => return Err(expected("a closing quote", text, text.len())),
    };
    Ok((cell_and_closing.0, cell_and_closing.1 + 1))
}

#[cold]
fn expected(what: &str, text: &[u8], at: usize) -> Error {
    if at >= text.len() {
        return error!(CANNOT_READ_ALL_DATA, "Expected {what} before the end of the data");
    }
    error!(CANNOT_PARSE_INPUT_ASSERTION_FAILED, "Expected {what} before {}", shown_from(text, at))
}
