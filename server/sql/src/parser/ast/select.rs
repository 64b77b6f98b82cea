//! `SELECT` and its clauses.

use super::{Expr, Function, Setting, TableName};

/// A query.
#[derive(Debug, Clone, PartialEq)]
pub enum Select {
    Simple(Box<SimpleSelect>),
    /// Set operations, from left to right. The `WITH` of the first operand serves them all.
    Compound(Box<Select>, Vec<(SetOperator, Select)>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SetOperator {
    pub operation: SetOperation,
    /// `None` with neither `ALL` nor `DISTINCT`.
    pub distinct: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetOperation {
    Union,
    Intersect,
    Except,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct SimpleSelect {
    /// `WITH name AS (subquery)`.
    pub ctes: Vec<Cte>,
    /// `WITH expression AS name`: each is an [`Expr::Alias`].
    pub with: Vec<Expr>,
    pub distinct: bool,
    pub columns: Vec<Expr>,
    pub from: Option<Relation>,
    /// The rest of `FROM`, from left to right.
    pub joins: Vec<Joined>,
    pub prewhere: Option<Expr>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub subtotals: Option<Subtotals>,
    pub with_totals: bool,
    pub having: Option<Expr>,
    pub windows: Vec<(String, Window)>,
    pub qualify: Option<Expr>,
    pub order_by: Vec<OrderBy>,
    /// Columns with the expressions that fill them. Empty for a bare `INTERPOLATE`.
    pub interpolate: Option<Vec<(String, Option<Expr>)>>,
    /// Also stands for `DISTINCT ON`.
    pub limit_by: Option<LimitBy>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
    pub with_ties: bool,
    pub settings: Vec<Setting>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cte {
    pub name: String,
    /// New names for the query's columns, if not empty.
    pub columns: Vec<String>,
    pub query: Select,
}

/// What a `FROM` or a `JOIN` names.
#[derive(Debug, Clone, PartialEq)]
pub struct Relation {
    pub source: RelationSource,
    pub alias: Option<String>,
    /// New names for the source's columns, if not empty.
    pub columns: Vec<String>,
    pub is_final: bool,
    pub sample: Option<super::Sample>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RelationSource {
    Table(TableName),
    Function { name: String, arguments: Vec<Expr> },
    Subquery(Box<Select>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Joined {
    Table(Box<Join>),
    /// `[LEFT] ARRAY JOIN`.
    Arrays {
        keeps_empty: bool,
        arrays: Vec<Expr>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub strictness: Strictness,
    pub relation: Relation,
    pub constraint: Constraint,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strictness {
    All,
    Any,
    Semi,
    Anti,
    Asof,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Constraint {
    /// `CROSS JOIN`, or a comma.
    Cross,
    On(Expr),
    Using(Vec<String>),
    Natural,
}

#[derive(Debug, Clone, PartialEq)]
pub enum GroupBy {
    All,
    Keys(Vec<Expr>),
    Sets(Vec<Vec<Expr>>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subtotals {
    Rollup,
    Cube,
}

#[derive(Debug, Clone, PartialEq)]
pub struct OrderBy {
    /// `None` is `ORDER BY ALL`.
    pub key: Option<Expr>,
    pub descending: bool,
    /// `None` if not written.
    pub nulls_first: Option<bool>,
    pub fill: Option<Box<Fill>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fill {
    pub from: Option<Expr>,
    pub to: Option<Expr>,
    pub step: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LimitBy {
    pub limit: Expr,
    pub offset: Option<Expr>,
    /// Empty for `BY ALL`.
    pub keys: Vec<Expr>,
}

/// `function OVER window`.
#[derive(Debug, Clone, PartialEq)]
pub struct Windowed {
    pub function: Function,
    pub window: Window,
    /// `OVER name`, without brackets.
    pub is_bare: bool,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Window {
    /// The named window that this one adds to.
    pub base: Option<String>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderBy>,
    pub frame: Option<Frame<Expr>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Frame<Offset> {
    pub units: FrameUnits,
    pub start: FrameBound<Offset>,
    pub end: FrameBound<Offset>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// Without an offset, a bound is `UNBOUNDED`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum FrameBound<Offset> {
    Preceding(Option<Offset>),
    Current,
    Following(Option<Offset>),
}

/// `*` or `COLUMNS(...)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Matcher {
    pub qualifier: Vec<String>,
    pub columns: Matched,
    pub transformers: Vec<Transformer>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Matched {
    All,
    Pattern(String),
    /// Each is an [`Expr::Identifier`].
    Listed(Vec<Expr>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Transformer {
    Except {
        strict: bool,
        names: Vec<String>,
    },
    ExceptPattern(String),
    /// Each replacement is an [`Expr::Alias`].
    Replace {
        strict: bool,
        replacements: Vec<Expr>,
    },
    /// A function's name, a call whose arguments are the function's parameters, or a lambda.
    Apply(Expr),
}

impl Select {
    pub fn first(&self) -> &SimpleSelect {
        match self {
            Select::Simple(select) => select,
            Select::Compound(first, _) => first.first(),
        }
    }
}

impl JoinKind {
    /// Whether rows of the left and of the right side are kept without a match.
    pub fn keeps(self) -> [bool; 2] {
        [matches!(self, JoinKind::Left | JoinKind::Full), matches!(self, JoinKind::Right | JoinKind::Full)]
    }
}

impl<Offset> Frame<Offset> {
    pub fn try_map<'a, T, E>(&'a self, mut map: impl FnMut(&'a Offset) -> Result<T, E>) -> Result<Frame<T>, E> {
        Ok(Frame { units: self.units, start: self.start.try_map(&mut map)?, end: self.end.try_map(&mut map)? })
    }
}

impl<Offset> FrameBound<Offset> {
    pub fn offset(&self) -> Option<&Offset> {
        match self {
            FrameBound::Preceding(offset) | FrameBound::Following(offset) => offset.as_ref(),
            FrameBound::Current => None,
        }
    }

    fn try_map<'a, T, E>(&'a self, map: impl FnOnce(&'a Offset) -> Result<T, E>) -> Result<FrameBound<T>, E> {
        Ok(match self {
            FrameBound::Preceding(offset) => FrameBound::Preceding(offset.as_ref().map(map).transpose()?),
            FrameBound::Current => FrameBound::Current,
            FrameBound::Following(offset) => FrameBound::Following(offset.as_ref().map(map).transpose()?),
        })
    }
}
