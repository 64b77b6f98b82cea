//! Checks the TTL of a table and of its columns, and compiles it.

use std::collections::HashMap;

use rafthouse_functions::Context;
use rafthouse_mergetree::{Effect, Formula, Schema, Ttl};
use rafthouse_types::{DataType, Result, bail};

use super::Formulas;
use super::actions::Compilation;
use crate::analyzer::RowAnalyzer;
use crate::catalog::{Defaults, columns_named};
use crate::parser::{ColumnDefinition, CreateTable, DefaultKind, Expr, Literal, TtlEffect, TtlRule, quote_identifier};
use crate::storage::keys::check_deterministic;

/// The table's rules come before those of its columns, so that they see the rows as they were.
pub fn compile_ttl(create: &CreateTable, schema: &Schema, context: &Context) -> Result<Vec<Ttl>> {
    if !create.has_ttl() {
        return Ok(Vec::new());
    }
    if create.ttl.iter().filter(|rule| rule.effect == TtlEffect::Delete(None)).count() > 1 {
        bail!(BAD_TTL_EXPRESSION, "Only one rule of a TTL may delete without WHERE");
    }
    let (defaults, stored) = (Defaults::analyze(&create.columns, context)?, schema.columns());
    // No ALIAS is in sight, since a part's times would not follow a change to one.
    let analyzer = RowAnalyzer::new(stored, [].into_iter(), None, context)?;
    let given = Formulas { analyzer, columns: stored, context };
    let own = Formulas::new(stored, &defaults, context)?;
    let mut compilation = Compilation { create, defaults: &defaults, stored, given, own };
    let mut rules = Vec::new();
    for rule in &create.ttl {
        rules.push(compilation.row_rule(rule).map_err(|cause| cause.context(format_args!("In TTL {rule}")))?);
    }
    for (column, time) in create.columns.iter().filter_map(|column| Some((column, column.ttl.as_ref()?))) {
        let (compiled, name) = (compilation.column_rule(column, time, schema), quote_identifier(&column.name));
        rules.push(compiled.map_err(|cause| cause.context(format_args!("In the TTL of column {name}")))?);
    }
    Ok(rules)
}

impl Compilation<'_> {
    fn row_rule(&mut self, TtlRule { time, effect }: &TtlRule) -> Result<Ttl> {
        let effect = match effect {
            TtlEffect::Delete(None) => Effect::Delete(None),
            TtlEffect::Delete(Some(condition)) => {
                check_deterministic(condition)?;
                Effect::Delete(Some(self.condition(condition)?))
            }
            TtlEffect::Move { destination, .. } => Effect::Move(destination.clone()),
        };
        Ok(Ttl { time: self.seconds(time)?, effect })
    }

    fn column_rule(&mut self, declared: &ColumnDefinition, time: &Expr, schema: &Schema) -> Result<Ttl> {
        let Some(column) = self.position(&declared.name) else { bail!(ILLEGAL_COLUMN, "An ALIAS is not stored") };
        let keys = schema.sorting_key().iter().chain(schema.partition_key());
        let fixed: Vec<_> = keys.flat_map(|key| key.columns.clone()).chain(schema.rule().control_columns()).collect();
        if fixed.contains(&column) {
            bail!(ILLEGAL_COLUMN, "A key or the engine reads the column");
        }
        let (value, consequences) = (self.cleared(column, &[])?, self.consequences([column].into(), &fixed)?);
        let is_written = |at: usize| at == column || consequences.iter().any(|(other, _)| *other == at);
        for other in self.create.columns.iter().filter(|it| self.position(&it.name).is_some_and(is_written)) {
            check_default(self.create, other)?;
        }
        Ok(Ttl { time: self.seconds(time)?, effect: Effect::Reset { column, value, consequences } })
    }

    /// See [`Ttl::time`].
    fn seconds(&mut self, time: &Expr) -> Result<Formula> {
        let analyzed = self.given.analyzer.analyze(time)?;
        if analyzed.columns.is_empty() {
            bail!(BAD_ARGUMENTS, "The time reads none of the table's columns");
        }
        check_deterministic(time)?;
        let data_type = analyzed.typed.data_type.plain();
        if data_type.is_nullable() || !is_moment(&data_type) {
            bail!(BAD_TTL_EXPRESSION, "The time must be a Date, Date32, DateTime or DateTime64, not {data_type}");
        }
        let (mut wide, zero) = (time.clone(), Expr::Literal(Literal::UInt(0)));
        self.widen(&mut wide);
        let number = |moment: Expr| Expr::call("toInt64", vec![moment]);
        let seconds = number(Expr::call("toDateTime64", vec![wide.clone(), zero.clone()]));
        // The day 0 means never in every time zone.
        let seconds = Expr::call("if", vec![Expr::call("equals", vec![number(wide), zero.clone()]), zero, seconds]);
        Ok(Formula { text: time.to_string(), ..self.given.value(&seconds, &DataType::Int64)? })
    }

    /// Makes each Date or DateTime that is shifted a Date32 or DateTime64. Past its range it would wrap around, and
    /// its row expire a century early.
    fn widen(&mut self, expr: &mut Expr) {
        if expr.as_lambda().is_some() {
            return;
        }
        expr.children_mut().for_each(|child| self.widen(child));
        let Expr::Function(function) = expr else { return };
        let name = function.name.to_ascii_lowercase();
        if !["plus", "minus", "add", "subtract", "subdate"].iter().any(|start| name.starts_with(start)) {
            return;
        }
        let typed = function.arguments.iter_mut().filter_map(|argument| {
            let data_type = self.given.analyzer.analyze(argument).ok()?.typed.data_type.plain();
            is_moment(data_type.non_nullable()).then_some((argument, data_type))
        });
        // Of two it is a difference.
        let [(argument, data_type)] = &mut typed.collect::<Vec<_>>()[..] else { return };
        let wide = match *data_type.non_nullable() {
            DataType::Date => DataType::Date32,
            DataType::DateTime(zone) => DataType::DateTime64 { scale: 0, zone },
            _ => return,
        };
        let wide = Expr::string(wide.nullable_if(data_type.is_nullable()).to_string());
        **argument = Expr::call("CAST", vec![argument.clone(), wide]);
    }
}

fn is_moment(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Date32 | DataType::DateTime(_) | DataType::DateTime64 { .. })
}

/// An expired value becomes the default, which must be the same whenever and wherever it is computed.
fn check_default(create: &CreateTable, column: &ColumnDefinition) -> Result<()> {
    let aliases = create.columns.iter().zip(0..).filter(|(it, _)| it.kind() == Some(DefaultKind::Alias));
    let mut unvisited: HashMap<_, _> = aliases.map(|(alias, at)| (alias.name.as_str(), at)).collect();
    let mut pending = Vec::from_iter(column.expression());
    while let Some(expr) = pending.pop() {
        check_deterministic(expr)?;
        for alias in columns_named(expr, &unvisited).into_iter().map(|at| &create.columns[at]) {
            unvisited.remove(alias.name.as_str());
            pending.extend(alias.expression());
        }
    }
    Ok(())
}
