//! Skip indexes and samples.

use super::{Expr, TableEngine};

#[derive(Debug, Clone, PartialEq)]
pub struct IndexDefinition {
    pub name: String,
    /// As written; [`Expr::key_elements`] gives its elements.
    pub key: Expr,
    /// What follows `TYPE`, which is written like an engine.
    pub kind: TableEngine,
    pub granularity: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub size: Ratio,
    pub offset: Option<Ratio>,
}

/// As written, and not in its lowest terms. Above 1, it is a number of rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ratio {
    pub numerator: u64,
    /// Never 0.
    pub denominator: u64,
}
