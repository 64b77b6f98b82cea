//! TTL in a mutation: after MATERIALIZE TTL, or an UPDATE of what a rule reads, whatever is due expires.

use std::sync::Arc;

use rafthouse_types::Result;

use super::{Action, Step};
use crate::part::{Content, PartWriter, Shape};
use crate::ttl::Expiry;

impl Step<'_> {
    /// The part after the actions, unless they change nothing. It may have no rows.
    pub(super) fn changed_by(&self, actions: &[&Action]) -> Result<Option<Arc<Content>>> {
        let others: Vec<_> = actions.iter().copied().filter(|action| action.expiry().is_none()).collect();
        let changed = self.is_affected(&others)?.then(|| self.rewrite(&others)).transpose()?;
        let is_input = |column: usize| self.home.schema.ttl().iter().any(|rule| rule.inputs().any(|it| it == column));
        let time = actions.iter().find_map(|action| match action {
            Action::Update { now, .. } if changed.is_some() && action.writes().any(|it| is_input(it.0)) => Some(*now),
            _ => action.expiry(),
        });
        let Some(now) = time else { return Ok(changed) };
        let expired = Step { content: changed.as_ref().unwrap_or(self.content), ..*self }.expired(now)?;
        Ok(expired.or(changed))
    }

    /// The part as of a time and with the times of all rules, unless it is that already.
    fn expired(&self, now: i64) -> Result<Option<Arc<Content>>> {
        let schema = &self.home.schema;
        if self.content.deadline(schema).whole <= now {
            return PartWriter::new(self.home, &self.content.layout.partition, Shape::Small)?.finish().map(Some);
        }
        let (due, marker) = (Expiry::new(schema, [&**self.content], now).actions, Action::Expire(now));
        let mut actions = Vec::new();
        for action in &due {
            actions.extend(self.is_affected(&[action])?.then_some(action));
        }
        if actions.is_empty() && self.content.ttl_bounds(schema).iter().all(|(_, bounds)| bounds.is_some()) {
            return Ok(None);
        }
        actions.push(&marker);
        self.rewrite(&actions).map(Some)
    }
}

impl Action {
    pub(super) fn expiry(&self) -> Option<i64> {
        if let Self::Expire(now) = self { Some(*now) } else { None }
    }
}
