//! The nodes that ZooKeeper's and ClickHouse Keeper's clients expect to find.

use std::fmt::Write;
use std::sync::Arc;

use super::path::split;
use super::tree::{Tree, Znode};
use crate::acl::{Acl, AclEntry, permission};
use crate::status::NodeId;

pub(crate) const ZOOKEEPER_PATH: &str = "/zookeeper";
pub(crate) const CONFIG_PATH: &str = "/zookeeper/config";
pub(crate) const QUOTA_PATH: &str = "/zookeeper/quota";
const KEEPER_PATH: &str = "/keeper";
pub(crate) const API_VERSION_PATH: &str = "/keeper/api_version";
pub(crate) const FEATURES_PATH: &str = "/keeper/feature_flags";
const KEEPER_CONFIG_PATH: &str = "/keeper/config";

/// ClickHouse Keeper's flags 0 to 4, in order. Flag n is bit `0x80 >> n` of the bitmap.
pub(crate) const FEATURES: [&str; 5] =
    ["filtered_list", "multi_read", "check_not_exists", "create_if_not_exists", "remove_recursive"];
const FEATURE_BITMAP: [u8; 3] = [!(0xff >> FEATURES.len()), 0, 0];

/// What older ClickHouse reads in place of the flags. It stands for flags 0 to 2.
pub(crate) const API_VERSION: &str = "3";

/// Whether no write may touch the path.
pub(crate) fn is_reserved(path: &str) -> bool {
    path.strip_prefix(KEEPER_PATH).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn is_undeletable(path: &str) -> bool {
    matches!(path, "/" | ZOOKEEPER_PATH | CONFIG_PATH | QUOTA_PATH) || is_reserved(path)
}

impl Tree {
    /// Adds the built-in nodes that are missing. The features are this release's, whichever saved the tree.
    pub(super) fn add_built_in_nodes(&mut self) {
        let nodes: [(&str, Option<&[u8]>); 7] = [
            (ZOOKEEPER_PATH, None),
            (CONFIG_PATH, None),
            (QUOTA_PATH, None),
            (KEEPER_PATH, None),
            (KEEPER_CONFIG_PATH, None),
            (API_VERSION_PATH, Some(API_VERSION.as_bytes())),
            (FEATURES_PATH, Some(&FEATURE_BITMAP)),
        ];
        for (path, data) in nodes {
            let (parent, name) = split(path).expect("a built-in path is absolute");
            let node = Znode { name: name.into(), data: Some(Box::default()), ..Znode::default() };
            if self.built_in(parent).family_mut().children.insert(Arc::new(node)) {
                self.node_count += 1;
                self.data_size += path.len() as u64;
            }
            if let Some(data) = data {
                self.overwrite(path, data);
            }
        }
        self.built_in(CONFIG_PATH).acl = Acl::new(vec![AclEntry::anyone(permission::READ)]);
    }

    fn built_in(&mut self, path: &str) -> &mut Znode {
        self.find_mut(path).expect("built-in nodes cannot be deleted")
    }

    /// Replaces a built-in node's data and nothing else.
    pub(super) fn overwrite(&mut self, path: &str, data: &[u8]) -> &mut Znode {
        self.data_size = self.data_size + data.len() as u64 - self.built_in(path).data_size() as u64;
        let node = self.built_in(path);
        node.data = Some(data.into());
        node
    }
}

/// A member as the configuration nodes show it.
pub(crate) struct Server<'a> {
    pub id: NodeId,
    pub peer_address: &'a str,
    pub client_address: &'a str,
    pub is_voter: bool,
}

/// The N of `server.N`, which Java reads as a signed number.
pub(crate) fn server_number(id: NodeId) -> u64 {
    id & i64::MAX as u64
}

/// Each configuration node's path and text.
pub(super) fn configurations(servers: &[Server], version: u64) -> [(&'static str, String); 2] {
    let (mut zookeeper, mut keeper) = (String::new(), String::new());
    for Server { id, peer_address, client_address, is_voter } in servers {
        let number = server_number(*id);
        let (role, keeper_role) = if *is_voter { ("participant", "participant") } else { ("observer", "learner") };
        // There is no election port, and Java's parser refuses one that equals the peer port.
        writeln!(zookeeper, "server.{number}={peer_address}:0:{role};{client_address}")
            .and_then(|()| writeln!(keeper, "server.{number}={peer_address};{keeper_role};1"))
            .expect("a string takes any text");
    }
    [(CONFIG_PATH, format!("{zookeeper}version={version:x}")), (KEEPER_CONFIG_PATH, keeper)]
}
