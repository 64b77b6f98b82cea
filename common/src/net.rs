//! Byte streams between processes, passed in so that a simulation can replace them.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

/// Accepting fails while the process is out of file descriptors. Waiting lets connections end.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub type ReadHalf = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub type WriteHalf = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// A connection, in halves that separate tasks can use without a lock.
pub struct Stream {
    pub reader: ReadHalf,
    pub writer: WriteHalf,
    pub remote_address: String,
}

/// Addresses are `host:port`. A socket's readiness is polled by the runtime that made it, or made its listener.
#[async_trait]
pub trait Network: Send + Sync + 'static {
    async fn connect(&self, address: &str) -> io::Result<Stream>;
    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>>;
}

#[async_trait]
pub trait Listener: Send + Sync + 'static {
    /// The address that was bound, with the real port where 0 was asked for.
    fn address(&self) -> String;

    /// Waits for the next connection, outlasting passing errors. Cancel-safe.
    async fn accept(&mut self) -> Stream;
}

pub struct Tcp;

#[async_trait]
impl Network for Tcp {
    async fn connect(&self, address: &str) -> io::Result<Stream> {
        into_stream(TcpStream::connect(address).await?)
    }

    async fn listen(&self, address: &str) -> io::Result<Box<dyn Listener>> {
        let socket = TcpListener::bind(address)
            .await
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
        Ok(Box::new(TcpPort { address: socket.local_addr()?.to_string(), socket }))
    }
}

struct TcpPort {
    socket: TcpListener,
    address: String,
}

#[async_trait]
impl Listener for TcpPort {
    fn address(&self) -> String {
        self.address.clone()
    }

    async fn accept(&mut self) -> Stream {
        loop {
            match self.socket.accept().await {
                Ok((socket, _)) => {
                    // A connection that was reset before it was accepted concerns no one else.
                    if let Ok(stream) = into_stream(socket) {
                        return stream;
                    }
                }
                Err(error) => {
                    tracing::warn!(address = self.address, %error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }
}

fn into_stream(socket: TcpStream) -> io::Result<Stream> {
    // Callers batch their own writes, so Nagle's algorithm would only add delay.
    socket.set_nodelay(true)?;
    let remote_address = socket.peer_addr()?.to_string();
    let (reader, writer) = socket.into_split();
    Ok(Stream { reader: Box::new(reader), writer: Box::new(writer), remote_address })
}
