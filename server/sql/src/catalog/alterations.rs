//! Lists a table under its next definition. Statements that have the table already go on under the one before.

use std::sync::Arc;

use rafthouse_types::{Result, error};

use super::changes::Turn;
use super::table::Opened;
use super::views::check_listable;
use super::{Catalog, Defaults, Table, list};
use crate::parser::CreateTable;
use crate::session::Session;
use crate::storage::Storage;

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
