//! Strings as bytes: lengths and positions count bytes, and only ASCII letters have a case.

use rafthouse_types::{DataType, Result, bail};

use super::{Entry, Family, cast};
use crate::{
    Typed,
    call::Call,
    input::{Arg, MAX_STRING_BYTES},
    parameter::{ANY, NUMBER, STRING},
};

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
    family.add("concat", &[ANY.repeated()], "`a || b`: joins the arguments' text", concat).any_case();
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

fn concat(mut call: Call) -> Result<Typed> {
    let as_text = |arg: Typed| {
        let text = DataType::String.nullable_if(arg.data_type.is_nullable());
        cast(arg, &text, call.context)
    };
    call.args = call.args.into_iter().map(as_text).collect::<Result<_>>()?;
    call.returns(DataType::String, |input| {
        let parts: Vec<_> = input.args.iter().map(Arg::strings).collect();
        input.write_rows(|row, text| {
            if parts.iter().map(|part| part.length(row)).sum::<usize>() > MAX_STRING_BYTES {
                bail!(TOO_LARGE_STRING_SIZE, "Function concat would make a string of over {MAX_STRING_BYTES} bytes");
            }
            parts.iter().for_each(|part| text.extend_from_slice(part.at(row)));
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
