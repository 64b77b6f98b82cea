//! Where FREEZE puts parts: `shadow/<backup>/data/<place>/`, beside `data`.

use std::path::PathBuf;
use std::{fs, io};

use parking_lot::Mutex;
use rafthouse_common::durable;
use rafthouse_mergetree::{Selection, escape_file_name, unfreeze};
use rafthouse_types::{Result, error};

use super::Table;
use super::place::check_name;
use super::store::Store;

/// Holds the number of the last backup that was given no name. No escaped name has a dot.
const COUNTER: &str = "increment.txt";

static COUNTING: Mutex<()> = Mutex::new(());

impl Store {
    pub fn backup_dir(&self, backup: &str, table: &Table) -> Result<PathBuf> {
        check_name(backup)?;
        let place = table.stored()?.0.to_string();
        Ok(self.shadow_dir().join(escape_file_name(backup)).join("data").join(place))
    }

    /// A number that names no backup yet.
    pub fn next_backup(&self) -> Result<String> {
        let (_counting, shadow) = (COUNTING.lock(), self.shadow_dir());
        let path = shadow.join(COUNTER);
        let last: u32 = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => 0,
            text => text?.trim().parse().map_err(|_| error!(CORRUPTED_DATA, "{} holds no number", path.display()))?,
        };
        let mut names = (u64::from(last) + 1..).map(|number| number.to_string());
        let name = names.find(|name| !shadow.join(name).exists()).expect("there is no end of numbers");
        durable::create_dir_all(&shadow)?;
        durable::write_atomic(&path, format!("{name}\n").as_bytes())?;
        Ok(name)
    }

    /// Deletes a table's parts from a backup, and the directories that this leaves empty.
    pub fn unfreeze(&self, backup: &str, table: &Table, parts: &Selection) -> Result<()> {
        let (dir, shadow) = (self.backup_dir(backup, table)?, self.shadow_dir());
        unfreeze(parts, &dir)?;
        // These fail, rightly, while they hold anything.
        dir.ancestors().take_while(|dir| *dir != shadow).for_each(|dir| _ = fs::remove_dir(dir));
        Ok(())
    }
}
