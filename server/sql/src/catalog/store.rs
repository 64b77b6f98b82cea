//! The catalog's files.
//!
//! ```text
//! metadata/<database>.sql          CREATE DATABASE
//! metadata/<database>/<table>.sql  the table's place, and CREATE TABLE or CREATE VIEW
//! metadata/<database>/<table>.detached  beside that, while the table is detached permanently
//! metadata/<place>.pending         the same, while the table is being created or dropped
//! metadata/rewrite.journal         a change to several of these files, until all have it
//! metadata/queue.applied           the number of the last ON CLUSTER statement that made such a change
//! data/<place>/                    the engine's files, on each disk
//! ```
//!
//! A table exists exactly while its `.sql` file does. One rename to or from `.pending` decides a CREATE or a DROP, so
//! after a crash every `.pending` file names remains to remove, on disk and in the keeper. Writing the journal decides
//! a RENAME, an EXCHANGE or a REPLACE.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rafthouse_common::codec::Format;
use rafthouse_common::durable;
use rafthouse_mergetree::escape_file_name;
use rafthouse_types::{Result, bail, error};

use super::TableId;
use super::place::{Place, unescape};

const HEADER: &str = "-- rafthouse metadata version ";
const VERSION: u32 = 1;
const PLACE: &str = "-- data in ";
const DATA: &str = "data";
const DEFINED: &str = ".sql";
const PENDING: &str = ".pending";
const DETACHED: &str = ".detached";
const JOURNAL: &str = "rewrite.journal";
const APPLIED: &str = "queue.applied";
const JOURNAL_FORMAT: Format = Format { name: "the catalog's journal", version: 1 };

#[derive(Clone)]
pub struct Store {
    metadata: PathBuf,
    data: PathBuf,
    /// The same on the other disks.
    other_data: Vec<PathBuf>,
}

/// A table's file as found at start-up.
pub struct Stored {
    pub id: TableId,
    /// Unknown if the file cannot be read.
    pub place: Option<Place>,
    pub sql: Result<String>,
}

impl Stored {
    fn read(id: TableId, path: &Path) -> Self {
        let read = read_table_file(path);
        let place = read.as_ref().ok().map(|(place, _)| place.clone());
        Self { id, place, sql: read.map(|(_, sql)| sql) }
    }
}

#[derive(Default)]
pub struct Contents {
    /// Names with their SQL.
    pub databases: Vec<(String, String)>,
    pub tables: Vec<Stored>,
    /// Those of `tables` that are not to be opened.
    pub detached: Vec<TableId>,
    pub pending: Vec<(Place, Result<String>)>,
    pub applied: Option<u64>,
}

/// Files to write or remove all at once, by their paths under `metadata`. The last word on a file counts.
#[derive(Default)]
pub struct Rewrite(BTreeMap<String, Option<String>>);

impl Rewrite {
    pub fn database(&mut self, name: &str, sql: Option<&str>) {
        self.0.insert(database_file(name), sql.map(|sql| file_text(None, sql)));
    }

    pub fn table(&mut self, id: &TableId, definition: Option<(&Place, &str)>) {
        self.0.insert(table_file(id), definition.map(|(place, sql)| file_text(Some(place), sql)));
    }

    pub fn pending(&mut self, place: &Place, sql: Option<&str>) {
        self.0.insert(pending_file(place), sql.map(|sql| file_text(Some(place), sql)));
    }

    pub fn applied(&mut self, number: u64) {
        self.0.insert(APPLIED.into(), Some(file_text(None, &number.to_string())));
    }
}

impl Store {
    pub fn new(data_dir: &Path) -> Self {
        Self { metadata: data_dir.join("metadata"), data: data_dir.join(DATA), other_data: Vec::new() }
    }

