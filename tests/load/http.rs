//! One kept-alive connection to ClickHouse's HTTP interface.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::HOST;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// A statement's output, or the server's reason for refusing it.
pub type Answer = std::result::Result<String, String>;

pub struct Connection {
    server: SocketAddr,
    sender: SendRequest<Full<Bytes>>,
}

impl Connection {
    pub async fn open(server: SocketAddr) -> Result<Connection> {
        let stream = TcpStream::connect(server).await?;
        stream.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        // Its failure reaches the caller through `sender`.
        tokio::spawn(driver);
        Ok(Connection { server, sender })
    }

    /// `target` is the URL's path and query; `body` is the statement and its data.
    pub async fn post(&mut self, target: &str, body: Bytes) -> Result<Answer> {
        // A server may close the connection after a refusal.
        if self.sender.ready().await.is_err() {
            *self = Connection::open(self.server).await?;
        }
        let request = Request::post(target).header(HOST, self.server.to_string()).body(Full::new(body))?;
        let response = self.sender.send_request(request).await?;
        let succeeded = response.status().is_success();
        let text = String::from_utf8_lossy(&response.collect().await?.to_bytes()).trim_end().to_owned();
        Ok(if succeeded { Ok(text) } else { Err(text) })
    }

    /// Runs a statement that must succeed.
    pub async fn query(&mut self, sql: &str) -> Result<String> {
        let answer = self.post("/", Bytes::copy_from_slice(sql.as_bytes())).await?;
        answer.map_err(|reason| anyhow!("{} refused {sql}: {reason}", self.server))
    }
}
