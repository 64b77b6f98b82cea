//! The functions of standard SQL, which take a path such as `$.a[0 to 2]`.

use std::ops::Range;

use rafthouse_types::{
    DataType, Result, error,
    text::{parse_integer, shown},
};

use super::{
    Family, JSON,
    document::{Json, Kind},
};
use crate::{
    Typed,
    call::Call,
    input::{Input, check_length},
    parameter::STRING,
};

enum Step {
    Member(Vec<u8>),
    /// Every item of an array, and any other value itself.
    All,
    Items(Vec<Range<usize>>),
}

pub fn register(family: &mut Family) {
    let parameters = &[JSON, STRING.named("path").constant()];
    let summary = "Whether a path matches. It is `$` and then any of `.key`, `['key']`, `[0]`, `[0, 2 to 5]` and `[*]`";
    family.add("JSON_EXISTS", parameters, summary, |call| {
        let steps = steps(&call)?;
        call.returns_truth(move |input| {
            let mut search = Search::new(input, &steps);
            input.try_test_rows(|row| Ok(!search.matches(row)?.is_empty()))
        })
    });
    family.add("JSON_VALUE", parameters, "The text of the first match that is no object or array; or `''`", |call| {
        text(call, |matches, out| {
            if let Some(scalar) = matches.iter().find(|value| !value.is_array() && !value.is_object()) {
                match scalar.kind() {
                    Kind::Float(float) => write_shortest(out, float),
                    _ => scalar.write_text(out),
                }
            }
            Ok(())
        })
    });
    family.add("JSON_QUERY", parameters, "A JSON array of the matches; or `''`", |call| {
        text(call, |matches, out| {
            for (index, value) in matches.iter().enumerate() {
                out.extend_from_slice(if index == 0 { b"[" } else { b", " });
                value.write_with(write_shortest, out);
                check_length(out.len())?;
            }
            out.extend(matches.first().map(|_| b']'));
            Ok(())
        })
    });
}

fn text(call: Call, write: fn(&[Json], &mut Vec<u8>) -> Result<()>) -> Result<Typed> {
    let steps = steps(&call)?;
    call.returns(DataType::String, move |input| {
        let mut search = Search::new(input, &steps);
        input.write_rows(|row, out| write(search.matches(row)?, out))
    })
}

fn steps(call: &Call) -> Result<Vec<Step>> {
    parse(call.bytes(1)).ok_or_else(|| error!(BAD_ARGUMENTS, "Cannot parse the JSON path {}", shown(call.bytes(1))))
}

fn parse(path: &[u8]) -> Option<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), path.trim_ascii().strip_prefix(b"$")?);
    while let [opening, inside @ ..] = rest.trim_ascii_start() {
        let step;
        (step, rest) = match (opening, inside.trim_ascii_start()) {
            (b'.', [quote @ (b'"' | b'`'), name @ ..]) => quoted(name, *quote)?,
            (b'.', name) => {
                let length =
                    name.iter().take_while(|&&it| it.is_ascii_alphanumeric() || it == b'_' || it == b'$').count();
                (length > 0).then(|| (Step::Member(name[..length].to_vec()), &name[length..]))?
            }
            (b'[', [quote @ (b'"' | b'\'' | b'`'), name @ ..]) => {
                let (step, rest) = quoted(name, *quote)?;
                (step, rest.trim_ascii_start().strip_prefix(b"]")?)
            }
            (b'[', inside) => {
                let end = memchr::memchr(b']', inside)?;
                let step = match inside[..end].trim_ascii() {
                    b"*" => Step::All,
                    ranges => Step::Items(ranges.split(|&byte| byte == b',').map(range).collect::<Option<_>>()?),
                };
                (step, &inside[end + 1..])
            }
            _ => return None,
        };
        steps.push(step);
    }
    Some(steps)
}

fn quoted(text: &[u8], quote: u8) -> Option<(Step, &[u8])> {
    let mut end = 0;
    while *text.get(end)? != quote {
        end += if text[end] == b'\\' { 2 } else { 1 };
    }
    let mut name = Vec::new();
    rafthouse_types::text::unescape(&mut name, &text[..end], None).ok()?;
    Some((Step::Member(name), &text[end + 1..]))
}

/// `a`, or `a to b`, which stops before `b`.
fn range(text: &[u8]) -> Option<Range<usize>> {
    let index = |digits: &[u8]| parse_integer::<u32>(digits).ok().map(|index| index as usize);
    let words: Vec<_> = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    match words[..] {
        [only] => index(only).map(|only| only..only + 1),
        [start, to, end] if to.eq_ignore_ascii_case(b"to") => {
            Some(index(start)?..index(end)?).filter(|it| !it.is_empty())
        }
        _ => None,
    }
}

/// Follows a path a step at a time, in buffers that serve every row.
struct Search<'a> {
    input: &'a Input,
    steps: &'a [Step],
    found: Vec<Json<'a>>,
    parents: Vec<Json<'a>>,
}

impl<'a> Search<'a> {
    fn new(input: &'a Input, steps: &'a [Step]) -> Self {
        Self { input, steps, found: Vec::new(), parents: Vec::new() }
    }

    fn matches(&mut self, row: usize) -> Result<&[Json<'a>]> {
        /// Ranges that overlap would otherwise double the matches at each step.
        const MAX_MATCHES: usize = 1 << 24;
        self.found.clear();
        self.found.extend(Json::parse(self.input.arg(0).strings().at(row)));
        for step in self.steps {
            std::mem::swap(&mut self.found, &mut self.parents);
            self.found.clear();
            for &value in &self.parents {
                match step {
                    Step::Member(name) => self.found.extend(value.member(name).map(|(_, member)| member)),
                    Step::All if value.is_array() => self.found.extend(value.items()),
                    Step::All => self.found.push(value),
                    Step::Items(ranges) => {
                        let items = ranges.iter().flat_map(|range| value.items().take(range.end).skip(range.start));
                        self.found.extend(items.take(MAX_MATCHES + 1));
                    }
                }
                if self.found.len() > MAX_MATCHES {
                    return Err(error!(TOO_LARGE_ARRAY_SIZE, "A JSON path has more than {MAX_MATCHES} matches"));
                }
            }
        }
        Ok(&self.found)
    }
}

/// These functions write a float with an exponent wherever that is shorter, as in `1e+05`.
fn write_shortest(out: &mut Vec<u8>, float: f64) {
    let (plain, scientific) = (float.to_string(), format!("{float:e}"));
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let scientific = format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
    out.extend(if scientific.len() < plain.len() { scientific } else { plain }.bytes());
}
