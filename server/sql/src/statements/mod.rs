//! Carries out statements.

mod alter;
mod blocks;
mod cluster;
mod conversion;
mod create;
mod ddl;
mod ingest;
mod insert;
mod materialized;
mod processes;
mod session;
mod show;
mod sinks;
mod upkeep;

use std::sync::Arc;

use rafthouse_types::{Result, bail};

pub use self::alter::order;
pub use self::cluster::QueuedDdl;
pub use self::conversion::Conversion;
pub use self::ddl::to_the_end;
pub use self::insert::{Body, read_insert};
use crate::parser::{Insert, InsertTarget, Statement, TableKind};
use crate::query::{self, Rows};
use crate::scope::Scope;

/// Whether a read-only request must refuse the statement.
pub fn writes(statement: &Statement) -> bool {
    !matches!(
        statement,
        Statement::Select(_)
            | Statement::Set(_)
            | Statement::Use(_)
            | Statement::ShowProcesslist
            | Statement::Show(_)
            | Statement::ShowCreateDatabase(_)
            | Statement::ShowCreateTable(..)
            | Statement::Describe(_)
            | Statement::Check(_)
            | Statement::ExistsDatabase(_)
            | Statement::ExistsTable(..)
            | Statement::Explain(..)
    )
}

/// Whether all that the statement changes is its session's own.
fn is_about_temporary_tables(scope: &Scope, statement: &Statement) -> bool {
    let is_temporary = |name| scope.temporary_table(name).is_some();
    match statement {
        Statement::CreateTable(create) => create.temporary,
        Statement::Insert(Insert { target: InsertTarget::Table(name), .. }) => is_temporary(name),
        Statement::Truncate(truncate) => truncate.cluster.is_none() && is_temporary(&truncate.name),
        Statement::DropTable(drop) if drop.cluster.is_none() => match drop.kind {
            TableKind::Temporary => true,
            // The second mention of a name would be a table of the catalog.
            TableKind::Any => matches!(&drop.names[..], [name] if is_temporary(name)),
            TableKind::View => false,
        },
        _ => false,
    }
}

/// Returns the rows to print, if the statement prints any.
pub async fn execute(scope: &Arc<Scope>, statement: Statement, body: Body) -> Result<Option<Rows>> {
    let readonly = scope.settings.readonly;
    if readonly != 0 && writes(&statement) && !(readonly != 1 && is_about_temporary_tables(scope, &statement)) {
        bail!(READONLY, "Cannot write in read-only mode: the setting readonly is {readonly}");
    }
    match statement {
        Statement::Select(select) => query::select(scope, select).await.map(Some),
        Statement::Insert(insert) => insert::execute(scope, insert, body).await.map(|()| None),
        // Boxed, so that the size of its future is no cost to an insert.
        rare => Box::pin(execute_rare(scope, rare)).await,
    }
}

async fn execute_rare(scope: &Arc<Scope>, statement: Statement) -> Result<Option<Rows>> {
    match statement {
        Statement::Select(_) | Statement::Insert(_) => unreachable!("these are not rare"),
        Statement::CreateDatabase(create) => ddl::create_database(scope, create).await,
        Statement::CreateTable(create) => create::execute(scope, *create).await,
        Statement::DropDatabase(drop) => ddl::drop_database(scope, drop).await,
        Statement::DropTable(drop) => ddl::drop_tables(scope, drop).await,
        Statement::RenameDatabase(rename) => ddl::rename_database(scope, rename).await,
        Statement::RenameTables(rename) => ddl::rename_tables(scope, rename).await,
        Statement::Alter(statement) => alter::execute(scope, statement).await,
        Statement::Delete(delete) => alter::delete(scope, delete).await,
        Statement::Check(check) => upkeep::check(scope, check).await.map(Some),
        Statement::DetachTable(detach) => upkeep::detach(scope, detach).await,
        Statement::AttachTable(attach) => upkeep::attach(scope, attach).await,
        Statement::SwitchMerges(switch) => upkeep::switch_merges(scope, switch).await,
        Statement::Truncate(truncate) => ddl::truncate(scope, truncate).await,
        Statement::Optimize(optimize) => ddl::optimize(scope, optimize).await,
        Statement::SyncReplica(sync) => ddl::sync_replica(scope, sync).await,
        Statement::Cluster(change) => cluster::change(scope, change).await.map(|()| None),
        Statement::Set(assignments) => session::set(scope, assignments).map(|()| None),
        Statement::Use(database) => session::use_database(scope, &database).map(|()| None),
        // An insert has reached its shards when it is acknowledged.
        Statement::FlushDistributed(name) => match scope.table(&name)?.storage()?.distributed() {
            Some(_) => Ok(None),
            None => bail!(BAD_ARGUMENTS, "Table {name} is not Distributed"),
        },
        // The log is in memory, and always up to date.
        Statement::FlushLogs => Ok(None),
        Statement::KillQuery(condition, mode) => processes::kill(scope, &condition, mode).await.map(Some),
        Statement::KillMutation(condition, mode) => alter::kill(scope, &condition, mode).await.map(Some),
        Statement::ShowProcesslist => processes::show(scope).map(Some),
        Statement::Show(show) => show::list(scope, *show).await.map(Some),
        Statement::ShowCreateDatabase(name) => show::create_database(scope, &name).map(Some),
        Statement::ShowCreateTable(kind, name) => show::create_table(scope, kind, &name).map(Some),
        Statement::Describe(described) => show::describe(scope, described).await.map(Some),
        Statement::ExistsDatabase(name) => show::flag(scope.engine.catalog.has_database(&name)).map(Some),
        Statement::ExistsTable(kind, name) => show::exists(scope, kind, &name).map(Some),
        Statement::Explain(kind, query) => show::explain(scope, kind, query).await.map(Some),
    }
}
