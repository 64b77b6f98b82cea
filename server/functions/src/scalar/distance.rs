//! How far apart two strings are.

use rafthouse_types::{DataType, Result, bail};

use super::{Entry, Family, unit::Unit};
use crate::{memory::check_running, number::Number, parameter::STRING};

/// ClickHouse's limit for the measures whose time is the product of the lengths.
const MAX_UNITS: usize = 1 << 16;
/// Those measures look this often whether their statement has ended.
const CHECKED_UNITS: usize = 256;

/// A string's units, each as a number.
type Units = Vec<u32>;
/// A measure may reorder the units, and has room to work in.
type Measure<R> = fn(&mut Units, &mut Units, &mut Vec<u32>) -> Result<R>;

pub fn register(family: &mut Family) {
    let (count, ratio) = (&DataType::UInt64, &DataType::Float64);
    let summary = "The fewest bytes to insert, delete or replace. Each string may have 65,536";
    add(family, "editDistance", summary, Unit::Byte, count, |a, b, rows| edits(a, b, rows, false))
        .aliases(&["levenshteinDistance"]);
    let summary = "`editDistance` by characters";
    add(family, "editDistanceUTF8", summary, Unit::Character, count, |a, b, rows| edits(a, b, rows, false))
        .aliases(&["levenshteinDistanceUTF8"])
        .sql_aliases(&["levenshtein_distance"]);
    let summary = "`editDistance`, where swapping two neighbours is one edit";
    add(family, "damerauLevenshteinDistance", summary, Unit::Byte, count, |a, b, rows| edits(a, b, rows, true));
    add(family, "byteHammingDistance", "At how many positions they differ", Unit::Byte, count, |a, b, _| {
        Ok((a.len().max(b.len()) - a.iter().zip(b.iter()).filter(|(a, b)| a == b).count()) as u64)
    })
    .aliases(&["mismatches"]);
    add(family, "jaroSimilarity", "Jaro's similarity, from 0 to 1", Unit::Byte, ratio, |a, b, taken| jaro(a, b, taken));
    let summary = "`jaroSimilarity`, raised by a common start";
    add(family, "jaroWinklerSimilarity", summary, Unit::Byte, ratio, |a, b, taken| {
        let common = a.iter().zip(b.iter()).take(4).take_while(|(a, b)| a == b).count() as f64;
        jaro(a, b, taken).map(|plain| if plain > 0.7 { plain + common * 0.1 * (1.0 - plain) } else { plain })
    });
    for (unit, suffix, units) in Unit::ALL {
        let summary = format!("The share of their distinct {units} that both have");
        add(family, &format!("stringJaccardIndex{suffix}"), &summary, unit, ratio, |a, b, _| Ok(jaccard(a, b)));
    }
}

fn add<'a, R: Number>(
    family: &'a mut Family,
    name: &str,
    summary: &str,
    unit: Unit,
    result: &'static DataType,
    measure: Measure<R>,
) -> Entry<'a> {
    family.add(name, &[STRING.named("a"), STRING.named("b")], summary, move |call| {
        call.may_fail(true).returns(result.clone(), move |input| {
            let (mut units, mut scratch) = ([Vec::new(), Vec::new()], Vec::new());
            let strings = [input.arg(0).strings(), input.arg(1).strings()];
            input.try_map_rows(|row| {
                for (units, strings) in units.iter_mut().zip(&strings) {
                    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u32::from(byte));
                    units.clear();
                    units.extend(unit.split(strings.at(row)).map(number));
                }
                let [a, b] = &mut units;
                measure(a, b, &mut scratch)
            })
        })
    })
}

fn check_lengths(a: &[u32], b: &[u32]) -> Result<()> {
    if a.len().max(b.len()) > MAX_UNITS {
        bail!(TOO_LARGE_STRING_SIZE, "The distance of strings longer than {MAX_UNITS} cannot be measured");
    }
    Ok(())
}

/// Keeps three rows of the table of distances between the strings' starts.
fn edits(a: &[u32], b: &[u32], rows: &mut Vec<u32>, swaps: bool) -> Result<u64> {
    if a.is_empty() || b.is_empty() {
        return Ok((a.len() + b.len()) as u64);
    }
    check_lengths(a, b)?;
    let width = b.len() + 1;
    rows.clear();
    rows.extend((0..width as u32).cycle().take(3 * width));
    let (mut older, rest) = rows.split_at_mut(width);
    let (mut last, mut next) = rest.split_at_mut(width);
    for i in 0..a.len() {
        if i % CHECKED_UNITS == 0 {
            check_running()?;
        }
        next[0] = i as u32 + 1;
        for j in 0..b.len() {
            next[j + 1] = (last[j] + u32::from(a[i] != b[j])).min(last[j + 1].min(next[j]) + 1);
            if swaps && i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j] {
                next[j + 1] = next[j + 1].min(older[j - 1] + 1);
            }
        }
        (older, last, next) = (last, next, older);
    }
    Ok(last[b.len()].into())
}

fn jaro(a: &[u32], b: &[u32], scratch: &mut Vec<u32>) -> Result<f64> {
    if a.is_empty() || b.is_empty() {
        return Ok(0.0);
    }
    check_lengths(a, b)?;
    let reach = (a.len().max(b.len()) / 2).saturating_sub(1);
    // A flag for each unit of `b` that is taken, and then the units of `a` that took one.
    scratch.clear();
    scratch.resize(b.len(), 0);
    for (i, &unit) in a.iter().enumerate() {
        if i % CHECKED_UNITS == 0 {
            check_running()?;
        }
        let mut near = i.saturating_sub(reach)..b.len().min(i + reach + 1);
        if let Some(j) = near.find(|&j| b[j] == unit && scratch[j] == 0) {
            scratch[j] = 1;
            scratch.push(unit);
        }
    }
    let (taken, matched) = scratch.split_at(b.len());
    if matched.is_empty() {
        return Ok(0.0);
    }
    let in_order_of_b = b.iter().zip(taken).filter(|(_, taken)| **taken == 1).map(|(unit, _)| unit);
    let swapped = in_order_of_b.zip(matched).filter(|(b, a)| a != b).count() as f64 / 2.0;
    let matches = matched.len() as f64;
    Ok(1.0 / 3.0 * (matches / a.len() as f64 + matches / b.len() as f64 + (matches - swapped) / matches))
}

fn jaccard(a: &mut Units, b: &mut Units) -> f64 {
    for units in [&mut *a, &mut *b] {
        units.sort_unstable();
        units.dedup();
    }
    let common = a.iter().filter(|unit| b.binary_search(unit).is_ok()).count();
    common as f64 / (a.len() + b.len() - common).max(1) as f64
}
