//! The peer port: one listener that carries all traffic between nodes.
//!
//! Each side opens with a greeting: `rafthouse`, the protocol version and the service wanted. The connection then
//! belongs to that service, and carries frames.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::frame::{FrameReader, FrameWriter};
use crate::net::{Listener, Network, Stream};

/// Covers every message of every service. Nodes of different versions refuse each other.
pub const PROTOCOL_VERSION: u8 = 1;

const MAGIC: &[u8; 9] = b"rafthouse";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Connections that a service has yet to take. More than this wait in their handshake.
const BACKLOG: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Service {
    Keeper = 1,
    Parts = 2,
    Shards = 3,
}

pub struct Connection {
    pub reader: FrameReader,
    pub writer: FrameWriter,
}

impl From<Stream> for Connection {
    fn from(stream: Stream) -> Self {
        Self { reader: FrameReader::new(stream.reader), writer: FrameWriter::new(stream.writer) }
    }
}

/// Opens a connection to one service of the node at `address`.
pub async fn connect(network: &dyn Network, address: &str, service: Service) -> io::Result<Connection> {
    let handshake = async {
        let mut stream = network.connect(address).await?;
        write_greeting(&mut stream, service as u8).await?;
        let greeting = read_greeting(&mut stream).await?;
        greeting.check_version(address)?;
        if greeting.service != service as u8 {
            let message = format!("{address} does not serve {service:?} at present");
            return Err(io::Error::new(io::ErrorKind::ConnectionRefused, message));
        }
        Ok(stream.into())
    };
    timeout(HANDSHAKE_TIMEOUT, handshake).await?
}

type Services = Mutex<HashMap<u8, mpsc::Sender<Connection>>>;

/// Listens until its last clone is dropped.
#[derive(Clone)]
pub struct PeerPort {
    address: String,
    services: Arc<Services>,
    _accepting: Arc<AbortOnDropHandle<()>>,
}

impl PeerPort {
    /// The current runtime polls every connection that is accepted, so it must not be one that runs queries.
    pub async fn bind(network: &dyn Network, address: &str) -> io::Result<Self> {
        let listener = network.listen(address).await?;
        let services = Arc::<Services>::default();
        Ok(Self {
            address: listener.address(),
            _accepting: Arc::new(AbortOnDropHandle::new(tokio::spawn(accept(listener, services.clone())))),
            services,
        })
    }

    /// Gives the port the address by which others reach it, where that is not the one it listens on.
    pub fn advertised_as(self, address: Option<String>) -> Self {
        Self { address: address.unwrap_or(self.address), ..self }
    }

    /// Where other nodes reach this port.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The incoming connections of a service. Before this call, and once the receiver is dropped, they are refused.
    pub fn serve(&self, service: Service) -> mpsc::Receiver<Connection> {
        let (sender, receiver) = mpsc::channel(BACKLOG);
        self.services.lock().insert(service as u8, sender);
        receiver
    }
}

async fn accept(mut listener: Box<dyn Listener>, services: Arc<Services>) {
    loop {
        let stream = listener.accept().await;
        let services = services.clone();
        tokio::spawn(async move {
            if let Ok(Err(error)) = timeout(HANDSHAKE_TIMEOUT, admit(stream, &services)).await {
                tracing::debug!(%error, "refused a connection to the peer port");
            }
        });
    }
}

async fn admit(mut stream: Stream, services: &Services) -> io::Result<()> {
    let greeting = read_greeting(&mut stream).await?;
    let service = services.lock().get(&greeting.service).filter(|service| !service.is_closed()).cloned();
    // Answered even when refused, so that the caller can say why.
    write_greeting(&mut stream, if service.is_some() { greeting.service } else { 0 }).await?;
    greeting.check_version(&stream.remote_address)?;
    if let Some(service) = service {
        // A service that stopped just now closes the connection by dropping it.
        let _ = service.send(stream.into()).await;
    }
    Ok(())
}

struct Greeting {
    version: u8,
    service: u8,
}

impl Greeting {
    fn check_version(&self, address: &str) -> io::Result<()> {
        if self.version != PROTOCOL_VERSION {
            let message = format!("{address} speaks peer protocol {}, and this node {PROTOCOL_VERSION}", self.version);
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        Ok(())
    }
}

async fn write_greeting(stream: &mut Stream, service: u8) -> io::Result<()> {
    stream.writer.write_all(&[MAGIC.as_slice(), &[PROTOCOL_VERSION, service]].concat()).await?;
    stream.writer.flush().await
}

async fn read_greeting(stream: &mut Stream) -> io::Result<Greeting> {
    let mut bytes = [0; MAGIC.len() + 2];
    stream.reader.read_exact(&mut bytes).await?;
    let [magic @ .., version, service] = bytes;
    if &magic != MAGIC {
        let message = format!("{} is not the peer port of a rafthouse node", stream.remote_address);
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(Greeting { version, service })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Tcp;

    #[tokio::test]
    async fn a_connection_reaches_its_service_and_no_other() {
        let port = PeerPort::bind(&Tcp, "127.0.0.1:0").await.unwrap();
        let mut keeper = port.serve(Service::Keeper);

        let mut outgoing = connect(&Tcp, port.address(), Service::Keeper).await.unwrap();
        outgoing.writer.send(&7_u32).await.unwrap();
        assert_eq!(keeper.recv().await.unwrap().reader.receive::<u32>().await.unwrap(), 7);

        let refusal = connect(&Tcp, port.address(), Service::Parts).await.err().unwrap();
        assert_eq!(refusal.kind(), io::ErrorKind::ConnectionRefused);
    }

    #[tokio::test]
    async fn another_protocol_version_is_named() {
        let mut listener = Tcp.listen("127.0.0.1:0").await.unwrap();
        let address = listener.address();
        tokio::spawn(async move {
            let mut stream = listener.accept().await;
            read_greeting(&mut stream).await.unwrap();
            stream.writer.write_all(b"rafthouse\x09\x01").await.unwrap();
        });
        let refusal = connect(&Tcp, &address, Service::Keeper).await.err().unwrap();
        assert!(refusal.to_string().contains("speaks peer protocol 9"), "{refusal}");
    }
}
