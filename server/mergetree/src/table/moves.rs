//! Moves parts between disks. It is this node's own affair, also for a replicated table.
//!
//! A move copies the part out of sight, checks the copy and syncs it. One record of the log then publishes it under the
//! same name, and the original goes like any replaced part. After a crash the log names one, and the other is removed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rafthouse_types::{Result, bail, error};

use super::history::now_seconds;
use super::local::Claim;
use super::mutations::PATIENCE;
use super::publish::published;
use super::{Selection, Table};
use crate::disks::Room;
use crate::log::Edit;
use crate::merge::{Course, merge};
use crate::part::{Content, Home, Shape};
use crate::pool::Alarm;
use crate::rule::Reduction;
use crate::{Cancelled, Destination, Disk, Import, Part, PartName, Policy, TtlChoice, Volume};

/// Other tables and other programs fill a disk too, so a table with parts on a fast one looks at it this often.
const POLL: Duration = Duration::from_secs(2);
/// How long a part is left alone after its move has failed.
const REST: Duration = Duration::from_secs(30);
/// Parts that are published within this time share one look.
pub(super) const PUBLISH_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Moves {
    is_paused: AtomicBool,
    pub alarm: Mutex<Option<Alarm>>,
    /// Until when.
    resting: Mutex<HashMap<PartName, Instant>>,
}

impl Moves {
    pub fn look_after(&self, delay: Duration) {
        self.alarm.lock().iter().for_each(|alarm| alarm.ring_after(delay));
    }
}

impl Table {
    /// The directory with the log, then those on the other disks of its policy.
    pub fn data_paths(&self) -> Vec<PathBuf> {
        let disks = self.home.policy().into_iter().flat_map(Policy::disks);
        let others = disks.map(|disk| self.home.site.dir_on(disk)).filter(|dir| *dir != self.home.dir);
        [self.home.dir.clone()].into_iter().chain(others).collect()
    }

    /// Of the disk with the log and `detached`.
    pub fn disk_name(&self) -> &str {
        &self.home.site.log_disk.name
    }

    /// SYSTEM STOP MOVES, which cancels those under way, or START.
    pub fn pause_moves(&self, is_paused: bool) {
        self.merges.moves.is_paused.store(is_paused, Ordering::Relaxed);
        self.merges.moves.look_after(Duration::ZERO);
    }

    pub(crate) fn schedule_moves_with(&self, alarm: Alarm) {
        if self.home.site.disks.all.len() > 1 {
            self.merges.moves.alarm.lock().get_or_insert(alarm).ring_after(Duration::ZERO);
        }
    }

    fn may_move(&self) -> bool {
        !self.merges.moves.is_paused.load(Ordering::Relaxed) && !self.merges.is_stopped()
    }

    /// Moves the rows of some parts, one part at a time and durably, whatever merges make of them meanwhile.
    pub fn move_parts(&self, parts: &Selection, destination: &Destination, cancelled: Cancelled) -> Result<()> {
        let home = self.latest_home();
        let mut names: Vec<_> = self.snapshot().iter().map(|part| part.name.clone()).collect();
        names.retain(|name| parts.contains(name));
        if let (Selection::Part(name), []) = (parts, &names[..]) {
            bail!(NO_SUCH_DATA_PART, "There is no active part {name}");
        }
        let volume = home.policy()?.find(destination)?;
        let elsewhere = |name| self.covering(name).filter(|part| part.rows() > 0 && !volume.has(part.content.disk()));
        if names.is_empty() {
            bail!(NO_SUCH_DATA_PART, "The partition has no part to move");
        }
        if names.iter().all(|name| elsewhere(name).is_none()) {
            bail!(UNKNOWN_DISK, "There is nothing to move that is not on {destination} already");
        }
        for name in &names {
            while let Some(part) = elsewhere(name) {
                if !self.may_move() || cancelled() {
                    bail!(ABORTED, "The move was cancelled, or moves are stopped");
                }
                let Some(claim) = self.claim_to_move(&part) else {
                    self.merges.released.wait_for(&mut self.merges.state.lock(), PATIENCE);
                    continue;
                };
                let room = home.site.room_in(slice::from_ref(&volume), part.bytes(), None)?;
                let no_room = || error!(NOT_ENOUGH_SPACE, "There is no room on {destination} for part {}", part.name);
                self.move_part(&claim.sources[0], room.ok_or_else(no_room)?, cancelled)?;
            }
        }
        Ok(())
    }

