//! Lays out a fragment that another node has sent, on top of this node's table.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use rafthouse_functions::{Typed, batch_of};
use rafthouse_replication::shards::fragment::{self, Fragment, Input, Output, Side, TermIndex};
use rafthouse_types::{Column, DataType, Error, Result, Value, arrow_schema, error};

use super::{Binder, check_extent};
use crate::analyzer::env::Env;
use crate::analyzer::export::JOINS_ON_SHARDS;
use crate::analyzer::members::Members;
use crate::analyzer::plan::{Aggregation, Definition, Direction, Join, Origin, Plan, Selection, SortKey, Step};
use crate::analyzer::resolve::Resolver;
use crate::analyzer::terms::{Fields, Kind, TermId, Terms};
use crate::parser::{Literal, Relation, parse_expression};

impl Binder<'_> {
    pub fn fragment(
        &mut self,
        relation: &Relation,
        fragment: Fragment,
        attachments: &[RecordBatch],
        shard: u32,
        env: &Env,
    ) -> Result<Selection> {
        let mut rows = self.relation(relation, env)?;
        // An input is the table's own field where it can be. Otherwise it is computed, and cast if the types differ.
        let (mut own, mut taken, mut computed) = (HashMap::new(), Fields::new(), Vec::new());
        for (index, input) in &fragment.inputs {
            let Some((fragment::Term::Field(label, data_type), _)) = fragment.terms.get(*index) else {
                return Err(malformed());
            };
            let term = match input {
                Input::ShardNumber => self.terms.constant(Typed::constant(shard, DataType::UInt32)?),
                Input::Expression(text) => {
                    let expr = parse_expression(text.as_bytes())?;
                    Resolver::new(self, &Env::default(), &rows.input).resolve(&expr)?
                }
            };
            let term = self.terms.cast(term, data_type);
            let field = match self.terms.is_field(term) && taken.insert(term) {
                true => term,
                false => {
                    computed.push_mut(Definition { field: self.terms.field(label, data_type.clone()), term }).field
                }
            };
            own.insert(*index, field);
        }
        let mut uncomputed = computed.iter().map(|definition| (definition.field, definition.term)).collect();
        rows.plan.steps.extend((!computed.is_empty()).then_some(Step::Compute(computed)));

        let mut importer = Importer { terms: &mut self.terms, ids: Vec::new(), attachments };
        for (index, (term, arguments)) in fragment.terms.into_iter().enumerate() {
            let id = own.get(&index).map_or_else(|| importer.term(term, &arguments), |field| Ok(*field))?;
            importer.ids.push(id);
        }
        let prewhere = fragment.prewhere.map(|index| importer.id(index)).transpose()?;
        let steps = fragment.steps.into_iter().map(|step| importer.step(step)).collect::<Result<Vec<_>>>()?;
        let outputs = match (fragment.output, steps.last()) {
            (Output::Fields(fields), _) => importer.all(&fields)?,
            (Output::States, Some(Step::Aggregate(Aggregation { keys, aggregates, .. }))) => {
                keys.iter().chain(aggregates).map(|definition| definition.field).collect()
            }
            (Output::States, _) => return Err(malformed()),
        };
        match prewhere.map(|condition| self.terms.substitute(condition, &mut uncomputed)) {
            Some(condition) if rows.is_final() => self.filter_before_final(&mut rows, condition)?,
            Some(condition) => self.filter_rows(&mut rows, condition, "PREWHERE")?,
            None => {}
        }
        rows.plan.steps.extend(steps);
        check_extent(&rows.plan)?;
        Ok(Selection { plan: rows.plan, outputs })
    }
}

struct Importer<'a> {
    terms: &'a mut Terms,
    /// For each of the fragment's terms so far.
    ids: Vec<TermId>,
    attachments: &'a [RecordBatch],
}

