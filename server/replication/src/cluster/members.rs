//! The server nodes of the cluster, as they register under `/rafthouse/nodes`.

use rafthouse_keeper::Tree;
use rafthouse_types::Result;

use crate::record::{Record, RecordWriter};

pub const NODES: &str = "/rafthouse/nodes";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    pub shard: u32,
    pub host: String,
    pub http_port: u16,
    pub tcp_port: u16,
    pub peer_address: String,
    /// Whether the node has a keeper session.
    pub is_active: bool,
}

impl Member {
    pub(super) fn to_text(&self) -> String {
        RecordWriter::new(VERSION)
            .field("shard", self.shard)
            .field("host", &self.host)
            .field("http_port", self.http_port)
            .field("tcp_port", self.tcp_port)
            .field("peer_address", &self.peer_address)
            .finish()
    }

    pub(super) fn read(tree: &Tree, name: &str) -> Result<Option<Self>> {
        let Some((data, _)) = tree.get(&path(name)) else { return Ok(None) };
        let record = Record::parse(data, VERSION)?;
        Ok(Some(Self {
            name: name.to_owned(),
            shard: record.field("shard")?,
            host: record.field("host")?,
            http_port: record.field("http_port")?,
            tcp_port: record.field("tcp_port")?,
            peer_address: record.field("peer_address")?,
            is_active: tree.exists(&is_active_path(name)),
        }))
    }
}

pub fn path(name: &str) -> String {
    format!("{NODES}/{name}")
}

pub fn is_active_path(name: &str) -> String {
    format!("{NODES}/{name}/is_active")
}

/// By shard, then by name. A znode that is no member's record is no member.
pub fn list(tree: &Tree) -> Vec<Member> {
    let mut members: Vec<_> = tree.children(NODES).filter_map(|name| Member::read(tree, name).ok()?).collect();
    members.sort_by_key(|member| member.shard);
    members
}
