//! Numbers and quoted text, read and written as ClickHouse does.

use std::fmt::{self, Write};

use super::Literal;

/// A string counts as one tree element for each this many bytes, since every mention of it is a copy.
const BYTES_PER_ELEMENT: usize = 256;

/// The number of tree elements that a text of `bytes` counts as.
pub(crate) fn text_elements(bytes: usize) -> usize {
    1 + bytes / BYTES_PER_ELEMENT
}

impl Literal {
    pub(super) fn integer(number: i64) -> Literal {
        u64::try_from(number).map_or(Literal::Int(number), Literal::UInt)
    }

    pub(super) fn named(word: &str) -> Option<Literal> {
        let names = [("NULL", Literal::Null), ("TRUE", Literal::Bool(true)), ("FALSE", Literal::Bool(false))];
        names.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, literal)| literal)
    }

    /// `inf`, `infinity` and `nan`, in any case.
    pub(super) fn named_float(word: &str) -> Option<Literal> {
        word.starts_with(['i', 'I', 'n', 'N']).then(|| word.parse().ok().map(Literal::Float))?
    }

    /// An integer too large for its sign becomes a float.
    pub(super) fn negated(self) -> Literal {
        match self {
            Literal::UInt(number) => {
                i64::try_from(-i128::from(number)).map_or(Literal::Float(-(number as f64)), Literal::integer)
            }
            Literal::Float(number) => Literal::Float(-number),
            other => other,
        }
    }

    pub(crate) fn elements(&self) -> usize {
        if let Literal::String(bytes) = self { text_elements(bytes.len()) } else { 1 }
    }
}

/// Reads an unsigned number: decimal, `0x` or `0b`, with `_` between digits. Past 64 bits it is a float.
pub(super) fn number(text: &str) -> Option<Literal> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let is_digit = |character: char| character.is_digit(radix);
    let groups: Vec<&str> = digits.split('_').collect();
    if !groups.windows(2).all(|pair| pair[0].ends_with(is_digit) && pair[1].starts_with(is_digit)) {
        return None;
    }
    let digits = groups.concat();
    match u64::from_str_radix(&digits, radix) {
        Ok(integer) => Some(Literal::UInt(integer)),
        Err(_) if radix == 10 => digits.parse().ok().map(Literal::Float),
        Err(_) => None,
    }
}

/// Digits of `bits_per_digit` bits each as bytes, with zeros added on the left to fill the first.
pub(super) fn bits_to_bytes(digits: &[u8], bits_per_digit: usize) -> Option<Vec<u8>> {
    let add_digit =
        |byte: u8, digit: &u8| Some(byte << bits_per_digit | char::from(*digit).to_digit(1 << bits_per_digit)? as u8);
    digits.rchunks(8 / bits_per_digit).rev().map(|chunk| chunk.iter().try_fold(0, add_digit)).collect()
}

/// The bytes that a whole token in quotes stands for.
pub(super) fn unquote(text: &[u8]) -> Vec<u8> {
    let (quote, body) = (text[0], &text[1..text.len() - 1]);
    let mut bytes = Vec::with_capacity(body.len());
    let mut at = 0;
    while let Some(&byte) = body.get(at) {
        if byte == b'\\' && at + 1 < body.len() {
            at += 1 + unescape(&body[at + 1..], &mut bytes);
        } else {
            bytes.push(byte);
            // A quote inside is written twice.
            at += 1 + usize::from(byte == quote);
        }
    }
    bytes
}

/// Appends what the text after a backslash stands for, and returns how much of it was used.
fn unescape(text: &[u8], bytes: &mut Vec<u8>) -> usize {
    if text[0] == b'x'
        && let Some(byte) = text.get(1..3).and_then(|digits| bits_to_bytes(digits, 4))
    {
        bytes.extend(byte);
        return 3;
    }
    match text[0] {
        b'0' => bytes.push(0),
        b'a' => bytes.push(0x07),
        b'b' => bytes.push(0x08),
        b'e' => bytes.push(0x1B),
        b'f' => bytes.push(0x0C),
        b'n' => bytes.push(b'\n'),
        b'r' => bytes.push(b'\r'),
        b't' => bytes.push(b'\t'),
        b'v' => bytes.push(0x0B),
        b'N' => {}
        same @ (b'\\' | b'\'' | b'"' | b'`' | b'/' | b'=' | 0..=0x1F) => bytes.push(same),
        // Kept for the sake of LIKE patterns and regular expressions.
        other => bytes.extend([b'\\', other]),
    }
    1
}

/// Writes `bytes` between quotes. Bytes that are not UTF-8 are written as `\xNN`.
pub(super) fn write_quoted(out: &mut impl Write, bytes: &[u8], quote: char) -> fmt::Result {
    out.write_char(quote)?;
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\0' => out.write_str("\\0"),
                '\x08' => out.write_str("\\b"),
                '\x0C' => out.write_str("\\f"),
                '\n' => out.write_str("\\n"),
                '\r' => out.write_str("\\r"),
                '\t' => out.write_str("\\t"),
                _ if character == '\\' || character == quote => write!(out, "\\{character}"),
                _ => out.write_char(character),
            }?;
        }
        chunk.invalid().iter().try_for_each(|byte| write!(out, "\\x{byte:02X}"))?;
    }
    out.write_char(quote)
}

impl fmt::Display for Literal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Literal::Null => out.write_str("NULL"),
            Literal::Bool(truth) => write!(out, "{truth}"),
            Literal::UInt(number) => write!(out, "{number}"),
            Literal::Int(number) => write!(out, "{number}"),
            Literal::Float(number) if number.is_nan() => out.write_str("nan"),
            Literal::Float(number) if *number != 0.0 && !(1e-6..1e21).contains(&number.abs()) => {
                write!(out, "{number:e}")
            }
            // The point keeps it a float when it is read back.
            Literal::Float(number) if number.fract() == 0.0 => write!(out, "{number}."),
            Literal::Float(number) => write!(out, "{number}"),
            Literal::String(bytes) => write_quoted(out, bytes, '\''),
        }
    }
}
