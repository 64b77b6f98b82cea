//! CREATE TABLE, VIEW and MATERIALIZED VIEW in all their forms.
//!
//! What a statement takes from another table or from a query is worked out first, and only here: ON CLUSTER, every
//! node gets a definition that stands alone, and so does a node that joins years later.

use std::sync::Arc;

use rafthouse_replication::DdlAction;
use rafthouse_types::{DataType, Result, bail};

use super::cluster::{submit, table_object};
use super::ddl::here;
use super::insert::insert_select;
use super::materialized;
use super::show::defined_table;
use crate::catalog::{Definition, TableId, is_built_in};
use crate::parser::{
    ColumnDefinition, CreateMode, CreateTable, Select, TableKind, TableName, TableSource, unsupported,
};
use crate::query::{self, Rows};
use crate::scope::Scope;
use crate::settings::Settings;
use crate::storage::{self, has_parts};

pub async fn execute(scope: &Arc<Scope>, mut create: CreateTable) -> Result<Option<Rows>> {
    if create.temporary {
        return temporary(scope, create).await.map(|()| None);
    }
    let (id, mode, cluster) = (scope.resolve(&create.name), create.mode, create.cluster.take());
    let (node, catalog) = (&scope.engine.node, &scope.engine.catalog);
    if cluster.is_none() && !catalog.is_wanted(&id, mode)? {
        return Ok(None);
    }
    if scope.session.queued().is_none() {
        crate::shards::complete_definition(scope, &id, &mut create).await?;
    }
    let rows = resolve_source(scope, &mut create).await?;
    let populates = create.materialized().is_some_and(|view| view.populate);
    // The node that queued the statement has checked and chosen for all.
    if scope.session.queued().is_none() {
        check_types(&create, &scope.settings)?;
        storage::choose_path(&id, &mut create, &catalog.stored_tables(), node.macros())?;
    }
    if let Some(cluster) = cluster {
        if rows.is_some() {
            return Err(unsupported("CREATE TABLE ... ON CLUSTER ... AS SELECT without EMPTY"));
        }
        if populates {
            return Err(unsupported("POPULATE with ON CLUSTER"));
        }
        storage::expand_uuid(&mut create);
        // A definition that no host would accept never enters the queue. Each host expands the macros for itself.
        Definition::new(id.clone(), create.clone(), node)?;
        create.name = id.to_name();
        let action = if mode.replaces() { DdlAction::Replace } else { DdlAction::Create };
        return submit(scope, &cluster, &create, action, table_object(&id)).await;
    }
    if let Some(view) = create.materialized() {
        materialized::check_shared(scope, &id, view, catalog.table(&id).is_err())?;
    }
    let new = Definition::new(id, create, node)?;
    let new = if scope.session.queued().is_some() { new.of_queue() } else { new };
    if rows.is_none() && !populates {
        let queued = scope.session.queued();
        return here(scope, |catalog| catalog.create_table(new, mode, queued)).await.map(|()| None);
    }
    let draft = here(scope, |catalog| catalog.begin_create(new)).await?;
    match rows {
        Some(rows) => insert_select(scope, scope.hold(draft.lease()), rows).await?,
        None => materialized::populate(scope, &draft).await?,
    }
    here(scope, |catalog| catalog.finish_create(draft, mode)).await.map(|()| None)
}

async fn temporary(scope: &Arc<Scope>, mut create: CreateTable) -> Result<()> {
    let (name, mode) = (create.name.table.clone(), create.mode);
    if create.name.database.is_some() {
        bail!(BAD_DATABASE_FOR_TEMPORARY_TABLE, "A temporary table is in no database, so {name} cannot name one");
    }
    if create.cluster.is_some() {
        bail!(INCORRECT_QUERY, "A temporary table cannot be created ON CLUSTER");
    }
    match (scope.temporary_table(&create.name), mode) {
        (Some(_), CreateMode::Create) => bail!(TABLE_ALREADY_EXISTS, "Temporary table {name} already exists"),
        (Some(_), CreateMode::IfNotExists) => return Ok(()),
        (None, CreateMode::Replace) => bail!(UNKNOWN_TABLE, "Temporary table {name} does not exist"),
        _ => {}
    }
    crate::shards::complete_definition(scope, &TableId::new("", &name), &mut create).await?;
    let rows = resolve_source(scope, &mut create).await?;
    check_types(&create, &scope.settings)?;
    let table = Definition::new(TableId::new("", name), create, &scope.engine.node)?.into_temporary()?;
    if let Some(rows) = rows {
        insert_select(scope, table.clone(), rows).await?;
    }
    scope.session.add_table(table);
    Ok(())
}

