//! Writes the first steps of a plan as a fragment for shards. `bind::fragment` reads it there.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use rafthouse_functions::{Typed, is_deterministic};
use rafthouse_replication::shards::fragment::{self, Fragment, Input, JoinKind as Rule, Output, Side, TermIndex};
use rafthouse_types::{Result, Value, bail, error};

use super::plan::{Definition, SortKey, Step};
use super::terms::{Kind, Spelled, TermId, Terms};
use crate::parser::{JoinKind, Literal, Strictness};

/// The joins that give each left row its result whatever other left rows there are, so that shards can run them apart.
pub const JOINS_ON_SHARDS: [(Rule, JoinKind, Strictness); 6] = [
    (Rule::Left, JoinKind::Left, Strictness::All),
    (Rule::LeftAny, JoinKind::Left, Strictness::Any),
    (Rule::LeftSemi, JoinKind::Left, Strictness::Semi),
    (Rule::LeftAnti, JoinKind::Left, Strictness::Anti),
    (Rule::LeftAsof, JoinKind::Left, Strictness::Asof),
    (Rule::InnerAsof, JoinKind::Inner, Strictness::Asof),
];

/// `sides` has the fields of each branch of `steps`. With no `outputs`, the last step's states are the result.
/// Also returns the sets of `IN`, which are attached after the sides.
pub fn export(
    terms: &Terms,
    inputs: Vec<(TermId, Input)>,
    prewhere: Option<TermId>,
    steps: &[Step],
    sides: &[&[TermId]],
    outputs: Option<&[TermId]>,
) -> Result<(Fragment, Vec<RecordBatch>)> {
    let mut exporter =
        Exporter { terms, written: Vec::new(), indexes: HashMap::new(), sides, next_side: 0, sets: Vec::new() };
    let inputs = inputs.into_iter().map(|(field, input)| Ok((exporter.term(field)?, input))).collect::<Result<_>>()?;
    let prewhere = prewhere.map(|condition| exporter.term(condition)).transpose()?;
    let steps = steps.iter().map(|step| exporter.step(step)).collect::<Result<_>>()?;
    let output = outputs.map(|fields| exporter.all(fields)).transpose()?.map_or(Output::States, Output::Fields);
    let Exporter { written, sets, .. } = exporter;
    Ok((Fragment { terms: written, inputs, prewhere, steps, output, attachments: sides.len() + sets.len() }, sets))
}

struct Exporter<'a> {
    terms: &'a Terms,
    written: Vec<(fragment::Term, Vec<TermIndex>)>,
    indexes: HashMap<TermId, TermIndex>,
    sides: &'a [&'a [TermId]],
    next_side: usize,
    sets: Vec<RecordBatch>,
}

