//! Checks a mutation's commands, and compiles them.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::{cast, prep_null_mask_filter};
use arrow::datatypes::DataType as ArrowType;
use rafthouse_functions::Context;
use rafthouse_mergetree::{Action, Command, Formula, Mutation, VIRTUAL_COLUMNS, nested_name};
use rafthouse_types::{Column, DataType, Result, bail, error, nested};

use super::Formulas;
use super::inputs::Inputs;
use crate::analyzer::{Analyzed, Answer, Options, RowAnalyzer, Tables};
use crate::catalog::{Defaults, columns_under};
use crate::parser::{
    AlterCommand, CreateTable, DefaultKind, Expr, Literal, Mutate, MutateCommand, Partition, parse_alter_command,
    quote_identifier,
};

/// Runs the commands' subqueries, and blocks meanwhile. A command names its partition by the id.
pub fn prepare_mutation(
    create: &CreateTable,
    defaults: &Defaults,
    commands: &[MutateCommand],
    tables: (&dyn Tables, Options),
    context: &Context,
) -> Result<Mutation> {
    let inputs = Inputs { table: create.name.clone(), context: context.clone(), answers: Vec::new() };
    let actions: Vec<_> = commands.iter().map(|command| command.action.clone()).collect();
    let (_, answers) = compile(create, defaults, &actions, inputs, Some(tables), context)?;
    let commands = commands.iter().map(|command| Command {
        text: format!("({command})"),
        partition_id: if let Some(Partition::Id(id)) = &command.partition { Some(id.clone()) } else { None },
    });
    let inputs = Inputs { table: create.name.clone(), context: context.clone(), answers }.encode()?;
    Ok(Mutation { commands: commands.collect(), created: context.now, inputs })
}

pub(super) fn restore(
    create: &CreateTable,
    defaults: &Defaults,
    mutation: &Mutation,
    node: &Context,
) -> Result<Vec<Action>> {
    // It is what remains to do of an ALTER of the definition.
    if mutation.inputs.is_empty() {
        return Ok(mutation.commands.iter().map(|_| Action::Tidy).collect());
    }
    let commands = mutation.commands.iter().map(|command| match parse_alter_command(&command.text)? {
        AlterCommand::Mutate(command) => Ok(command.action),
        other => bail!(LOGICAL_ERROR, "{other} is no mutation"),
    });
    let commands = commands.collect::<Result<Vec<_>>>()?;
    let inputs = Inputs::decode(&mutation.inputs, mutation.created, node)?;
    // What the table's own expressions give must not depend on a session's time zone.
    let own = Context { time_zone: node.time_zone, ..inputs.context.clone() };
    Ok(compile(create, defaults, &commands, inputs, None, &own)?.0)
}

fn compile(
    create: &CreateTable,
    defaults: &Defaults,
    commands: &[Mutate],
    Inputs { table, context, answers }: Inputs,
    tables: Option<(&dyn Tables, Options)>,
    own_context: &Context,
) -> Result<(Vec<Action>, Vec<Answer>)> {
    let stored = defaults.stored_columns();
    // A column of the table hides the virtual one, whose place stays taken.
    let visible =
        |name: &str| if create.columns.iter().any(|it| it.name == name) { String::new() } else { name.into() };
    let virtuals = VIRTUAL_COLUMNS.map(|name| Column::new(visible(name), DataType::String));
    let columns = [&stored[..], &virtuals].concat();
    let analyzer = RowAnalyzer::new(&columns, defaults.of_kind(DefaultKind::Alias), tables, &context)?;
    let mut compilation = Compilation {
        create,
        defaults,
        stored: &stored,
        given: Formulas { analyzer: analyzer.of_statement(&table, answers), columns: &columns, context: &context },
        own: Formulas::new(&stored, defaults, own_context)?,
    };
    let actions = commands.iter().map(|command| compilation.action(command)).collect::<Result<_>>()?;
    Ok((actions, compilation.given.analyzer.into_answers()))
}

pub(super) struct Compilation<'a> {
    pub create: &'a CreateTable,
    pub defaults: &'a Defaults,
    pub stored: &'a [Column],
    /// For the statement's expressions.
    pub given: Formulas<'a>,
    /// For the table's.
    pub own: Formulas<'a>,
}

pub(super) type Assignments = Vec<(usize, Formula)>;