    pub fn with_disks<'a>(self, roots: impl Iterator<Item = &'a Path>) -> Self {
        Self { other_data: roots.map(|root| root.join(DATA)).collect(), ..self }
    }

    fn on_all_disks(&self, relative: String) -> impl Iterator<Item = PathBuf> {
        self.other_data.iter().chain([&self.data]).map(move |data| data.join(&relative))
    }

    pub fn load(&self) -> Result<Contents> {
        durable::create_dir_all(&self.metadata)?;
        self.finish_rewrite()?;
        let mut contents = Contents::default();
        for (name, path) in entries(&self.metadata)? {
            if let Some(database) = name.strip_suffix(DEFINED).and_then(unescape) {
                contents.databases.push((database, read_file(&path)?));
            } else if name == APPLIED {
                contents.applied = Some(read_file(&path)?.trim_end().parse().map_err(|_| damaged(&path))?);
            } else if path.is_dir() {
                load_tables(&name, &path, &mut contents)?;
            }
        }
        Ok(contents)
    }

    pub fn database_dir(&self, database: &str) -> PathBuf {
        self.data.join(escape_file_name(database))
    }

    pub fn table_dir(&self, place: &Place) -> PathBuf {
        self.data.join(place.to_string())
    }

    pub fn shadow_dir(&self) -> PathBuf {
        self.data.with_file_name("shadow")
    }

    pub fn read_table(&self, id: TableId) -> Stored {
        let path = self.table_metadata(&id);
        Stored::read(id, &path)
    }

    pub fn mark_detached(&self, id: &TableId, is_detached: bool) -> Result<()> {
        let path = self.metadata.join(format!("{}{DETACHED}", Place::first(id.clone())));
        if is_detached { write_file(&path, &file_text(None, "")) } else { remove_file(&path) }
    }

    pub fn table_metadata(&self, id: &TableId) -> PathBuf {
        self.metadata.join(table_file(id))
    }

    fn pending_metadata(&self, place: &Place) -> PathBuf {
        self.metadata.join(pending_file(place))
    }

    pub fn tables_metadata(&self, database: &str) -> PathBuf {
        self.metadata.join(escape_file_name(database))
    }

    pub fn create_database(&self, database: &str, sql: &str) -> Result<()> {
        write_file(&self.metadata.join(database_file(database)), &file_text(None, sql))
    }

    /// The database must have no tables left.
    pub fn drop_database(&self, database: &str) -> Result<()> {
        remove_file(&self.metadata.join(database_file(database)))?;
        // These fail, rightly, while they hold remains, or the data of a table that was moved to another database.
        let _ = fs::remove_dir(self.tables_metadata(database));
        self.on_all_disks(escape_file_name(database)).for_each(|dir| _ = fs::remove_dir(dir));
        Ok(())
    }

    /// Records that a table is being created, in the first place that is not `taken` and has no files: undoing the
    /// CREATE must delete nothing of another's. Until [`Store::finish_create`], a crash undoes all of it.
    pub fn begin_create(&self, origin: TableId, taken: &[Place], sql: &str) -> Result<Place> {
        let mut place = Place::first(origin);
        while taken.contains(&place)
            || self.pending_metadata(&place).try_exists()?
            || self.on_all_disks(place.to_string()).any(|dir| dir.exists())
        {
            place.generation += 1;
        }
        write_file(&self.pending_metadata(&place), &file_text(Some(&place), sql))?;
        Ok(place)
    }

    pub fn finish_create(&self, place: &Place, id: &TableId) -> Result<()> {
        rename_durably(&self.pending_metadata(place), &self.table_metadata(id))
    }

    pub fn redefine(&self, id: &TableId, place: &Place, sql: &str) -> Result<()> {
        write_file(&self.table_metadata(id), &file_text(Some(place), sql))
    }

    /// Decides a DROP: from here on, a crash finishes it. A table whose place is unknown leaves its data behind.
    pub fn begin_drop(&self, id: &TableId, place: Option<&Place>) -> Result<()> {
        match place {
            Some(place) => rename_durably(&self.table_metadata(id), &self.pending_metadata(place)),
            None => remove_file(&self.table_metadata(id)),
        }
    }

    /// Deletes a pending table's data, then the record of it.
    pub fn remove_pending(&self, place: &Place) -> Result<()> {
        for dir in self.on_all_disks(place.to_string()) {
            if dir.try_exists()? {
                fs::remove_dir_all(&dir)?;
                durable::sync_parent(&dir)?;
            }
        }
        remove_file(&self.pending_metadata(place))
    }

    /// Decides a rewrite. [`Store::finish_rewrite`] must succeed before any other change to the files.
    pub fn begin_rewrite(&self, rewrite: &Rewrite) -> Result<()> {
        let journal = self.metadata.join(JOURNAL);
        let written = durable::write_atomic(&journal, &JOURNAL_FORMAT.encode(&rewrite.0));
        written.or_else(|cause| remove_file(&journal).and(Err(cause.into())))
    }

    /// Carries out the journal, if there is one. It may be interrupted and run again.
    pub fn finish_rewrite(&self) -> Result<()> {
        let journal = self.metadata.join(JOURNAL);
        if !journal.try_exists()? {
            return Ok(());
        }
        let files: BTreeMap<String, Option<String>> =
            JOURNAL_FORMAT.decode(&fs::read(&journal)?).map_err(io::Error::from)?;
        for (file, text) in files {
            let path = self.metadata.join(file);
            text.map_or_else(|| remove_file(&path), |text| write_file(&path, &text))?;
        }
        remove_file(&journal)
    }
}

