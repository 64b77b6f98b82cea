//! MergeTree storage: sorted, immutable parts, their indexes, and the merges that keep them few.
//!
//! Rows are [prepared](Table::prepare), built into unnamed [`NewPart`]s, and published under [`PartName`]s. Each
//! table's part log says which parts exist, and holds the small ones; a wide part is a directory that ClickHouse
//! can attach. Everything here blocks, and nothing knows of the keeper or of SQL. `docs/storage.md` has the formats.

mod adapter;
mod block;
mod condition;
mod disks;
mod final_scan;
mod insert;
mod log;
mod merge;
mod merger;
mod mutation;
mod name;
mod part;
mod partition;
mod pool;
mod revision;
mod rule;
mod scan;
mod schema;
mod select;
mod selector;
mod settings;
mod skip;
mod table;
#[cfg(test)]
mod tests;
mod transfer;
mod ttl;

pub use adapter::Adapter;
pub use condition::{Fragment, KeyCondition, ScanFilter, Test};
pub use disks::{DEFAULT_STORAGE, Destination, Disk, DiskFlags, Disks, Policy, Space, Volume};
pub use final_scan::{FinalOptions, FinalTask, Prewhere};
pub use insert::{InsertBuilder, Prepared};
pub use merge::MergeOptions;
pub use mutation::{Action, Cancelled, Command, Mutation};
pub use name::{PartName, StageId};
pub use part::exchange::Complete;
pub use part::summary::{ColumnSizes, Summary};
pub use part::{IndexSize, NewPart, Part};
pub use pool::MergePool;
pub use revision::{Compiler, Conversion, Descent, Formula, Revision};
pub use rule::{Accumulator, Fold, Function, Pattern, Retention, Rollup, Rule};
pub use scan::{ScanTask, VIRTUAL_COLUMNS};
pub use schema::{KeyExpr, Schema, escape_file_name, nested_name};
pub use select::{Sieve, Stage};
pub use selector::{MergeCandidate, next_selection, plan_optimize, select_merge};
pub use settings::Settings;
pub use skip::{Bloom, IndexElement, IndexKind, SkipIndex, Terms, TextFilter};
pub use table::{Activity, Attachment, Detached, Selection, unfreeze};
pub use table::{Decisions, Share};
pub use table::{Failure, MutationStatus, Mutator, Revising, Source, Table};
pub use transfer::{Export, Import};
pub use ttl::{Deadline, Effect, Ttl, TtlChoice};
