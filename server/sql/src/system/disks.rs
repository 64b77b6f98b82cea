//! This node's disks and storage policies.

use std::sync::Arc;

use rafthouse_mergetree::{Disk, Policy, Space, Volume};
use rafthouse_types::DataType::{Float32, String as Text, UInt8, UInt64};
use rafthouse_types::{DataType, Value};

use super::tables::directory;
use super::{SystemTable, parsed_type};
use crate::catalog::Table;
use crate::listing::column;
use crate::scope::Scope;

struct DiskRow {
    disk: Arc<Disk>,
    /// `None` if the disk does not answer.
    space: Option<Space>,
}

pub fn disks() -> Arc<Table> {
    let list = |scope: &Scope| {
        let row = |disk: &Arc<Disk>| DiskRow { disk: disk.clone(), space: disk.space().ok() };
        scope.engine.node.disks.all.iter().map(row).collect()
    };
    let columns = vec![
        column("name", Text, |row: &DiskRow| row.disk.name.as_str().into()),
        column("path", Text, |row| directory(&row.disk.path)),
        column("free_space", UInt64, |row| row.space.unwrap_or_default().free.into()),
        column("total_space", UInt64, |row| row.space.unwrap_or_default().total.into()),
        column("unreserved_space", UInt64, |row| row.space.unwrap_or_default().unreserved.into()),
        column("keep_free_space", UInt64, |row| row.disk.keep_free_space_bytes.into()),
        column("type", Text, |_| "Local".into()),
        column("object_storage_type", Text, |_| "None".into()),
        column("metadata_type", Text, |_| "None".into()),
        column("is_encrypted", UInt8, |_| false.into()),
        column("is_read_only", UInt8, |_| false.into()),
        column("is_write_once", UInt8, |_| false.into()),
        column("is_remote", UInt8, |_| false.into()),
        column("is_broken", UInt8, |row| row.space.is_none().into()),
        column("cache_path", Text, |_| "".into()),
    ];
    SystemTable::new("SystemDisks", list, columns).named("disks")
}

struct VolumeRow {
    policy: String,
    volume: Volume,
    priority: u64,
    move_factor: f64,
}

fn volumes_of(Policy { name, volumes, move_factor }: &Policy) -> impl Iterator<Item = VolumeRow> {
    let row = |(volume, priority)| VolumeRow { policy: name.clone(), volume, priority, move_factor: *move_factor };
    volumes.iter().cloned().zip(1..).map(row)
}

pub fn storage_policies() -> Arc<Table> {
    let list = |scope: &Scope| scope.engine.node.disks.policies.iter().flat_map(volumes_of).collect();
    let columns = vec![
        column("policy_name", Text, |row: &VolumeRow| row.policy.as_str().into()),
        column("volume_name", Text, |row| row.volume.name.as_str().into()),
        column("volume_priority", UInt64, |row| row.priority.into()),
        column("disks", DataType::array(Text), |row| {
            Value::List(row.volume.disks.iter().map(|disk| disk.name.as_str().into()).collect())
        }),
        column("volume_type", parsed_type("Enum8('JBOD' = 0, 'SINGLE_DISK' = 1, 'UNKNOWN' = 2)"), |_| 0_i64.into()),
        column("max_data_part_size", UInt64, |row| row.volume.max_data_part_size_bytes.into()),
        column("move_factor", Float32, |row| row.move_factor.into()),
        column("prefer_not_to_merge", UInt8, |_| false.into()),
        column("perform_ttl_move_on_insert", UInt8, |_| false.into()),
        column("load_balancing", parsed_type("Enum8('ROUND_ROBIN' = 0, 'LEAST_USED' = 1)"), |_| 1_i64.into()),
    ];
    SystemTable::new("SystemStoragePolicies", list, columns).named("storage_policies")
}
