//! Opens a table: replays its log, loads the parts that it names, and tidies up what a crash left.
//!
//! The log decides what exists. Directories are renamed without a sync, so one may be found under the name that it had
//! before the log's last word on it, or under the name that a lost publish gave it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rafthouse_common::durable;
use rafthouse_types::{Code, Error, Result, bail, error};
use rayon::prelude::*;

use super::detached::{DETACHED, detach, keep_damaged, locate};
use super::history::{Homes, Recorded};
use super::journal::{Journal, Stage};
use super::parts::{Broken, Parts, covering, replace};
use crate::log::{self, Alteration, Edit, Log, Published, Replacement, Stored};
use crate::part::{Content, Directory, Home, TEMPORARY_PREFIX, Token, small, wide};
use crate::{Part, PartName, StageId};

/// `home` is the table as it was created. Returns its latest revision.
pub fn recover(home: &Arc<Home>) -> Result<(Arc<Home>, Journal, Parts)> {
    durable::create_dir_all(&home.dir)?;
    let path = log::path(&home.dir);
    let opened = if path.try_exists()? { Log::open(&home.dir) } else { create_log(home) };
    let (mut log, edits) = opened.map_err(|cause| cause.context(format_args!("Cannot open {}", path.display())))?;
    let Traces { forgotten, batches, next_block } = Traces::of(&edits);
    let (published, staged, recorded) = replay(edits);
    let numbers = published.keys().chain(&forgotten).map(|name| name.max_block.max(name.mutation));
    let last_block = numbers.chain(recorded.mutations.keys().copied()).max();
    let next_block = last_block.map_or(1, |last| last.saturating_add(1)).max(next_block);
    let used = published.values().map(|part| &part.stored).chain(staged.values().flatten()).map(|it| it.revision());
    let (homes, history) = recorded.restore(home, used, &Vec::from_iter(published.keys()))?;

    let found: Vec<_> = published.values().map(|part| locate(home, part.stored, Some(&part.name))).collect();
    let mut claimed: HashSet<_> = found.iter().flatten().cloned().collect();
    let mut parts = load_published(&homes, &log, published.into_values().zip(found).collect())?;
    parts.history = history;
    let stages = load_stages(&homes, &mut log, staged, &mut claimed)?;
    let dirs = home.site.dirs();
    dirs.iter().try_for_each(|dir| tidy(dir, &claimed, &parts, &forgotten))?;
    for part in parts.active().values() {
        part.content.directory().into_iter().for_each(|directory| directory.rename(Some(&part.name)));
    }
    fs::create_dir_all(home.dir.join(DETACHED))?;
    dirs.iter().try_for_each(|dir| durable::sync_dir(dir))?;
    let mut journal = Journal::new(log, stages, next_block);
    journal.batches.extend(batches);
    Ok((homes.latest().clone(), journal, parts))
}

/// What the log says of parts that the table no longer has.
#[derive(Default)]
struct Traces {
    forgotten: HashSet<PartName>,
    batches: Vec<u128>,
    next_block: u64,
}

impl Traces {
    fn of(edits: &[Edit]) -> Self {
        let mut traces = Self::default();
        for edit in edits {
            if let Edit::Forget(forgotten) | Edit::Replace(Replacement { forgotten, .. }) = edit {
                traces.forgotten.extend(forgotten.iter().cloned());
            }
            if let Edit::Replace(Replacement { batches, next_block, .. }) = edit {
                traces.batches.extend(batches);
                traces.next_block = *next_block;
            }
        }
        traces
    }
}

fn create_log(home: &Home) -> Result<(Log, Vec<Edit>)> {
    for dir in home.site.dirs() {
        if let Some((name, _)) = named_directories(&dir)?.first() {
            bail!(CORRUPTED_DATA, "It is missing, although the part {name} is there");
        }
    }
    let mut log = Log::draft(&home.dir)?;
    log.install(&home.dir)?;
    Ok((log, Vec::new()))
}

fn replay(edits: Vec<Edit>) -> (BTreeMap<PartName, Published>, BTreeMap<StageId, Vec<Stored>>, Recorded) {
    let (mut published, mut staged, mut recorded) = (BTreeMap::new(), BTreeMap::new(), Recorded::default());
    for edit in edits {
        if let Edit::Replace(Replacement { forgotten, .. }) = &edit {
            forgotten.iter().for_each(|name| _ = published.remove(name));
        }
        match edit {
            Edit::Stage(id, parts) => _ = staged.insert(id, parts),
            Edit::Discard(id) => _ = staged.remove(&id),
            Edit::Publish { parts, consumed } | Edit::Replace(Replacement { parts, consumed, .. }) => {
                consumed.iter().for_each(|id| _ = staged.remove(id));
                parts.into_iter().for_each(|part| _ = replace(&mut published, part.name.clone(), part));
            }
            Edit::Forget(names) => names.iter().for_each(|name| _ = published.remove(name)),
            Edit::Alter(Alteration { revisions, mutations, parts }) => {
                recorded.revisions.extend(revisions.into_iter().map(|revision| (revision.number, revision)));
                recorded.mutations.extend(mutations.into_iter().map(|record| (record.number, record)));
                parts.into_iter().for_each(|part| _ = replace(&mut published, part.name.clone(), part));
            }
            Edit::Kill(number) => _ = recorded.mutations.remove(&number),
        }
    }
    (published, staged, recorded)
}

/// Whether an error says something about the part, and not about this process or release.
fn is_damage(cause: &Error) -> bool {
    ![Code::STD_EXCEPTION, Code::UNKNOWN_FORMAT_VERSION, Code::UNKNOWN_DISK].contains(&cause.code)
}

