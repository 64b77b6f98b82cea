//! The commands that change a table's definition. All of them take effect, or none.

use std::sync::Arc;

use rafthouse_mergetree::{Cancelled, Descent};
use rafthouse_replication::Order;
use rafthouse_types::Result;
use tokio::runtime::Handle;

use super::editor::Editor;
use super::mutate::await_mutation;
use super::{cancellable, lock};
use crate::catalog::{Definition, Table};
use crate::parser::{CreateTable, DefineCommand, TableName};
use crate::scope::Scope;
use crate::statements::create::check_types;
use crate::storage::{Change, Defined};

pub async fn execute(scope: &Arc<Scope>, name: &TableName, commands: Vec<DefineCommand>, order: Order) -> Result<()> {
    let (table, guard) = lock(scope, name).await?;
    let (own, storage) = (scope.clone(), table.storage()?.clone());
    let work = move |cancelled: Cancelled| {
        let _guard = guard;
        alter(&own, &table, &commands, order, cancelled)
    };
    let mutation = cancellable(scope, work).await?;
    if let Some(replica) = storage.replica() {
        scope.interruptible(replica.await_adoption(&order)).await?;
    }
    if let Some(number) = mutation
        && let Err(cause) = await_mutation(scope, &storage, number, &order).await
    {
        // The table is altered all the same. Only the files of its parts are not yet.
        tracing::warn!(%cause, table = %name, "the mutation of an ALTER is not done");
    }
    Ok(())
}

/// Returns the number of the mutation that it has started, if any.
fn alter(
    scope: &Scope,
    table: &Arc<Table>,
    commands: &[DefineCommand],
    order: Order,
    cancelled: Cancelled,
) -> Result<Option<u64>> {
    let before = table.definition()?;
    let mut editor = Editor::new(before);
    commands.iter().try_for_each(|command| editor.apply(command))?;
    Handle::current().block_on(super::views::check(scope, table, &mut editor, commands))?;
    let mut touched = CreateTable::named(before.name.clone());
    let was = |name, data_type, codec| {
        before.columns.iter().any(|old| (&old.name, &old.data_type, &old.codec) == (name, data_type, codec))
    };
    touched.columns =
        editor.create.columns.iter().filter(|it| !was(&it.name, &it.data_type, &it.codec)).cloned().collect();
    check_types(&touched, &scope.settings)?;

    let (origin, node) = (table.place.as_ref().map_or(&table.id, |place| &place.origin), &scope.engine.node);
    let (after, defaults, blueprint) = Definition::restore(origin.clone(), editor.create.clone(), node)?.into_parts();
    let descents = editor.descents()?;
    if after == *before && descents.iter().enumerate().all(|(at, it)| matches!(it, Descent::Kept(from) if *from == at))
    {
        return Ok(None);
    }
    let begin_switch = || {
        let switch = scope.engine.catalog.begin_switch(&scope.session, table, &after, &defaults);
        Handle::current().block_on(scope.interruptible(switch))
    };
    let context = node.context(&origin.database)?;
    table.storage()?.alter(
        blueprint,
        Change {
            before: Defined::new(origin, before, &context),
            after: Defined::new(origin, &after, &context),
            descents,
            commands: commands.iter().map(|command| format!("({command})")).collect(),
            order,
            cancelled,
            begin_switch: &begin_switch,
        },
    )
}
