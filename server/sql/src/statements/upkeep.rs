//! CHECK TABLE, DETACH TABLE, ATTACH TABLE, and the switch of merges.

use std::sync::Arc;

use rafthouse_mergetree::{Cancelled, PartName, Selection};
use rafthouse_replication::DdlAction;
use rafthouse_types::{DataType, Result};

use super::alter::{cancellable, select, tree_of};
use super::cluster::{database_object, submit, table_object};
use super::ddl::{here, qualify};
use crate::catalog::SYSTEM_DATABASE;
use crate::listing::{Listing, column, text_or_empty};
use crate::parser::{AttachTable, Check, Chore, DetachTable, Parts, SwitchMerges, unsupported};
use crate::query::Rows;
use crate::scope::Scope;

pub async fn check(scope: &Arc<Scope>, Check { table, parts }: Check) -> Result<Rows> {
    let table = scope.table(&table)?;
    let (tree, parts) = match (table.storage()?.checked(), &parts) {
        (Some(tree), Parts::All) => (tree.table.clone(), Selection::All),
        _ => (tree_of(&table)?.table.clone(), select(scope, &table, &parts)?),
    };
    let work = move |cancelled: Cancelled| tree.check(&parts, cancelled);
    let verdicts = cancellable(scope, work).await?;
    if scope.settings.check_query_single_value_result {
        let is_passed = verdicts.iter().all(|(_, fault)| fault.is_none());
        let columns = [column("result", DataType::UInt8, |is_passed: &bool| (*is_passed).into())];
        return Listing::of(&[is_passed], &columns).map(Rows::from);
    }
    let columns = [
        column("part_path", DataType::String, |(name, _): &(PartName, Option<String>)| name.to_string().into()),
        column("is_passed", DataType::UInt8, |(_, fault)| fault.is_none().into()),
        column("message", DataType::String, |(_, fault)| text_or_empty(fault.as_ref())),
    ];
    Listing::of(&verdicts, &columns).map(Rows::from)
}

pub async fn detach(scope: &Scope, mut detach: DetachTable) -> Result<Option<Rows>> {
    if scope.temporary_table(&detach.name).is_some() {
        return Err(unsupported("DETACH of a temporary table"));
    }
    let id = qualify(scope, &mut detach.name);
    if let Some(cluster) = detach.cluster.take() {
        return submit(scope, &cluster, &detach, DdlAction::Other, table_object(&id)).await;
    }
    let DetachTable { kind, if_exists, permanently, .. } = detach;
    here(scope, |catalog| async move { catalog.detach_table(&id, kind, if_exists, permanently).await }).await?;
    Ok(None)
}

pub async fn attach(scope: &Scope, mut attach: AttachTable) -> Result<Option<Rows>> {
    let id = qualify(scope, &mut attach.name);
    if let Some(cluster) = attach.cluster.take() {
        return submit(scope, &cluster, &attach, DdlAction::Other, table_object(&id)).await;
    }
    here(scope, |catalog| async move { catalog.attach_table(&id, attach.if_not_exists).await }).await.map(|()| None)
}

/// A table without merges has none to stop.
pub async fn switch_merges(scope: &Scope, mut switch: SwitchMerges) -> Result<Option<Rows>> {
    if let Some(cluster) = switch.cluster.take() {
        let id = switch.table.as_mut().map(|name| qualify(scope, name));
        let object = id.map_or_else(|| database_object(SYSTEM_DATABASE), |id| table_object(&id));
        return submit(scope, &cluster, &switch, DdlAction::Other, object).await;
    }
    let tables = match &switch.table {
        Some(name) => vec![scope.table(name)?],
        None => scope.engine.catalog.tables(),
    };
    tables.iter().filter_map(|table| tree_of(table).ok()).for_each(|tree| match switch.chore {
        Chore::Merges => tree.table.pause_merges(switch.stops),
        Chore::TtlMerges => tree.table.pause_ttl_merges(switch.stops),
        Chore::Moves => tree.table.pause_moves(switch.stops),
    });
    Ok(None)
}
