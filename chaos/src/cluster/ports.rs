//! Loopback ports, reserved in blocks so that several runs and the project's other tests can share a machine.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, Result};

const BLOCK_SIZE: u16 = 40;
const PORTS_PER_NODE: u16 = 8;
/// Below the ephemeral range, so that no outgoing connection takes a stopped node's port.
const RANGE: std::ops::Range<u16> = 20_000..32_000;

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Listening on the port after the block is the lock, so it dies with its owner.
pub struct PortBlock {
    base: u16,
    _lock: TcpListener,
}

impl PortBlock {
    pub fn reserve() -> Result<PortBlock> {
        let mut bases: Vec<_> = RANGE.step_by(usize::from(BLOCK_SIZE) + 1).collect();
        fastrand::shuffle(&mut bases);
        let listen = |port| TcpListener::bind(loopback(port)).ok();
        let claim = |base| {
            let _lock = listen(base + BLOCK_SIZE)?;
            (base..base + BLOCK_SIZE).all(|port| listen(port).is_some()).then_some(PortBlock { base, _lock })
        };
        bases.into_iter().find_map(claim).with_context(|| format!("no {BLOCK_SIZE} free ports in a row in {RANGE:?}"))
    }

    pub fn of(&self, node: usize) -> Ports {
        let first = node as u16 * PORTS_PER_NODE;
        assert!(first + PORTS_PER_NODE <= BLOCK_SIZE, "a block has no room for node {node}");
        Ports(self.base + first)
    }
}

/// One node's ports.
#[derive(Clone, Copy)]
pub struct Ports(u16);

/// A port for other nodes, and the proxy through which they reach it.
#[derive(Clone, Copy)]
pub struct PeerPort {
    pub own: SocketAddr,
    pub proxy: SocketAddr,
}

impl Ports {
    pub fn http(&self) -> SocketAddr {
        loopback(self.0)
    }

    pub fn keeper(&self) -> SocketAddr {
        loopback(self.0 + 1)
    }

    pub fn native(&self) -> SocketAddr {
        loopback(self.0 + 2)
    }

    pub fn peer(&self) -> PeerPort {
        PeerPort { own: loopback(self.0 + 3), proxy: loopback(self.0 + 4) }
    }

    /// Only ZooKeeper has one.
    pub fn election(&self) -> PeerPort {
        PeerPort { own: loopback(self.0 + 5), proxy: loopback(self.0 + 6) }
    }
}
