//! C's `printf`, for numbers and strings.

use std::iter::repeat_n;

use rafthouse_types::{DataType, Result, bail};

use super::unit::is_continuation;
use crate::{
    Typed,
    call::Call,
    input::{Arg, Numbers, Strings, append},
    strings::Compiled,
};

/// The greatest width or precision.
const MAX_PLACES: usize = 10_000;

/// One `%`, up to its letter.
#[derive(Default)]
struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// How many of an integer's high bits `h` or `hh` drops.
    dropped_bits: u32,
    letter: u8,
}

/// Plain text, and the conversion that follows it.
type Piece = (Vec<u8>, Option<Conversion>);

enum Column<'a> {
    Integers(Numbers<i64>),
    Floats(Numbers<f64>),
    Strings(Strings<'a>),
}

impl<'a> Column<'a> {
    fn of(arg: &'a Arg) -> Self {
        match arg.0.data_type() {
            float if float.is_floating() => Self::Floats(arg.numbers()),
            integer if integer.is_integer() => Self::Integers(arg.numbers()),
            _ => Self::Strings(arg.strings()),
        }
    }
}

pub fn resolve(call: Call) -> Result<Typed> {
    let types: Vec<_> = (1..call.args.len()).map(|index| call.type_of(index).clone()).collect();
    let patterns = Compiled::new(&call, 0, move |pattern| parse(pattern, &types))?;
    call.may_fail(true).returns(DataType::String, move |input| {
        let (mut patterns, columns) = (patterns.rows(input), Vec::from_iter(input.args[1..].iter().map(Column::of)));
        input.write_rows(|row, out| {
            for (index, (text, conversion)) in patterns.at(row)?.iter().enumerate() {
                append(out, text)?;
                let Some(conversion) = conversion else { break };
                match &columns[index] {
                    Column::Integers(numbers) => conversion.integer(numbers.at(row), out)?,
                    Column::Floats(numbers) => conversion.float(numbers.at(row), out)?,
                    Column::Strings(strings) => conversion.string(strings.at(row), out)?,
                }
            }
            Ok(())
        })
    })
}

fn parse(mut pattern: &[u8], types: &[DataType]) -> Result<Vec<Piece>> {
    let (mut pieces, mut text) = (Vec::new(), Vec::new());
    while let Some((&byte, rest)) = pattern.split_first() {
        pattern = rest;
        match (byte, rest) {
            (b'%', [b'%', after @ ..]) => pattern = after,
            (b'%', _) => {
                pieces.push((std::mem::take(&mut text), Some(Conversion::parse(&mut pattern)?)));
                continue;
            }
            _ => {}
        }
        text.push(byte);
    }
    if pieces.len() != types.len() {
        let (wanted, given) = (pieces.len(), types.len());
        bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "The pattern of printf needs {wanted} values, and is given {given}");
    }
    for (conversion, data_type) in pieces.iter().filter_map(|piece| piece.1.as_ref()).zip(types) {
        let letters = match data_type {
            _ if data_type.is_float() => "eEfFgG",
            _ if data_type.is_number() => "diuoxXc",
            _ => "s",
        };
        if !letters.as_bytes().contains(&conversion.letter) {
            bail!(BAD_ARGUMENTS, "In function printf, the conversion of a {data_type} must end in one of `{letters}`");
        }
    }
    pieces.push((text, None));
    Ok(pieces)
}

fn take_while<'a>(text: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| among.contains(byte)).count());
    taken
}

fn take_places(text: &mut &[u8]) -> Result<usize> {
    take_while(text, b"0123456789").iter().try_fold(0, |places, digit| match 10 * places + usize::from(digit - b'0') {
        places @ ..=MAX_PLACES => Ok(places),
        _ => bail!(BAD_ARGUMENTS, "A width or precision in function printf may be at most {MAX_PLACES}"),
    })
}

