//! JSON text, read in place. A document is checked whole and then walked, so no tree is built and nothing recurses.

use std::borrow::Cow;

use rafthouse_types::text::{
    parse_float, parse_wide_integer, unescape_json, write_float, write_integer, write_json_string,
};

/// The deepest that a value may lie, the document itself being at 1, as in ClickHouse.
const MAX_DEPTH: usize = 1024;

/// A value in a valid document: the text from its first byte to the document's end.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a [u8]);

/// A string as it is written between its quotes.
#[derive(Clone, Copy)]
pub struct Escaped<'a>(&'a [u8]);

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Null,
    Bool(bool),
    /// Within Int64 or UInt64. As in ClickHouse, a larger one counts as the string of its digits.
    Integer(i128),
    Float(f64),
    String(Escaped<'a>),
    Array,
    Object,
}

impl<'a> Escaped<'a> {
    #[inline]
    pub fn text(self) -> Cow<'a, [u8]> {
        if !self.0.contains(&b'\\') {
            return self.0.into();
        }
        let mut text = Vec::with_capacity(self.0.len());
        unescape_json(&mut text, self.0).expect("the document was checked");
        text.into()
    }
}

#[inline]
fn skip_space(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = text {
        text = rest;
    }
    text
}

/// Given what follows an opening quote, gives what is inside the quotes and what follows them.
#[inline]
pub fn split_string(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}

/// What follows the object or array that the text starts with.
pub fn skip_nested(mut text: &[u8]) -> Option<&[u8]> {
    let mut depth = 0usize;
    loop {
        match text.split_off_first()? {
            b'"' => text = split_string(text)?.1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(text),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
}

// Each `check_` function gives what follows the thing that it checked.

fn check_string(text: &[u8]) -> Option<&[u8]> {
    let unit =
        |digits: &[u8]| digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?));
    let mut text = text.strip_prefix(b"\"")?;
    loop {
        text = match &text[text.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?..] {
            [b'"', rest @ ..] => return Some(rest),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', rest @ ..] => rest,
            [b'\\', b'u', rest @ ..] => match unit(rest.get(..4)?)? {
                0xD800..0xDC00 if (0xDC00..0xE000).contains(&unit(rest.get(4..10)?.strip_prefix(b"\\u")?)?) => {
                    &rest[10..]
                }
                0xD800..0xE000 => return None,
                _ => &rest[4..],
            },
            _ => return None,
        };
    }
}

fn check_digits(text: &[u8]) -> Option<&[u8]> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (digits > 0).then(|| &text[digits..])
}

fn check_number(text: &[u8]) -> Option<&[u8]> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let rest = unsigned.strip_prefix(b"0").or_else(|| check_digits(unsigned))?;
    let rest = rest.strip_prefix(b".").map_or(Some(rest), check_digits)?;
    let ([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) = rest else { return Some(rest) };
    check_digits(exponent).filter(|rest| parse_float(&text[..text.len() - rest.len()]).is_ok_and(f64::is_finite))
}

fn check_scalar(text: &[u8]) -> Option<&[u8]> {
    match text.first()? {
        b'"' => check_string(text),
        b't' => text.strip_prefix(b"true"),
        b'f' => text.strip_prefix(b"false"),
        b'n' => text.strip_prefix(b"null"),
        _ => check_number(text),
    }
}

fn check_value(mut text: &[u8]) -> Option<&[u8]> {
    // For each container that is open, whether it is an object.
    let (mut objects, mut depth) = ([0u64; MAX_DEPTH / 64], 0);
    let is_object = |objects: &[u64], depth: usize| objects[depth / 64] >> (depth % 64) & 1 == 1;
    loop {
        if is_object(&objects, depth) {
            text = skip_space(skip_space(check_string(text)?).strip_prefix(b":")?);
        }
        text = match (*text.first()?, skip_space(&text[1..])) {
            (b'{', [b'}', rest @ ..]) | (b'[', [b']', rest @ ..]) => rest,
            (opening @ (b'{' | b'['), inside) => {
                depth += 1;
                let word = objects.get_mut(depth / 64)?;
                *word = *word & !(1 << (depth % 64)) | u64::from(opening == b'{') << (depth % 64);
                text = inside;
                continue;
            }
            _ => check_scalar(text)?,
        };
        loop {
            text = skip_space(text);
            if depth == 0 {
                return Some(text);
            }
            match (text.split_off_first()?, is_object(&objects, depth)) {
                (b',', _) => break text = skip_space(text),
                (b'}', true) | (b']', false) => depth -= 1,
                _ => return None,
            }
        }
    }
}

