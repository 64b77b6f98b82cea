//! Measuring and joining strings as bytes: lengths count bytes, and only ASCII letters have a case.

use arrow::array::{Array, AsArray};
use rafthouse_types::{
    DataType, Result, bail, error,
    text::{parse_integer, plain_writer, shown},
};

use super::{Entry, Family};
use crate::{
    Typed,
    call::Call,
    input::{Arg, append, check_length},
    lists::{Lists, item_type},
    parameter::{ANY, ARRAY, INTEGER, NUMBER, Parameter, STRING, TEXT, is_text},
    strings::{as_text, rewrites},
};

/// ClickHouse's limit on the count of `repeat` and the length of `leftPad`.
const MAX_REPEATS: usize = 1_000_000;

pub fn register(family: &mut Family) {
    family
        .add("length", &[TEXT], "The number of bytes", |call| {
            call.returns(DataType::UInt64, |input| {
                let strings = input.arg(0).strings();
                Ok(input.map_rows(|row| strings.length(row) as u64))
            })
        })
        .any_case()
        .sql_aliases(&["OCTET_LENGTH"]);
    for (name, summary, empty) in [("empty", "Whether it is `''`", true), ("notEmpty", "Whether it is not `''`", false)]
    {
        family.add(name, &[TEXT], summary, move |call| {
            let fixed = matches!(call.type_of(0), DataType::FixedString(_));
            call.returns_truth(move |input| {
                let strings = input.arg(0).strings();
                if fixed {
                    return Ok(input.test_rows(|row| strings.at(row).iter().all(|&byte| byte == 0) == empty));
                }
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
    let parameters = &[TEXT.named("separator"), ANY.repeated()];
    family
        .add("concatWithSeparator", parameters, "`concat`, with the separator in between", |call| concat(call, true))
        .sql_aliases(&["concat_ws"]);
    let parameters = &[ARRAY, STRING.named("separator").constant().optional()];
    family
        .add("arrayStringConcat", parameters, "Joins the text of the items that are not NULL", join_items)
        .sql_aliases(&["array_to_string"]);
    let summary = "Puts the arguments' text in place of each `{}`, or of `{0}`, `{1}` and so on. `{{` is a brace";
    family.add("format", &[TEXT.named("pattern").constant(), ANY, ANY.repeated()], summary, format);
    let value = Parameter::new("x", "a number or a string", |t| t.is_number() || is_text(t)).repeated();
    let summary =
        "Formats as in C: `%d`, `%5.2f`, `%s` and so on, but not `%a` or `*`. Each must suit its argument's type";
    family.add("printf", &[STRING.named("pattern"), value], summary, super::printf::resolve);
    let count = INTEGER.named("count");
    family.add("repeat", &[STRING, count], "That many copies, up to a million", repeat).any_case();
    family
        .add("space", &[count], "That many spaces, up to a million", |mut call| {
            call.args.insert(0, Typed::literal(" "));
            repeat(call)
        })
        .any_case();
    family
        .add("ascii", &[TEXT], "The first byte as an Int32; 0 for `''`", |call| {
            call.returns(DataType::Int32, |input| {
                let strings = input.arg(0).strings();
                Ok(input.map_rows(|row| strings.at(row).first().map_or(0, |&byte| i32::from(byte))))
            })
        })
        .any_case();
    family.add("char", &[NUMBER, NUMBER.repeated()], "The string with these bytes", from_bytes).any_case();
    let summary = "Ends a string that is not empty with `byte`";
    family.add("appendTrailingCharIfAbsent", &[STRING, STRING.named("byte").constant()], summary, |call| {
        let last = single_byte(&call, 1)?;
        rewrites(call, DataType::String, move |text, out| {
            out.extend_from_slice(text);
            out.extend(text.last().is_some_and(|&byte| byte != last).then_some(last));
            Ok(())
        })
    });
}

/// A constant argument that must be one byte.
pub fn single_byte(call: &Call, index: usize) -> Result<u8> {
    let &[byte] = call.bytes(index) else {
        bail!(BAD_ARGUMENTS, "Argument {} of function {} must be exactly one byte", index + 1, call.name);
    };
    Ok(byte)
}

/// Adds a function that changes a copy of the string in place.
fn rewrite<'a>(family: &'a mut Family, name: &str, summary: &str, change: fn(&mut [u8])) -> Entry<'a> {
    let resolve = move |call: Call| {
        let data_type = call.type_of(0).clone();
        rewrites(call, data_type, move |text, out| {
            out.extend_from_slice(text);
            change(out);
            Ok(())
        })
    };
    family.add(name, &[TEXT], summary, resolve).any_case()
}

/// `separated` says whether the first argument goes between the others.
fn concat(mut call: Call, separated: bool) -> Result<Typed> {
    if call.args.len() == 1 && !separated {
        call.cast_argument(0, DataType::String)?;
    }
    let all = 0..call.args.len();
    let call = as_text(call, all)?;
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

fn join_items(mut call: Call) -> Result<Typed> {
    // No cast changes an array's depth, so composite items are written as they are joined.
    let composite = Some(item_type(call.type_of(0))).filter(|item| item.non_nullable().is_composite());
    if composite.is_none() {
        call.cast_argument(0, DataType::array(DataType::String.nullable()))?;
    }
    let (separator, zone) = (call.bytes(1).to_vec(), call.context.time_zone);
    call.returns(DataType::String, move |input| {
        let lists = Lists::of(input.arg(0));
        let (strings, nulls) = (lists.items.as_binary_view_opt(), lists.items.nulls());
        composite.iter().try_for_each(|item| crate::memory::admit_text(item, &lists.items))?;
        let write = composite.as_ref().map(|item| plain_writer(item, &lists.items, zone));
        input.write_rows(|row, text| {
            for (index, item) in
                lists.at(row).filter(|&item| nulls.is_none_or(|nulls| nulls.is_valid(item))).enumerate()
            {
                append(text, if index == 0 { &[] } else { &separator })?;
                match (&write, strings) {
                    (Some(write), _) => write(text, item),
                    (None, strings) => append(text, strings.map_or(&[], |strings| strings.value(item)))?,
                }
            }
            check_length(text.len())
        })
    })
}

/// Each stretch of a pattern's text, with the index of the argument that follows it.
fn placeholders(pattern: &[u8], arguments: usize) -> Result<Vec<(Vec<u8>, Option<usize>)>> {
    let bad = |why: &str| error!(BAD_ARGUMENTS, "The pattern {} {why}", shown(pattern));
    let (mut pieces, mut text, mut numbered, mut rest) = (Vec::new(), Vec::new(), None, pattern);
    loop {
        rest = match rest {
            [] => break,
            [byte @ b'{', b'{', rest @ ..] | [byte @ b'}', b'}', rest @ ..] => {
                text.push(*byte);
                rest
            }
            [b'}', ..] => return Err(bad("closes a brace that is not open")),
            [b'{', rest @ ..] => {
                let (digits, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
                if *numbered.get_or_insert(!digits.is_empty()) == digits.is_empty() {
                    return Err(bad("has placeholders both with and without numbers"));
                }
                let index = if digits.is_empty() { Some(pieces.len()) } else { parse_integer(digits).ok() };
                let index = index.filter(|&index| index < arguments).ok_or_else(|| bad("needs more arguments"))?;
                pieces.push((std::mem::take(&mut text), Some(index)));
                rest.strip_prefix(b"}")
                    .ok_or_else(|| bad("has a placeholder that is neither {} nor a number in braces"))?
            }
            [byte, rest @ ..] => {
                text.push(*byte);
                rest
            }
        };
    }
    pieces.push((text, None));
    Ok(pieces)
}

fn format(call: Call) -> Result<Typed> {
    let values = 1..call.args.len();
    let pieces = placeholders(call.bytes(0), values.len())?;
    as_text(call, values)?.returns(DataType::String, move |input| {
        let values: Vec<_> = input.args[1..].iter().map(Arg::strings).collect();
        input.write_rows(|row, out| {
            pieces.iter().try_for_each(|(text, index)| {
                append(out, text)?;
                append(out, index.map_or(&[], |index| values[index].at(row)))
            })
        })
    })
}

/// A negative count is 0.
pub fn limited(count: f64) -> Result<usize> {
    if count as usize > MAX_REPEATS {
        bail!(TOO_LARGE_STRING_SIZE, "A string can be repeated or padded at most {MAX_REPEATS} times");
    }
    Ok(count as usize)
}

fn repeat(call: Call) -> Result<Typed> {
    call.may_fail(true).returns(DataType::String, |input| {
        let (strings, counts) = (input.arg(0).strings(), input.arg(1).numbers::<f64>());
        input.write_rows(|row, text| {
            let length = limited(counts.at(row))? * strings.length(row);
            check_length(length)?;
            text.extend_from_slice(if length == 0 { &[] } else { strings.at(row) });
            while text.len() < length {
                text.extend_from_within(..text.len().min(length - text.len()));
            }
            Ok(())
        })
    })
}

fn from_bytes(call: Call) -> Result<Typed> {
    call.returns(DataType::String, |input| {
        let bytes: Vec<_> = input.args.iter().map(Arg::numbers::<u8>).collect();
        input.write_rows(|row, text| {
            text.extend(bytes.iter().map(|bytes| bytes.at(row)));
            Ok(())
        })
    })
}
