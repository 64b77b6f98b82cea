//! The four-letter words of ZooKeeper and ClickHouse Keeper, in the layouts that health checks and exporters parse.

use super::handshake::identity_at;
use super::{Service, figures, listings};
use crate::Order;
use crate::state::built_in::{API_VERSION, FEATURES};
use crate::status::Role;

const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests\n";

/// `None` unless the word is known.
pub(super) async fn answer(word: &[u8; 4], service: &Service, remote_address: &str) -> Option<String> {
    let (monitor, asker) = (&service.monitor, identity_at(remote_address));
    let local = || monitor.shared.local.lock();
    Some(match word {
        b"ruok" => "imok".into(),
        b"isro" if monitor.is_serving() => "rw".into(),
        b"isro" => if service.is_read_only() { "ro" } else { "null" }.into(),
        b"srvr" | b"stat" | b"mntr" if !monitor.is_serving() && !service.is_read_only() => NOT_SERVING.into(),
        b"srvr" => figures::srvr(service, ""),
        b"stat" => {
            let clients = listings::connections(&local().clients, false);
            figures::srvr(service, &format!("Clients:\n{clients}"))
        }
        b"mntr" => figures::mntr(service),
        b"conf" => figures::conf(service),
        b"envi" => figures::envi(service),
        b"dirs" => figures::dirs(&service.config.data_dir),
        b"lgif" => figures::lgif(&monitor.status()),
        b"cons" => listings::connections(&local().clients, true),
        b"dump" => listings::dump(&local().machine, &asker),
        b"wchs" => listings::watch_summary(&local().clients),
        b"wchc" => listings::watches_by_session(&local(), &asker),
        b"wchp" => listings::watches_by_path(&local(), &asker),
        b"apiv" => API_VERSION.into(),
        b"ftfl" => FEATURES.iter().map(|name| format!("{name}\t1\n")).collect(),
        b"crst" => {
            local().clients.reset_connection_traffic();
            "Connection stats reset.\n".into()
        }
        b"srst" => {
            local().clients.reset_traffic();
            "Server stats reset.\n".into()
        }
        b"csnp" | b"rqld" | b"ydld" if !service.may_administer(&asker) => {
            "This needs the admin permission on /zookeeper.\n".into()
        }
        b"csnp" => {
            monitor.request_snapshot();
            monitor.status().applied_index.to_string()
        }
        b"rqld" => match monitor.order(Order::Lead(monitor.id.to_string())).await {
            Ok(()) => "Sent leadership request to leader.".into(),
            Err(reason) => format!("Failed to send leadership request to leader: {reason}"),
        },
        b"ydld" if monitor.status().role != Role::Leader => "This node is not the leader.".into(),
        b"ydld" => match monitor.order(Order::Yield).await {
            Ok(()) => "Sent yield leadership request to leader.".into(),
            Err(reason) => format!("Failed to yield leadership: {reason}"),
        },
        _ => return None,
    })
}
