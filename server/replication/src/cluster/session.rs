//! Keeps this node registered, under one session at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rafthouse_keeper::{Op, Session, Tree};
use rafthouse_types::{Code, Result, bail};

use super::members::{self, Member};
use super::{Cluster, TIME_ZONE};
use crate::ddl;
use crate::waiting::{RETRY_DELAY, keeper_error};

/// How long a dead node stays the leader of its tables. No insert waits for this.
const SESSION_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn keep(cluster: Arc<Cluster>) {
    loop {
        match register(&cluster).await {
            Ok(session) => {
                cluster.has_been_registered.store(true, Ordering::Release);
                cluster.session.send_replace(Some(session.clone()));
                session.expired().await;
                cluster.session.send_replace(None);
                tracing::warn!("this node's keeper session has expired, and it opens another");
            }
            Err(error) if error.code == Code::KEEPER_EXCEPTION => {
                tracing::debug!(%error, "cannot register this node yet");
                tokio::time::sleep(RETRY_DELAY).await;
            }
            Err(error) => {
                cluster.failure.send_replace(Some(error.message));
                return;
            }
        }
    }
}

async fn register(cluster: &Cluster) -> Result<Session> {
    let Cluster { config, keeper, .. } = cluster;
    // Opening a session is a write, so the local tree is current afterwards.
    let session = keeper.open_session(SESSION_TIMEOUT).await.map_err(keeper_error)?;
    let tree = keeper.tree();
    let member = Member {
        name: config.name.clone(),
        shard: config.shard,
        host: config.host.clone(),
        http_port: config.http_port,
        tcp_port: config.tcp_port,
        peer_address: keeper.peer_port().address().to_owned(),
        is_active: true,
    };
    check_name_is_ours(cluster, &tree, &member)?;

    let (path, is_active) = (members::path(&member.name), members::is_active_path(&member.name));
    // This fences off any commit that the previous process still had on its way.
    if let Some(previous) = tree.stat(&is_active) {
        keeper.close_session(previous.ephemeral_owner).await.map_err(keeper_error)?;
    }
    let mut ops: Vec<_> = Op::create_path(&path).collect();
    ops.extend([
        Op::set(&path, member.to_text()),
        Op::create_ephemeral(is_active, ""),
        Op::create_if_absent(ddl::QUEUE, ""),
        Op::create_if_absent(TIME_ZONE, cluster.time_zone()),
    ]);
    session.multi(ops).await.map_err(keeper_error)?;

    let zone = cluster.time_zone();
    if let Some(wanted) = config.time_zone.as_ref().filter(|wanted| **wanted != zone) {
        bail!(INVALID_CONFIG_PARAMETER, "the cluster's time zone is {zone}, and --time-zone cannot make it {wanted}");
    }
    Ok(session)
}

/// Two nodes of one name would take each other's replicas for their own.
fn check_name_is_ours(cluster: &Cluster, tree: &Tree, member: &Member) -> Result<()> {
    let Some(Member { name, peer_address, .. }) = Member::read(tree, &member.name)? else { return Ok(()) };
    let own_id = cluster.keeper.status().id;
    let namesake = |other: &rafthouse_keeper::Member| other.id != own_id && other.name == name;
    if peer_address != member.peer_address && cluster.keeper.members().iter().any(namesake) {
        bail!(INVALID_CONFIG_PARAMETER, "the node at {peer_address} is already called {name}: choose another --name");
    }
    Ok(())
}
