//! The range of a rule's times in a part: how it is found, and how it is stored.

use std::collections::{BTreeSet, HashMap};

use arrow::array::ArrayRef;
use rafthouse_types::row_binary::read_array;
use rafthouse_types::{Result, error};
use serde_json::{Map, Value, json};

use super::{Effect, NEVER, Ttl};
use crate::Schema;
use crate::part::Content;

pub const TTL_FILE: &str = "ttl.txt";
const HEADER: &[u8] = b"ttl format version: 1\n";

/// Unix seconds. Those of a column leave out the values that have expired.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: i64,
    pub max: i64,
}

impl Bounds {
    const EMPTY: Self = Self { min: NEVER, max: i64::MIN };

    /// When the rule is due for all rows, if ever.
    pub fn all_due(self) -> Option<i64> {
        (self.min != NEVER && self.max != NEVER).then_some(self.max)
    }
}

/// Finds the bounds of a part that is being written.
pub struct Tracker {
    /// For each rule, with whether they are final.
    bounds: Vec<(Bounds, bool)>,
    /// The columns' values that were due by then have been reset.
    pub expired_until: Option<i64>,
}

impl Tracker {
    pub fn new(schema: &Schema) -> Self {
        Self { bounds: vec![(Bounds::EMPTY, false); schema.ttl().len()], expired_until: None }
    }

    /// For the rows of `source`, with new values in some columns.
    pub fn after(source: &Content, schema: &Schema, written: &BTreeSet<usize>) -> Self {
        let bounds = source.ttl_bounds(schema).into_iter().map(|(rule, known)| match known {
            Some(bounds) if !rule.inputs().any(|column| written.contains(&column)) => (bounds, true),
            _ => (Bounds::EMPTY, false),
        });
        Self { bounds: bounds.collect(), expired_until: None }
    }

    /// The columns that it must be given.
    pub fn reads(&self, schema: &Schema) -> Vec<usize> {
        let open = schema.ttl().iter().zip(&self.bounds).filter(|(_, (_, is_final))| !is_final);
        open.flat_map(|(rule, _)| rule.reads()).collect()
    }

    pub fn push(&mut self, schema: &Schema, column: &dyn Fn(usize) -> ArrayRef, rows: usize) -> Result<()> {
        for (rule, (bounds, _)) in schema.ttl().iter().zip(&mut self.bounds).filter(|(_, (_, is_final))| !is_final) {
            let done = self.expired_until.filter(|_| matches!(rule.effect, Effect::Reset { .. })).unwrap_or(i64::MIN);
            let times = rule.times(column, rows).map_err(|it| it.context(format_args!("TTL {}", rule.time.text)))?;
            for time in times.into_iter().filter(|&time| time > done) {
                *bounds = Bounds { min: bounds.min.min(time), max: bounds.max.max(time) };
            }
        }
        Ok(())
    }

    pub fn bounds(&self) -> Vec<Bounds> {
        self.bounds.iter().map(|(bounds, _)| *bounds).collect()
    }
}

/// For a small part.
pub fn pack(bounds: &[Bounds]) -> impl Iterator<Item = u8> {
    bounds.iter().flat_map(|bounds| [bounds.min, bounds.max]).flat_map(i64::to_le_bytes)
}

pub fn unpack(schema: &Schema, input: &mut &[u8]) -> Result<Vec<Bounds>> {
    let mut time = || read_array(input).map(i64::from_le_bytes);
    schema.ttl().iter().map(|_| Ok(Bounds { min: time()?, max: time()? })).collect()
}

/// The member of ClickHouse's `ttl.txt` that has a rule. All but `table` are lists.
fn section(rule: &Ttl) -> &'static str {
    match rule.effect {
        Effect::Delete(None) => "table",
        Effect::Delete(Some(_)) => "rows_where",
        Effect::Reset { .. } => "columns",
        Effect::Move(_) => "moves",
    }
}

/// ClickHouse writes 0 for no time at all.
pub fn print_file(schema: &Schema, bounds: &[Bounds]) -> Vec<u8> {
    let mut file = Map::new();
    for (rule, &Bounds { min, max }) in schema.ttl().iter().zip(bounds) {
        let (min, max) = (if min == NEVER { 0 } else { min }, if max == i64::MIN { 0 } else { max });
        let mut entry = json!({ "finished": 0, "max": max, "min": min });
        match rule.effect {
            Effect::Delete(None) => {
                file.insert(section(rule).into(), entry);
                continue;
            }
            Effect::Reset { column, .. } => entry["name"] = schema.columns()[column].name.as_str().into(),
            _ => entry["expression"] = rule.time.text.as_str().into(),
        }
        file.entry(section(rule)).or_insert(json!([])).as_array_mut().expect("a list").push(entry);
    }
    let mut file = Value::from(file);
    // The bytes must not depend on the features that the JSON library is built with.
    file.sort_all_objects();
    [HEADER, file.to_string().as_bytes()].concat()
}

/// Of a part that was written under `schema`.
pub fn parse_file(schema: &Schema, file: &[u8]) -> Result<Vec<Bounds>> {
    let file: Value = file.strip_prefix(HEADER).and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
    let mut counts = HashMap::new();
    let bounds = schema.ttl().iter().map(|rule| {
        let (member, count) = (&file[section(rule)], counts.entry(section(rule)).or_insert(0_usize));
        let entry = member.get(*count).unwrap_or(member);
        *count += 1;
        let time = |name: &str, none| entry[name].as_i64().map(|time| if time == 0 { none } else { time });
        Some(Bounds { min: time("min", NEVER)?, max: time("max", i64::MIN)? })
    });
    bounds.collect::<Option<_>>().ok_or_else(|| error!(BAD_TTL_FILE, "{TTL_FILE} lacks one of the table's rules"))
}
