//! ZooKeeper's `reconfig`. It can remove members: a node joins by itself, and the cluster picks its own voters.

use std::sync::Arc;

use tokio::time::timeout;

use super::codes::error;
use super::jute::{Malformed, Reader};
use crate::Order;
use crate::error::Code;
use crate::node::Monitor;
use crate::state::Request;
use crate::state::built_in::server_number;
use crate::status::{Member, NodeId};
use crate::timing::{ANSWER_TIME_MAX, ORDER_TIME_MAX};

const ANY_CONFIG_VERSION: i64 = -1;

/// The lists are separated by commas.
#[derive(Debug, PartialEq)]
pub(super) struct Reconfig {
    joining: String,
    leaving: String,
    /// If given, it replaces the other two.
    members: String,
    version: i64,
}

/// What matters of `server.N=host:port:port[:role][;[host:]port]`.
struct ServerLine<'a> {
    number: u64,
    peer_address: &'a str,
    is_voter: bool,
}

impl ServerLine<'_> {
    fn parse(line: &str) -> Option<ServerLine<'_>> {
        let (key, value) = line.split_once('=')?;
        let number = key.trim().strip_prefix("server.")?.parse().ok()?;
        let (server, client) = value.trim().split_once(';').unwrap_or((value.trim(), "0"));
        let (server, is_voter) = match server.rsplit_once(':')? {
            (server, role @ ("participant" | "observer")) => (server, role == "participant"),
            _ => (server, true),
        };
        let (peer_address, _election_port) = server.rsplit_once(':')?;
        let has_port = |address: &str| address.rsplit(':').next().is_some_and(|port| port.parse::<u16>().is_ok());
        [server, peer_address, client].into_iter().all(has_port).then_some(ServerLine {
            number,
            peer_address,
            is_voter,
        })
    }

    fn describes(&self, member: &Member) -> bool {
        (self.number, self.peer_address, self.is_voter)
            == (server_number(member.id), &member.peer_address, member.is_voter)
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

impl Reconfig {
    pub fn decode(body: &mut Reader) -> Result<Reconfig, Malformed> {
        let (joining, leaving, members) = (body.string()?.into(), body.string()?.into(), body.string()?.into());
        Ok(Reconfig { joining, leaving, members, version: body.i64()? })
    }

    /// The members to remove.
    fn plan(&self, members: &[Member], version: u64) -> Result<Vec<NodeId>, Code> {
        if self.version != ANY_CONFIG_VERSION && self.version != version as i64 {
            return Err(Code::BadVersion);
        }
        let is_incremental = self.members.is_empty();
        let listed = items(if is_incremental { &self.joining } else { &self.members });
        let known = |line| ServerLine::parse(line).filter(|line| members.iter().any(|member| line.describes(member)));
        let staying: Vec<_> = listed.map(known).collect::<Option<_>>().ok_or(Code::BadArguments)?;
        let leaving: Vec<u64> =
            items(&self.leaving).map(str::parse).collect::<Result<_, _>>().or(Err(Code::BadArguments))?;
        let (leave, stay): (Vec<_>, Vec<_>) = members.iter().partition(|member| {
            let is_named = !is_incremental || leaving.contains(&server_number(member.id));
            is_named && !staying.iter().any(|line| line.describes(member))
        });
        if !stay.iter().any(|member| member.is_voter) {
            return Err(Code::BadArguments);
        }
        Ok(leave.iter().map(|member| member.id).collect())
    }

    /// Returns once this node shows the new members, or fails with the reply's code.
    pub async fn run(&self, monitor: &Arc<Monitor>, is_permitted: bool) -> Result<(), i32> {
        let carried_out = timeout(ORDER_TIME_MAX + ANSWER_TIME_MAX, self.carry_out(monitor, is_permitted));
        carried_out.await.unwrap_or(Err(error::NEW_CONFIG_NO_QUORUM))
    }

    async fn carry_out(&self, monitor: &Arc<Monitor>, is_permitted: bool) -> Result<(), i32> {
        let sync = || async { monitor.shared.perform(&Request::Sync).await.or(Err(error::NEW_CONFIG_NO_QUORUM)) };
        sync().await?;
        let mut leaving = self.plan(&monitor.members(), monitor.members_version()).map_err(|code| code as i32)?;
        if !is_permitted {
            return Err(Code::NoAuth as i32);
        }
        // Once it has left, this node can order nothing and hears of nothing.
        leaving.sort_by_key(|id| *id == monitor.id);
        for id in &leaving {
            monitor.order(Order::Remove(id.to_string())).await.map_err(|reason| {
                tracing::warn!(reason, "refused a client's reconfig");
                error::NEW_CONFIG_NO_QUORUM
            })?;
        }
        if leaving.contains(&monitor.id) { Ok(()) } else { sync().await }
    }
}
