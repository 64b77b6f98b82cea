//! Checks and types one `SELECT`, and decides what each of its steps computes.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::logical_expr::{Expr as PlanExpr, SortExpr, lit};
use rafthouse_functions::{Context, Typed, resolve_aggregate};
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::{DataType, Result, Value, bail, error};

use super::catalog::{Source, Tables};
use super::clauses::{Clauses, Grouping};
use super::input::{Input, InputColumn, field, typed_field};
use super::lower::Lowering;
use super::lower_alone;
use super::pruning::key_condition;
use super::resolve::{Aliases, Expansion, Resolver};
use super::steps::{Aggregation, Named, Rows, Steps};
use super::terms::{TermId, Terms};
use crate::parser::{Relation, RelationSource, Select, unsupported};

pub(super) struct Binder<'a> {
    pub tables: &'a dyn Tables,
    pub context: &'a Context,
    pub expansion: Expansion,
}

/// Names for computed fields, none of which is the name of an input's field.
struct FieldNames<'a> {
    input: &'a Input,
    last: usize,
}

impl FieldNames<'_> {
    fn name(&mut self, expr: PlanExpr) -> Named {
        loop {
            self.last += 1;
            let name = format!("#{}", self.last);
            if self.input.column_of_field(&name).is_none() {
                return Named { expr, name };
            }
        }
    }

    /// Adds `value` to what a step computes, and returns how later steps get it. A constant needs no computing.
    fn compute(&mut self, value: Typed, step: &mut Vec<Named>) -> Result<Typed> {
        if value.constant.is_some() {
            return Ok(value);
        }
        if *value.data_type.non_nullable() == DataType::Nothing {
            return Ok(Typed::literal(Value::Null));
        }
        let named = self.name(value.expr);
        let computed = typed_field(&named.name, &value.data_type);
        step.push(named);
        Ok(computed)
    }
}

impl Binder<'_> {
    pub fn select(&self, select: &Select, outer: Option<&Aliases>) -> Result<Box<Steps>> {
        let aliases = Aliases::collect(select.with.iter().chain(select.expressions()), outer);
        let (rows, input) = match &select.from {
            Some(relation) => self.relation(relation, &aliases)?,
            None => (Rows::One, one_row()?),
        };
        self.clauses(select, &aliases, rows, input)
    }

    fn relation(&self, relation: &Relation, aliases: &Aliases) -> Result<(Rows, Input)> {
        let mut qualifiers = Vec::from_iter(relation.alias.iter().map(|alias| vec![alias.clone()]));
        let (rows, mut input) = match &relation.source {
            RelationSource::Table(name) => {
                let database = name.database.as_ref().unwrap_or(&self.context.database);
                qualifiers.extend([vec![name.table.clone()], vec![database.clone(), name.table.clone()]]);
                scanned(self.tables.table(database, &name.table)?)
            }
            RelationSource::Function { name, arguments } => {
                let evaluate = |argument| {
                    let typed = lower_alone(argument, &Input::default(), aliases, &self.expansion, self.context)?;
                    typed.constant.ok_or_else(|| error!(BAD_ARGUMENTS, "The expression {argument} is not a constant"))
                };
                scanned(self.tables.table_function(name, &arguments.iter().map(evaluate).collect::<Result<Vec<_>>>()?)?)
            }
            RelationSource::Subquery(select) => {
                let steps = self.select(select, Some(aliases))?;
                let input = subquery_input(&steps);
                (Rows::Subquery(steps), input)
            }
        };
        input.qualifiers = qualifiers;
        Ok((rows, input))
    }

    fn clauses(&self, select: &Select, aliases: &Aliases, mut rows: Rows, input: Input) -> Result<Box<Steps>> {
        let mut resolver = Resolver::new(Terms::default(), &input, aliases, &self.expansion);
        let clauses = Clauses::resolve(select, &mut resolver)?;
        let mut terms = resolver.terms;
        if let Rows::Scan { source, conditions } = &mut rows {
            *conditions = self.key_conditions(source.as_ref(), &input, &mut terms, clauses.filter)?;
        }

        let mut lowering = Lowering::new(&terms, &input, self.context);
        let mut names = FieldNames { input: &input, last: 0 };
        let filter = clauses.filter.map(|term| lowering.lower(term)?.into_predicate()).transpose()?;
        let aggregation = clauses.grouping.as_ref().map(|grouping| group(grouping, &mut lowering, &mut names));
        let aggregation = aggregation.transpose()?;
        let lower = |term| {
            let typed = lowering.lower(term)?;
            if aggregation.is_some() { check_grouped(typed, &input) } else { Ok(typed) }
        };
        let having = clauses.having.map(|term| lower(term)?.into_predicate()).transpose()?;

        let mut projection = Vec::new();
        let mut projected: HashMap<TermId, Typed> = HashMap::new();
        let mut project = |terms: &[TermId], projection: &mut Vec<Named>| -> Result<Vec<Typed>> {
            let mut values = Vec::with_capacity(terms.len());
            for &term in terms {
                let value = match projected.get(&term) {
                    Some(value) => value.clone(),
                    None => names.compute(lower(term)?, projection)?,
                };
                values.push(projected.entry(term).or_insert(value).clone());
            }
            Ok(values)
        };
        let outputs = project(&clauses.outputs, &mut projection)?;
        let output_fields = projection.len();
        let (order_terms, directions): (Vec<_>, Vec<_>) = clauses.order.iter().copied().unzip();
        let order_keys = project(&order_terms, &mut projection)?;
        let distinct = select.distinct.then(|| self.distinct(&projection, output_fields, &order_keys, &mut names));
        let distinct = distinct.transpose()?;
        let varying = order_keys.into_iter().zip(directions).filter(|(key, _)| key.constant.is_none());
        let sort: Vec<SortExpr> = varying.map(|(key, direction)| direction.sort(key.expr, &key.data_type)).collect();

        let count =
            |term: Option<TermId>, clause| term.map(|term| row_count(lowering.lower(term)?, clause)).transpose();
        let (limit, offset) = (count(clauses.limit, "LIMIT")?, count(clauses.offset, "OFFSET")?.unwrap_or(0));
        let names = clauses.names;
        Ok(Box::new(Steps {
            rows,
            input,
            filter,
            aggregation,
            having,
            projection,
            distinct,
            sort,
            limit,
            offset,
            outputs,
            names,
        }))
    }

    fn key_conditions(
        &self,
        source: &dyn Source,
        input: &Input,
        terms: &mut Terms,
        filter: Option<TermId>,
    ) -> Result<Vec<KeyCondition>> {
        let keys = source.keys();
        let Some(filter) = filter else { return Ok(vec![KeyCondition::Unknown; keys.len()]) };
        // The query's aliases mean nothing in the table's definition.
        let (no_aliases, expansion) = (Aliases::collect([], None), Expansion::default());
        let mut resolver = Resolver::new(std::mem::take(terms), input, &no_aliases, &expansion);
        let keys = keys.iter().map(|key| key.iter().map(|element| resolver.resolve(element)).collect());
        let keys = keys.collect::<Result<Vec<Vec<_>>>>()?;
        *terms = resolver.terms;
        let lowering = Lowering::new(terms, input, self.context);
        Ok(keys.iter().map(|key| key_condition(&lowering, filter, key)).collect())
    }

    /// `DISTINCT` groups by the first `output_fields` of the projection. It comes before `ORDER BY`, so a key that is
    /// not in the select list is taken from any row of the group.
    fn distinct(
        &self,
        projection: &[Named],
        output_fields: usize,
        order_keys: &[Typed],
        names: &mut FieldNames,
    ) -> Result<Aggregation> {
        let (outputs, others) = projection.split_at(output_fields);
        let mut keys: Vec<_> = outputs.iter().map(|named| named.with_expr(field(&named.name))).collect();
        if keys.is_empty() {
            keys.push(names.name(lit(0u8)));
        }
        // The other fields are the keys that added one, in their order.
        let (mut others, mut aggregates) = (others.iter().peekable(), Vec::new());
        for key in order_keys {
            if let Some(named) = others.next_if(|named| key.expr == field(&named.name)) {
                aggregates
                    .push(named.with_expr(resolve_aggregate("any", vec![], vec![key.clone()], self.context)?.expr));
            }
        }
        Ok(Aggregation { keys, aggregates })
    }
}

