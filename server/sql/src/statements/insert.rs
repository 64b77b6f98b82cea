//! INSERT: reads all rows, in bounded memory, then commits them at once. Any error before that stores nothing.
//!
//! A small insert runs on the caller's thread up to its commit. A large one is parsed on several blocking threads,
//! and holds none of them while it waits for its client.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rafthouse_types::format::{Decoder, Evaluator, Format, Rows};
use rafthouse_types::{Column, Result, Value, bail};

use super::blocks;
use super::conversion::Conversions;
use super::ingest::Ingest;
use crate::analyzer::analyze_expression;
use crate::catalog::{Table, TableId};
use crate::decoding::decode_input;
use crate::node::blocking;
use crate::parser::{
    DefaultKind, Expr, Insert, InsertColumns, InsertSource, InsertTarget, Select, parse_expression_with,
    quote_identifier,
};
use crate::progress::Progress;
use crate::query;
use crate::request::{AskForBlocks, Input};
use crate::scope::Scope;
use crate::{shards, storage};
use rafthouse_functions::Program;
use rafthouse_functions::memory::admit_text;

/// Data up to this size takes a few hundred microseconds, too little to hand to another thread.
const INLINE_DATA_SIZE_MAX: usize = 32 << 10;

/// A request's bytes.
pub struct Body {
    /// What the parser was given.
    pub head: Bytes,
    /// `None` if the head is all.
    pub rest: Option<Input>,
    pub blocks: Option<AskForBlocks>,
    pub repeats_inline_data: bool,
}

pub async fn execute(scope: &Arc<Scope>, insert: Insert, body: Body) -> Result<()> {
    read_insert(scope, insert, body).await?.commit().await
}

/// Takes all the rows, and stores none yet.
pub async fn read_insert(scope: &Arc<Scope>, insert: Insert, mut body: Body) -> Result<Ingest> {
    let mut table = target(scope, &insert).await?;
    let (mut given, mut columns) = given_columns(&table, &insert.columns)?;
    // A materialized view with TO hands the rows on.
    if let Some(target) = table.target_id() {
        table = scope.lease(&target)?;
        (given, columns) =
            given_columns(&table, &InsertColumns::Listed(columns.into_iter().map(|it| it.name).collect()))?;
    }
    // A SELECT run again may give its rows in another order, so their content does not identify it.
    let by_content = matches!(insert.source, InsertSource::Data { .. });
    let ingest = Ingest::begin(scope, &table, &given, by_content).await?;
    scope.process.begin();
    Ok(match insert.source {
        InsertSource::Data { offset, .. }
            if let Some(ask) = body.blocks.take_if(|_| {
                body.repeats_inline_data || (body.rest.is_none() && blocks::has_no_data(&body.head[offset..]))
            }) =>
        {
            let rows = blocks::receive(ask, &table, columns, scope.settings.format.clone())?;
            Box::pin(scope.interruptible(read_rows(ingest, rows))).await?
        }
        InsertSource::Data { format, offset } => {
            let format = Format::parse(&format)?;
            let decoder = Decoder::new(format, &columns, &scope.settings.format, Some(evaluator(scope)))?
                .spooling_in(scope.engine.temporary_directory.clone());
            match (body.head.slice(offset..), body.rest) {
                (data, None) if data.len() <= INLINE_DATA_SIZE_MAX && !format.needs_file() => {
                    read_inline(ingest, decoder, &data, &scope.progress)?
                }
                (data, rest) => {
                    // Its expressions can make rows of any size from a few bytes.
                    let payer = (format.name() == "Values").then(|| scope.progress.clone());
                    let rows = decode_input(decoder, joined(data, rest), scope.threads(), payer);
                    Box::pin(scope.interruptible(read_rows(ingest, rows))).await?
                }
            }
        }
        InsertSource::Select(select) => Box::pin(read_query(scope, ingest, select, &columns)).await?,
    })
}

/// Inserts a query's rows into all the columns that take any.
pub async fn insert_select(scope: &Arc<Scope>, table: Arc<Table>, select: Box<Select>) -> Result<()> {
    let (given, columns) = given_columns(&table, &InsertColumns::AllExcept(Vec::new()))?;
    read_query(scope, Ingest::new(scope, table, &given, false)?, select, &columns).await?.commit().await
}

