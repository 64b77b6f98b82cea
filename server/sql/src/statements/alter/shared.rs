//! What ALTER does otherwise on a replicated table, which other nodes change at the same time.

use std::sync::Arc;

use rafthouse_functions::{canonical_name, is_deterministic};
use rafthouse_replication::{Awaited, Order, Queued, Replica};
use rafthouse_types::{Code, Result, bail};

use crate::parser::{
    AlterCommand, DefineCommand, Expr, Mutate, MutateCommand, PartitionAction, TableName, unsupported,
};
use crate::scope::Scope;
use crate::storage::OWN_SETTINGS;

/// These are not deterministic, and yet give the same on every replica: a mutation keeps its statement's time and names.
const SAME_EVERYWHERE: [&str; 10] = [
    "now",
    "now64",
    "UTCTimestamp",
    "today",
    "yesterday",
    "currentDatabase",
    "timezone",
    "isConstant",
    "sleep",
    "sleepEachRow",
];

/// `step` tells apart the statement's transactions, and `sync` the setting that says whom to wait for.
pub fn order(scope: &Scope, step: usize, sync: u64) -> Order {
    Order {
        queued: scope.session.queued().map(|number| Queued { number, step: step as u32 }),
        awaited: [Awaited::Nobody, Awaited::Own, Awaited::All][sync.min(2) as usize],
        patience: scope.settings.receive_timeout,
    }
}

pub fn replica_of(scope: &Scope, name: &TableName) -> Option<Arc<Replica>> {
    scope.table(name).ok()?.storage().ok()?.replica().cloned()
}

/// Whether a command is about one replica, so that ON CLUSTER each runs it.
pub fn is_own(command: &AlterCommand) -> bool {
    let is_own = |name: &String| OWN_SETTINGS.contains(&name.as_str());
    match command {
        AlterCommand::Define(DefineCommand::ModifySettings(settings)) => settings.iter().all(|it| is_own(&it.name)),
        AlterCommand::Define(DefineCommand::ResetSettings(names)) => names.iter().all(is_own),
        AlterCommand::Partition(command) => matches!(
            command.action,
            PartitionAction::DropDetached
                | PartitionAction::Relocate(_)
                | PartitionAction::Freeze(_)
                | PartitionAction::Unfreeze(_)
        ),
        _ => false,
    }
}

/// Refuses what must not run twice, as an unreplicated table's share of the DDL queue does after a crash.
pub fn check_queueable(scope: &Scope, name: &TableName, commands: &[AlterCommand]) -> Result<()> {
    if scope.table(name).is_err() || replica_of(scope, name).is_some() {
        return Ok(());
    }
    commands.iter().try_for_each(|command| match command {
        AlterCommand::Mutate(MutateCommand { action: Mutate::MaterializeTtl, .. }) => Ok(()),
        AlterCommand::Mutate(_) => Err(unsupported("A mutation of an unreplicated table ON CLUSTER")),
        AlterCommand::Partition(command) if matches!(command.action, PartitionAction::AttachFrom(_)) => {
            Err(unsupported("ATTACH PARTITION FROM ... ON CLUSTER on an unreplicated table"))
        }
        _ => Ok(()),
    })
}

/// Runs an attempt against the table's definition, and again for as long as another replica's ALTER comes first.
pub async fn persevere<F: Future<Output = Result<()>>>(attempt: impl Fn() -> F) -> Result<()> {
    loop {
        match attempt().await {
            Err(cause) if cause.code == Code::CANNOT_ASSIGN_ALTER => {}
            outcome => return outcome,
        }
    }
}

/// A subquery runs once, in the statement, so it may hold anything.
pub fn check_same_everywhere(expr: &Expr) -> Result<()> {
    match expr {
        Expr::Function(call)
            if !is_deterministic(&call.name)
                && !canonical_name(&call.name).is_some_and(|name| SAME_EVERYWHERE.contains(&&*name)) =>
        {
            bail!(
                BAD_ARGUMENTS,
                "Each replica would compute its own {expr}. With allow_nondeterministic_mutations, they all end with the \
                 values of the first"
            )
        }
        _ => expr.children().try_for_each(check_same_everywhere),
    }
}
