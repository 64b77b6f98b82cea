//! The commands that change a table's rows, and KILL MUTATION.

use std::sync::Arc;

use rafthouse_mergetree::Selection;
use rafthouse_replication::{Awaited, Order};
use rafthouse_types::{DataType, Result, bail};

use super::editor::check_not_in_key;
use super::shared::check_same_everywhere;
use super::{cancellable, lock};
use crate::catalog::{Table, columns_under};
use crate::listing::{Listing, column, rows_where};
use crate::parser::{Expr, KillMode, Mutate, MutateCommand, Partition, TableName, unsupported};
use crate::query::{self, Rows};
use crate::scope::Scope;
use crate::storage::{Defined, Storage, prepare_mutation};
use crate::system::mutations::{MutationRow, mutation_columns, mutation_rows};

pub async fn execute(
    scope: &Arc<Scope>,
    name: &TableName,
    mut commands: Vec<MutateCommand>,
    order: Order,
) -> Result<()> {
    let (table, guard) = lock(scope, name).await?;
    commands.iter_mut().try_for_each(|command| resolve(scope, &table, command))?;
    let storage = table.storage()?.clone();
    let expressions = Vec::from_iter(commands.iter().flat_map(expressions));
    if storage.replica().is_some() && !scope.settings.allow_nondeterministic_mutations {
        expressions.iter().copied().try_for_each(check_same_everywhere)?;
    }
    // A subquery may read this table, and sees it as the statements before have left it.
    if expressions.into_iter().any(has_subquery) {
        if let Some(tree) = storage.local_tree() {
            cancellable(scope, move |cancelled| tree.finish_mutations(u64::MAX, cancelled)).await?;
        } else if let Some(replica) = storage.replica() {
            scope.interruptible(replica.settle(&Selection::All, order.patience)).await?;
        }
    }
    let (own, target) = (scope.clone(), table.clone());
    let mutation = query::spawn(scope, async move {
        let tables = (&own as _, query::options_of(&own.settings));
        prepare_mutation(target.definition()?, target.defaults()?, &commands, tables, &own.context)
    });
    let (mutation, defined) = (mutation.await?, Defined::new(&table.id, table.definition()?, scope.table_context()));
    let (number, id) = if let Some((replica, tree)) = storage.replica().zip(storage.tree()) {
        let _guard = guard;
        let number =
            scope.interruptible(replica.mutate(mutation, tree.table.schema().revision().number, &order)).await?;
        (number, format!("Mutation {number:010}"))
    } else {
        let start = move || {
            let _guard = guard;
            table.storage()?.mutate(mutation, &defined)
        };
        let Some(number) = scope.blocking(start).await? else { return Ok(()) };
        (number, format!("mutation_{number}.txt"))
    };
    await_mutation(scope, &storage, number, &order)
        .await
        .map_err(|cause| cause.context(format_args!("{id} has started")))
}

pub async fn await_mutation(scope: &Arc<Scope>, storage: &Arc<dyn Storage>, number: u64, order: &Order) -> Result<()> {
    match (storage.replica(), storage.local_tree()) {
        (Some(replica), _) => scope.interruptible(replica.await_mutation(number, order)).await,
        (None, Some(tree)) if order.awaited != Awaited::Nobody => {
            scope.interruptible(cancellable(scope, move |cancelled| tree.await_mutation(number, cancelled))).await
        }
        _ => Ok(()),
    }
}

/// Names the command's partition by its id, and refuses to clear a key.
fn resolve(scope: &Scope, table: &Table, command: &mut MutateCommand) -> Result<()> {
    let (storage, create) = (table.storage()?, table.definition()?);
    if command.partition.is_some() {
        let tree = storage.tree();
        let tree = tree.ok_or_else(|| unsupported(&format!("For the engine {}, IN PARTITION", storage.engine())))?;
        command.partition = tree.partition_id(command.partition.as_ref(), &scope.context)?.map(Partition::Id);
    }
    let Mutate::ClearColumn { name, .. } = &command.action else { return Ok(()) };
    columns_under(&create.columns, name).into_iter().try_for_each(|column| check_not_in_key(create, column, "CLEAR"))
}

fn expressions(command: &MutateCommand) -> Vec<&Expr> {
    match &command.action {
        Mutate::Update { assignments, condition } => assignments.iter().map(|(_, it)| it).chain([condition]).collect(),
        Mutate::Delete(condition) => vec![condition],
        _ => Vec::new(),
    }
}

fn has_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::Subquery(_)) || expr.children().any(has_subquery)
}

pub async fn kill(scope: &Arc<Scope>, condition: &Expr, mode: KillMode) -> Result<Rows> {
    let chosen = rows_where(mutation_rows(scope), &mutation_columns(), condition, &scope.context)?;
    if chosen.is_empty() && mode != KillMode::Test && scope.settings.kill_throw_if_noop {
        bail!(NOTHING_TO_KILL, "No mutation to kill");
    }
    for row in chosen.iter().filter(|_| mode != KillMode::Test) {
        let number = row.mutation.status.number;
        if let Some(replica) = row.storage.replica() {
            scope.interruptible(replica.kill_mutation(number, scope.settings.receive_timeout)).await?;
        } else if let Some(tree) = row.storage.local_tree() {
            scope.blocking(move || tree.kill_mutation(number)).await?;
        }
    }
    let status = if mode == KillMode::Test { "unknown_status" } else { "waiting" };
    let rows: Vec<_> = chosen.into_iter().map(|row| (status, row)).collect();
    let columns = [
        column("kill_status", DataType::String, |(status, _): &(&str, MutationRow)| (*status).into()),
        column("database", DataType::String, |(_, row)| row.table.database.as_str().into()),
        column("table", DataType::String, |(_, row)| row.table.table.as_str().into()),
        column("mutation_id", DataType::String, |(_, row)| row.mutation.id.as_str().into()),
        column("command", DataType::String, |(_, row)| row.command().into()),
    ];
    Listing::of(&rows, &columns).map(Rows::from)
}
