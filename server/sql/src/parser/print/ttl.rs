//! A table's TTL as text.

use std::fmt::{self, Display, Formatter};

use rafthouse_mergetree::Destination;

use super::query::Bare;
use super::{clause, flag, string};
use crate::parser::{TtlEffect, TtlRule};

impl Display for TtlRule {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.effect {
            TtlEffect::Delete(condition) => {
                write!(out, "{}{}", Bare(&self.time), clause(" WHERE ", condition.as_ref().map(Bare)))
            }
            TtlEffect::Move { destination, if_exists } => {
                write!(out, "{} {}", Bare(&self.time), to(destination, *if_exists))
            }
        }
    }
}

pub(super) fn to(destination: &Destination, if_exists: bool) -> String {
    let (kind, name) = match destination {
        Destination::Disk(name) => ("DISK", name),
        Destination::Volume(name) => ("VOLUME", name),
    };
    format!("TO {kind} {}{}", flag("IF EXISTS ", if_exists), string(name))
}
