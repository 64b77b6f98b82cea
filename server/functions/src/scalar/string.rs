//! Strings as bytes: lengths and positions count bytes, and only ASCII letters have a case.

use rafthouse_types::{DataType, Result, bail};

use super::{Entry, Family, cast};
use crate::{
    Typed,
    call::Call,
    input::{Arg, append, check_length},
    parameter::{ANY, INTEGER, NUMBER, STRING},
};

/// ClickHouse's limit on the count of `repeat` and the length of `leftPad`.
const MAX_REPEATS: usize = 1_000_000;

pub fn register(family: &mut Family) {
    family
        .add("length", &[STRING], "The number of bytes", |call| {
            call.returns(DataType::UInt64, |input| {
                let strings = input.arg(0).strings();
                Ok(input.map_rows(|row| strings.length(row) as u64))
            })
        })
        .any_case()
        .sql_aliases(&["OCTET_LENGTH"]);
    for (name, summary, empty) in [("empty", "Whether it is `''`", true), ("notEmpty", "Whether it is not `''`", false)]
    {
        family.add(name, &[STRING], summary, move |call| {
            call.returns_truth(move |input| {
                let strings = input.arg(0).strings();
                Ok(input.test_rows(|row| (strings.length(row) == 0) == empty))
            })
        });
    }
    rewrite(family, "lower", "ASCII letters in lower case", <[u8]>::make_ascii_lowercase).sql_aliases(&["lcase"]);
    rewrite(family, "upper", "ASCII letters in upper case", <[u8]>::make_ascii_uppercase).sql_aliases(&["ucase"]);
    rewrite(family, "reverse", "The bytes in reverse", <[u8]>::reverse);
    family
        .add("concat", &[ANY.repeated()], "`a || b`: joins the arguments' text", |call| concat(call, false))
        .any_case();
    let parameters = &[STRING.named("separator"), ANY.repeated()];
    family
        .add("concatWithSeparator", parameters, "`concat`, with the separator in between", |call| concat(call, true))
        .sql_aliases(&["concat_ws"]);
    family
        .add("lengthUTF8", &[STRING], "The number of UTF-8 characters", length_utf8)
        .sql_aliases(&["CHAR_LENGTH", "CHARACTER_LENGTH"]);
    let parameters = &[STRING, NUMBER.named("length")];
    family.add("left", parameters, "The first bytes; if negative, all but the last", |call| end(call, true)).any_case();
    family
        .add("right", parameters, "The last bytes; if negative, all but the first", |call| end(call, false))
        .any_case();
    family.add("repeat", &[STRING, INTEGER.named("count")], "That many copies, up to a million", repeat).any_case();
    let parameters = &[STRING, INTEGER.named("length"), STRING.named("filler").constant().optional()];
    family
        .add("leftPad", parameters, "Fills from the left, or cuts, to `length`", |call| pad(call, true))
        .sql_aliases(&["lpad"]);
    family
        .add("rightPad", parameters, "Fills on the right, or cuts, to `length`", |call| pad(call, false))
        .sql_aliases(&["rpad"]);
    let summary =
        "Bytes from `start`, which counts from 1, or from the end if negative. A negative `length` drops the last";
    family
        .add("substring", &[STRING, NUMBER.named("start"), NUMBER.named("length").optional()], summary, substring)
        .any_case()
        .sql_aliases(&["substr", "mid"]);
    trim(family, "trimBoth", "both ends", true, true).aliases(&["trim"]);
    trim(family, "trimLeft", "the start", true, false).aliases(&["ltrim"]);
    trim(family, "trimRight", "the end", false, true).aliases(&["rtrim"]);
}

/// Adds a function that changes a copy of the string in place.
fn rewrite<'a>(family: &'a mut Family, name: &str, summary: &str, change: fn(&mut [u8])) -> Entry<'a> {
    let resolve = move |call: Call| {
        call.returns(DataType::String, move |input| {
            let strings = input.arg(0).strings();
            input.write_rows(|row, text| {
                text.extend_from_slice(strings.at(row));
                change(text);
                Ok(())
            })
        })
    };
    family.add(name, &[STRING], summary, resolve).any_case()
}

/// `separated` says whether the first argument goes between the others.
fn concat(mut call: Call, separated: bool) -> Result<Typed> {
    let as_text = |arg: Typed| {
        let text = DataType::String.nullable_if(arg.data_type.is_nullable());
        cast(arg, &text, call.context)
    };
    call.args = call.args.into_iter().map(as_text).collect::<Result<_>>()?;
    call.returns(DataType::String, move |input| {
        let strings: Vec<_> = input.args.iter().map(Arg::strings).collect();
        let (separator, parts) = strings.split_at(separated.into());
        input.write_rows(|row, text| {
            for (index, part) in parts.iter().enumerate() {
                if let ([separator], 1..) = (separator, index) {
                    append(text, separator.at(row))?;
                }
                append(text, part.at(row))?;
            }
            Ok(())
        })
    })
}

