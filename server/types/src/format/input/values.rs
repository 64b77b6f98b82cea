//! Values: SQL's `(1, 'a'), (2, 'b')`. Literals are read here, and anything else goes to the evaluator.

use super::{
    Target,
    cell::{Cell, Fault, Found, Kind, Source, Tokenizer, closing_quote, shown_from, skip_while},
};
use crate::{
    DataType, Error, Result, Value, bail,
    calendar::SECONDS_PER_DAY,
    error,
    scan::find,
    text::{parse_float, unescape, write_integer, write_value},
};

/// As much as the SQL of a statement by default: an expression's tree is many times the size of its text.
const MAX_EXPRESSION_BYTES: usize = 256 << 10;

/// Where the next row ends. Any other byte counts as a row, for the tokenizer to refuse.
#[inline]
pub(super) fn row_end(text: &[u8], at: usize) -> Option<usize> {
    let at = skip_gap(text, at, b",;")?;
    match text[at..] {
        [b'(', ..] => expression_end(text, at + 1, false).map(|closing| closing + 1),
        // One byte may be half of what opens a comment.
        [] | [_] => None,
        _ => Some(at + 1),
    }
}

/// Skips white space, comments and `separators`. `None` if a comment is left open.
#[inline(always)]
fn skip_gap(text: &[u8], mut at: usize, separators: &[u8]) -> Option<usize> {
    loop {
        at = skip_while(text, at, |byte| byte.is_ascii_whitespace() || separators.contains(&byte));
        match text[at..] {
            [b'-', b'-', ..] | [b'/', b'*', ..] => at = comment_end(text, at)?,
            _ => return Some(at),
        }
    }
}

/// Block comments nest, as in ClickHouse.
fn comment_end(text: &[u8], mut at: usize) -> Option<usize> {
    if text[at] == b'-' {
        return Some(find(text, at, *b"\n"));
    }
    let mut depth = 0usize;
    loop {
        match text.get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
}

/// The first closing bracket, or comma too, that is outside brackets, quotes and comments.
#[inline]
fn expression_end(text: &[u8], mut at: usize, stops_at_comma: bool) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        match (*text.get(at)?, text.get(at + 1)) {
            (quote @ (b'\'' | b'"' | b'`'), _) => at = closing_quote(text, at + 1, quote)?.0,
            (b'-', Some(b'-')) | (b'/', Some(b'*')) => at = comment_end(text, at)? - 1,
            (b'(' | b'[', _) => depth += 1,
            (b')' | b']', _) if depth > 0 => depth -= 1,
            (b')' | b']', _) => return Some(at),
            (b',', _) if stops_at_comma && depth == 0 => return Some(at),
            _ => {}
        }
        at += 1;
    }
}

pub(super) struct Values<'a> {
    target: &'a Target,
    at: usize,
}

impl<'a> Values<'a> {
    pub fn new(target: &'a Target) -> Self {
        Self { target, at: 0 }
    }

    /// The value at `start`, and the place of the comma or bracket after it.
    #[inline(always)]
    fn value(&self, source: &mut Source, start: usize, data_type: &DataType) -> Result<(Cell, usize)> {
        if let Some((cell, end)) = literal(source, start, data_type)? {
            let end = space(source.text, end)?;
            if matches!(source.text.get(end), Some(b',' | b')')) {
                return Ok((cell, end));
            }
        }
        self.expression(source, start, data_type)
    }

    #[cold]
    fn expression(&self, source: &mut Source, start: usize, data_type: &DataType) -> Result<(Cell, usize)> {
        let text = source.text;
        let Some(end) = expression_end(text, start, true) else {
            bail!(SYNTAX_ERROR, "A quote or a bracket is left open in {}", shown_from(text, start));
        };
        if end - start > MAX_EXPRESSION_BYTES {
            bail!(SYNTAX_ERROR, "An expression is over the limit of {MAX_EXPRESSION_BYTES} bytes");
        }
        let (value, own_type) = match &self.target.evaluator {
            Some(evaluate) if end > start => evaluate(&text[start..end])?,
            _ => return Err(expected("a value", text, start)),
        };
        Ok((self.computed(source, &value, own_type.non_nullable(), data_type)?, end))
    }

