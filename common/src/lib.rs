//! What the keeper and the server both need. Nothing here knows of znodes, tables or Arrow.

pub mod clock;
pub mod codec;
pub mod durable;
pub mod frame;
pub mod net;
pub mod peer;
pub mod random;
#[cfg(simulation)]
pub mod simulation;
