//! Who may do what to a znode. These types are part of the log's and the snapshot's format.

use std::net::IpAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::error::Code;
use crate::limits::{ACL_ENTRIES_MAX, ACL_ID_SIZE_MAX, CLIENT_IDENTITIES_MAX};

pub(crate) mod permission {
    pub const READ: i32 = 1;
    pub const WRITE: i32 = 2;
    pub const CREATE: i32 = 4;
    pub const DELETE: i32 = 8;
    pub const ADMIN: i32 = 16;
    pub const ALL: i32 = 31;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AclEntry {
    pub permissions: i32,
    pub scheme: String,
    pub id: String,
}

impl AclEntry {
    pub(crate) fn anyone(permissions: i32) -> AclEntry {
        AclEntry { permissions, scheme: "world".into(), id: "anyone".into() }
    }

    /// `None` if the scheme is not one of the keeper's.
    pub(crate) fn is_well_formed(&self) -> Option<bool> {
        match &*self.scheme {
            "world" => Some(self.id == "anyone"),
            "digest" => Some(self.id.trim_end_matches(':').split(':').count() == 2),
            "ip" => Some(network(&self.id).is_some()),
            "auth" => Some(true),
            _ => None,
        }
    }

    fn is_valid(&self) -> bool {
        self.is_well_formed() == Some(true) && self.id.len() <= ACL_ID_SIZE_MAX
    }

    fn covers(&self, who: &Identity) -> bool {
        match &*self.scheme {
            "world" => self.id == "anyone",
            "digest" => who.digests.contains(&self.id),
            "ip" => network(&self.id).zip(who.address).is_some_and(|((base, prefix), address)| {
                base.is_ipv4() == address.is_ipv4() && (bits(base) ^ bits(address)).leading_zeros() >= prefix
            }),
            _ => false,
        }
    }
}

/// Parses `address` or `address/prefix`.
fn network(text: &str) -> Option<(IpAddr, u32)> {
    let (address, prefix) = text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
    let address: IpAddr = address.parse().ok()?;
    let width = if address.is_ipv4() { 32 } else { 128 };
    let prefix = prefix.map_or(Ok(width), str::parse).ok()?;
    (prefix <= width).then_some((address, prefix))
}

/// The address's first bit is the highest.
fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// A list of grants, one pointer wide. The default grants all to anyone, and costs no allocation and no check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acl(Option<Arc<Vec<AclEntry>>>);

impl Acl {
    /// Takes the entries as they are. One of an unknown scheme covers no one.
    pub fn new(entries: Vec<AclEntry>) -> Acl {
        Acl((entries != [AclEntry::anyone(permission::ALL)]).then(|| Arc::new(entries)))
    }

    /// What a client asks for, without duplicates.
    pub(crate) fn requested(mut entries: Vec<AclEntry>) -> Result<Acl, Code> {
        if !(1..=ACL_ENTRIES_MAX).contains(&entries.len()) || !entries.iter().all(AclEntry::is_valid) {
            return Err(Code::InvalidAcl);
        }
        let mut seen = HashSet::default();
        entries.retain(|entry| seen.insert(entry.clone()));
        Ok(Acl::new(entries))
    }

    /// Replaces each `auth` entry by the caller's digests.
    pub(crate) fn resolve(self, caller: Option<&Identity>) -> Result<Acl, Code> {
        let Some(entries) = self.0.as_ref().filter(|entries| entries.iter().any(|entry| entry.scheme == "auth")) else {
            return Ok(self);
        };
        let digests = caller.map(|who| &who.digests).filter(|digests| !digests.is_empty()).ok_or(Code::InvalidAcl)?;
        let mut resolved = Vec::new();
        for entry in entries.iter() {
            let digest = |id: &String| AclEntry { scheme: "digest".into(), id: id.clone(), ..*entry };
            match &*entry.scheme {
                "auth" => resolved.extend(digests.iter().map(digest)),
                _ => resolved.push(entry.clone()),
            }
            if resolved.len() > ACL_ENTRIES_MAX {
                return Err(Code::InvalidAcl);
            }
        }
        Ok(Acl::new(resolved))
    }