    fn claim_to_move(&self, part: &Arc<Part>) -> Option<Claim<'_>> {
        let mut state = self.merges.state.lock();
        let is_free = state.waiting == 0 && !self.merges.is_stopped() && !state.claimed.contains(part.name());
        (is_free && self.is_active(part)).then(|| self.merges.claim(&mut state, slice::from_ref(part)))
    }

    fn is_active(&self, part: &Arc<Part>) -> bool {
        self.covering(part.name()).is_some_and(|active| Arc::ptr_eq(&active, part))
    }

    /// A replicated table's merges claim nothing, so the part may be replaced meanwhile. The copy is then dropped.
    fn move_part(&self, part: &Arc<Part>, room: Room, cancelled: Cancelled) -> Result<()> {
        let copied = copy(part, room, &|| cancelled() || !self.may_move());
        let content = copied.map_err(|cause| cause.context(format_args!("Cannot move part {}", part.name)))?;
        let moved = Part { name: part.name.clone(), content, published_ms: part.published_ms };
        let mut journal = self.journal.lock();
        if self.is_active(part) {
            let edit = Edit::Publish { parts: vec![published(&moved)], consumed: Vec::new() };
            journal.append(|appender| appender.edit(&edit))?;
            self.show(&mut journal, vec![moved], &[]);
        }
        drop(journal);
        self.sync()
    }

    /// Moves a part, if one is out of place, and sets the time of the next look.
    pub(crate) fn move_in_background(&self) {
        let (home, moves) = (self.latest_home(), &self.merges.moves);
        let Some(policy) = home.policy().ok().filter(|policy| policy.disks().count() > 1 && self.may_move()) else {
            return;
        };
        moves.resting.lock().retain(|_, until| *until > Instant::now());
        let (mut parts, now) = (self.snapshot().to_vec(), now_seconds().into());
        parts.retain(|part| part.rows() > 0);
        parts.sort_by_key(|part| Reverse(part.bytes()));
        let is_short = |disk: &&Arc<Disk>| {
            disk.space().is_ok_and(|space| (space.unreserved as f64) < policy.move_factor * space.total as f64)
        };
        let full: Vec<_> = policy.disks().filter(is_short).map(|disk| disk.name.as_str()).collect();
        let mut delays = Vec::new();
        for part in &parts {
            let (volumes, delay) = better_place(&home, policy, &full, part, now);
            delays.extend(delay);
            if volumes.is_empty() || moves.resting.lock().contains_key(part.name()) {
                continue;
            }
            let Some(room) = home.site.room_in(&volumes, part.bytes(), None).transpose() else { continue };
            let Some(_claim) = self.claim_to_move(part) else { continue };
            if let Err(cause) = room.and_then(|room| self.move_part(part, room, &|| false))
                && self.may_move()
            {
                tracing::error!(%cause, table = ?home.dir, "a move failed");
                moves.resting.lock().insert(part.name.clone(), Instant::now() + REST);
            }
            return moves.look_after(Duration::ZERO);
        }
        delays.into_iter().min().into_iter().for_each(|delay| moves.look_after(delay));
    }
}

/// The volumes that a part should go to, if any, and when to ask again if it stays. `full` are disks.
fn better_place(home: &Home, policy: &Policy, full: &[&str], part: &Part, now: i64) -> (Vec<Volume>, Option<Duration>) {
    let (disk, (destination, next)) = (part.content.disk(), part.content.ttl_destination(&home.schema, now));
    let until_next = next.map(|time| TtlChoice::delay(time, now));
    let soon = Some(until_next.unwrap_or(POLL).min(POLL));
    // A part that TTL has placed stays there, or it would be moved to and fro.
    if let Some(volume) = destination.and_then(|it| policy.find(it).ok()).filter(|it| it.takes(part.bytes())) {
        return if volume.has(disk) { (Vec::new(), until_next) } else { (vec![volume], soon) };
    }
    match policy.tier(disk).map(|tier| policy.volumes[tier..].split_at(1)) {
        Some(([own], lower @ [_, ..])) if full.contains(&&*disk.name) || !own.takes(part.bytes()) => {
            (lower.to_vec(), soon)
        }
        Some((_, [_, ..])) if policy.move_factor > 0.0 => (Vec::new(), soon),
        _ => (Vec::new(), until_next),
    }
}

/// Durable, and checked against the part's checksums. A small part becomes wide, since it leaves the log.
fn copy(part: &Part, room: Room, cancelled: Cancelled) -> Result<Arc<Content>> {
    let home = &part.content.home;
    if !part.is_wide() {
        let (input, course) = ((None, part.content.clone()), Course { room: Some(room), ..Shape::Wide.into() });
        return merge(home, [input].into_iter(), Reduction::none(), None, course, &|_| false);
    }
    let own = home.clone();
    let (mut export, mut import) = (part.export()?, Import::among(move |_| Ok(own.clone())));
    import.room = Some(room);
    while let Some(chunk) = export.next_chunk()? {
        if cancelled() {
            bail!(ABORTED, "The move was cancelled, or moves are stopped");
        }
        import.push(&chunk)?;
    }
    Ok(import.finish()?.0)
}
