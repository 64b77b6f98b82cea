//! Numbers and Bools as text.

use super::Invalid;

/// This many digits always fit a u64.
const SAFE_DIGITS: usize = 19;

#[inline]
pub fn write_integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline]
pub fn write_bool(out: &mut Vec<u8>, truth: bool) {
    out.extend_from_slice(if truth { b"true" } else { b"false" });
}

/// `f32` or `f64`.
pub trait Float: ryu::Float + lexical_core::FromLexical + Into<f64> {
    /// Below this, every whole number is held exactly.
    const EXACT_INTEGERS: f64;
}

impl Float for f32 {
    const EXACT_INTEGERS: f64 = (1u64 << f32::MANTISSA_DIGITS) as f64;
}

impl Float for f64 {
    const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
}

/// The fewest digits that read back as the same number, with an exponent below 1e-6 and from 1e21.
pub fn write_float<F: Float>(out: &mut Vec<u8>, number: F) {
    let wide: f64 = number.into();
    if wide.is_nan() {
        return out.extend_from_slice(b"nan");
    }
    if wide.is_sign_negative() {
        out.push(b'-');
    }
    let magnitude = wide.abs();
    if magnitude < F::EXACT_INTEGERS && magnitude as i64 as f64 == magnitude {
        return write_integer(out, magnitude as u64);
    }
    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format(number).trim_start_matches('-');
    // ryu turns to an exponent sooner than ClickHouse, at both ends.
    let exponent_form = (!(1e-4..1e12).contains(&magnitude)).then(|| shortest.split_once('e')).flatten();
    match exponent_form.map(|(mantissa, exponent)| (mantissa, exponent.parse::<i32>())) {
        Some((mantissa, Ok(exponent @ -6..=20))) => {
            let mut end = out.len();
            if exponent < 0 {
                out.extend_from_slice(&b"0.00000"[..(1 - exponent) as usize]);
            } else {
                end += exponent as usize + 1;
            }
            out.extend(mantissa.bytes().filter(u8::is_ascii_digit));
            out.resize(end.max(out.len()), b'0');
        }
        _ => out.extend_from_slice(shortest.strip_suffix(".0").unwrap_or(shortest).as_bytes()),
    }
}

/// A decimal integer with an optional sign, which must fit `N`.
#[inline]
pub fn parse_integer<N: TryFrom<i128>>(text: &[u8]) -> Result<N, Invalid> {
    parse_wide_integer(text)?.try_into().map_err(|_| Invalid::OutOfRange)
}

/// A decimal integer with an optional sign.
#[inline]
pub fn parse_wide_integer(text: &[u8]) -> Result<i128, Invalid> {
    let (negative, digits) = match text {
        [b'-', digits @ ..] => (true, digits),
        [b'+', digits @ ..] | digits => (false, digits),
    };
    let magnitude = match digits.len() {
        0 => return Err(Invalid::Syntax),
        1..=SAFE_DIGITS => parse_digits(digits).ok_or(Invalid::Syntax)?.into(),
        _ => parse_many_digits(digits)?,
    };
    Ok(if negative { -magnitude } else { magnitude })
}

/// Up to [`SAFE_DIGITS`] digits and nothing else.
#[inline]
pub(super) fn parse_digits(mut digits: &[u8]) -> Option<u64> {
    let mut number = 0;
    while let [byte, rest @ ..] = digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        number = number * 10 + digit as u64;
        digits = rest;
    }
    Some(number)
}

fn parse_many_digits(digits: &[u8]) -> Result<i128, Invalid> {
    digits.chunks(SAFE_DIGITS).try_fold(0i128, |number, chunk| {
        let low = parse_digits(chunk).ok_or(Invalid::Syntax)?;
        let shifted = number.checked_mul(10i128.pow(chunk.len() as u32));
        shifted.and_then(|high| high.checked_add(low.into())).ok_or(Invalid::OutOfRange)
    })
}

/// The nearest float, which for too large a number is infinity. Takes `inf`, `infinity` and `nan` in any case.
#[inline]
pub fn parse_float<F: Float>(text: &[u8]) -> Result<F, Invalid> {
    lexical_core::parse(text).map_err(|_| Invalid::Syntax)
}

/// As [`parse_float`], but gives infinity only where it is spelled out.
#[inline]
pub fn parse_finite_float<F: Float>(text: &[u8]) -> Result<F, Invalid> {
    let number: F = parse_float(text)?;
    if number.into().is_infinite() && text.iter().any(u8::is_ascii_digit) {
        Err(Invalid::OutOfRange)
    } else {
        Ok(number)
    }
}

pub fn parse_bool(text: &[u8]) -> Result<bool, Invalid> {
    const TRUE: [&str; 8] = ["true", "1", "t", "y", "yes", "on", "enable", "enabled"];
    const FALSE: [&str; 8] = ["false", "0", "f", "n", "no", "off", "disable", "disabled"];
    let spelled = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
    let truth = TRUE.into_iter().zip(FALSE).find_map(|(yes, no)| (spelled(yes) || spelled(no)).then(|| spelled(yes)));
    truth.ok_or(Invalid::Syntax)
}
