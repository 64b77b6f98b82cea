//! CHECK TABLE: reads every byte of some parts, and compares it with the checksum that the log has.

use rafthouse_types::{Result, bail};

use super::{Selection, Table};
use crate::part::{Content, small, wide};
use crate::{Cancelled, PartName};

impl Table {
    /// Each part's name, in order, with what is wrong with it. Changes nothing.
    pub fn check(&self, parts: &Selection, cancelled: Cancelled) -> Result<Vec<(PartName, Option<String>)>> {
        let mut known = self.parts.lock();
        let broken = known.broken.iter().filter(|(name, _)| parts.contains(name));
        let mut verdicts: Vec<_> = broken.map(|(name, broken)| (name.clone(), Some(broken.cause.clone()))).collect();
        let active = known.snapshot();
        drop(known);
        for part in active.iter().filter(|part| parts.contains(part.name())) {
            let fault = verify(&part.content, cancelled).err();
            if cancelled() {
                bail!(ABORTED, "The check was cancelled");
            }
            verdicts.push((part.name.clone(), fault.map(|cause| cause.message)));
        }
        if let (Selection::Part(name), []) = (parts, &verdicts[..]) {
            bail!(NO_SUCH_DATA_PART, "There is no active part {name}");
        }
        verdicts.sort();
        Ok(verdicts)
    }
}

fn verify(content: &Content, cancelled: Cancelled) -> Result<()> {
    match content.directory() {
        Some(directory) => wide::verify(&content.home, directory, content.layout.checksum, cancelled),
        None => small::load(&content.home, content.packed()?, content.layout.checksum).map(drop),
    }
}