fn length_utf8(call: Call) -> Result<Typed> {
    call.returns(DataType::UInt64, |input| {
        let strings = input.arg(0).strings();
        Ok(input.map_rows(|row| strings.at(row).iter().filter(|&&byte| byte & 0xC0 != 0x80).count() as u64))
    })
}

fn end(call: Call, left: bool) -> Result<Typed> {
    call.returns(DataType::String, move |input| {
        let lengths = input.arg(1).numbers::<f64>();
        Ok(input.slice_rows(|row, text| {
            let count = (lengths.at(row).abs() as usize).min(text.len());
            let kept = if lengths.at(row) <= -1.0 { text.len() - count } else { count };
            if left { &text[..kept] } else { &text[text.len() - kept..] }
        }))
    })
}

/// A negative count is 0.
fn limited(count: f64) -> Result<usize> {
    if count as usize > MAX_REPEATS {
        bail!(TOO_LARGE_STRING_SIZE, "A string can be repeated or padded at most {MAX_REPEATS} times");
    }
    Ok(count as usize)
}

fn repeat(call: Call) -> Result<Typed> {
    call.may_fail(true).returns(DataType::String, |input| {
        let (strings, counts) = (input.arg(0).strings(), input.arg(1).numbers::<f64>());
        input.write_rows(|row, text| {
            let count = limited(counts.at(row))?;
            check_length(count * strings.length(row))?;
            *text = strings.at(row).repeat(count);
            Ok(())
        })
    })
}

fn pad(call: Call, left: bool) -> Result<Typed> {
    let filler = Some(call.bytes(2)).filter(|filler| !filler.is_empty()).unwrap_or(b" ").to_vec();
    call.may_fail(true).returns(DataType::String, move |input| {
        let (strings, lengths) = (input.arg(0).strings(), input.arg(1).numbers::<f64>());
        input.write_rows(|row, text| {
            if lengths.at(row) < 0.0 {
                bail!(INDEX_OF_POSITIONAL_ARGUMENT_IS_OUT_OF_RANGE, "The length to pad to must not be negative");
            }
            let length = limited(lengths.at(row))?;
            let kept = &strings.at(row)[..length.min(strings.length(row))];
            let (before, after) = if left { (&[][..], kept) } else { (kept, &[][..]) };
            text.extend(before.iter().chain(filler.iter().cycle().take(length - kept.len())).chain(after));
            Ok(())
        })
    })
}

fn substring(call: Call) -> Result<Typed> {
    call.returns(DataType::String, |input| {
        // Through floats, so that a huge UInt64 stays huge.
        let (starts, lengths) = (input.arg(1).numbers::<f64>(), input.args.get(2).map(Arg::numbers::<f64>));
        Ok(input.slice_rows(|row, text| {
            let size = text.len() as i64;
            let start = match starts.at(row) as i64 {
                0 => return &[],
                start @ 1.. => start - 1,
                from_end => size + from_end,
            };
            let end = match lengths.as_ref().map(|lengths| lengths.at(row) as i64) {
                None => size,
                Some(length @ 0..) => start.saturating_add(length),
                Some(from_end) => size + from_end,
            };
            text.get(start.clamp(0, size) as usize..end.clamp(0, size) as usize).unwrap_or_default()
        }))
    })
}

fn trim<'a>(family: &'a mut Family, name: &str, ends: &str, left: bool, right: bool) -> Entry<'a> {
    let parameters = &[STRING, STRING.named("bytes").constant().optional()];
    family.add(name, parameters, &format!("Removes spaces, or any of `bytes`, from {ends}"), move |call| {
        let mut unwanted = [false; 256];
        for &byte in call.constant(1).and_then(|bytes| bytes.as_bytes()).unwrap_or(b" ") {
            unwanted[usize::from(byte)] = true;
        }
        call.returns(DataType::String, move |input| {
            Ok(input.slice_rows(|_, text| {
                let text = &text[text.iter().take_while(|&&byte| left && unwanted[usize::from(byte)]).count()..];
                &text
                    [..text.len() - text.iter().rev().take_while(|&&byte| right && unwanted[usize::from(byte)]).count()]
            }))
        })
    })
}
