//! Chooses the granules that may have rows for a [`ScanFilter`], by one index after another.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use rafthouse_types::{DataType, Result, Value, array_from_values};
use rayon::prelude::*;

use crate::condition::{Matcher, RowMatcher, closed};
use crate::part::IndexReader;
use crate::skip::Probe;
use crate::{KeyCondition, Part, ScanFilter, Schema};

/// Granules of a part.
pub(crate) type Piece = (Arc<Part>, Range<usize>);

/// Ascending, and apart from each other.
type Granules = Vec<Range<usize>>;

/// What leaves granules out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sieve {
    /// Stands for the start, when all are left.
    None,
    Names,
    MinMax,
    Partition,
    Primary,
    /// With its position in `Schema::indexes`.
    Skip(usize),
    Alternatives,
    /// With FINAL, brings back the granules that may have other rows of the keys in those chosen.
    Overlaps,
}

/// What is left after a sieve.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub sieve: Sieve,
    pub parts: usize,
    pub granules: usize,
    pub rows: u64,
}

#[derive(Clone)]
pub(crate) struct Sifting<'a> {
    schema: &'a Schema,
    /// In the order of the parts. Each has some granules.
    chosen: Vec<(&'a Arc<Part>, Granules)>,
    pub stages: Vec<Stage>,
}

impl<'a> Sifting<'a> {
    /// All granules. `schema` is of the parts' revisions or a later one.
    pub fn new(schema: &'a Schema, parts: &'a [Arc<Part>]) -> Self {
        let chosen = parts.iter().map(|part| (part, Vec::from_iter(Some(0..part.content.layout.granules()))));
        let chosen = chosen.filter(|(part, _)| part.rows() > 0).collect();
        let mut selection = Self { schema, chosen, stages: Vec::new() };
        selection.passed(Sieve::None);
        selection
    }

    pub fn pieces(&self) -> Vec<Piece> {
        self.chosen.iter().flat_map(|(part, all)| all.iter().map(|it| (Arc::clone(part), it.clone()))).collect()
    }

    pub fn rows(&self) -> u64 {
        self.stages.last().map_or(0, |stage| stage.rows)
    }

    pub fn narrow(&mut self, filter: &ScanFilter) -> Result<()> {
        let names = [DataType::String, DataType::String];
        self.by_values(Sieve::Names, &filter.names, &names, |part, element| part.virtual_value(element))?;
        self.by_extremes(&filter.minmax);
        let types: Vec<_> = self.schema.partition_key().iter().map(|element| element.data_type.clone()).collect();
        let value = |part: &Part, element: usize| part.content.layout.partition[element].clone();
        self.by_values(Sieve::Partition, &filter.partition, &types, value)?;
        self.by_primary_key(&filter.primary);
        for (at, (index, condition)) in self.schema.indexes().iter().zip(&filter.skip).enumerate() {
            index.probe(condition).map_or(Ok(()), |probe| self.by_skip_index(at, &probe))?;
        }
        filter.alternatives.iter().try_for_each(|branches| self.by_any(branches))
    }

    /// Keeps only the granules for which `stays`, which is asked once for each in turn, is true.
    pub fn retain(&mut self, sieve: Sieve, mut stays: impl FnMut() -> bool) {
        for (_, granules) in &mut self.chosen {
            let kept = granules.drain(..).flatten().filter(|_| stays());
            *granules = joined(kept.map(|granule| granule..granule + 1));
        }
        self.passed(sieve);
    }

    fn passed(&mut self, sieve: Sieve) {
        self.chosen.retain(|(_, granules)| !granules.is_empty());
        let pieces = || self.chosen.iter().flat_map(|(part, all)| all.iter().map(move |granules| (part, granules)));
        let granules = pieces().map(|(_, granules)| granules.len()).sum();
        let rows = pieces().map(|(part, granules)| part.content.layout.rows_in(granules)).sum();
        self.stages.push(Stage { sieve, parts: self.chosen.len(), granules, rows });
    }

