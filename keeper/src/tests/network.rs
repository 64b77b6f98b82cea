//! A network in memory, where addresses never clash and a node can be cut off.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_trait::async_trait;
use parking_lot::Mutex;
use rafthouse_common::net::{Listener, Network, Stream};
use tokio::io::{AsyncRead, DuplexStream, ReadBuf, ReadHalf};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Switch {
    ports: Mutex<HashMap<String, mpsc::UnboundedSender<Stream>>>,
    /// By address. Once one is cancelled, its connections are silent for good.
    cuts: Mutex<HashMap<String, CancellationToken>>,
}

impl Switch {
    fn cut_of(&self, address: &str) -> CancellationToken {
        self.cuts.lock().entry(address.into()).or_default().clone()
    }

    pub fn cut(&self, address: &str) {
        self.cut_of(address).cancel();
    }

    /// Cuts only the link between two nodes.
    pub fn sever(&self, a: &str, b: &str) {
        self.cut(&link(a, b));
    }

    pub fn heal(&self) {
        self.cuts.lock().retain(|_, cut| !cut.is_cancelled());
    }
}

fn link(a: &str, b: &str) -> String {
    format!("{} {}", a.min(b), a.max(b))
}

/// The network as the node at an address sees it.
pub struct Plug(pub Arc<Switch>, pub String);

#[async_trait]
impl Network for Plug {
    async fn connect(&self, address: &str) -> io::Result<Stream> {
        let stream = |end, remote: &str| {
            let (reader, writer) = tokio::io::split(end);
            let cuts = [&self.1, address, &link(&self.1, address)].map(|name| self.0.cut_of(name));
            let reader = Box::new(Cuttable(reader, cuts));
            Stream { reader, writer: Box::new(writer), remote_address: remote.into() }
        };
        let (near, far) = tokio::io::duplex(64 << 10);
        let accepted = self.0.ports.lock().get(address).and_then(|port| port.send(stream(far, &self.1)).ok());
        accepted.map(|()| stream(near, address)).ok_or(io::ErrorKind::ConnectionRefused.into())
    }

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let (sender, incoming) = mpsc::unbounded_channel();
        self.0.ports.lock().insert(address.into(), sender);
        Ok(Box::new(Port(address.into(), incoming)))
    }
}

struct Port(String, mpsc::UnboundedReceiver<Stream>);

#[async_trait]
impl Listener for Port {
    fn address(&self) -> String {
        self.0.clone()
    }

    async fn accept(&mut self) -> Stream {
        self.1.recv().await.expect("the switch outlives its ports")
    }
}

struct Cuttable(ReadHalf<DuplexStream>, [CancellationToken; 3]);

impl AsyncRead for Cuttable {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.1.iter().any(CancellationToken::is_cancelled) {
            return Poll::Pending;
        }
        Pin::new(&mut self.0).poll_read(context, into)
    }
}
