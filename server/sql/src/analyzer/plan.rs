//! A checked query as the steps that carry it out.
//!
//! A step names its inputs and results by fields, which are unique in the statement. So a field passes through any
//! number of subqueries as it is, and a plan is one list of steps with a branch for each join.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::WindowFrame;
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::Value;

use super::Source;
use super::terms::{Fields, TermId};
use crate::parser::{JoinKind, OrderBy, SetOperation, Strictness};

/// A plan, and the terms over its fields that are its result.
#[derive(Clone)]
pub struct Selection {
    pub plan: Plan,
    pub outputs: Vec<TermId>,
}

#[derive(Clone)]
pub struct Plan {
    pub origin: Origin,
    pub steps: Vec<Step>,
    /// The fields that are still needed after the origin, and after each step. Empty until the plan is trimmed.
    pub needed: Vec<Fields>,
}

#[derive(Clone)]
pub enum Origin {
    /// One row with no columns.
    One,
    Scan(Scan),
    Values {
        fields: Vec<TermId>,
        rows: RecordBatch,
    },
    /// The outputs of each operand have the types of `fields`. Duplicates are kept and counted.
    Set {
        operation: SetOperation,
        operands: Vec<Selection>,
        fields: Vec<TermId>,
    },
}

#[derive(Clone)]
pub struct Scan {
    pub source: Arc<dyn Source>,
    /// The positions of the columns to read, and their fields.
    pub columns: Vec<(usize, TermId)>,
    pub keys: Vec<Vec<TermId>>,
    /// One for each key.
    pub conditions: Vec<KeyCondition>,
    /// For a source on shards, which apply it before `FINAL`.
    pub prewhere: Option<TermId>,
}

/// A new field, and the term that gives its values.
#[derive(Clone, Copy)]
pub struct Definition {
    pub field: TermId,
    pub term: TermId,
}

#[derive(Clone)]
pub enum Step {
    /// Keeps the rows that meet all of the conditions. One may guard a later one from an error.
    Filter(Vec<TermId>),
    /// No definition reads another.
    Compute(Vec<Definition>),
    /// Makes a row of each item. The arrays of a row must be of one length.
    Unfold {
        arrays: Vec<Definition>,
        keeps_empty: bool,
    },
    /// Inner joins with other plans, in any order.
    Product {
        others: Vec<Plan>,
        conditions: Vec<TermId>,
    },
    Join(Box<Join>),
    Aggregate(Aggregation),
    Window(Windowing),
    /// Keeps one row for each value of the fields.
    Distinct(Vec<TermId>),
    Sort(Vec<SortKey>),
    LimitBy {
        keys: Vec<TermId>,
        offset: u64,
        limit: u64,
    },
    Fill(Filling),
    /// Goes on past `limit` while the fields of `ties` stay the same.
    Limit {
        offset: u64,
        limit: Option<u64>,
        ties: Vec<TermId>,
    },
}

/// Where a side has no row, its fields are NULL, or else hold their type's default.
#[derive(Clone)]
pub struct Join {
    pub right: Plan,
    pub kind: JoinKind,
    pub strictness: Strictness,
    pub conditions: Vec<TermId>,
    /// With this, the join keeps each left row once, and only adds whether it has a match.
    pub mark: Option<TermId>,
}

#[derive(Clone, Default)]
pub struct Aggregation {
    /// With no key there is one row even for no input.
    pub keys: Vec<Definition>,
    pub aggregates: Vec<Definition>,
    /// For each grouping set, which keys it leaves out. Empty for a plain `GROUP BY`.
    pub sets: Vec<Vec<bool>>,
    /// The field of each call of `grouping`, and the positions of its keys.
    pub groupings: Vec<(TermId, Vec<usize>)>,
}

/// Window functions that share their keys, which are fields.
#[derive(Clone)]
pub struct Windowing {
    pub partition: Vec<TermId>,
    pub order: Vec<SortKey>,
    pub functions: Vec<(Definition, WindowFrame)>,
}

/// NULL comes last, or first with `NULLS FIRST`, whatever the direction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct SortKey {
    pub field: TermId,
    pub direction: Direction,
}

/// `WITH FILL`, over sorted rows.
#[derive(Clone)]
pub struct Filling {
    /// The keys before the first filled one. Each of their values is filled apart.
    pub prefix: Vec<TermId>,
    pub series: Vec<Series>,
    /// Existing fields, each with a term that gives its value in an added row from the row before.
    pub interpolated: Vec<Definition>,
}

/// The values that a filled key runs through, as its column stores them.
#[derive(Clone)]
pub struct Series {
    pub key: SortKey,
    pub from: Option<Value>,
    pub to: Option<Value>,
    pub stride: Stride<TermId>,
}

#[derive(Clone)]
pub enum Stride<Formula> {
    Number(Value),
    /// Gives the next value from the key's.
    Computed(Formula),
}

impl Direction {
    pub fn of(key: &OrderBy) -> Direction {
        Direction { descending: key.descending, nulls_first: key.nulls_first == Some(true) }
    }
}

impl Plan {
    pub fn new(origin: Origin) -> Plan {
        Plan { origin, steps: Vec::new(), needed: Vec::new() }
    }

    /// The fields that the plan can give.
    pub fn fields(&self) -> Fields {
        let mut fields = Fields::new();
        let defined = |definitions: &[Definition]| definitions.iter().map(|it| it.field).collect::<Vec<_>>();
        for step in self.steps.iter().rev() {
            match step {
                Step::Compute(definitions) | Step::Unfold { arrays: definitions, .. } => {
                    fields.extend(defined(definitions));
                }
                Step::Product { others, .. } => fields.extend(others.iter().flat_map(Plan::fields)),
                Step::Join(join) => fields.extend(join.right.fields().into_iter().chain(join.mark)),
                Step::Window(window) => fields.extend(window.functions.iter().map(|(function, _)| function.field)),
                Step::Aggregate(Aggregation { keys, aggregates, groupings, .. }) => {
                    fields.extend([defined(keys), defined(aggregates)].concat());
                    fields.extend(groupings.iter().map(|(field, _)| field));
                    return fields;
                }
                _ => {}
            }
        }
        match &self.origin {
            Origin::One => {}
            Origin::Scan(scan) => fields.extend(scan.columns.iter().map(|(_, field)| field)),
            Origin::Values { fields: own, .. } | Origin::Set { fields: own, .. } => fields.extend(own),
        }
        fields
    }

    /// The plans that this one takes rows from, in the order of its steps.
    pub fn branches(&self) -> Vec<&Plan> {
        let mut branches = Vec::new();
        if let Origin::Set { operands, .. } = &self.origin {
            branches.extend(operands.iter().map(|operand| &operand.plan));
        }
        for step in &self.steps {
            match step {
                Step::Product { others, .. } => branches.extend(others),
                Step::Join(join) => branches.push(&join.right),
                _ => {}
            }
        }
        branches
    }

    /// At most how many steps a row passes through, and how many steps there are in all.
    pub fn extent(&self) -> (usize, usize) {
        let joins = |step: &Step| if let Step::Product { others, .. } = step { others.len() } else { 1 };
        let own = 1 + self.steps.iter().map(joins).sum::<usize>();
        let branches = self.branches().into_iter().map(Plan::extent);
        branches.fold((own, own), |(height, size), branch| (height.max(own + branch.0), size + branch.1))
    }
}