    pub fn entries(&self) -> Vec<AclEntry> {
        self.0.as_ref().map_or_else(|| vec![AclEntry::anyone(permission::ALL)], |entries| entries.to_vec())
    }

    /// Roughly what it takes in a snapshot.
    pub(crate) fn size(&self) -> usize {
        self.0.iter().flat_map(|entries| entries.iter()).map(|entry| 8 + entry.scheme.len() + entry.id.len()).sum()
    }

    /// Whether any one of the permissions is granted.
    pub(crate) fn allows(&self, who: &Identity, permissions: i32) -> bool {
        let grants = |entry: &AclEntry| entry.permissions & permissions != 0 && entry.covers(who);
        self.0.as_ref().is_none_or(|entries| entries.iter().any(grants))
    }

    /// An in-process caller has no identity, and may do anything.
    pub(crate) fn check(&self, caller: Option<&Identity>, permissions: i32) -> Result<(), Code> {
        if caller.is_none_or(|who| self.allows(who, permissions)) { Ok(()) } else { Err(Code::NoAuth) }
    }
}

/// Lets znodes with equal ACLs share one list.
#[derive(Default)]
pub(crate) struct AclTable {
    lists: HashSet<Arc<Vec<AclEntry>>>,
    /// Unused lists are dropped each time the table has doubled.
    sweep_at: usize,
}

impl AclTable {
    pub fn intern(&mut self, acl: Acl) -> Acl {
        let Some(list) = &acl.0 else { return acl };
        if let Some(known) = self.lists.get(list) {
            return Acl(Some(known.clone()));
        }
        if self.lists.len() >= self.sweep_at {
            self.lists.retain(|list| Arc::strong_count(list) > 1);
            self.sweep_at = self.lists.len() * 2;
        }
        self.lists.insert(list.clone());
        acl
    }
}

/// What a client's connection has shown of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub address: Option<IpAddr>,
    pub digests: Vec<String>,
}

impl Identity {
    pub fn at(address: Option<IpAddr>) -> Identity {
        Identity { address, digests: Vec::new() }
    }

    /// Returns false if that would pass a limit.
    pub fn add(&mut self, digest: &str) -> bool {
        let is_known = self.digests.iter().any(|known| known == digest);
        let fits = self.digests.len() < CLIENT_IDENTITIES_MAX && digest.len() <= ACL_ID_SIZE_MAX;
        if fits && !is_known {
            self.digests.push(digest.into());
        }
        fits || is_known
    }
}

/// The id that `user:password` has in the `digest` scheme.
pub(crate) fn digest(credential: &str) -> String {
    let hash = sha1_smol::Sha1::from(credential).digest().bytes();
    format!("{}:{}", user(credential), BASE64_STANDARD.encode(hash))
}

/// The user of a credential or a digest.
pub(crate) fn user(id: &str) -> &str {
    id.split_once(':').map_or(id, |(user, _)| user)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn acl(scheme: &str, id: &str) -> Result<Acl, Code> {
        Acl::requested(vec![AclEntry { permissions: permission::READ, scheme: scheme.into(), id: id.into() }])
    }

    #[test]
    fn an_ip_entry_covers_its_network_in_its_own_family() {
        let allows = |id, address: &str| acl("ip", id).unwrap().allows(&Identity::at(address.parse().ok()), 1);
        assert!(allows("10.1.2.3/15", "10.0.9.9") && allows("0.0.0.0/0", "1.2.3.4") && allows("::1", "::1"));
        assert!(!allows("10.1.2.3/16", "10.0.9.9") && !allows("::/0", "1.2.3.4") && !allows("::1", "::2"));
        assert_eq!([acl("ip", "::/129"), acl("ip", "localhost")], [Err(Code::InvalidAcl), Err(Code::InvalidAcl)]);
    }

    #[test]
    fn equal_lists_are_shared_and_unused_ones_dropped() {
        let mut table = AclTable::default();
        let mut intern = |id: &str| table.intern(acl("digest", id).unwrap()).0.unwrap();
        let kept = intern("kept:x");
        (0..100).for_each(|n| drop(intern(&format!("{n}:x"))));
        assert!(Arc::ptr_eq(&kept, &intern("kept:x")));
        assert!(table.lists.len() < 4);
    }
}
