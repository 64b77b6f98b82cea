//! Reads of the MergeTree family: from what the analyzer knows of the rows to what each index is asked.
//!
//! The analyzer sees one key, made of the elements of all indexes, and each index gets its share of the condition.

mod define;
mod explain;
mod read;
mod sample;

use std::cell::Cell;
use std::mem::discriminant;

use rafthouse_mergetree::{KeyCondition, Rule, ScanFilter, Schema, VIRTUAL_COLUMNS};
use rafthouse_types::{Result, bail};

pub use self::define::compile;
pub use self::read::virtual_columns;
use super::Keys;
use crate::parser::{CreateTable, Expr, Literal, parse_expression};

/// An OR with more branches is left to the indexes that can decide all of it.
const BRANCHES_MAX: usize = 64;

/// For each element of an index, its position in [`IndexKeys::elements`], unless no condition may be put on it.
type Positions = Vec<Option<usize>>;

pub struct IndexKeys {
    /// Each once.
    pub elements: Vec<Expr>,
    primary: Positions,
    partition: Positions,
    minmax: Positions,
    names: Positions,
    skip: Vec<Positions>,
    /// Which element of the primary key `SAMPLE BY` names.
    pub sampled: Option<usize>,
}

impl IndexKeys {
    pub fn new(create: &CreateTable, schema: &Schema) -> Result<Self> {
        let (keys, mut elements) = (Keys::of(create), Vec::<Expr>::new());
        let mut place = |element: &Expr| {
            elements.iter().position(|known| known == element).or_else(|| {
                elements.push(element.clone());
                Some(elements.len() - 1)
            })
        };
        // A rollup may round a time out of its row's partition. The part's range of times is still right.
        let is_rollup = matches!(schema.rule(), Rule::Graphite(_));
        let primary = keys.primary.iter().map(&mut place).collect();
        let partition = keys.partition.iter().map(|element| place(element).filter(|_| !is_rollup)).collect();
        let minmax = schema.minmax_columns().iter().map(|&at| place(&Expr::column(&schema.columns()[at].name)));
        let minmax = minmax.collect();
        let is_visible = |name: &str| create.columns.iter().all(|column| column.name != name);
        let names = VIRTUAL_COLUMNS.map(|name| is_visible(name).then(|| place(&Expr::column(name)))?).into();
        let skip = create.indexes.iter().map(|index| index.key.key_elements().iter().map(&mut place).collect());
        let skip = skip.collect();
        let sampled = create.sample_by.as_ref().map(|_| sample::position(&keys, schema)).transpose()?;
        Ok(Self { elements, primary, partition, minmax, names, skip, sampled })
    }

    /// `is_used` has an entry for each skip index.
    fn filter(&self, condition: &KeyCondition, schema: &Schema, is_used: &[bool]) -> ScanFilter {
        let share = |key: &Positions| condition.rekeyed(&|element| key.iter().position(|&at| at == Some(element)));
        let skip = self
            .skip
            .iter()
            .zip(is_used)
            .map(|(key, &is_used)| if is_used { share(key) } else { KeyCondition::Unknown });
        let mut filter = ScanFilter {
            primary: share(&self.primary),
            partition: share(&self.partition),
            minmax: share(&self.minmax),
            names: share(&self.names),
            skip: skip.collect(),
            alternatives: Vec::new(),
        };
        let mut pending = vec![condition];
        while let Some(condition) = pending.pop() {
            match condition {
                KeyCondition::And(operands) => pending.extend(operands),
                KeyCondition::Or(branches) if branches.len() <= BRANCHES_MAX && is_mixed(condition) => {
                    let branches: Vec<_> = branches.iter().map(|it| self.filter(it, schema, is_used)).collect();
                    filter.alternatives.extend(branches.iter().all(|it| narrows(it, schema)).then_some(branches));
                }
                _ => {}
            }
        }
        filter
    }

    fn names_of(&self, key: &Positions) -> Vec<String> {
        key.iter().map(|at| at.map(|at| self.elements[at].to_string()).unwrap_or_default()).collect()
    }
}

/// Whether an OR's branches may need different indexes.
fn is_mixed(condition: &KeyCondition) -> bool {
    let first = Cell::new(None);
    condition.mentions(&|atom| {
        let this = (atom.key(), discriminant(atom));
        first.replace(Some(this)).is_some_and(|before| before != this)
    })
}

fn by_order(condition: &KeyCondition) -> bool {
    condition.narrows(&KeyCondition::is_ordinal)
}

/// For a key that has one value in each part.
fn is_decided_by_value(atom: &KeyCondition) -> bool {
    atom.is_ordinal() || matches!(atom, KeyCondition::Passes { .. })
}

fn narrows(filter: &ScanFilter, schema: &Schema) -> bool {
    let ScanFilter { partition, minmax, primary, names, skip, alternatives } = filter;
    by_order(primary)
        || by_order(minmax)
        || [partition, names].iter().any(|condition| condition.narrows(&is_decided_by_value))
        || schema.indexes().iter().zip(skip).any(|(index, condition)| index.serves(condition))
        || !alternatives.is_empty()
}

/// The names in a setting such as `force_data_skipping_indices`.
fn index_names(list: &str) -> Result<Vec<String>> {
    if list.is_empty() {
        return Ok(Vec::new());
    }
    let parsed = parse_expression(format!("tuple({list})").as_bytes())?;
    let names = parsed.key_elements().iter().map(|element| match (element.as_name(), element) {
        (Some(name), _) => Ok(name.to_owned()),
        (_, Expr::Literal(Literal::String(name))) => Ok(String::from_utf8_lossy(name).into_owned()),
        _ => bail!(CANNOT_PARSE_TEXT, "{element} is not the name of an index"),
    });
    names.collect()
}