fn load_tables(escaped_database: &str, dir: &Path, contents: &mut Contents) -> Result<()> {
    for (name, path) in entries(dir)? {
        let named = |ending| Place::parse(&format!("{escaped_database}/{}", name.strip_suffix(ending)?));
        if let Some(own) = named(DEFINED).filter(|own| own.generation == 1) {
            contents.tables.push(Stored::read(own.origin, &path));
        } else if let Some(own) = named(DETACHED) {
            contents.detached.push(own.origin);
        } else if let Some(place) = named(PENDING) {
            contents.pending.push((place, read_table_file(&path).map(|(_, sql)| sql)));
        }
    }
    Ok(())
}

fn database_file(name: &str) -> String {
    escape_file_name(name) + DEFINED
}

fn table_file(id: &TableId) -> String {
    format!("{}{DEFINED}", Place::first(id.clone()))
}

fn pending_file(place: &Place) -> String {
    format!("{place}{PENDING}")
}

fn file_text(place: Option<&Place>, sql: &str) -> String {
    let place = place.map(|place| format!("{PLACE}{place}\n")).unwrap_or_default();
    format!("{HEADER}{VERSION}\n{place}{sql}\n")
}

fn read_table_file(path: &Path) -> Result<(Place, String)> {
    let text = read_file(path)?;
    let parts = text.strip_prefix(PLACE).and_then(|rest| rest.split_once('\n'));
    parts.and_then(|(place, sql)| Some((Place::parse(place)?, sql.into()))).ok_or_else(|| damaged(path))
}

/// What follows the line with the version.
fn read_file(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|cause| error!(CANNOT_OPEN_FILE, "{}: {cause}", path.display()))?;
    let parts = text.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n'));
    match parts.and_then(|(version, rest)| Some((version.parse::<u32>().ok()?, rest))) {
        // A file cut short could still parse, as another table.
        Some((VERSION, rest)) if rest.ends_with('\n') => Ok(rest.into()),
        Some((version, _)) if version > VERSION => bail!(
            UNKNOWN_FORMAT_VERSION,
            "{} has format version {version}, and this release reads version {VERSION}: run a newer release",
            path.display()
        ),
        _ => Err(damaged(path)),
    }
}

fn damaged(path: &Path) -> rafthouse_types::Error {
    error!(CORRUPTED_DATA, "{} is damaged", path.display())
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), durable::create_dir_all)
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    create_parent(path)?;
    Ok(durable::write_atomic(path, text.as_bytes())?)
}

/// Succeeds if the file, or its directory, is not there.
fn remove_file(path: &Path) -> Result<()> {
    let ignore_absence = |cause: io::Error| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) };
    fs::remove_file(path).or_else(ignore_absence)?;
    Ok(durable::sync_parent(path).or_else(ignore_absence)?)
}

/// If the rename cannot be made durable it is taken back, so that an error means no change.
fn rename_durably(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    fs::rename(from, to)?;
    let mut synced = durable::sync_parent(to);
    if from.parent() != to.parent() {
        synced = synced.and_then(|()| durable::sync_parent(from));
    }
    Ok(synced.or_else(|error| fs::rename(to, from).and(Err(error)))?)
}

/// The entries whose names are text.
fn entries(dir: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let all = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
    Ok(all.iter().filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect())
}

#[cfg(test)]
mod tests {
    use rafthouse_types::Code;

    use super::super::place::ESCAPED_NAME_SIZE_MAX;
    use super::*;