/// Without `FROM`, a query reads ClickHouse's `system.one`.
fn one_row() -> Result<Input> {
    let value = Typed::constant(Value::UInt(0), DataType::UInt8)?;
    Ok(Input::new(vec![InputColumn { name: "dummy".to_owned(), field: "dummy".to_owned(), value }]))
}

fn scanned(source: Arc<dyn Source>) -> (Rows, Input) {
    let input = Input::stored(&source.columns());
    (Rows::Scan { source, conditions: Vec::new() }, input)
}

/// A subquery's constants stay constants outside it.
fn subquery_input(steps: &Steps) -> Input {
    let columns = steps.outputs.iter().zip(&steps.names).enumerate().map(|(index, (output, name))| {
        let field = format!("column {index}");
        let value = if output.constant.is_some() { output.clone() } else { typed_field(&field, &output.data_type) };
        InputColumn { name: name.clone(), field, value }
    });
    Input::new(columns.collect())
}

/// Decides the aggregation, and makes its keys and results known to the steps after it.
fn group(grouping: &Grouping, lowering: &mut Lowering, names: &mut FieldNames) -> Result<Aggregation> {
    let (mut keys, mut aggregates, mut known) = (Vec::new(), Vec::new(), HashMap::new());
    for &term in grouping.keys.iter().flatten() {
        known.insert(term, names.compute(lowering.lower(term)?, &mut keys)?);
    }
    for &term in &grouping.aggregates {
        known.insert(term, names.compute(lowering.aggregate(term)?, &mut aggregates)?);
    }
    if keys.is_empty() && grouping.keys.is_some() {
        // Even constant keys mean that no rows make no group.
        keys.push(names.name(lit(0u8)));
    } else if keys.is_empty() && aggregates.is_empty() {
        // Every aggregate was a constant, but the result still has exactly one row.
        aggregates.push(names.name(resolve_aggregate("count", vec![], vec![], lowering.context)?.expr));
    }
    lowering.known = known;
    Ok(Aggregation { keys, aggregates })
}

fn check_grouped(value: Typed, input: &Input) -> Result<Typed> {
    if let Some(&index) = input.read_by([&value.expr]).first() {
        let name = &input.columns[index].name;
        bail!(NOT_AN_AGGREGATE, "The column `{name}` is neither in GROUP BY nor inside an aggregate function");
    }
    Ok(value)
}

fn row_count(count: Typed, clause: &str) -> Result<u64> {
    let Some(value) = count.constant.filter(|value| count.data_type.non_nullable().is_number() && !value.is_null())
    else {
        bail!(INVALID_LIMIT_EXPRESSION, "{clause} must be a constant number");
    };
    value.as_u64().ok_or_else(|| unsupported(&format!("A negative or fractional {clause}")))
}