fn load(homes: &Homes, log: &Log, stored: Stored, path: Option<PathBuf>) -> Result<Arc<Content>> {
    let home = homes.get(stored.revision())?;
    match stored {
        Stored::Small { checksum, offset, bytes, .. } => {
            let extent = log.extent(offset);
            Ok(small::load(home, extent.read(bytes)?, checksum)?.stored_at(extent))
        }
        Stored::Wide { checksum, token, disk, .. } => {
            let dir = home.site.dir_named(disk)?;
            let path = path.ok_or_else(|| error!(NO_SUCH_DATA_PART, "Its directory is missing"))?;
            wide::load(home, Directory::adopt(&dir, token, path), checksum)
        }
    }
}

fn load_published(homes: &Homes, log: &Log, found: Vec<(Published, Option<PathBuf>)>) -> Result<Parts> {
    let loaded = found.into_par_iter().map(|(part, path)| (load(homes, log, part.stored, path), part));
    let mut parts = Parts::default();
    for (content, Published { name, stored, published_ms }) in loaded.collect::<Vec<_>>() {
        match content {
            Ok(content) => _ = parts.activate(Part { name, content, published_ms }),
            Err(cause) if is_damage(&cause) => {
                tracing::error!(%cause, table = ?homes.latest().dir, part = %name, "a part is broken");
                parts.broken.insert(name, Broken { stored, cause: cause.message });
            }
            Err(cause) => return Err(cause.context(format_args!("Cannot load part {name}"))),
        }
    }
    Ok(parts)
}

/// A stage that is not whole is given up. It may be one whose discarding the log did not get to keep.
fn load_stages(
    homes: &Homes,
    log: &mut Log,
    staged: BTreeMap<StageId, Vec<Stored>>,
    claimed: &mut HashSet<PathBuf>,
) -> Result<BTreeMap<StageId, Stage>> {
    let home = homes.latest();
    for dir in home.site.dirs() {
        let disk = home.site.disk_of(&dir).stored_name();
        let here = staged.values().flatten().filter(|it| matches!(it, Stored::Wide { disk: own, .. } if *own == disk));
        restore_staged_directories(&dir, here, claimed)?;
    }
    let mut stages = BTreeMap::new();
    let mut shared: HashMap<Token, Arc<Content>> = HashMap::new();
    let mut given_up = Vec::new();
    for (id, stored) in staged {
        let parts = stored.iter().map(|&stored| match stored {
            Stored::Wide { token, .. } if shared.contains_key(&token) => {
                shared[&token].directory().into_iter().for_each(|directory| directory.pin());
                Ok(shared[&token].clone())
            }
            _ => load(homes, log, stored, locate(home, stored, None).filter(|path| !claimed.contains(path))),
        });
        match parts.collect::<Result<Vec<_>>>() {
            Ok(parts) => {
                shared.extend(parts.iter().filter_map(|part| Some((part.directory()?.token, part.clone()))));
                stages.insert(id, Stage { parts, ticket: 0 });
            }
            Err(cause) if is_damage(&cause) => {
                tracing::warn!(%cause, table = ?home.dir, stage = %id, "giving up a stage that is not whole");
                given_up.push((id, stored));
            }
            Err(cause) => return Err(cause.context(format_args!("Cannot load stage {id}"))),
        }
    }
    claimed.extend(shared.values().filter_map(|part| Some(part.directory()?.path())));
    for (id, parts) in given_up {
        for (index, stored) in parts.into_iter().enumerate() {
            if locate(home, stored, None).is_none_or(|path| !claimed.contains(&path)) {
                keep_damaged(home, log, stored, None, &format!("broken_stage_{id}_{index}"))?;
            }
        }
        log.append(|appender| appender.edit(&Edit::Discard(id)))?;
    }
    Ok(stages)
}

/// Takes back the names that lost publishes gave to staged parts. Those are known by their checksums.
fn restore_staged_directories<'a>(
    dir: &Path,
    staged: impl Iterator<Item = &'a Stored>,
    claimed: &HashSet<PathBuf>,
) -> Result<()> {
    let unclaimed = named_directories(dir)?.into_iter().filter(|(_, path)| !claimed.contains(path));
    let mut strays: Vec<_> = unclaimed.map(|(_, path)| (wide::checksum_of(&path), path)).collect();
    for stored in staged {
        if let Stored::Wide { checksum, token, .. } = *stored
            && !token.path(dir).exists()
            && let Some(index) = strays.iter().position(|(found, _)| *found == Some(checksum))
        {
            fs::rename(strays.swap_remove(index).1, token.path(dir))?;
        }
    }
    Ok(())
}

/// Removes what is temporary, covered or truncated. A part that nothing accounts for goes to `detached`.
fn tidy(dir: &Path, claimed: &HashSet<PathBuf>, parts: &Parts, forgotten: &HashSet<PartName>) -> Result<()> {
    for (name, path) in named_directories(dir)?.into_iter().filter(|(_, path)| !claimed.contains(path)) {
        if covering(parts.active(), &name).is_some() || forgotten.contains(&name) {
            fs::rename(path, Token::random().path(dir))?;
        } else {
            detach(&path, &format!("unexpected_{name}"))?;
        }
    }
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()) && !claimed.contains(&path) {
            if entry.file_type()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
    }
    Ok(())
}

fn named_directories(dir: &Path) -> Result<Vec<(PartName, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name().to_str().and_then(|name| name.parse().ok());
        found.extend(name.map(|name| (name, entry.path())));
    }
    Ok(found)
}