    /// Writes a computed value as a literal would give it, so that it passes the same checks.
    fn computed(&self, source: &mut Source, value: &Value, from: &DataType, to: &DataType) -> Result<Cell> {
        let zone = self.target.settings.time_zone;
        let (kind, written_as) = match (value, from, to) {
            (Value::Null, ..) => return Ok(Cell::NULL),
            (&Value::UInt(seconds), DataType::DateTime(own), DataType::Date) => {
                let days = own.unwrap_or(zone).to_local(seconds as i64).div_euclid(SECONDS_PER_DAY);
                return source.rewrite(Kind::Bare, |out| {
                    write_integer(out, days);
                    Ok(())
                });
            }
            (Value::String(_), ..) | (_, _, DataType::String) | (_, DataType::Date, DataType::DateTime(_)) => {
                (Kind::Text, from)
            }
            _ => (Kind::Bare, &DataType::Float64),
        };
        source.rewrite(kind, |out| {
            write_value(out, value, written_as, zone);
            Ok(())
        })
    }
}

impl Tokenizer for Values<'_> {
    #[inline]
    fn next_row(&mut self, source: &mut Source, row: &mut [Cell]) -> Result<Found, Fault> {
        let (text, width) = (source.text, row.len());
        let mut at = skip_gap(text, self.at, b",").ok_or_else(open_comment)?;
        if text.get(at) != Some(&b'(') {
            let is_end = skip_gap(text, at, b";").ok_or_else(open_comment)? == text.len();
            return if is_end { Ok(Found::End) } else { Err(expected("'(' or the end of the data", text, at).into()) };
        }
        for (index, (cell, column)) in row.iter_mut().zip(&self.target.columns).enumerate() {
            let in_column = |error| Fault { column: Some(index), error };
            if index > 0 && text[at] != b',' {
                return Err(in_column(error!(SYNTAX_ERROR, "Expected {width} values and found {index}")));
            }
            let start = space(text, at + 1)?;
            (*cell, at) = self.value(source, start, column.data_type.non_nullable()).map_err(in_column)?;
        }
        if text[at] == b',' {
            at = space(text, at + 1)?;
        }
        if text.get(at) != Some(&b')') {
            return Err(expected(&format!("')' after {width} values"), text, at).into());
        }
        self.at = at + 1;
        Ok(Found::Row)
    }
}

#[inline(always)]
fn space(text: &[u8], at: usize) -> Result<usize> {
    skip_gap(text, at, b"").ok_or_else(open_comment)
}

/// The literal at `start` and its end, if the column's parser would read it as SQL does.
#[inline(always)]
fn literal(source: &mut Source, start: usize, data_type: &DataType) -> Result<Option<(Cell, usize)>> {
    let text = source.text;
    if text.get(start) == Some(&b'\'') {
        return string(source, start);
    }
    let digits = start + usize::from(text.get(start) == Some(&b'-'));
    let digits_end = skip_while(text, digits, |byte| byte.is_ascii_digit());
    let end = skip_while(text, digits_end, |byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+'));
    let (word, bare) = (&text[start..end], Cell::new(Kind::Bare, start..end));
    let cell = match word {
        // As a String, `007` is '7'.
        _ if end == digits_end && end > digits => {
            (text[digits] != b'0' || *data_type != DataType::String).then_some(bare)
        }
        b"true" | b"false" => Some(bare),
        _ if word.eq_ignore_ascii_case(b"NULL") => Some(Cell::NULL),
        _ if word.eq_ignore_ascii_case(b"DEFAULT") => Some(Cell::ABSENT),
        _ => (data_type.is_float() && is_float(word)).then_some(bare),
    };
    Ok(cell.map(|cell| (cell, end)))
}

#[inline]
fn is_float(word: &[u8]) -> bool {
    let unsigned = word.strip_prefix(b"-").unwrap_or(word);
    let is_plain = !unsigned.is_empty() && unsigned.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    is_plain || parse_float::<f64>(word).is_ok()
}

#[inline(always)]
fn string(source: &mut Source, opening: usize) -> Result<Option<(Cell, usize)>> {
    let text = source.text;
    let (mut end, mut has_escapes) = (opening, false);
    while text.get(end) == Some(&b'\'') {
        let Some((closing, has_backslashes)) = closing_quote(text, end + 1, b'\'') else { return Ok(None) };
        has_escapes |= has_backslashes || end > opening;
        end = closing + 1;
    }
    let inside = opening + 1..end - 1;
    let cell = match has_escapes {
        true => source.rewrite(Kind::Text, |out| unescape(out, &text[inside], Some(b'\'')))?,
        false => Cell::new(Kind::Text, inside),
    };
    Ok(Some((cell, end)))
}

#[cold]
fn expected(what: &str, text: &[u8], at: usize) -> Error {
    error!(SYNTAX_ERROR, "Expected {what} before {}", shown_from(text, at))
}

#[cold]
fn open_comment() -> Error {
    error!(SYNTAX_ERROR, "A comment is never closed")
}
