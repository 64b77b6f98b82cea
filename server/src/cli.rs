//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};
use rafthouse_types::TimeZone;

/// Where every port listens.
pub const LOOPBACK: &str = "127.0.0.1";

/// A ClickHouse-compatible column store that is its own ZooKeeper
#[derive(Debug, Parser)]
#[command(name = "rafthouse", version)]
pub enum Command {
    /// Run a node. With no flags it is a cluster of one
    Server {
        #[command(flatten)]
        node: NodeFlags,
        #[command(flatten)]
        tables: TableFlags,
    },
    /// Run only a node's keeper, with HTTP for health and metrics
    Keeper {
        #[command(flatten)]
        node: NodeFlags,
    },
    /// Run SQL on a node, in a shell or from a script, and load files
    Client(crate::client::Flags),
    /// List or change the members of a running cluster
    Members {
        /// The peer address of any member
        #[arg(long, global = true, default_value = "127.0.0.1:9234", value_name = "HOST:PORT", value_parser = parse_address)]
        node: String,
        #[command(subcommand)]
        action: Option<MembersAction>,
    },
    /// Make a stopped node the only voter, after a majority is lost for good. Writes that it lacks are lost
    Recover {
        /// The data directory of the surviving node with the greatest LOG in `members list`
        #[arg(long, value_name = "DIR")]
        data_dir: PathBuf,
    },
    /// Look at and change a keeper's or a ZooKeeper's znodes, in a shell or from a script
    KeeperClient(crate::shell::Flags),
    /// Make a new cluster's first data directory of a stopped ZooKeeper's files
    KeeperImport(crate::import::Flags),
    /// Run three nodes with sample rows until Ctrl-C
    Demo {
        /// The first node's HTTP port. The demo uses the 40 ports from here on
        #[arg(long, default_value_t = 8123, value_name = "PORT", value_parser = value_parser!(u16).range(1..=65_495))]
        base_port: u16,
    },
}

#[derive(Debug, Subcommand)]
pub enum MembersAction {
    /// Show each member's role and state [default]
    List,
    /// Take a member out for good, with its replicas
    Remove {
        /// Its name, peer address or id
        member: String,
    },
    /// Make a voter the leader
    Lead {
        /// Its name, peer address or id
        member: String,
    },
    /// Forget the roles that reconfig assigned, so that the leader picks the voters again
    Unassign,
}

#[derive(Debug, Args)]
pub struct NodeFlags {
    /// Where the node keeps everything
    #[arg(long, default_value = "rafthouse-data", value_name = "DIR")]
    pub data_dir: PathBuf,
    /// The node's name and its {replica} macro, fixed at the first start [default: node-PEER_PORT]
    #[arg(long, value_parser = parse_name)]
    pub name: Option<String>,
    /// ClickHouse's HTTP interface, health and metrics
    #[arg(long, default_value_t = 8123, value_name = "PORT")]
    pub http_port: u16,
    /// ZooKeeper clients
    #[arg(long, default_value_t = 9181, value_name = "PORT")]
    pub keeper_port: u16,
    /// Without a quorum, serve possibly stale reads to ZooKeeper clients that accept read-only mode
    #[arg(long)]
    pub keeper_read_only_mode: bool,
    /// Let this node's ZooKeeper clients change the members with reconfig
    #[arg(long)]
    pub keeper_reconfig: bool,
    /// Other nodes
    #[arg(long, default_value_t = 9234, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    pub peer_port: u16,
    /// Where other nodes reach the peer port, and how --peers names this node [default: 127.0.0.1:PEER_PORT]
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address)]
    pub advertise: Option<String>,
    /// The peer addresses of all founding nodes, separated by commas: the same list on each
    #[arg(long, value_delimiter = ',', value_name = "HOST:PORT", value_parser = parse_address)]
    pub peers: Vec<String>,
    /// The peer address of any node of a running cluster, which this node joins
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address)]
    pub join: Option<String>,
    /// How many members vote: 3, or 5 if any member asks for it
    #[arg(long, default_value = "3", value_name = "3|5", value_parser = parse_voters)]
    pub voters: u8,
}

#[derive(Debug, Args)]
pub struct TableFlags {
    /// The node's shard and its {shard} macro, fixed at the first start [default: 1]
    #[arg(long, value_name = "NUMBER", value_parser = value_parser!(u32).range(1..))]
    pub shard: Option<u32>,
    /// A further macro, for the paths of replicated tables and the names of clusters. May be repeated
    #[arg(long = "macro", value_name = "NAME=VALUE", value_parser = parse_macro)]
    pub macros: Vec<(String, String)>,
    /// ClickHouse's native protocol
    #[arg(long, default_value_t = 9000, value_name = "PORT")]
    pub tcp_port: u16,
    /// The memory that all queries together may hold, past which they spill or fail [default: half of the machine's]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    pub query_memory_mib: Option<u32>,
    /// The time zone of a new cluster, such as Europe/Lisbon [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_time_zone)]
    pub time_zone: Option<String>,
    /// Another disk for tables' parts, or limits for `default`. Options: max_size_bytes, keep_free_space_bytes
    #[arg(long, value_name = "NAME=DIR[,OPTION=SIZE...]")]
    pub disk: Vec<String>,
    /// A set of disks. Option: max_data_part_size_bytes
    #[arg(long, value_name = "NAME=DISK[+DISK...][,OPTION=SIZE]")]
    pub volume: Vec<String>,
    /// Volumes or lone disks, fastest first, for a table's SETTINGS storage_policy. Option: move_factor
    #[arg(long, value_name = "NAME=VOLUME[+VOLUME...][,OPTION=SHARE]")]
    pub storage_policy: Vec<String>,
}

fn parse_name(name: &str) -> Result<String, String> {
    rafthouse_replication::check_name("node", name).map(|()| name.into()).map_err(|error| error.message)
}

fn parse_address(address: &str) -> Result<String, String> {
    match address.trim().rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(address.trim().into()),
        _ => Err("expected a host and a port, such as 127.0.0.1:9234".into()),
    }
}

fn parse_macro(definition: &str) -> Result<(String, String), String> {
    match definition.split_once('=') {
        Some((name @ ("shard" | "replica" | "database" | "table" | "uuid"), _)) => {
            Err(format!("{{{name}}} is built in; --shard gives {{shard}}, and --name {{replica}}"))
        }
        Some((name, value)) if !name.is_empty() && !name.contains(['{', '}']) => Ok((name.into(), value.into())),
        _ => Err("expected a name without braces, and a value, such as zone=west".into()),
    }
}

fn parse_voters(count: &str) -> Result<u8, String> {
    count.parse().ok().filter(|count| [3, 5].contains(count)).ok_or_else(|| "expected 3 or 5".into())
}

fn parse_time_zone(name: &str) -> Result<String, String> {
    TimeZone::parse(name).map(|_| name.into()).map_err(|error| error.message)
}