impl<'a> Json<'a> {
    /// `None` unless the whole text is one value.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let text = skip_space(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
        check_value(text)?.is_empty().then_some(Self(text))
    }

    pub fn is_object(self) -> bool {
        self.0[0] == b'{'
    }

    pub fn is_array(self) -> bool {
        self.0[0] == b'['
    }

    /// What follows the value.
    #[inline]
    fn rest(self) -> &'a [u8] {
        match self.0[0] {
            b'"' => split_string(&self.0[1..]).unwrap_or_default().1,
            b'{' | b'[' => skip_nested(self.0).unwrap_or_default(),
            _ => self
                .0
                .iter()
                .position(|byte| matches!(byte, b',' | b']' | b'}' | ..=b' '))
                .map_or(&[], |at| &self.0[at..]),
        }
    }

    /// The value as it is written.
    #[inline]
    pub fn source(self) -> &'a [u8] {
        &self.0[..self.0.len() - self.rest().len()]
    }

    #[inline]
    pub fn kind(self) -> Kind<'a> {
        match self.0[0] {
            b'n' => Kind::Null,
            letter @ (b't' | b'f') => Kind::Bool(letter == b't'),
            b'"' => Kind::String(Escaped(split_string(&self.0[1..]).unwrap_or_default().0)),
            b'[' => Kind::Array,
            b'{' => Kind::Object,
            _ => match self.source() {
                float if float.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
                    Kind::Float(parse_float(float).unwrap_or_default())
                }
                digits => match parse_wide_integer(digits) {
                    Ok(integer) if (i64::MIN.into()..=u64::MAX.into()).contains(&integer) => Kind::Integer(integer),
                    _ => Kind::String(Escaped(digits)),
                },
            },
        }
    }

    /// An object's members, or an array's items under empty keys. Any other value has none.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = (Escaped<'a>, Self)> {
        let mut last: Option<Self> = None;
        std::iter::from_fn(move || {
            let [b'{' | b'[' | b',', rest @ ..] = last.map_or(self.0, |last| skip_space(last.rest())) else {
                return None;
            };
            let (key, value) = match skip_space(rest) {
                [b'}' | b']', ..] => return None,
                [b'"', rest @ ..] if self.is_object() => {
                    split_string(rest).map(|(key, rest)| (key, skip_space(&skip_space(rest)[1..])))?
                }
                item => (&[][..], item),
            };
            Some((Escaped(key), *last.insert(Self(value))))
        })
    }

    pub fn members(self) -> impl Iterator<Item = (Escaped<'a>, Self)> {
        self.children().take_while(move |_| self.is_object())
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children().take_while(move |_| self.is_array()).map(|(_, item)| item)
    }

    /// The first member of that name.
    #[inline]
    pub fn member(self, name: &[u8]) -> Option<(Escaped<'a>, Self)> {
        self.members().find(|(key, _)| key.0.len() >= name.len() && key.text() == name)
    }

    /// Writes the value without white space, and with its numbers and escapes in ClickHouse's form.
    pub fn write_compact(self, out: &mut Vec<u8>) {
        self.write_with(write_float, out);
    }

    pub fn write_with(self, write_float: fn(&mut Vec<u8>, f64), out: &mut Vec<u8>) {
        let mut text = self.source();
        while let [first, rest @ ..] = text {
            if matches!(first, b'{' | b'}' | b'[' | b']' | b',' | b':') {
                out.push(*first);
                text = skip_space(rest);
                continue;
            }
            let scalar = Self(text);
            match scalar.kind() {
                Kind::Integer(integer) => write_integer(out, integer),
                Kind::Float(float) => write_float(out, float),
                Kind::String(string) => write_json_string(out, &string.text(), false),
                _ => out.extend_from_slice(scalar.source()),
            }
            text = skip_space(scalar.rest());
        }
    }

    /// Writes a string's text, and any other value as JSON.
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self.kind() {
            Kind::String(string) => out.extend_from_slice(&string.text()),
            _ => self.write_compact(out),
        }
    }
}
