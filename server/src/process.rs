//! What the operating system must be told or asked: logging, limits and signals.

use std::io::{self, IsTerminal};

use rafthouse_keeper::limits::CLIENTS_MAX;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// The libraries log as errors what is routine here, such as a peer that is down.
const DEFAULT_LOG_FILTER: &str = "warn,rafthouse=info,openraft=off,zookeeper_client=off";

/// The open files that ZooKeeper clients must leave to the log, the peers and the tables.
const FILES_RESERVED: usize = 1024;

pub fn prepare() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(DEFAULT_LOG_FILTER));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    logs.with_writer(io::stderr).with_ansi(io::stderr().is_terminal()).init();
    raise_open_file_limit();
}

/// The usual soft limit, 1,024, is less than one merge of a wide table may open.
fn raise_open_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a live `rlimit`. If either fails, the limit stays as it was.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// As many as the limit on open files has room for. A low limit is shared evenly.
pub fn keeper_clients_max() -> usize {
    // SAFETY: it takes no pointer.
    let files = usize::try_from(unsafe { libc::sysconf(libc::_SC_OPEN_MAX) }).unwrap_or(usize::MAX);
    CLIENTS_MAX.min(files - FILES_RESERVED.min(files / 2))
}

/// Resolves on Ctrl-C or SIGTERM. The signals are caught from this call on.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
