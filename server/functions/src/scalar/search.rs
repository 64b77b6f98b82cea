//! Searching strings for bytes, LIKE patterns and regular expressions.

use memchr::memmem::{self, Finder};
use rafthouse_types::{DataType, Result, Value};

use super::{Family, pattern::Pattern};
use crate::{
    Typed,
    call::Call,
    input::Arg,
    parameter::{Parameter, STRING},
};

pub fn register(family: &mut Family) {
    let parameters = &[STRING, STRING.named("part")];
    family.add("startsWith", parameters, "Whether it starts with `part`", |call| test(call, <[u8]>::starts_with));
    family.add("endsWith", parameters, "Whether it ends with `part`", |call| test(call, <[u8]>::ends_with));
    let start = Parameter::new("start", "an unsigned integer", DataType::is_unsigned_integer).optional();
    let summary = "The byte at which `part` first occurs, counted from 1; or 0";
    family.add("position", &[STRING, STRING.named("part"), start], summary, position).any_case();

    let parameters = &[STRING, STRING.named("pattern")];
    for (name, summary, any_case, wanted) in [
        ("like", "`string LIKE pattern`: `%` is any text, `_` one character, and `\\` escapes them", false, true),
        ("notLike", "`string NOT LIKE pattern`", false, false),
        ("ilike", "`string ILIKE pattern`: LIKE in any case", true, true),
        ("notILike", "`string NOT ILIKE pattern`", true, false),
    ] {
        family.add(name, parameters, summary, move |call| matches(call, wanted, move |p| Pattern::like(p, any_case)));
    }
    let summary = "Whether a regular expression in RE2's syntax matches anywhere; `.` matches a newline too";
    family
        .add("match", parameters, summary, |call| matches(call, true, Pattern::regex))
        .sql_aliases(&["REGEXP_MATCHES", "REGEXP_LIKE"]);
}

fn test(call: Call, test: impl Fn(&[u8], &[u8]) -> bool + Send + Sync + 'static) -> Result<Typed> {
    call.returns_truth(move |input| {
        let (strings, parts) = (input.arg(0).strings(), input.arg(1).strings());
        Ok(input.test_rows(|row| test(strings.at(row), parts.at(row))))
    })
}

fn position(call: Call) -> Result<Typed> {
    let finder = call.constant(1).and_then(Value::as_bytes).map(|part| Finder::new(part).into_owned());
    call.returns(DataType::UInt64, move |input| {
        let (strings, parts) = (input.arg(0).strings(), input.arg(1).strings());
        let starts = input.args.get(2).map(Arg::numbers::<u64>);
        let find = |row| {
            let skipped = starts.as_ref().map_or(0, |starts| starts.at(row).saturating_sub(1));
            let rest = strings.at(row).get(usize::try_from(skipped).ok()?..)?;
            let found =
                finder.as_ref().map_or_else(|| memmem::find(rest, parts.at(row)), |finder| finder.find(rest))?;
            Some(skipped + found as u64 + 1)
        };
        Ok(input.map_rows(|row| find(row).unwrap_or(0)))
    })
}

fn matches(
    call: Call,
    wanted: bool,
    compile: impl Fn(&[u8]) -> Result<Pattern> + Send + Sync + 'static,
) -> Result<Typed> {
    if let Some(source) = call.constant(1).and_then(Value::as_bytes) {
        let pattern = compile(source)?;
        return call.returns_truth(move |input| {
            let strings = input.arg(0).strings();
            Ok(input.test_rows(|row| pattern.matches(strings.at(row)) == wanted))
        });
    }
    call.may_fail(true).returns_truth(move |input| {
        let (strings, sources) = (input.arg(0).strings(), input.arg(1).strings());
        let mut last = (&b""[..], compile(b"")?);
        input.try_test_rows(|row| {
            if last.0 != sources.at(row) {
                last = (sources.at(row), compile(sources.at(row))?);
            }
            Ok(last.1.matches(strings.at(row)) == wanted)
        })
    })
}
