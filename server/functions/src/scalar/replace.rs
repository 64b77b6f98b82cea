//! Replacing and extracting the parts of a string that match.

use memchr::memmem::{self, Finder};
use rafthouse_types::{Code, DataType, Error, Result, Value, bail};

use super::{Entry, Family, pattern::regex};
use crate::{Typed, call::Call, input::append, parameter::STRING};

pub fn register(family: &mut Family) {
    plain(family, "replaceOne", "Replaces the first `part`", 1);
    plain(family, "replaceAll", "Replaces every `part`", usize::MAX).sql_aliases(&["replace"]);
    let pattern = STRING.named("pattern").constant();
    let parameters = &[STRING, pattern, STRING.named("replacement").constant()];
    let summary = r"Replaces the first match. In the replacement, `\0` is the match and `\1` to `\9` are its groups";
    family.add("replaceRegexpOne", parameters, summary, |call| replace_matches(call, 1));
    family
        .add("replaceRegexpAll", parameters, "Replaces every match", |call| replace_matches(call, usize::MAX))
        .sql_aliases(&["REGEXP_REPLACE"]);
    family.add("extract", &[STRING, pattern], "The first match, or its first group if there is one; or `''`", extract);
}

fn plain<'a>(family: &'a mut Family, name: &str, summary: &str, most: usize) -> Entry<'a> {
    family.add(name, &[STRING, STRING.named("part"), STRING.named("replacement")], summary, move |call| {
        let finder = call.constant(1).and_then(Value::as_bytes).map(|part| Finder::new(part).into_owned());
        call.returns(DataType::String, move |input| {
            let [strings, parts, replacements] = [0, 1, 2].map(|index| input.arg(index).strings());
            input.write_rows(|row, text| {
                let (mut rest, part) = (strings.at(row), parts.at(row));
                let find = |rest: &[u8]| finder.as_ref().map_or_else(|| memmem::find(rest, part), |f| f.find(rest));
                for _ in 0..if part.is_empty() { 0 } else { most } {
                    let Some(start) = find(rest) else { break };
                    append(text, &rest[..start])?;
                    append(text, replacements.at(row))?;
                    rest = &rest[start + part.len()..];
                }
                append(text, rest)
            })
        })
    })
}

enum Piece {
    Text(Vec<u8>),
    Group(usize),
}

fn pieces(mut replacement: &[u8], groups: usize) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    loop {
        match (replacement, pieces.last_mut()) {
            ([], _) => return Ok(pieces),
            ([b'\\', digit @ b'0'..=b'9', rest @ ..], _) => {
                let group = usize::from(digit - b'0');
                if group >= groups {
                    bail!(BAD_ARGUMENTS, "The replacement names group {group}, which the pattern does not have");
                }
                pieces.push(Piece::Group(group));
                replacement = rest;
            }
            ([b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..], Some(Piece::Text(text))) => {
                text.push(*byte);
                replacement = rest;
            }
            _ => pieces.push(Piece::Text(Vec::new())),
        }
    }
}

fn replace_matches(call: Call, most: usize) -> Result<Typed> {
    let pattern = regex(call.bytes(1)).map_err(|error| Error::new(Code::BAD_ARGUMENTS, error.message))?;
    let pieces = pieces(call.bytes(2), pattern.captures_len())?;
    let most = if call.bytes(1).is_empty() { 0 } else { most };
    call.returns(DataType::String, move |input| {
        let (strings, mut groups) = (input.arg(0).strings(), pattern.capture_locations());
        input.write_rows(|row, text| {
            let (string, mut copied, mut from) = (strings.at(row), 0, 0);
            for _ in 0..most {
                let found = (from <= string.len()).then(|| pattern.captures_read_at(&mut groups, string, from));
                let Some(found) = found.flatten() else { break };
                append(text, &string[copied..found.start()])?;
                for piece in &pieces {
                    let group = |index| groups.get(index).map_or(&[][..], |(start, end)| &string[start..end]);
                    append(
                        text,
                        match piece {
                            Piece::Text(bytes) => bytes,
                            &Piece::Group(index) => group(index),
                        },
                    )?;
                }
                (copied, from) = (found.end(), found.end() + usize::from(found.is_empty()));
            }
            append(text, &string[copied..])
        })
    })
}

fn extract(call: Call) -> Result<Typed> {
    let pattern = regex(call.bytes(1))?;
    let group = usize::from(pattern.captures_len() > 1);
    call.returns(DataType::String, move |input| {
        Ok(input.slice_rows(|_, text| pattern.captures(text).and_then(|m| m.get(group)).map_or(&[], |m| m.as_bytes())))
    })
}