impl Exporter<'_> {
    fn step(&mut self, step: &Step) -> Result<fragment::Step> {
        use fragment::Step as Wire;
        Ok(match step {
            Step::Filter(conditions) => Wire::Filter(self.all(conditions)?),
            Step::Compute(definitions) => Wire::Compute(self.definitions(definitions)?),
            Step::Unfold { arrays, keeps_empty } => {
                Wire::Unfold { arrays: self.definitions(arrays)?, keeps_empty: *keeps_empty }
            }
            Step::Product { others, conditions } => Wire::Product {
                others: others.iter().map(|_| self.side()).collect::<Result<_>>()?,
                conditions: self.all(conditions)?,
            },
            Step::Join(join)
                if let Some(rule) = JOINS_ON_SHARDS.iter().find(|it| (it.1, it.2) == (join.kind, join.strictness)) =>
            {
                let mark = join.mark.map(|mark| self.term(mark)).transpose()?;
                Wire::Join { right: self.side()?, kind: rule.0, conditions: self.all(&join.conditions)?, mark }
            }
            Step::Aggregate(aggregation) => Wire::Aggregate {
                keys: self.definitions(&aggregation.keys)?,
                aggregates: self.definitions(&aggregation.aggregates)?,
                sets: aggregation.sets.clone(),
            },
            Step::Distinct(keys) => Wire::Distinct(self.all(keys)?),
            Step::Sort(keys) => Wire::Sort(keys.iter().map(|key| self.sort_key(key)).collect::<Result<_>>()?),
            Step::LimitBy { keys, offset: 0, limit } => Wire::LimitBy { keys: self.all(keys)?, limit: *limit },
            Step::Limit { offset: 0, limit: Some(limit), ties } => Wire::Limit { limit: *limit, ties: self.all(ties)? },
            _ => bail!(LOGICAL_ERROR, "A step that needs all rows was meant for shards"),
        })
    }

    fn side(&mut self) -> Result<Side> {
        let attachment = self.next_side;
        self.next_side += 1;
        Ok(Side { attachment, fields: self.all(self.sides[attachment])? })
    }

    fn sort_key(&mut self, &SortKey { field, direction }: &SortKey) -> Result<fragment::SortKey> {
        let field = self.term(field)?;
        Ok(fragment::SortKey { field, descending: direction.descending, nulls_first: direction.nulls_first })
    }

    fn definitions(&mut self, definitions: &[Definition]) -> Result<Vec<fragment::Definition>> {
        definitions.iter().map(|it| Ok((self.term(it.field)?, self.term(it.term)?))).collect()
    }

    fn all(&mut self, terms: &[TermId]) -> Result<Vec<TermIndex>> {
        terms.iter().map(|&term| self.term(term)).collect()
    }

    fn term(&mut self, id: TermId) -> Result<TermIndex> {
        if let Some(&index) = self.indexes.get(&id) {
            return Ok(index);
        }
        let term = self.head(id)?;
        let is_constant = matches!(term, fragment::Term::Constant { .. });
        let arguments = if is_constant { Vec::new() } else { self.all(&self.terms[id].arguments)? };
        self.written.push((term, arguments));
        self.indexes.insert(id, self.written.len() - 1);
        Ok(self.written.len() - 1)
    }

    fn head(&mut self, id: TermId) -> Result<fragment::Term> {
        use fragment::Term as Wire;
        let terms = self.terms;
        let constant = |Typed { constant, data_type, .. }| -> Result<_> {
            let value = constant.ok_or_else(|| error!(LOGICAL_ERROR, "A constant has no value"))?;
            Ok(Wire::Constant { value, data_type, is_column: terms.facts(id).has_constant_column })
        };
        Ok(match &terms[id].kind {
            Kind::Field(_, data_type) => Wire::Field(terms.label(id).into(), data_type.clone()),
            Kind::Parameter(name, data_type) => Wire::Parameter(name.clone(), data_type.clone()),
            // As it is spelled, so that an expression is still recognised as one of the table's keys.
            Kind::Literal(Spelled(literal)) => match literal {
                Literal::Bool(truth) => Wire::Truth(*truth),
                Literal::Null => Wire::Literal(Value::Null),
                Literal::UInt(number) => Wire::Literal(Value::UInt(*number)),
                Literal::Int(number) => Wire::Literal(Value::Int(*number)),
                Literal::Float(number) => Wire::Literal(Value::Float(*number)),
                Literal::String(bytes) => Wire::Literal(Value::String(bytes.clone())),
            },
            Kind::Constant(index) => constant(terms.constants[*index].clone())?,
            Kind::Members(index) => {
                self.sets.push(RecordBatch::try_from_iter([("member", terms.members[*index].values.clone())])?);
                Wire::Members { attachment: self.sides.len() + self.sets.len() - 1 }
            }
            // `now()` has one value on all shards.
            Kind::Call(name)
                if !is_deterministic(name)
                    && let Some(value) = terms.value_of(id) =>
            {
                constant(value)?
            }
            Kind::Call(name) => Wire::Call(name.clone()),
            Kind::Cast(data_type) => Wire::Cast(data_type.clone()),
            Kind::Lambda => Wire::Lambda,
            Kind::Aggregate { name, parameters } => {
                Wire::Aggregate { name: name.clone(), parameters: self.all(parameters)? }
            }
            Kind::Rank { nan_is_high } => Wire::Rank { nan_is_high: *nan_is_high },
            Kind::Measure => Wire::Measure,
            Kind::Window(_) => bail!(LOGICAL_ERROR, "A window function was meant for shards"),
        })
    }
}
