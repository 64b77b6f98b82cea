//! Gives a connection its session.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::clients::Arrival;
use super::request::Connect;
use super::{ClientId, Service, reply};
use crate::acl::Identity;
use crate::error::Error;
use crate::limits::CLIENT_SESSION_TIMEOUT;
use crate::state::{Password, Request};

/// The reply, and unless it says that the session has expired, the client and its signal.
type Greeting = (Vec<u8>, Option<(ClientId, Arc<Notify>)>);

/// An IPv4 client of an IPv6 socket is known by its IPv4 address.
pub(super) fn identity_at(remote_address: &str) -> Identity {
    Identity::at(remote_address.parse().ok().map(|address: SocketAddr| address.ip().to_canonical()))
}

/// Opens or resumes the session. An error closes the socket without a reply, so that the client tries another node.
pub(super) async fn attach(service: &Service, connect: &Connect, remote_address: &str) -> io::Result<Greeting> {
    let expired = || Ok((reply::connected(connect, None, &Password::default()), None));
    let mut password = Password::default();
    match connect.password[..].try_into() {
        _ if connect.session == 0 => service.random.fill(&mut password),
        Ok(given) => password = given,
        Err(_) => return expired(),
    }
    let asked = Duration::from_millis(connect.timeout_ms.max(0) as u64);
    let mut arrival = Arrival {
        session: connect.session,
        generation: None,
        timeout_ms: asked.clamp(*CLIENT_SESSION_TIMEOUT.start(), *CLIENT_SESSION_TIMEOUT.end()).as_millis() as u32,
        remote_address: remote_address.into(),
    };
    if service.monitor.is_serving() {
        match take_session(service, connect, &mut arrival, password).await? {
            Err(Error::SessionExpired) => return expired(),
            taken => taken.map_err(io::Error::other)?,
        }
    } else {
        admit_reader(service, connect, &mut arrival, &password)?;
    }
    let mut local = service.monitor.shared.local.lock();
    if let Some(generation) = arrival.generation {
        local.machine.check_generation(arrival.session, generation).map_err(io::Error::other)?;
    }
    Ok((reply::connected(connect, Some(&arrival), &password), Some(local.clients.add(arrival))))
}

fn check_not_behind(service: &Service, connect: &Connect) -> io::Result<()> {
    if service.monitor.shared.local.lock().machine.tree().zxid() < connect.last_zxid {
        return Err(io::Error::other("the client has seen a later zxid than this node"));
    }
    Ok(())
}

async fn take_session(
    service: &Service,
    connect: &Connect,
    arrival: &mut Arrival,
    password: Password,
) -> io::Result<Result<(), Error>> {
    let shared = &service.monitor.shared;
    if check_not_behind(service, connect).is_err() {
        shared.perform(&Request::Sync).await.map_err(io::Error::other)?;
        check_not_behind(service, connect)?;
    }
    let limit = service.config.sessions_max;
    if connect.session == 0 && shared.local.lock().machine.sessions().len() >= limit {
        tracing::warn!(from = arrival.remote_address, limit, "refused one session too many");
        return Err(io::Error::other("the cluster has too many sessions"));
    }
    let (timeout_ms, address) = (arrival.timeout_ms, identity_at(&arrival.remote_address).address);
    let request = match connect.session {
        0 => Request::OpenSession { timeout_ms, password: Some(password), address },
        session => Request::ResumeSession { session, timeout_ms, password, address },
    };
    Ok(shared.submit(&request).await.map(|done| {
        arrival.generation = Some(done.zxid());
        if arrival.session == 0 {
            arrival.session = done.zxid();
        }
    }))
}

/// Without a quorum a new session gets a negative id, which no other node knows and which owns nothing.
fn admit_reader(service: &Service, connect: &Connect, arrival: &mut Arrival, password: &Password) -> io::Result<()> {
    if !service.is_read_only() || connect.accepts_read_only != Some(true) {
        return Err(io::Error::other("this node has no quorum"));
    }
    check_not_behind(service, connect)?;
    let local = service.monitor.shared.local.lock();
    match connect.session {
        0 => arrival.session = service.random.next_u64() as i64 | i64::MIN,
        ..0 => {}
        session if local.machine.sessions().get(&session).is_some_and(|record| record.has_password(password)) => {}
        _ => return Err(io::Error::other("only a quorum can say that a session has expired")),
    }
    Ok(())
}