    fn store() -> (tempfile::TempDir, Store) {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path());
        store.load().unwrap();
        (dir, store)
    }

    /// Each table as `name place sql`, and then the places that are pending.
    fn listing(store: &Store) -> Vec<String> {
        let Contents { tables, pending, .. } = store.load().unwrap();
        let line = |Stored { id, place, sql }| format!("{id} {} {}", place.unwrap(), sql.unwrap().trim());
        let mut lines: Vec<_> = tables.into_iter().map(line).collect();
        lines.sort();
        lines.into_iter().chain(pending.iter().map(|(place, _)| place.to_string())).collect()
    }

    fn create(store: &Store, table: &str) -> (TableId, Place) {
        let id = TableId::new("d", table);
        let place = store.begin_create(id.clone(), &[], table).unwrap();
        store.finish_create(&place, &id).unwrap();
        (id, place)
    }

    #[test]
    fn the_longest_name_fits() {
        let (_dir, store) = store();
        let longest = ".".repeat(ESCAPED_NAME_SIZE_MAX / 3);
        store.create_database(&longest, "sql").unwrap();
        let begin = || store.begin_create(TableId::new(&longest, &longest), &[], "sql").unwrap().generation;
        assert_eq!([begin(), begin()], [1, 2]);
    }

    #[test]
    fn a_table_is_pending_outside_its_life() {
        let (_dir, store) = store();
        let id = TableId::new("d", "t");
        let place = store.begin_create(id.clone(), &[], "sql").unwrap();
        assert_eq!(listing(&store), ["d/t"]);
        fs::create_dir_all(store.table_dir(&place)).unwrap();
        store.finish_create(&place, &id).unwrap();
        assert_eq!(listing(&store), ["d.t d/t sql"]);
        let text = fs::read_to_string(store.table_metadata(&id)).unwrap();
        assert_eq!(text, "-- rafthouse metadata version 1\n-- data in d/t\nsql\n");
        store.begin_drop(&id, Some(&place)).unwrap();
        assert_eq!(listing(&store), ["d/t"]);
        store.remove_pending(&place).unwrap();
        assert!(listing(&store).is_empty() && !store.table_dir(&place).exists());
    }

    #[test]
    fn create_leaves_other_places_alone() {
        let (_dir, store) = store();
        let place = |generation| Place { origin: TableId::new("d", "t"), generation };
        fs::create_dir_all(store.table_dir(&place(1))).unwrap();
        assert_eq!(store.begin_create(place(1).origin, &[place(2)], "sql").unwrap(), place(3));
    }

    #[test]
    fn a_rewrite_that_was_decided_is_finished_from_any_step() {
        for steps_done in 0..=4 {
            let (_dir, store) = store();
            let [(a, of_a), (b, of_b)] = ["a", "b"].map(|table| create(&store, table));
            let mut rewrite = Rewrite::default();
            rewrite.table(&a, Some((&of_b, "b")));
            rewrite.table(&b, None);
            rewrite.table(&TableId::new("e", "c"), Some((&of_a, "a")));
            rewrite.applied(7);
            store.begin_rewrite(&rewrite).unwrap();
            for (file, text) in rewrite.0.iter().take(steps_done) {
                let path = store.metadata.join(file);
                text.as_ref().map_or_else(|| remove_file(&path), |text| write_file(&path, text)).unwrap();
            }
            assert_eq!(listing(&store), ["d.a d/b b", "e.c d/a a"]);
            assert_eq!(store.load().unwrap().applied, Some(7));
            assert!(!store.metadata.join(JOURNAL).exists());
        }
    }

    #[test]
    fn newer_and_damaged_files_are_told_apart() {
        let (dir, _) = store();
        let path = dir.path().join("file");
        for (content, code) in [
            ("-- rafthouse metadata version 2\nsql\n", Code::UNKNOWN_FORMAT_VERSION),
            ("-- rafthouse metadata version 1\n-- data in d/t\nsq", Code::CORRUPTED_DATA),
            ("-- rafthouse metadata version 1\nsql\n", Code::CORRUPTED_DATA),
            ("-- rafthouse metadata version 1\n-- data in ../..\nsql\n", Code::CORRUPTED_DATA),
            ("", Code::CORRUPTED_DATA),
        ] {
            fs::write(&path, content).unwrap();
            assert_eq!(read_table_file(&path).unwrap_err().code, code, "{content}");
        }
    }
}