async fn target(scope: &Arc<Scope>, insert: &Insert) -> Result<Arc<Table>> {
    let (name, arguments) = match &insert.target {
        InsertTarget::Table(name) => return scope.table(name),
        InsertTarget::Function { name, arguments } if shards::is_cluster_function(name) => {
            return Box::pin(scope.interruptible(shards::function_table(scope, name, arguments))).await;
        }
        InsertTarget::Function { name, arguments } => (name, arguments),
    };
    let constant = |argument: &Expr| match argument {
        // A format's name needs no quotes.
        Expr::Identifier(parts) => Ok(parts.join(".").into()),
        _ => match analyze_expression(argument, &[], &scope.context)?.typed.constant {
            Some(value) => Ok(value),
            None => bail!(BAD_ARGUMENTS, "The argument {argument} of {name} is not a constant"),
        },
    };
    let arguments = arguments.iter().map(constant).collect::<Result<Vec<_>>>()?;
    let storage = match (name.as_str(), &insert.source) {
        ("file", InsertSource::Select(select)) => {
            let columns = Box::pin(query::describe(scope, select.clone())).await?;
            Arc::new(storage::Files::new(scope, &arguments, Some(columns))?)
        }
        _ => storage::table_function(scope, name, &arguments)?,
    };
    Ok(Table::over(TableId::new("", name), storage))
}

/// The insert's columns, and the table's position for each.
fn given_columns(table: &Table, wanted: &InsertColumns) -> Result<(Vec<usize>, Vec<Column>)> {
    let defaults = table.defaults()?;
    let columns = defaults.columns();
    let takes_values = |&index: &usize| defaults.kind(index) != Some(DefaultKind::Materialized);
    let given = match wanted {
        InsertColumns::AllExcept(names) => {
            defaults.stored().filter(takes_values).filter(|&index| !names.contains(&columns[index].name)).collect()
        }
        InsertColumns::Listed(names) => {
            let mut unused: HashMap<_, _> =
                defaults.stored().map(|index| (&columns[index].name, Some(index))).collect();
            let position = |name: &String| match (unused.get_mut(name).map(Option::take), quote_identifier(name)) {
                (Some(Some(index)), _) if takes_values(&index) => Ok(index),
                (Some(Some(_)), name) => bail!(ILLEGAL_COLUMN, "Column {name} is MATERIALIZED, and takes no values"),
                (Some(None), name) => bail!(DUPLICATE_COLUMN, "Column {name} is named more than once"),
                (None, name) => bail!(NO_SUCH_COLUMN_IN_TABLE, "No such column {name} in table {}", table.id),
            };
            names.iter().map(position).collect::<Result<Vec<_>>>()?
        }
    };
    if given.is_empty() {
        bail!(EMPTY_LIST_OF_COLUMNS_PASSED, "The INSERT has no columns");
    }
    let chosen = given.iter().map(|&index| columns[index].clone()).collect();
    Ok((given, chosen))
}

/// Computes what in a VALUES list is more than a literal.
fn evaluator(scope: &Arc<Scope>) -> Evaluator {
    let scope = scope.clone();
    Arc::new(move |text| {
        let expr = parse_expression_with(text, Some(scope.settings.parameters()))?;
        let typed = analyze_expression(&expr, &[], &scope.context)?.typed;
        let value = match typed.constant {
            Some(value) => value,
            None => Value::from_array(&Program::compile(&typed, &[])?.run(Vec::new(), 1)?, 0),
        };
        // The value reaches its column as text.
        if typed.data_type.non_nullable().is_composite() {
            admit_text(&typed.data_type, &value.to_array(&typed.data_type, 1)?)?;
        }
        Ok((value, typed.data_type))
    })
}

fn joined(first: Bytes, rest: Option<Input>) -> Input {
    stream::iter([Ok(first)]).chain(stream::iter(rest).flatten()).boxed()
}

fn read_inline(mut ingest: Ingest, mut decoder: Decoder, data: &[u8], progress: &Progress) -> Result<Ingest> {
    let chunks = decoder.push(data)?;
    for chunk in chunks.into_iter().chain(decoder.finish()?) {
        ingest.push(&progress.counting(|| chunk.decode())?)?;
    }
    Ok(ingest)
}

pub(super) async fn read_rows(mut ingest: Ingest, mut rows: BoxStream<'static, Result<Rows>>) -> Result<Ingest> {
    while let Some(rows) = rows.try_next().await? {
        ingest = blocking(move || ingest.push(&rows).map(|()| ingest)).await?.feed_views().await?;
    }
    Ok(ingest)
}

async fn read_query(scope: &Arc<Scope>, ingest: Ingest, select: Box<Select>, columns: &[Column]) -> Result<Ingest> {
    let result = query::select(scope, select).await?;
    let (found, wanted) = (result.columns.len(), columns.len());
    if found != wanted {
        bail!(NUMBER_OF_COLUMNS_DOESNT_MATCH, "The SELECT has {found} columns, and the INSERT takes {wanted}");
    }
    let conversions = Arc::new(Conversions::new(&result.columns, columns, &scope.context)?);
    let progress = scope.progress.clone();
    let rows = result.batches.and_then(move |batch| {
        let (conversions, progress) = (conversions.clone(), progress.clone());
        blocking(move || progress.counting(|| conversions.run(&batch)))
    });
    scope.interruptible(read_rows(ingest, rows.boxed())).await
}
