//! The links between nodes: a proxy before each peer port, which can hold back or delay either direction.
//!
//! A cut link holds its bytes, as TCP would go on resending them, and delivers them late when it heals.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::ports::PeerPort;
use super::{NODES_MAX, sockets};

const CHUNK_BYTES: usize = 64 << 10;
/// A direction that holds this many chunks stops reading, like a full TCP window.
const CHUNKS_MAX: usize = 256;

/// Each side of a peer connection opens with `rafthouse`, a version and a service. This service carries parts.
const PARTS_GREETING: (usize, u8) = (10, 2);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Clear,
    Slow(Duration),
    Cut,
}

/// By sender, then receiver.
pub type Links = [[Link; NODES_MAX]; NODES_MAX];

#[derive(Default)]
pub struct Network {
    links: watch::Sender<Links>,
    processes: Mutex<[Option<u32>; NODES_MAX]>,
    /// A node that can send no part, while Raft goes on.
    stranded: Mutex<End>,
    /// Chunks that a link has held back, delayed or dropped.
    hindered: AtomicU64,
}

/// Listens until it is dropped. Its connections end by themselves.
pub type Proxy = AbortOnDropHandle<()>;

/// None is a process that is no node, or has already closed its socket.
type End = Option<usize>;

impl Network {
    pub fn set_links(&self, links: Links) {
        self.links.send_replace(links);
    }

    pub fn strand(&self, node: Option<usize>) {
        *self.stranded.lock() = node;
    }

    pub fn hindered(&self) -> u64 {
        self.hindered.load(Ordering::Relaxed)
    }

    pub fn set_process(&self, node: usize, pid: Option<u32>) {
        self.processes.lock()[node] = pid;
    }

    pub async fn proxy(self: &Arc<Self>, node: usize, port: PeerPort) -> io::Result<Proxy> {
        let (listener, network) = (TcpListener::bind(port.proxy).await?, self.clone());
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                if let Ok((stream, _)) = listener.accept().await {
                    // An error closes both sides, which is all that the nodes need to know.
                    tokio::spawn(network.clone().relay(stream, node, port));
                }
            }
        })))
    }

    async fn relay(self: Arc<Self>, mut dialer: TcpStream, node: usize, port: PeerPort) -> io::Result<()> {
        let (from, processes) = (dialer.peer_addr()?.port(), *self.processes.lock());
        let source = tokio::task::spawn_blocking(move || sockets::dialer(from, port.proxy.port(), &processes)).await?;
        self.pass(source, Some(node), Instant::now()).await;
        let mut target = TcpStream::connect(port.own).await?;
        dialer.set_nodelay(true)?;
        target.set_nodelay(true)?;
        let ((from_dialer, to_dialer), (from_target, to_target)) = (dialer.split(), target.split());
        tokio::try_join!(
            self.carry(from_dialer, to_target, source, Some(node)),
            self.carry(from_target, to_dialer, Some(node), source)
        )?;
        Ok(())
    }

    /// Copies one direction. An empty chunk is its end, which has to cross the link too.
    async fn carry(&self, mut reader: ReadHalf<'_>, mut writer: WriteHalf<'_>, from: End, to: End) -> io::Result<()> {
        let (sender, mut in_flight) = mpsc::channel::<(Instant, Bytes)>(CHUNKS_MAX);
        let read = async move {
            let mut buffer = BytesMut::new();
            loop {
                if buffer.capacity() == 0 {
                    buffer.reserve(CHUNK_BYTES);
                }
                let size = reader.read_buf(&mut buffer).await.unwrap_or(0);
                if sender.send((Instant::now(), buffer.split().freeze())).await.is_err() || size == 0 {
                    return Ok(());
                }
            }
        };
        let write = async {
            let mut carries_parts = None;
            while let Some((sent, chunk)) = in_flight.recv().await {
                let carries_parts =
                    *carries_parts.get_or_insert(chunk.get(PARTS_GREETING.0) == Some(&PARTS_GREETING.1));
                if carries_parts && from.is_some() && from == *self.stranded.lock() {
                    self.hindered.fetch_add(1, Ordering::Relaxed);
                    return Err(io::ErrorKind::ConnectionReset.into());
                }
                self.pass(from, to, sent).await;
                writer.write_all(&chunk).await?;
            }
            writer.shutdown().await
        };
        tokio::try_join!(read, write).map(drop)
    }

    /// Waits until something that was sent at `sent` arrives.
    async fn pass(&self, from: End, to: End, sent: Instant) {
        let mut links = self.links.subscribe();
        loop {
            let link = link_between(&links.borrow_and_update(), from, to);
            if link != Link::Clear {
                self.hindered.fetch_add(1, Ordering::Relaxed);
            }
            match link {
                Link::Clear => return,
                Link::Slow(delay) => return sleep_until(sent + delay).await,
                Link::Cut => links.changed().await.expect("the network owns the sender"),
            }
        }
    }
}

/// An unknown end could be any node, so it must not be a way round a cut.
fn link_between(links: &Links, from: End, to: End) -> Link {
    match (from, to) {
        (Some(from), Some(to)) => links[from][to],
        _ if links.as_flattened().contains(&Link::Cut) => Link::Cut,
        _ => Link::Clear,
    }
}

#[cfg(test)]
mod tests {
    use super::super::ports::PortBlock;
    use super::*;

    #[tokio::test]
    async fn a_cut_holds_one_direction_of_one_link_until_it_heals() {
        let (block, network) = (PortBlock::reserve().unwrap(), Arc::new(Network::default()));
        let port = block.of(1).peer();
        let (listener, _proxy) = (TcpListener::bind(port.own).await.unwrap(), network.proxy(1, port).await.unwrap());
        network.set_process(0, Some(std::process::id()));
        let mut dialer = TcpStream::connect(port.proxy).await.unwrap();
        let (mut target, _) = listener.accept().await.unwrap();

        let mut links = Links::default();
        links[0][1] = Link::Cut;
        network.set_links(links);
        dialer.write_u8(1).await.unwrap();
        while network.hindered() == 0 {
            tokio::task::yield_now().await;
        }
        target.write_u8(2).await.unwrap();
        assert_eq!(dialer.read_u8().await.unwrap(), 2);
        assert_eq!(target.try_read(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);

        drop(dialer);
        network.set_links(Links::default());
        let mut late = Vec::new();
        target.read_to_end(&mut late).await.unwrap();
        assert_eq!(late, [1]);
    }
}
