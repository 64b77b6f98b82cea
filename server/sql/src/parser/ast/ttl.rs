//! A table's TTL.

use rafthouse_mergetree::Destination;

use super::{ColumnChange, CreateTable, DefineCommand, Expr};

/// One element of the `TTL` clause.
#[derive(Debug, Clone, PartialEq)]
pub struct TtlRule {
    pub time: Expr,
    pub effect: TtlEffect,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TtlEffect {
    /// With its `WHERE`.
    Delete(Option<Expr>),
    Move {
        destination: Destination,
        if_exists: bool,
    },
}

impl DefineCommand {
    /// Whether it gives a TTL to values that are stored already.
    pub fn sets_ttl(&self) -> bool {
        match self {
            Self::Column { change: ColumnChange::Modify(column, _), .. } => column.ttl.is_some(),
            _ => matches!(self, Self::ModifyTtl(_)),
        }
    }
}

impl CreateTable {
    /// On its rows or on a column.
    pub fn has_ttl(&self) -> bool {
        !self.ttl.is_empty() || self.columns.iter().any(|column| column.ttl.is_some())
    }

    /// Those of the table and of its columns.
    pub fn ttl_expressions(&mut self) -> impl Iterator<Item = &mut Expr> {
        let own = self.ttl.iter_mut().flat_map(|TtlRule { time, effect }| match effect {
            TtlEffect::Delete(condition) => [Some(time), condition.as_mut()],
            TtlEffect::Move { .. } => [Some(time), None],
        });
        own.chain(self.columns.iter_mut().map(|column| column.ttl.as_mut())).flatten()
    }
}
