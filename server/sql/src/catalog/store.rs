//! The catalog's files.
//!
//! ```text
//! metadata/<database>.sql              CREATE DATABASE
//! metadata/<database>/<table>.sql      CREATE TABLE
//! metadata/<database>/<table>.pending  the same, while the table is being created or dropped
//! data/<database>/<table>/             the engine's files
//! ```
//!
//! A table exists exactly while its `.sql` file does. One rename to or from `.pending` decides a CREATE or a DROP, so
//! after a crash every `.pending` file names remains to remove, on disk and in the keeper.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rafthouse_common::durable;
use rafthouse_mergetree::escape_file_name;
use rafthouse_types::{Result, bail, error};

use super::TableId;

const HEADER: &str = "-- rafthouse metadata version ";
const VERSION: u32 = 1;
const DEFINED: &str = "sql";
const PENDING: &str = "pending";

/// File systems allow 255 bytes, and a name may gain two extensions.
const ESCAPED_NAME_SIZE_MAX: usize = 240;

#[derive(Clone)]
pub struct Store {
    metadata: PathBuf,
    data: PathBuf,
}

/// A table's file as found at start-up.
pub struct Stored {
    pub id: TableId,
    pub sql: Result<Vec<u8>>,
}

#[derive(Default)]
pub struct Contents {
    pub databases: Vec<String>,
    pub tables: Vec<Stored>,
    pub pending: Vec<Stored>,
}

impl Store {
    pub fn new(data_dir: &Path) -> Self {
        Self { metadata: data_dir.join("metadata"), data: data_dir.join("data") }
    }

    pub fn load(&self) -> Result<Contents> {
        durable::create_dir_all(&self.metadata)?;
        let mut contents = Contents::default();
        for (database, path) in named_entries(&self.metadata)? {
            if has_extension(&path, DEFINED) {
                read_sql(&path)?;
                contents.databases.push(database);
            } else if path.is_dir() {
                for (table, path) in named_entries(&path)? {
                    let stored = Stored { id: TableId::new(&database, table), sql: read_sql(&path) };
                    if has_extension(&path, DEFINED) {
                        contents.tables.push(stored);
                    } else if has_extension(&path, PENDING) {
                        contents.pending.push(stored);
                    }
                }
            }
        }
        Ok(contents)
    }

    pub fn database_dir(&self, database: &str) -> PathBuf {
        self.data.join(escape_file_name(database))
    }

    pub fn table_dir(&self, id: &TableId) -> PathBuf {
        self.database_dir(&id.database).join(escape_file_name(&id.table))
    }

    pub fn table_metadata(&self, id: &TableId) -> PathBuf {
        self.tables_metadata(&id.database).join(escape_file_name(&id.table)).with_extension(DEFINED)
    }

    fn pending_metadata(&self, id: &TableId) -> PathBuf {
        self.table_metadata(id).with_extension(PENDING)
    }

    pub fn tables_metadata(&self, database: &str) -> PathBuf {
        self.metadata.join(escape_file_name(database))
    }

    pub fn create_database(&self, database: &str, sql: &str) -> Result<()> {
        check_name(database)?;
        write_sql(&self.tables_metadata(database).with_extension(DEFINED), sql)
    }

    /// The database must have no tables left.
    pub fn drop_database(&self, database: &str) -> Result<()> {
        fs::remove_file(self.tables_metadata(database).with_extension(DEFINED))?;
        durable::sync_dir(&self.metadata)?;
        // These fail, rightly, while the remains of a table are inside.
        let _ = fs::remove_dir(self.tables_metadata(database));
        let _ = fs::remove_dir(self.database_dir(database));
        Ok(())
    }

    /// Records that the table is being created. Until [`Store::finish_create`], a crash undoes all of it.
    pub fn begin_create(&self, id: &TableId, sql: &str) -> Result<()> {
        check_name(&id.table)?;
        let dir = self.table_dir(id);
        // Undoing the CREATE would delete files that are not ours.
        if dir.try_exists()? {
            bail!(TABLE_ALREADY_EXISTS, "Directory {} for the data of table {id} already exists", dir.display());
        }
        durable::create_dir_all(&self.tables_metadata(&id.database))?;
        write_sql(&self.pending_metadata(id), sql)
    }

    pub fn finish_create(&self, id: &TableId) -> Result<()> {
        rename_durably(&self.pending_metadata(id), &self.table_metadata(id))
    }

    /// Decides a DROP: from here on, a crash finishes it.
    pub fn begin_drop(&self, id: &TableId) -> Result<()> {
        rename_durably(&self.table_metadata(id), &self.pending_metadata(id))
    }

    /// Deletes a pending table's data, then the record of it.
    pub fn remove_pending(&self, id: &TableId) -> Result<()> {
        let dir = self.table_dir(id);
        if dir.try_exists()? {
            fs::remove_dir_all(&dir)?;
            durable::sync_parent(&dir)?;
        }
        let path = self.pending_metadata(id);
        if path.try_exists()? {
            fs::remove_file(&path)?;
        }
        Ok(durable::sync_parent(&path)?)
    }
}

/// Renames within a directory. If that cannot be made durable it is taken back, so that an error means no change.
fn rename_durably(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)?;
    Ok(durable::sync_parent(to).or_else(|error| fs::rename(to, from).and(Err(error)))?)
}