impl Importer<'_> {
    fn term(&mut self, term: fragment::Term, arguments: &[TermIndex]) -> Result<TermId> {
        use fragment::Term as Wire;
        let kind = match term {
            Wire::Field(label, data_type) => return Ok(self.terms.field(&label, data_type)),
            Wire::Truth(truth) => return Ok(self.terms.literal(Literal::Bool(truth))),
            Wire::Literal(value) => return Ok(self.terms.literal(literal(value)?)),
            Wire::Constant { value, data_type, is_column } => {
                let constant = self.terms.constant(Typed::constant(value, data_type)?);
                if is_column {
                    self.terms.mark_column(constant);
                }
                return Ok(constant);
            }
            Wire::Members { attachment } => {
                let values = self.attachments.get(attachment).and_then(|rows| rows.columns().first());
                self.terms.members.push(Arc::new(Members::of(values.ok_or_else(malformed)?.clone())?));
                Kind::Members(self.terms.members.len() - 1)
            }
            Wire::Parameter(name, data_type) => Kind::Parameter(name, data_type),
            Wire::Call(name) => Kind::Call(name),
            Wire::Cast(data_type) => Kind::Cast(data_type),
            Wire::Lambda => Kind::Lambda,
            Wire::Aggregate { name, parameters } => Kind::Aggregate { name, parameters: self.all(&parameters)? },
            Wire::Rank { nan_is_high } => Kind::Rank { nan_is_high },
            Wire::Measure => Kind::Measure,
        };
        let arguments = self.all(arguments)?;
        Ok(self.terms.add(kind, arguments))
    }

    fn step(&self, step: fragment::Step) -> Result<Step> {
        use fragment::Step as Wire;
        Ok(match step {
            Wire::Filter(conditions) => Step::Filter(self.all(&conditions)?),
            Wire::Compute(definitions) => Step::Compute(self.definitions(&definitions)?),
            Wire::Unfold { arrays, keeps_empty } => Step::Unfold { arrays: self.definitions(&arrays)?, keeps_empty },
            Wire::Product { others, conditions } => Step::Product {
                others: others.iter().map(|side| self.side(side)).collect::<Result<_>>()?,
                conditions: self.all(&conditions)?,
            },
            Wire::Join { right, kind, conditions, mark } => {
                let &(_, kind, strictness) = JOINS_ON_SHARDS.iter().find(|it| it.0 == kind).ok_or_else(malformed)?;
                let (right, conditions) = (self.side(&right)?, self.all(&conditions)?);
                let mark = mark.map(|mark| self.id(mark)).transpose()?;
                Step::Join(Box::new(Join { right, kind, strictness, conditions, mark }))
            }
            Wire::Aggregate { keys, aggregates, sets } => {
                let (keys, aggregates) = (self.definitions(&keys)?, self.definitions(&aggregates)?);
                Step::Aggregate(Aggregation { keys, aggregates, sets, groupings: Vec::new() })
            }
            Wire::Distinct(keys) => Step::Distinct(self.all(&keys)?),
            Wire::Sort(keys) => {
                let key = |fragment::SortKey { field, descending, nulls_first }| {
                    Ok(SortKey { field: self.id(field)?, direction: Direction { descending, nulls_first } })
                };
                Step::Sort(keys.into_iter().map(key).collect::<Result<_>>()?)
            }
            Wire::LimitBy { keys, limit } => Step::LimitBy { keys: self.all(&keys)?, offset: 0, limit },
            Wire::Limit { limit, ties } => Step::Limit { offset: 0, limit: Some(limit), ties: self.all(&ties)? },
        })
    }

    fn side(&self, side: &Side) -> Result<Plan> {
        let (fields, rows) = (self.all(&side.fields)?, self.attachments.get(side.attachment).ok_or_else(malformed)?);
        let column = |&field: &TermId| Column::new(self.terms.column(field).0, self.terms.column(field).1.clone());
        let schema = arrow_schema(&Vec::from_iter(fields.iter().map(column)));
        Ok(Plan::new(Origin::Values { fields, rows: batch_of(schema, rows.columns().to_vec(), rows.num_rows())? }))
    }

    fn definitions(&self, definitions: &[fragment::Definition]) -> Result<Vec<Definition>> {
        definitions
            .iter()
            .map(|&(field, term)| Ok(Definition { field: self.id(field)?, term: self.id(term)? }))
            .collect()
    }

    fn all(&self, indexes: &[TermIndex]) -> Result<Vec<TermId>> {
        indexes.iter().map(|&index| self.id(index)).collect()
    }

    fn id(&self, index: TermIndex) -> Result<TermId> {
        self.ids.get(index).copied().ok_or_else(malformed)
    }
}

fn literal(value: Value) -> Result<Literal> {
    Ok(match value {
        Value::Null => Literal::Null,
        Value::UInt(number) => Literal::UInt(number),
        Value::Int(number) => Literal::Int(number),
        Value::Float(number) => Literal::Float(number),
        Value::String(bytes) => Literal::String(bytes),
        Value::Wide(_) | Value::List(_) => return Err(malformed()),
    })
}

fn malformed() -> Error {
    error!(INCORRECT_DATA, "Another node sent a malformed plan")
}
