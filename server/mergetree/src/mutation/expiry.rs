//! TTL in a mutation: after MATERIALIZE TTL, or an UPDATE of what a rule reads, whatever is due expires.

use std::sync::Arc;

use rafthouse_types::Result;

use super::{Action, Step};
use crate::part::{Content, PartWriter, Shape};
use crate::ttl::Expiry;
use crate::{Effect, Schema, Ttl};

impl Step<'_> {
    /// The part after the actions, unless they change nothing. It may have no rows.
    pub(super) fn changed_by(&self, actions: &[&Action]) -> Result<Option<Arc<Content>>> {
        let others: Vec<_> = actions.iter().copied().filter(|action| action.expiry().is_none()).collect();
        let changed = self.is_affected(&others)?.then(|| self.rewrite(&others)).transpose()?;
        let mut causes = actions.iter().filter(|action| changed.is_some() || action.expiry().is_some());
        let Some(now) = causes.find_map(|action| action.applies_ttl(&self.home.schema)) else { return Ok(changed) };
        let expired = Step { content: changed.as_ref().unwrap_or(self.content), ..*self }.expired(now)?;
        Ok(expired.or(changed))
    }

    /// The part as of a time and with the times of all rules, unless it is that already.
    fn expired(&self, now: i64) -> Result<Option<Arc<Content>>> {
        let schema = &self.home.schema;
        let is_timed = self.content.ttl_bounds(schema).iter().all(|(_, bounds)| bounds.is_some());
        let timed = || (!is_timed).then(|| self.refresh()).transpose();
        // One part does not show what its rows hide. Their values stay too, since a rule that deletes may read them.
        if schema.expires_in_order() {
            return timed();
        }
        let is_gone = |content: &Content| content.deadline(schema).whole <= now;
        let emptied = || PartWriter::new(self.home, &self.content.layout.partition, Shape::Small)?.finish().map(Some);
        if is_gone(self.content) {
            return emptied();
        }
        // As in ClickHouse, any other rule makes a mutation disregard the setting.
        if schema.settings().ttl_only_drop_parts && matches!(schema.ttl(), [Ttl { effect: Effect::Delete(None), .. }]) {
            let timed = timed()?;
            return if timed.as_deref().is_some_and(is_gone) { emptied() } else { Ok(timed) };
        }
        let (due, marker) = (Expiry::new(schema, [&**self.content], now).actions, Action::Expire(now));
        let mut actions = Vec::new();
        for action in &due {
            actions.extend(self.is_affected(&[action])?.then_some(action));
        }
        if actions.is_empty() && is_timed {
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

    /// The time as of which TTL is applied after it, if at all.
    pub(crate) fn applies_ttl(&self, schema: &Schema) -> Option<i64> {
        let is_input = |column: usize| schema.ttl().iter().any(|rule| rule.inputs().any(|it| it == column));
        match self {
            Self::Update { now, .. } if self.writes().any(|(column, _)| is_input(*column)) => Some(*now),
            _ => self.expiry(),
        }
    }
}
