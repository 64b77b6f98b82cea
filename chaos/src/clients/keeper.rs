//! ZooKeeper's protocol, through the independent `zookeeper-client` crate.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use zookeeper_client::{Acls, Client, Connector, CreateMode, CreateOptions, Error, MultiWriteError, Stat};

use super::{ANSWER_TIME_MAX, Answer, Failure, within};

/// The least that servers grant, so that faults of a few seconds expire sessions.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(4);

pub const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::anyone_all());
pub const SEQUENTIAL: CreateOptions = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
pub const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::anyone_all());
pub const EPHEMERAL_SEQUENTIAL: CreateOptions = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::NoNode | Error::NodeExists | Error::BadVersion | Error::NotEmpty | Error::Unimplemented => {
                Failure::Refused(error.to_string())
            }
            // The client reports an expired session for requests that it had already sent, too.
            _ => Failure::Unknown(error.to_string()),
        }
    }
}

impl From<MultiWriteError> for Failure {
    fn from(error: MultiWriteError) -> Failure {
        Error::from(error).into()
    }
}

pub fn connector() -> Connector {
    Client::connector().with_session_timeout(SESSION_TIMEOUT)
}

pub async fn connect(connector: Connector, servers: &[SocketAddr]) -> Answer<Client> {
    let servers: Vec<_> = servers.iter().map(SocketAddr::to_string).collect();
    Ok(connector.connect(&servers.join(",")).await?)
}

pub async fn create_if_absent(session: &Client, path: &str, data: &[u8]) -> Answer<()> {
    match session.create(path, data, &PERSISTENT).await {
        Ok(_) | Err(Error::NodeExists) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub async fn get_number(session: &Client, path: &str) -> Answer<(i64, Stat)> {
    let (data, stat) = session.get_data(path).await?;
    Ok((parse_number(&String::from_utf8_lossy(&data))?, stat))
}

pub async fn set_number(session: &Client, path: &str, number: i64, version: Option<i32>) -> Answer<Stat> {
    Ok(session.set_data(path, number.to_string().as_bytes(), version).await?)
}

/// The children of a znode whose children are named by numbers, in order.
pub async fn list_numbers(session: &Client, path: &str) -> Answer<Vec<i64>> {
    let mut numbers =
        session.list_children(path).await?.iter().map(|it| parse_number(it)).collect::<Answer<Vec<_>>>()?;
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn parse_number(text: &str) -> Answer<i64> {
    text.parse().map_err(|_| Failure::unexpected(text))
}

/// The path that a sequential create of `<parent>/` makes.
pub fn sequential_child(parent: &str, number: i64) -> String {
    format!("{parent}/{number:010}")
}

/// `leader`, `follower` or `observer`, as `srvr` reports it. None from a node that does not serve.
pub async fn mode(server: SocketAddr) -> Option<String> {
    let ask = async {
        let mut stream = TcpStream::connect(server).await?;
        stream.write_all(b"srvr").await?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await?;
        std::io::Result::Ok(answer)
    };
    let answer = tokio::time::timeout(Duration::from_secs(1), ask).await.ok()?.ok()?;
    answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(String::from)
}

/// Writes to `/<name>` through one node.
pub async fn write_through(server: SocketAddr, name: &str, data: &[u8]) -> Answer<()> {
    within(ANSWER_TIME_MAX, async {
        let (session, path) = (connect(connector().with_fail_eagerly(), &[server]).await?, format!("/{name}"));
        create_if_absent(&session, &path, b"").await?;
        session.set_data(&path, data, None).await?;
        Ok(())
    })
    .await
}