fn write_sql(path: &Path, sql: &str) -> Result<()> {
    Ok(durable::write_atomic(path, format!("{HEADER}{VERSION}\n{sql}\n").as_bytes())?)
}

fn read_sql(path: &Path) -> Result<Vec<u8>> {
    let text = fs::read_to_string(path).map_err(|cause| error!(CANNOT_OPEN_FILE, "{}: {cause}", path.display()))?;
    let parts = text.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n'));
    match parts.and_then(|(version, sql)| Some((version.parse::<u32>().ok()?, sql))) {
        // A file cut short could still parse, as another table.
        Some((VERSION, sql)) if sql.ends_with('\n') => Ok(sql.into()),
        Some((version, _)) if version > VERSION => bail!(
            UNKNOWN_FORMAT_VERSION,
            "{} has format version {version}, and this release reads version {VERSION}: run a newer release",
            path.display()
        ),
        _ => bail!(CORRUPTED_DATA, "{} is damaged", path.display()),
    }
}

/// The entries whose names, less one extension, are escaped names.
fn named_entries(dir: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if let Some(name) = path.file_stem().and_then(|stem| unescape(stem.to_str()?)) {
            entries.push((name, path));
        }
    }
    Ok(entries)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn check_name(name: &str) -> Result<()> {
    let size = escape_file_name(name).len();
    if !(1..=ESCAPED_NAME_SIZE_MAX).contains(&size) {
        bail!(
            ARGUMENT_OUT_OF_BOUND,
            "A name must have 1 to {ESCAPED_NAME_SIZE_MAX} bytes, counting three for each byte but letters, digits \
             and '_', and this one has {size}"
        );
    }
    Ok(())
}

fn unescape(escaped: &str) -> Option<String> {
    let mut pieces = escaped.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).ok().filter(|name| escape_file_name(name) == escaped)
}

#[cfg(test)]
mod tests {
    use rafthouse_types::Code;

    use super::*;

    fn store() -> (tempfile::TempDir, Store) {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path());
        store.load().unwrap();
        (dir, store)
    }

    fn counts(store: &Store) -> (usize, usize) {
        let contents = store.load().unwrap();
        (contents.tables.len(), contents.pending.len())
    }

    #[test]
    fn any_name_is_one_path_component_and_comes_back() {
        for name in ["t", "..", "../../x", "/etc", "a.sql", "%2E", "é \0\n"] {
            assert!(!escape_file_name(name).contains(['.', '/']), "{name}");
            assert_eq!(unescape(&escape_file_name(name)).as_deref(), Some(name));
        }
        for foreign in ["a.sql", "%", "%2", "%41", "%FF", "%+1"] {
            assert_eq!(unescape(foreign), None, "{foreign}");
        }
    }

    #[test]
    fn the_longest_name_fits_and_a_longer_one_is_refused() {
        let (_dir, store) = store();
        let longest = ".".repeat(ESCAPED_NAME_SIZE_MAX / 3);
        store.create_database(&longest, "sql").unwrap();
        store.begin_create(&TableId::new(&longest, &longest), "sql").unwrap();
        for name in [String::new(), format!("{longest}x")] {
            assert_eq!(store.create_database(&name, "sql").unwrap_err().code, Code::ARGUMENT_OUT_OF_BOUND);
            let id = TableId::new(&longest, name);
            assert_eq!(store.begin_create(&id, "sql").unwrap_err().code, Code::ARGUMENT_OUT_OF_BOUND);
        }
    }

    #[test]
    fn a_table_is_pending_outside_its_life() {
        let (_dir, store) = store();
        let id = TableId::new("d", "t");
        store.begin_create(&id, "sql").unwrap();
        assert_eq!(counts(&store), (0, 1));
        fs::create_dir_all(store.table_dir(&id)).unwrap();
        store.finish_create(&id).unwrap();
        assert_eq!(counts(&store), (1, 0));
        assert_eq!(fs::read(store.table_metadata(&id)).unwrap(), b"-- rafthouse metadata version 1\nsql\n");
        store.begin_drop(&id).unwrap();
        assert_eq!(counts(&store), (0, 1));
        store.remove_pending(&id).unwrap();
        assert_eq!(counts(&store), (0, 0));
        assert!(!store.table_dir(&id).exists());
    }

    #[test]
    fn create_leaves_unknown_data_alone() {
        let (_dir, store) = store();
        let id = TableId::new("d", "t");
        fs::create_dir_all(store.table_dir(&id)).unwrap();
        assert_eq!(store.begin_create(&id, "sql").unwrap_err().code, Code::TABLE_ALREADY_EXISTS);
        assert_eq!(counts(&store), (0, 0));
    }

    #[test]
    fn newer_and_damaged_files_are_told_apart() {
        let (dir, _) = store();
        let path = dir.path().join("file");
        for (content, code) in [
            ("-- rafthouse metadata version 2\nsql\n", Code::UNKNOWN_FORMAT_VERSION),
            ("-- rafthouse metadata version 1\nsq", Code::CORRUPTED_DATA),
            ("", Code::CORRUPTED_DATA),
        ] {
            fs::write(&path, content).unwrap();
            assert_eq!(read_sql(&path).unwrap_err().code, code, "{content}");
        }
    }
}
