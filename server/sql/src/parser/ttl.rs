//! The `TTL` clause, and the places that it and `MOVE` send parts to.

use rafthouse_mergetree::Destination;
use rafthouse_types::Result;

use super::cursor::Parser;
use super::{TtlEffect, TtlRule};

impl Parser<'_> {
    pub fn ttl_rule(&mut self) -> Result<TtlRule> {
        let time = self.expression()?;
        self.refuse_after("TTL with", &["GROUP BY", "RECOMPRESS"])?;
        let effect = if let Some(named) = self.destination_kind() {
            let if_exists = self.eat("IF EXISTS");
            TtlEffect::Move { destination: named(self.string("a name in quotes")?), if_exists }
        } else {
            self.eat("DELETE");
            TtlEffect::Delete(self.after("WHERE", Self::expression)?)
        };
        Ok(TtlRule { time, effect })
    }

    /// Reads `TO DISK` or `TO VOLUME`, if one comes next.
    pub fn destination_kind(&mut self) -> Option<fn(String) -> Destination> {
        if self.eat("TO DISK") {
            return Some(Destination::Disk);
        }
        self.eat("TO VOLUME").then_some(Destination::Volume)
    }
}
