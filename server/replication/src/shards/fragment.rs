//! The part of a query's plan that runs on each shard, as it travels there.
//!
//! Names are resolved and subqueries have run, so a shard computes just what the initiator would. Rows that the plan
//! holds, the sets of `IN` and the small sides of joins, follow the request as *attachments*.

use rafthouse_types::{DataType, Value};
use serde::{Deserialize, Serialize};

/// A position in [`Fragment::terms`].
pub type TermIndex = usize;

/// A field, and the term that gives its values.
pub type Definition = (TermIndex, TermIndex);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fragment {
    /// Each with its arguments, which come before it.
    pub terms: Vec<(Term, Vec<TermIndex>)>,
    /// The fields that the table gives.
    pub inputs: Vec<(TermIndex, Input)>,
    /// A condition on the inputs that comes before `FINAL`.
    pub prewhere: Option<TermIndex>,
    pub steps: Vec<Step>,
    pub output: Output,
    pub attachments: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    /// Over the columns of the shard's table.
    Expression(String),
    ShardNumber,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Output {
    Fields(Vec<TermIndex>),
    /// The keys and the states of the last step, which aggregates.
    States,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Term {
    Field(String, DataType),
    Parameter(String, DataType),
    Literal(Value),
    Truth(bool),
    Constant { value: Value, data_type: DataType, is_column: bool },
    Members { attachment: usize },
    Call(String),
    Cast(DataType),
    Lambda,
    Aggregate { name: String, parameters: Vec<TermIndex> },
    Rank { nan_is_high: bool },
    Measure,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Filter(Vec<TermIndex>),
    Compute(Vec<Definition>),
    Unfold { arrays: Vec<Definition>, keeps_empty: bool },
    Product { others: Vec<Side>, conditions: Vec<TermIndex> },
    Join { right: Side, kind: JoinKind, conditions: Vec<TermIndex>, mark: Option<TermIndex> },
    Aggregate { keys: Vec<Definition>, aggregates: Vec<Definition>, sets: Vec<Vec<bool>> },
    Distinct(Vec<TermIndex>),
    Sort(Vec<SortKey>),
    LimitBy { keys: Vec<TermIndex>, limit: u64 },
    Limit { limit: u64, ties: Vec<TermIndex> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Side {
    pub attachment: usize,
    pub fields: Vec<TermIndex>,
}

/// The joins in which each left row is joined on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Left,
    LeftAny,
    LeftSemi,
    LeftAnti,
    LeftAsof,
    InnerAsof,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SortKey {
    pub field: TermIndex,
    pub descending: bool,
    pub nulls_first: bool,
}
