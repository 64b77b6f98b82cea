//! What an ALTER means for materialized views.

use std::collections::HashSet;
use std::sync::Arc;

use rafthouse_types::{Result, bail};

use super::editor::Editor;
use crate::catalog::{Defaults, Table};
use crate::parser::{ColumnChange, CreateTable, DefineCommand, quote_identifier};
use crate::scope::Scope;
use crate::statements::materialized::{check_shared, define, describe, written_columns};

/// Checks a view's new query. Refuses a change to a table's columns after which a view that works now would fail, or
/// would stop filling a column that its target keeps.
pub async fn check(scope: &Scope, table: &Table, editor: &mut Editor<'_>, commands: &[DefineCommand]) -> Result<()> {
    let has_new_query = commands.iter().any(|command| matches!(command, DefineCommand::ModifyQuery(_)));
    if has_new_query {
        let mut create = editor.create.clone();
        // A view that is itself replicated takes the query to its replicas.
        if let Some(view) = create.materialized().filter(|_| table.address().is_none()) {
            check_shared(scope, &table.id, view, false)?;
        }
        if create.target().is_none() {
            define(scope, &table.id, &mut create).await?;
        } else {
            create.columns.clear();
            define(scope, &table.id, &mut create).await?;
            editor.replace_columns(create.columns);
        }
    }
    let mut views = scope.engine.catalog.tables();
    views.retain(|view| concerns(view, table) && !(has_new_query && view.is(table)));
    if views.is_empty() || editor.create.columns == table.definition()?.columns {
        return Ok(());
    }
    let defaults = Arc::new(Defaults::analyze(&editor.create.columns, scope.table_context())?);
    let (before, after) = (table.holding(Vec::new())?, table.imagined(editor.create.clone(), defaults, Vec::new()));
    for view in views {
        let Ok(mut written) = written_by(scope, &view, &before).await else { continue };
        for command in commands.iter().filter(|_| view.target_id().is_some_and(|target| target == table.id)) {
            if let DefineCommand::Column { name, change: ColumnChange::Drop, .. } = command {
                written.remove(name);
            }
        }
        let harm = match written_by(scope, &view, &after).await {
            Ok(still) => match written.difference(&still).min() {
                Some(lost) => format!("It would no longer fill the column {}", quote_identifier(lost)),
                None => continue,
            },
            Err(cause) => cause.message,
        };
        bail!(ALTER_OF_COLUMN_IS_FORBIDDEN, "The ALTER would break the materialized view {}: {harm}", view.id);
    }
    Ok(())
}

/// Whether `view` is a materialized view that reads or writes the table.
fn concerns(view: &Table, table: &Table) -> bool {
    let Some(materialized) = view.definition().ok().and_then(CreateTable::materialized) else { return false };
    let (name, mut is_read) = (table.id.to_name(), false);
    materialized.query.clone().for_each_table(&mut |read| is_read |= *read == name);
    is_read || view.target_id().as_ref().unwrap_or(&view.id) == &table.id
}

/// The columns that a view fills, with `stand_in` for the table of its name.
async fn written_by(scope: &Scope, view: &Table, stand_in: &Arc<Table>) -> Result<HashSet<String>> {
    let materialized = view.definition()?.materialized().expect("it concerns the table");
    let result = describe(scope, &view.id, materialized, stand_in.clone()).await?;
    let target = match view.target_id().unwrap_or_else(|| view.id.clone()) {
        id if id == stand_in.id => stand_in.clone(),
        id => scope.engine.catalog.table(&id)?,
    };
    written_columns(&result, target.defaults()?, scope)
}
