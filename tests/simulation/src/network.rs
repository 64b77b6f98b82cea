//! turmoil's TCP as a node's network. Every byte sent goes into the trace.

use std::any::Any;
use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use rafthouse_common::net::{Listener, Network, Stream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use turmoil::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use turmoil::net::{TcpListener, TcpStream};

use crate::machine::Node;
use crate::world::World;

pub struct SimulatedNetwork(pub Node);

#[async_trait]
impl Network for SimulatedNetwork {
    async fn connect(&self, address: &str) -> io::Result<Stream> {
        Ok(stream(self.0, TcpStream::connect(address).await?, address.into()))
    }

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let port: u16 = address.rsplit(':').next().and_then(|port| port.parse().ok()).expect("an address has a port");
        let socket = TcpListener::bind(("0.0.0.0", port)).await?;
        Ok(Box::new(Port { node: self.0, socket, address: address.into() }))
    }
}

struct Port {
    node: Node,
    socket: TcpListener,
    address: String,
}

#[async_trait]
impl Listener for Port {
    fn address(&self) -> String {
        self.address.clone()
    }

    async fn accept(&mut self) -> Stream {
        let (socket, from) = self.socket.accept().await.expect("turmoil's accept does not fail");
        stream(self.node, socket, from.to_string())
    }
}

fn stream(node: Node, socket: TcpStream, remote_address: String) -> Stream {
    let (reader, writer) = socket.into_split();
    Stream { reader: Box::new(Half::new(node, reader)), writer: Box::new(Half::new(node, writer)), remote_address }
}

/// Half a connection. From the moment of its node's death it is silent, and is left for the machine to close.
struct Half<T: 'static> {
    node: Node,
    serial: u64,
    socket: Option<T>,
}

impl<T: Unpin> Half<T> {
    fn new(node: Node, socket: T) -> Self {
        let serial = World::get().machines[node].sockets.borrow_mut().next_serial();
        Self { node, serial, socket: Some(socket) }
    }

    fn socket(&mut self) -> Pin<&mut T> {
        Pin::new(self.socket.as_mut().expect("it is taken only by the drop"))
    }
}

impl<T> Drop for Half<T> {
    fn drop(&mut self) {
        if let Some(world) = World::of_this_thread().filter(|world| !world.machines[self.node].is_up()) {
            world.machines[self.node].sockets.borrow_mut().orphans.insert(self.serial, Box::new(self.socket.take()));
        }
    }
}

/// tokio drops a runtime's tasks in an order that depends on the whole process's past. Their sockets wait here, so
/// that they close in the order of their opening.
#[derive(Default)]
pub struct Sockets {
    opened: u64,
    orphans: BTreeMap<u64, Box<dyn Any>>,
}

impl Sockets {
    fn next_serial(&mut self) -> u64 {
        self.opened += 1;
        self.opened
    }

    pub fn close_orphans(&mut self) {
        self.orphans.clear();
    }
}

impl AsyncRead for Half<OwnedReadHalf> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.socket().poll_read(context, into)
    }
}

impl AsyncWrite for Half<OwnedWriteHalf> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let world = World::get();
        if !world.machines[self.node].is_up() {
            return Poll::Pending;
        }
        let size = ready!(self.socket().poll_write(context, bytes))?;
        world.add_to_trace((self.node, &bytes[..size]));
        Poll::Ready(Ok(size))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket().poll_shutdown(context)
    }
}