impl Compilation<'_> {
    fn action(&mut self, command: &Mutate) -> Result<Action> {
        let always = Expr::Literal(Literal::UInt(1));
        match command {
            Mutate::Delete(condition) => self.condition(condition).map(Action::Delete),
            Mutate::Update { assignments, condition } => {
                let assignments = self.assignments(assignments)?;
                self.update(condition, assignments)
            }
            // As in ClickHouse, an unknown index is no error.
            Mutate::MaterializeIndex { name, .. } => {
                Ok(self.index(name).map_or(Action::Tidy, Action::MaterializeIndex))
            }
            Mutate::ClearIndex { name, .. } => Ok(self.index(name).map_or(Action::Tidy, Action::ClearIndex)),
            Mutate::ClearColumn { name, if_exists } => {
                let declared = columns_under(&self.create.columns, name);
                if declared.is_empty() && !if_exists {
                    bail!(NOT_FOUND_COLUMN_IN_BLOCK, "There is no column {} to clear", quote_identifier(name));
                }
                let cleared = declared.iter().filter_map(|&at| self.position(&self.create.columns[at].name));
                let cleared: Vec<_> = cleared.collect();
                let values = cleared.iter().map(|&column| Ok((column, self.cleared(column, &cleared)?)));
                let values = values.collect::<Result<Vec<_>>>()?;
                if values.is_empty() { Ok(Action::Tidy) } else { self.update(&always, values) }
            }
            Mutate::MaterializeTtl if self.create.has_ttl() => Ok(Action::Expire(self.now())),
            Mutate::MaterializeTtl => bail!(INCORRECT_QUERY, "The table has no TTL to materialize"),
            Mutate::MaterializeColumn(name) => {
                let declared = self.create.columns.iter().find(|column| column.name == *name);
                match (&declared.ok_or_else(|| no_such_column(name))?.default, self.position(name)) {
                    (None, _) => bail!(BAD_ARGUMENTS, "Column {} has no expression", quote_identifier(name)),
                    (Some((DefaultKind::Materialized, expr)), Some(column)) => {
                        let value = self.own.value(expr, &self.stored[column].data_type)?;
                        self.update(&always, vec![(column, value)])
                    }
                    // The values that a DEFAULT column has stay.
                    _ => Ok(Action::Refresh),
                }
            }
        }
    }

    fn index(&self, name: &str) -> Option<usize> {
        self.create.indexes.iter().position(|index| index.name == name)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.stored.iter().position(|column| column.name == name)
    }

    fn now(&self) -> i64 {
        self.given.context.now.into()
    }

    fn default_of(&self, column: usize) -> Option<&(DefaultKind, Expr)> {
        self.create.columns[self.defaults.stored().nth(column)?].default.as_ref()
    }

    pub fn condition(&mut self, expr: &Expr) -> Result<Formula> {
        let Analyzed { typed, columns } = self.given.analyzer.analyze(expr)?;
        let data_type = typed.data_type.non_nullable();
        if !data_type.is_number() && !matches!(data_type, DataType::Bool | DataType::Nothing) {
            bail!(ILLEGAL_TYPE_OF_ARGUMENT, "The condition is of the type {}", typed.data_type);
        }
        let numbers = self.given.compile(expr, &typed, columns)?;
        let evaluate = move |arrays, rows| {
            let truths = cast(&(numbers.evaluate)(arrays, rows)?, &ArrowType::Boolean)?;
            let truths: &BooleanArray = truths.as_boolean();
            Ok(Arc::new(if truths.nulls().is_some() { prep_null_mask_filter(truths) } else { truths.clone() })
                as ArrayRef)
        };
        Ok(Formula { evaluate: Arc::new(evaluate), ..numbers })
    }

    fn assignments(&mut self, assignments: &[(String, Expr)]) -> Result<Assignments> {
        let mut assigned = HashSet::new();
        let compiled = assignments.iter().map(|(name, value)| {
            let (column, quoted) = (self.position(name).ok_or_else(|| no_such_column(name))?, quote_identifier(name));
            if !assigned.insert(column) {
                bail!(MULTIPLE_ASSIGNMENTS_TO_COLUMN, "Column {quoted} is assigned more than once");
            }
            if let Some((DefaultKind::Materialized, _)) = self.default_of(column) {
                bail!(CANNOT_UPDATE_COLUMN, "Cannot UPDATE the MATERIALIZED column {quoted}");
            }
            Ok((column, self.given.value(value, &self.stored[column].data_type)?))
        });
        compiled.collect()
    }

    fn update(&mut self, condition: &Expr, assignments: Assignments) -> Result<Action> {
        let consequences = self.consequences(assignments.iter().map(|(column, _)| *column).collect(), &[])?;
        Ok(Action::Update { condition: self.condition(condition)?, assignments, consequences, now: self.now() })
    }

    /// Computes again the MATERIALIZED columns that depend on those changed, other than the `fixed` ones.
    pub fn consequences(&mut self, mut changed: HashSet<usize>, fixed: &[usize]) -> Result<Assignments> {
        let mut consequences = Vec::new();
        for (Column { name, data_type }, expr) in self.defaults.of_kind(DefaultKind::Materialized) {
            let (column, value) = (self.position(name).expect("it is stored"), self.own.value(expr, data_type)?);
            if !fixed.contains(&column) && value.reads.iter().any(|read| changed.contains(read)) {
                changed.insert(column);
                consequences.push((column, value));
            }
        }
        Ok(consequences)
    }

    /// The value that CLEAR COLUMN gives one of the columns `cleared`.
    pub fn cleared(&mut self, column: usize, cleared: &[usize]) -> Result<Formula> {
        let data_type = self.stored[column].data_type.clone();
        if let Some((_, expr)) = self.default_of(column).cloned() {
            return self.own.value(&expr, &data_type);
        }
        let group = nested_name(&self.stored[column]);
        let mut others = (0..self.stored.len()).filter(|other| !cleared.contains(other));
        // An element of a Nested keeps the sizes of those that stay.
        let model = others.find(|&other| group.is_some() && nested_name(&self.stored[other]) == group);
        let evaluate = move |model: Vec<ArrayRef>, rows| match (model.first(), data_type.item_type()) {
            (Some(model), Some(item)) => {
                let (offsets, items) = nested::parts(model);
                Ok(nested::list(offsets, item.default_value().to_array(&item, items.len())?))
            }
            _ => data_type.default_value().to_array(&data_type, rows),
        };
        Ok(Formula { text: "DEFAULT".into(), reads: Vec::from_iter(model), evaluate: Arc::new(evaluate) })
    }
}

fn no_such_column(name: &str) -> rafthouse_types::Error {
    error!(NO_SUCH_COLUMN_IN_TABLE, "The table stores no column {}", quote_identifier(name))
}