/// Refuses the types and codecs that ClickHouse takes for mistakes, unless a setting allows them.
pub(super) fn check_types(create: &CreateTable, settings: &Settings) -> Result<()> {
    let is_narrow = |data_type: &DataType| match data_type.non_nullable() {
        DataType::FixedString(length) => *length <= 8,
        other => {
            other.is_number()
                || matches!(
                    other,
                    DataType::Bool | DataType::Date | DataType::Date32 | DataType::DateTime(_) | DataType::Ipv4
                )
        }
    };
    let declared = create.columns.iter().filter(|_| create.has_engine());
    for data_type in declared.filter_map(|column| column.data_type.as_ref()) {
        let needs = |setting| format!("A column of the type {data_type} needs the setting {setting}");
        if !settings.allow_suspicious_low_cardinality_types
            && data_type.contains(&|it| it.is_low_cardinality() && is_narrow(it))
        {
            bail!(SUSPICIOUS_TYPE_FOR_LOW_CARDINALITY, "{}", needs("allow_suspicious_low_cardinality_types"));
        }
        if !settings.allow_suspicious_fixed_string_types
            && data_type.contains(&|it| matches!(it, DataType::FixedString(257..)))
        {
            bail!(ILLEGAL_COLUMN, "{}", needs("allow_suspicious_fixed_string_types"));
        }
    }
    for column in create.columns.iter().filter(|_| !settings.allow_suspicious_codecs) {
        column.codec.iter().try_for_each(|codec| codec.check_sensible(column.data_type.as_ref()))?;
    }
    Ok(())
}

/// Writes into the statement what follows from its `AS`. Returns the query that gives the table's first rows.
async fn resolve_source(scope: &Arc<Scope>, create: &mut CreateTable) -> Result<Option<Box<Select>>> {
    storage::resolve_merge(scope, create)?;
    match create.source.take() {
        view @ Some(TableSource::Materialized(_)) => {
            create.source = view;
            materialized::define(scope, &scope.resolve(&create.name), create).await.map(|()| None)
        }
        None if create.columns.is_empty() => bail!(INCORRECT_QUERY, "A table needs a list of columns, or AS"),
        None => Ok(None),
        Some(TableSource::Table(name)) => copy_definition(scope, &name, create).map(|()| None),
        Some(TableSource::Query { query, empty }) => {
            if create.columns.is_empty() {
                create.columns = columns_of(scope, &query).await?;
            }
            Ok((!empty).then_some(query))
        }
        Some(TableSource::View { mut query, names }) => {
            materialized::qualify(scope, &mut query);
            if create.columns.is_empty() {
                create.columns = columns_of(scope, &query).await?;
            }
            let (named, found) = (names.len(), create.columns.len());
            if named != 0 && named != found {
                bail!(BAD_ARGUMENTS, "The view's list has {named} names, and its query {found} columns");
            }
            create.columns.iter_mut().zip(&names).for_each(|(column, name)| column.name.clone_from(name));
            create.source = Some(TableSource::View { query, names });
            Ok(None)
        }
    }
}

async fn columns_of(scope: &Arc<Scope>, query: &Select) -> Result<Vec<ColumnDefinition>> {
    Ok(query::describe(scope, Box::new(query.clone())).await?.into_iter().map(Into::into).collect())
}

/// `AS table`: its columns, and whichever of its clauses the statement lacks and the new engine takes.
fn copy_definition(scope: &Scope, name: &TableName, create: &mut CreateTable) -> Result<()> {
    let table = defined_table(scope, TableKind::Any, name)?;
    if !table.definition()?.has_engine() {
        bail!(INCORRECT_QUERY, "A table cannot be created AS {}, which is a view", table.id);
    }
    let model = table.definition()?.clone();
    create.columns = model.columns;
    create.comment = create.comment.take().or(model.comment);
    if create.engine.is_none() && !create.temporary {
        if is_built_in(&table.id.database) {
            bail!(UNKNOWN_TABLE, "A table AS the system table {} needs an ENGINE", table.id);
        }
        create.engine = model.engine;
        // The copy gets a path of its own, as the model did.
        if storage::has_default_path(&table, scope.engine.node.macros()) {
            create.engine.iter_mut().for_each(|engine| _ = engine.arguments.drain(..2));
        }
    }
    if storage::engine_name(create).is_some_and(has_parts) {
        create.partition_by = create.partition_by.take().or(model.partition_by);
        create.primary_key = create.primary_key.take().or(model.primary_key);
        create.order_by = create.order_by.take().or(model.order_by);
        create.sample_by = create.sample_by.take().or(model.sample_by);
        create.indexes = model.indexes;
        if create.ttl.is_empty() {
            create.ttl = model.ttl;
        }
        let own = std::mem::replace(&mut create.settings, model.settings);
        create.settings.retain(|copied| own.iter().all(|setting| setting.name != copied.name));
        create.settings.extend(own);
    } else {
        create.columns.iter_mut().for_each(|column| column.ttl = None);
    }
    Ok(())
}
