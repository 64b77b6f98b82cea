//! Lists a table under its next definition. Statements that have the table already go on under the one before.
//!
//! A replica adopts a definition by itself, at any time. Look-ups see that at once, and the listing follows.

use std::sync::Arc;

use rafthouse_types::{Result, error};

use super::changes::Turn;
use super::table::Opened;
use super::views::check_listable;
use super::{Catalog, Defaults, Definition, Table, list, parse_definition};
use crate::parser::CreateTable;
use crate::session::Session;
use crate::storage::{Blueprint, Storage};

/// The last step of an ALTER.
pub struct Switch<'a> {
    listing: Listing<'a>,
    /// Under the name that it has now.
    table: Arc<Table>,
    create: CreateTable,
    defaults: Arc<Defaults>,
}

enum Listing<'a> {
    Catalog { catalog: &'a Catalog, _turn: Turn<'a> },
    Session(&'a Session),
}

impl Catalog {
    /// Takes the turn, unless the table is one of `session`'s.
    pub async fn begin_switch<'a>(
        &'a self,
        session: &'a Session,
        table: &Arc<Table>,
        create: &CreateTable,
        defaults: &Arc<Defaults>,
    ) -> Result<Switch<'a>> {
        let (listing, listed) = if table.id.is_temporary() {
            (Listing::Session(session), session.tables())
        } else {
            (Listing::Catalog { catalog: self, _turn: self.begin_change(false).await? }, self.tables())
        };
        let found = listed.into_iter().find(|listed| listed.is(table));
        let table = found.ok_or_else(|| error!(TABLE_IS_DROPPED, "Table {} was dropped or replaced", table.id))?;
        let create = CreateTable { name: table.id.to_name(), ..create.clone() };
        if create.materialized() != table.definition()?.materialized() {
            check_listable(&self.databases.read(), &table.imagined(create.clone(), defaults.clone(), Vec::new()))?;
        }
        Ok(Switch { listing, table, create, defaults: defaults.clone() })
    }

    /// A listed table under the definition that it has now.
    pub(super) fn current(&self, listed: &Arc<Table>) -> Arc<Table> {
        let adopted = self.adopted(listed).inspect_err(|cause| tracing::error!(%cause, "cannot follow an ALTER"));
        adopted.ok().flatten().unwrap_or_else(|| listed.clone())
    }

    /// `None` unless the table's replica has adopted a later definition.
    fn adopted(&self, listed: &Table) -> Result<Option<Arc<Table>>> {
        let shared = listed.storage().ok().and_then(|storage| storage.replica().zip(storage.tree()));
        let Some(((replica, tree), place)) = shared.zip(listed.place.as_ref()) else { return Ok(None) };
        let latest = replica.storage();
        if Arc::ptr_eq(&latest, &tree.table) {
            return Ok(None);
        }
        let create =
            CreateTable { name: listed.id.to_name(), ..parse_definition(&latest.schema().revision().definition)? };
        let (create, defaults, blueprint) = Definition::restore(place.origin.clone(), create, &self.node)?.into_parts();
        let Blueprint::MergeTree(blueprint) = blueprint else { unreachable!("ALTER keeps the engine") };
        Ok(Some(listed.altered(create, Opened { storage: blueprint.adopted(latest, replica.clone()), defaults })))
    }

    /// Lists replicated tables under the definitions that they adopt, and writes their metadata files.
    pub async fn follow_replicas(self: Arc<Self>) {
        loop {
            if let Err(cause) = self.list_adopted().await {
                tracing::warn!(%cause, "an ALTER is in a part log, and not in the table's metadata file");
            }
            self.node.cluster.adoption().await;
        }
    }

    async fn list_adopted(&self) -> Result<()> {
        let (_turn, mut outcome) = (self.begin_change(false).await?, Ok(()));
        let listed = Vec::from_iter(self.databases.read().values().flat_map(|it| it.tables.values()).cloned());
        for listed in listed {
            let Ok(Some(table)) = self.adopted(&listed) else { continue };
            list(&mut self.databases.write(), table.clone());
            let stored =
                self.on_disk(move |store| table.stored().and_then(|(at, sql)| store.redefine(&table.id, at, &sql)));
            outcome = outcome.and(stored.await);
        }
        outcome
    }
}

impl Switch<'_> {
    /// Writes the table's metadata file. Blocks.
    pub fn store(&self) -> Result<()> {
        let Listing::Catalog { catalog, .. } = &self.listing else { return Ok(()) };
        catalog.store.redefine(&self.table.id, self.table.stored()?.0, &self.create.to_string())
    }

    pub fn list(&self, storage: Arc<dyn Storage>) {
        let table = self.table.altered(self.create.clone(), Opened { storage, defaults: self.defaults.clone() });
        match &self.listing {
            Listing::Catalog { catalog, .. } => list(&mut catalog.databases.write(), table),
            Listing::Session(session) => session.add_table(table),
        }
    }
}
