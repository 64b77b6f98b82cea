//! Checks a table's skip indexes as ClickHouse does, and compiles them for the storage layer.

use std::collections::HashMap;
use std::fmt::Write;

use rafthouse_functions::Context;
use rafthouse_mergetree::{Bloom, Formula, IndexElement, IndexKind, SkipIndex, Terms, TextFilter};
use rafthouse_types::{Column, Result, bail};

use crate::analyzer::Analyzed;
use crate::catalog::{Defaults, columns_named};
use crate::parser::{CreateTable, DefaultKind, Expr, IndexDefinition, Literal, TableEngine, quote_identifier};
use crate::storage::keys::check_deterministic;
use crate::storage::revisions::Formulas;

/// Of a `bloom_filter` that names none.
const FALSE_POSITIVE_RATE: f64 = 0.025;

/// `stored` are the columns that the table stores.
pub fn compile(create: &CreateTable, stored: &[Column], context: &Context) -> Result<Vec<SkipIndex>> {
    if create.indexes.is_empty() {
        return Ok(Vec::new());
    }
    let mut formulas = Formulas::new(stored, &Defaults::analyze(&create.columns, context)?, context)?;
    let indexes = create.indexes.iter().map(|index| {
        let compiled = compile_index(index, create, &mut formulas);
        compiled.map_err(|cause| cause.context(format_args!("Index {}", quote_identifier(&index.name))))
    });
    indexes.collect()
}

fn compile_index(index: &IndexDefinition, create: &CreateTable, formulas: &mut Formulas) -> Result<SkipIndex> {
    let element = |expr: &Expr| {
        let Analyzed { typed, columns } = formulas.analyzer.analyze(expr)?;
        let text = meaning(expr, create)?;
        if typed.constant.is_some() || columns.is_empty() {
            bail!(INCORRECT_QUERY, "An index cannot contain constants, but {expr} is one");
        }
        let formula = Formula { text, ..formulas.compile(expr, &typed, columns)? };
        Ok(IndexElement { data_type: typed.data_type, formula })
    };
    let elements = index.key.key_elements().iter().map(element).collect::<Result<Vec<_>>>()?;
    if elements.is_empty() {
        bail!(INCORRECT_QUERY, "An index needs an expression");
    }
    let Ok(granularity @ 1..) = u32::try_from(index.granularity) else {
        bail!(BAD_ARGUMENTS, "GRANULARITY must be from 1 to {}", u32::MAX);
    };
    Ok(SkipIndex { name: index.name.clone(), kind: kind(&index.kind)?, granularity: granularity as usize, elements })
}

/// The expression's text, with that of each ALIAS that it depends on. All must be deterministic.
fn meaning(expr: &Expr, create: &CreateTable) -> Result<String> {
    let mut unseen: HashMap<_, _> = create.columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
    let (mut text, mut pending) = (expr.to_string(), vec![expr]);
    while let Some(expr) = pending.pop() {
        check_deterministic(expr)?;
        let mut named: Vec<_> = columns_named(expr, &unseen).into_iter().map(|at| &create.columns[at]).collect();
        named.sort_by_key(|column| &column.name);
        for column in named {
            if let Some((DefaultKind::Alias, definition)) = &column.default {
                unseen.remove(column.name.as_str());
                let data_type = column.data_type.as_ref().expect("a table's columns have types");
                write!(text, ", {} {data_type} = {definition}", column.name).expect("writing to a string");
                pending.push(definition);
            }
        }
    }
    Ok(text)
}

fn kind(TableEngine { name, arguments }: &TableEngine) -> Result<IndexKind> {
    let integer = |it: &Expr| if let Expr::Literal(Literal::UInt(number)) = it { Some(*number) } else { None };
    let integers = arguments.iter().map(integer).collect::<Option<Vec<_>>>();
    Ok(match (name.to_ascii_lowercase().as_str(), &arguments[..], integers.as_deref()) {
        ("minmax", [], _) => IndexKind::MinMax,
        ("minmax", ..) => bail!(INCORRECT_QUERY, "minmax takes no arguments"),
        ("set", _, Some(&[rows_max])) => IndexKind::Set { rows_max },
        ("set", ..) => bail!(INCORRECT_QUERY, "set takes one integer: the most distinct rows, or 0 for no limit"),
        ("bloom_filter", [], _) => IndexKind::Bloom(Bloom::with_rate(FALSE_POSITIVE_RATE)),
        ("bloom_filter", [Expr::Literal(Literal::Float(rate @ 0.0..=1.0))], _) => {
            IndexKind::Bloom(Bloom::with_rate(*rate))
        }
        ("bloom_filter", [_], _) => bail!(BAD_ARGUMENTS, "The rate of false positives must be from 0.0 to 1.0"),
        ("bloom_filter", ..) => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "bloom_filter takes at most one argument"),
        ("tokenbf_v1", _, Some(&[bytes, hashes, seed])) => {
            IndexKind::Text(TextFilter::new(Terms::Tokens, bytes, hashes, seed)?)
        }
        ("tokenbf_v1", ..) => bail!(BAD_ARGUMENTS, "tokenbf_v1 takes three integers: bytes, hash functions and a seed"),
        ("ngrambf_v1", _, Some(&[length, bytes, hashes, seed])) => {
            IndexKind::Text(TextFilter::new(Terms::Grams(length), bytes, hashes, seed)?)
        }
        ("ngrambf_v1", ..) => {
            bail!(BAD_ARGUMENTS, "ngrambf_v1 takes four integers: n, bytes, hash functions and a seed")
        }
        _ => bail!(INCORRECT_QUERY, "Unknown or unsupported index type {name}"),
    })
}
