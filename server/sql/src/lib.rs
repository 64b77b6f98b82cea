//! ClickHouse's SQL. [`Engine`] takes a [`Request`] from any client protocol and knows nothing of sockets.
//!
//! A statement goes through the `parser` and then `statements`. A SELECT goes on through the `analyzer` to `query`,
//! which runs it on DataFusion's operators. Tables are found in the `catalog`, and reached through `storage`.

mod analyzer;
mod catalog;
mod decoding;
mod engine;
mod external;
mod listing;
mod node;
mod parser;
mod printing;
mod process;
mod progress;
mod query;
mod request;
mod scope;
mod script;
mod session;
mod settings;
mod shards;
mod statements;
mod storage;
mod structure;
mod system;

pub use engine::Engine;
pub use node::{CLICKHOUSE_VERSION, USER};
pub use parser::{KEYWORDS, quote_identifier};
pub use process::{Tally, without_panic};
pub use progress::{Counts, Progress};
pub use query::STACK_SIZE;
pub use rafthouse_functions::memory::Counting;
pub use rafthouse_mergetree::{DiskFlags, Disks};
pub use request::{
    Batches, Blocks, Client, Delivery, EXTERNAL_BYTES_MAX, ExternalRows, ExternalTable, Input, Interface, Output,
    Request, Response, WantedColumns, check_external_bytes, whole_input,
};
pub use script::{ClientState, ClientStatement, Cut, Effect, Load};
pub use session::Session;
pub use structure::{parse_structure, parse_types};
