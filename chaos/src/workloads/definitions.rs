//! The lives of columns, tables and databases. Each has an id, and a name that tells its stage.

use super::Actor;
use crate::clients::{Answer, Failure, http};
use crate::history::Stage;

/// The names of an object once it is created, and once it is renamed.
pub fn names(id: i64) -> [String; 2] {
    [format!("created_{id}"), format!("renamed_{id}")]
}

/// Most objects end, so that there are never many.
pub fn life(actor: &mut Actor<'_>) -> &'static [Stage] {
    let stages = &[Stage::Created, Stage::Renamed, Stage::Dropped];
    &stages[..actor.random.usize(1..12).min(stages.len())]
}

/// The command of ALTER that takes a column to a stage.
pub fn column_command(id: i64, stage: Stage) -> String {
    let [created, renamed] = names(id);
    match stage {
        Stage::Created => format!("ADD COLUMN {created} Int64 MATERIALIZED id + {id}"),
        Stage::Renamed => format!("RENAME COLUMN {created} TO {renamed}"),
        Stage::Dropped => format!("DROP COLUMN {renamed}"),
    }
}

/// The objects among the names that a query gives.
pub async fn read(actor: &Actor<'_>, sql: &str) -> Answer<Vec<(i64, Stage)>> {
    let text = http::query(actor.http(), "", sql).await?;
    let objects = text.lines().filter_map(|name| match name.split_once('_')? {
        ("created", id) => Some((id, Stage::Created)),
        ("renamed", id) => Some((id, Stage::Renamed)),
        _ => None,
    });
    objects.map(|(id, stage)| Ok((id.parse().map_err(|_| Failure::unexpected(id))?, stage))).collect()
}

pub async fn read_columns(actor: &Actor<'_>, table: &str) -> Answer<Vec<(i64, Stage)>> {
    read(actor, &format!("SELECT name FROM system.columns WHERE table = '{table}' ORDER BY position")).await
}
