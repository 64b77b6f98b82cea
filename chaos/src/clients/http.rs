//! ClickHouse's HTTP interface. Each request has a new connection, so a failure to connect is a certain refusal.

use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper::header::HOST;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::{ANSWER_TIME_MAX, Answer, Failure, within};

/// The one error after which an insert may have stored its rows.
const UNKNOWN_STATUS_OF_INSERT: &str = "319";
/// The errors after which another statement may take effect: `KEEPER_EXCEPTION`, and those that end a wait for it, which
/// are `TIMEOUT_EXCEEDED`, `UNFINISHED` and `ABORTED`.
const UNKNOWN_STATUS_OF_CHANGE: [&str; 4] = ["999", "159", "341", "236"];

/// `settings` is a URL's query.
pub async fn query(server: SocketAddr, settings: &str, sql: &str) -> Answer<String> {
    within(ANSWER_TIME_MAX, request(server, Method::POST, &format!("/?{settings}"), sql, &[UNKNOWN_STATUS_OF_INSERT]))
        .await
}

/// [`query`] for ALTER, TRUNCATE and statements ON CLUSTER.
pub async fn change(server: SocketAddr, settings: &str, sql: &str) -> Answer<String> {
    within(ANSWER_TIME_MAX, request(server, Method::POST, &format!("/?{settings}"), sql, &UNKNOWN_STATUS_OF_CHANGE))
        .await
}

pub async fn get(server: SocketAddr, path: &str) -> Answer<String> {
    within(ANSWER_TIME_MAX, request(server, Method::GET, path, "", &[])).await
}

async fn request(server: SocketAddr, method: Method, target: &str, body: &str, unknown: &[&str]) -> Answer<String> {
    let stream = TcpStream::connect(server).await.map_err(|error| Failure::Refused(error.to_string()))?;
    let exchange = async {
        let (mut sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        let _driver = AbortOnDropHandle::new(tokio::spawn(driver));
        let request = Request::builder().method(method).uri(target).header(HOST, server.to_string());
        let request = request.body(Full::new(Bytes::from(body.to_owned())))?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        anyhow::Ok((head, body.collect().await?.to_bytes()))
    };
    let (head, body) = exchange.await.map_err(|error| Failure::Unknown(error.to_string()))?;
    let text = String::from_utf8_lossy(&body).trim_end().to_owned();
    match head.headers.get("x-clickhouse-exception-code") {
        None if head.status.is_success() => Ok(text),
        Some(code) if unknown.iter().all(|it| code != it) => Err(Failure::Refused(text)),
        _ => Err(Failure::Unknown(text)),
    }
}

/// Reads TabSeparated output of two columns.
pub fn pairs<A: std::str::FromStr, B: std::str::FromStr>(text: &str) -> Answer<Vec<(A, B)>> {
    let pair = |line: &str| line.split_once('\t').and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
    text.lines().map(|line| pair(line).ok_or_else(|| Failure::unexpected(line))).collect()
}
