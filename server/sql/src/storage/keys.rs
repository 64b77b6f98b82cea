//! Checks the keys of a MergeTree table as ClickHouse does, and compiles them for the storage layer.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use rafthouse_functions::{Context, is_deterministic};
use rafthouse_mergetree::{KeyExpr, Schema, Settings};
use rafthouse_types::{Column, Result, bail};

use super::family::Family;
use crate::analyzer::analyze_expression;
use crate::parser::{CreateTable, Expr};
use rafthouse_functions::Program;

/// The elements of a table's keys.
pub struct Keys<'a> {
    pub partition: &'a [Expr],
    pub sorting: Vec<Expr>,
    pub primary: &'a [Expr],
    pub sampling: &'a [Expr],
}

impl<'a> Keys<'a> {
    pub fn of(create: &'a CreateTable) -> Self {
        let elements = |key: Option<&'a Expr>| key.map_or(&[][..], Expr::key_elements);
        let mut sorting = elements(create.order_by.as_ref()).to_vec();
        sorting.extend(Family::of(create).and_then(Family::sorted_version).filter(|it| !sorting.contains(it)).cloned());
        Self {
            partition: elements(create.partition_by.as_ref()),
            sorting,
            sampling: elements(create.sample_by.as_ref()),
            primary: elements(create.primary_key.as_ref().or(create.order_by.as_ref())),
        }
    }

    pub fn schema(&self, columns: Vec<Column>, settings: Settings, context: &Context) -> Result<Schema> {
        if !self.sorting.starts_with(self.primary) {
            let (primary, sorting) = (key_text(self.primary), key_text(&self.sorting));
            bail!(BAD_ARGUMENTS, "Primary key ({primary}) must be a prefix of the sorting key ({sorting})");
        }
        let mut seen = HashSet::new();
        if let Some(repeated) = self.sorting.iter().find(|element| !seen.insert(element.to_string())) {
            bail!(BAD_ARGUMENTS, "Sorting key contains {repeated} more than once");
        }
        let compile = |key: &[Expr], name: &str| {
            let compiled = key.iter().map(|element| compile_element(element, &columns, context));
            compiled.collect::<Result<Vec<_>>>().map_err(|cause| cause.context(format_args!("In the {name} key")))
        };
        let (partition, sorting) = (compile(self.partition, "partition")?, compile(&self.sorting, "sorting")?);
        Schema::new(columns, partition, sorting, self.primary.len(), settings)
    }
}

/// A key as system tables and the keeper show it.
pub fn key_text(elements: &[Expr]) -> String {
    elements.iter().map(Expr::to_string).collect::<Vec<_>>().join(", ")
}

fn compile_element(element: &Expr, columns: &[Column], context: &Context) -> Result<KeyExpr> {
    let analyzed = analyze_expression(element, columns, context)?;
    check_deterministic(element)?;
    if analyzed.typed.constant.is_some() || analyzed.columns.is_empty() {
        bail!(ILLEGAL_COLUMN, "A key cannot contain constants, but {element} is one");
    }
    let data_type = analyzed.typed.data_type.clone();
    let read: Vec<_> = analyzed.columns.iter().map(|&index| columns[index].clone()).collect();
    let (program, indexes) = (Program::compile(&analyzed.typed, &read)?, analyzed.columns.clone());
    let evaluate = Arc::new(move |batch: &RecordBatch| {
        program.run(indexes.iter().map(|&index| batch.column(index).clone()).collect(), batch.num_rows())
    });
    Ok(KeyExpr { text: element.to_string(), data_type, columns: analyzed.columns, evaluate })
}

pub fn check_deterministic(expr: &Expr) -> Result<()> {
    match expr {
        Expr::Function(function) if !is_deterministic(&function.name) => {
            bail!(BAD_ARGUMENTS, "It must be deterministic, but {expr} is not")
        }
        _ => expr.children().try_for_each(check_deterministic),
    }
}