    /// By a key that has one value in each part.
    fn by_values(
        &mut self,
        sieve: Sieve,
        condition: &KeyCondition,
        types: &[DataType],
        value: impl Fn(&Part, usize) -> Value,
    ) -> Result<()> {
        let is_used = condition.mentions(&|_| true);
        let Some(matcher) = RowMatcher::new(condition).filter(|_| is_used) else { return Ok(()) };
        let array = |(element, data_type): (usize, &DataType)| {
            array_from_values(data_type, &Vec::from_iter(self.chosen.iter().map(|(part, _)| value(part, element))))
        };
        let matches = matcher.may_match(&types.iter().enumerate().map(array).collect::<Result<Vec<ArrayRef>>>()?);
        let mut matches = matches.iter();
        self.chosen.retain(|_| matches.next() == Some(true));
        self.passed(sieve);
        Ok(())
    }

    fn by_extremes(&mut self, condition: &KeyCondition) {
        let (matcher, mut spans) = (Matcher::new(condition), Vec::new());
        if matcher.reads_key() {
            self.chosen.retain(|&(part, _)| {
                spans.clear();
                spans.extend(part.content.layout.minmax.iter().map(|[min, max]| closed(min, max)));
                matcher.may_match(&spans)
            });
            self.passed(Sieve::MinMax);
        }
    }

    fn by_primary_key(&mut self, condition: &KeyCondition) {
        let matcher = Matcher::new(condition);
        for (part, granules) in &mut self.chosen {
            let index = &part.content.layout.index;
            if matcher.reads_key() && !index.is_empty() {
                *granules = common(granules, &matcher.select_granules(index));
            } else if !matcher.may_match(&[]) {
                granules.clear();
            }
        }
        self.passed(Sieve::Primary);
    }

    fn by_skip_index(&mut self, index: usize, probe: &Probe) -> Result<()> {
        let schema = self.schema;
        let granularity = schema.indexes()[index].granularity;
        let sift = |(part, granules): &mut (&Arc<Part>, Granules)| {
            let own = schema.indexes_from(&part.content.home.schema)[index];
            let Some(mut reader) = own.and_then(|own| IndexReader::new(&part.content, own)) else { return Ok(()) };
            let entries = joined(granules.iter().map(|it| it.start / granularity..it.end.div_ceil(granularity)));
            let mut matching = Vec::new();
            for entry in entries.into_iter().flatten() {
                let name = &schema.indexes()[index].name;
                let matches = reader.entry(entry).and_then(probe);
                if matches.map_err(|it| it.context(format_args!("Cannot read index {name} of part {}", part.name)))? {
                    matching.push(entry * granularity..(entry + 1).saturating_mul(granularity));
                }
            }
            *granules = common(granules, &joined(matching));
            Result::Ok(())
        };
        self.chosen.par_iter_mut().try_for_each::<_, Result<()>>(sift)?;
        self.passed(Sieve::Skip(index));
        Ok(())
    }

    fn by_any(&mut self, branches: &[ScanFilter]) -> Result<()> {
        let mut matching = vec![Vec::new(); self.chosen.len()];
        for filter in branches {
            let mut branch = Self { schema: self.schema, chosen: self.chosen.clone(), stages: Vec::new() };
            branch.narrow(filter)?;
            let mut left = branch.chosen.into_iter().peekable();
            for ((part, _), matching) in self.chosen.iter().zip(&mut matching) {
                matching.extend(left.next_if(|(other, _)| Arc::ptr_eq(part, other)).into_iter().flat_map(|it| it.1));
            }
        }
        for ((_, granules), mut matching) in self.chosen.iter_mut().zip(matching) {
            matching.sort_unstable_by_key(|it| it.start);
            *granules = joined(matching);
        }
        self.passed(Sieve::Alternatives);
        Ok(())
    }
}

/// Makes one of ranges that touch. Their starts ascend.
fn joined(ranges: impl IntoIterator<Item = Range<usize>>) -> Granules {
    let mut joined = Granules::new();
    for range in ranges {
        match joined.last_mut().filter(|last| last.end >= range.start) {
            Some(last) => last.end = last.end.max(range.end),
            None => joined.push(range),
        }
    }
    joined
}

fn common(mut these: &[Range<usize>], mut those: &[Range<usize>]) -> Granules {
    let mut common = Vec::new();
    while let ([this, ..], [that, ..]) = (these, those) {
        common.extend(Some(this.start.max(that.start)..this.end.min(that.end)).filter(|both| !both.is_empty()));
        if this.end < that.end { these = &these[1..] } else { those = &those[1..] }
    }
    common
}
