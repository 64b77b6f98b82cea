//! The engines of the MergeTree family: their names, and which of their arguments say what.

use super::merge_tree::MERGE_TREE;
use crate::parser::{CreateTable, Expr, Literal, TableEngine};

/// The engines, each with its replicated form.
pub const NAMES: [(Kind, &str, &str); 7] = [
    (Kind::Aggregating, "AggregatingMergeTree", "ReplicatedAggregatingMergeTree"),
    (Kind::Collapsing, "CollapsingMergeTree", "ReplicatedCollapsingMergeTree"),
    (Kind::Graphite, "GraphiteMergeTree", "ReplicatedGraphiteMergeTree"),
    (Kind::Plain, "MergeTree", "ReplicatedMergeTree"),
    (Kind::Replacing, "ReplacingMergeTree", "ReplicatedReplacingMergeTree"),
    (Kind::Summing, "SummingMergeTree", "ReplicatedSummingMergeTree"),
    (Kind::VersionedCollapsing, "VersionedCollapsingMergeTree", "ReplicatedVersionedCollapsingMergeTree"),
];

/// The numbers are the `mode` of a replicated table's metadata, as in ClickHouse.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain = 0,
    Collapsing = 1,
    Summing = 2,
    Aggregating = 3,
    Replacing = 5,
    Graphite = 6,
    VersionedCollapsing = 7,
}

/// An engine of the family, as a table declares it.
#[derive(Clone, Copy)]
pub struct Family<'a> {
    pub name: &'static str,
    pub kind: Kind,
    /// Those after a replica's path and name.
    pub arguments: &'a [Expr],
}

impl<'a> Family<'a> {
    pub fn of(create: &'a CreateTable) -> Option<Self> {
        let TableEngine { name, arguments } = create.engine.as_ref()?;
        let (kind, local, replicated) = NAMES.into_iter().find(|(_, local, other)| name == local || name == other)?;
        Some(match name == local {
            true => Self { name: local, kind, arguments },
            false => Self { name: replicated, kind, arguments: split_address(arguments).1 },
        })
    }

    /// The version of a VersionedCollapsingMergeTree, which ends the sorting key unless that has it already.
    pub fn sorted_version(self) -> Option<&'a Expr> {
        self.arguments.get(1).filter(|version| self.kind == Kind::VersionedCollapsing && column_name(version).is_some())
    }
}

/// Whether the order of a table's inserts shows in its rows.
pub fn depends_on_order(create: &CreateTable) -> bool {
    !Family::of(create).is_some_and(|family| matches!(family.kind, Kind::Plain | Kind::Summing | Kind::Aggregating))
}

/// Gives a table of the family, or one without an engine, the replicated form of its engine.
pub fn make_replicated(create: &mut CreateTable) {
    let engine = create.engine.get_or_insert_with(|| TableEngine::named(MERGE_TREE));
    if let Some((_, _, replicated)) = NAMES.into_iter().find(|(_, local, _)| engine.name == *local) {
        engine.name = replicated.into();
    }
}

pub fn is_replicated(engine: &str) -> bool {
    NAMES.iter().any(|(_, _, replicated)| engine == *replicated)
}

/// Cuts a replicated engine's arguments after the leading strings, which say where the replica is.
pub fn split_address(arguments: &[Expr]) -> (&[Expr], &[Expr]) {
    arguments.split_at(arguments.iter().take_while(|it| matches!(it, Expr::Literal(Literal::String(_)))).count())
}

/// The name that an argument gives, such as `n.a`.
pub fn column_name(argument: &Expr) -> Option<String> {
    if let Expr::Identifier(parts) = argument { Some(parts.join(".")) } else { None }
}
