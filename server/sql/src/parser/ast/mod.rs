//! The syntax tree. It holds only what rafthouse carries out: the parser refuses the rest by name.
//!
//! Statements, queries and expressions print (`Display`) as canonical SQL that parses back to an equal tree.

mod alter;
mod cluster;
mod create;
mod index;
mod materialized;
mod partition;
mod query;
mod select;
mod statement;
mod ttl;
mod walk;

pub use alter::*;
pub use cluster::*;
pub use create::*;
pub use index::*;
pub use materialized::*;
pub use partition::*;
pub use query::*;
pub use select::*;
pub use statement::*;
pub use ttl::*;