impl Conversion {
    fn parse(text: &mut &[u8]) -> Result<Self> {
        let (flags, width) = (take_while(text, b"-+ #0").to_vec(), take_places(text)?);
        let precision = if take_while(text, b".").is_empty() { None } else { Some(take_places(text)?) };
        let dropped_bits = match take_while(text, b"hljztL") {
            b"h" => 48,
            b"hh" => 56,
            _ => 0,
        };
        let letter = text.split_off_first().copied().unwrap_or_default();
        Ok(Self { flags, width, precision, dropped_bits, letter })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            () if is_negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    /// Widths count characters. Zeros go between the prefix and the body.
    fn pad(&self, prefix: &str, body: &[u8], takes_zeros: bool, out: &mut Vec<u8>) -> Result<()> {
        let length = prefix.len() + body.iter().filter(|&&byte| !is_continuation(byte)).count();
        let missing = self.width.saturating_sub(length);
        let (before, zeros, after) = match () {
            () if self.has(b'-') => (0, 0, missing),
            () if self.has(b'0') && takes_zeros => (0, missing, 0),
            () => (missing, 0, 0),
        };
        out.extend(repeat_n(b' ', before).chain(prefix.bytes()).chain(repeat_n(b'0', zeros)));
        append(out, body)?;
        out.extend(repeat_n(b' ', after));
        Ok(())
    }

    fn string(&self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut starts = (0..text.len()).filter(|&at| !is_continuation(text[at]));
        let end = self.precision.and_then(|characters| starts.nth(characters));
        self.pad("", &text[..end.unwrap_or(text.len())], false, out)
    }

    fn integer(&self, number: i64, out: &mut Vec<u8>) -> Result<()> {
        let (kept, digits) = (number << self.dropped_bits, self.precision.unwrap_or(0));
        let (signed, bits) = (kept >> self.dropped_bits, kept as u64 >> self.dropped_bits);
        let base = |prefix| if self.has(b'#') && bits != 0 { prefix } else { "" };
        let (prefix, body) = match self.letter {
            b'c' => return self.pad("", &[number as u8], false, out),
            b'u' => ("", format!("{bits:0digits$}")),
            b'o' => (base("0"), format!("{bits:0digits$o}")),
            b'x' => (base("0x"), format!("{bits:0digits$x}")),
            b'X' => (base("0X"), format!("{bits:0digits$X}")),
            _ => (self.sign(signed < 0), format!("{:0digits$}", signed.unsigned_abs())),
        };
        self.pad(prefix, body.as_bytes(), self.precision.is_none(), out)
    }

    fn float(&self, number: f64, out: &mut Vec<u8>) -> Result<()> {
        let mut body = if number.is_finite() { self.digits(number.abs()) } else { number.abs().to_string() };
        body = if self.letter.is_ascii_uppercase() { body.to_ascii_uppercase() } else { body.to_ascii_lowercase() };
        self.pad(self.sign(number.is_sign_negative()), body.as_bytes(), number.is_finite(), out)
    }

    /// Of a finite number that is not negative.
    fn digits(&self, number: f64) -> String {
        let (letter, precision) = (self.letter.to_ascii_lowercase(), self.precision.unwrap_or(6));
        let scientific = |places: usize| {
            let text = format!("{number:.places$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<isize>().ok())
        };
        let (mut digits, exponent) = match letter {
            b'f' => (format!("{number:.precision$}"), None),
            b'e' => scientific(precision),
            _ => match scientific(precision.max(1) - 1) {
                (_, Some(exponent @ -4..))
                    if let Some(places) = (precision.max(1) - 1).checked_add_signed(-exponent) =>
                {
                    (format!("{number:.places$}"), None)
                }
                far_from_one => far_from_one,
            },
        };
        match (self.has(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if letter == b'g' => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len())
            }
            _ => {}
        }
        exponent.map_or_else(|| digits.clone(), |exponent| format!("{digits}e{exponent:+03}"))
    }
}
