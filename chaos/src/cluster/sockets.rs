//! Finds which process made a loopback connection. All nodes dial one address for a peer, so that is the only way for
//! its proxy to tell them apart without root.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The index in `processes` of the one that connected from port `from` to port `to`.
pub fn dialer(from: u16, to: u16, processes: &[Option<u32>]) -> Option<usize> {
    // The kernel's table may skip a row while other sockets come and go.
    let socket = format!("socket:[{}]", (0..3).find_map(|_| inode(from, to))?);
    let holds = |pid: u32| {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        descriptors.filter_map(|it| fs::read_link(it.path()).ok()).any(|target| target == Path::new(&socket))
    };
    processes.iter().position(|pid| pid.is_some_and(holds))
}

fn inode(from: u16, to: u16) -> Option<String> {
    let (local, remote) = (format!(":{from:04X}"), format!(":{to:04X}"));
    let rows = BufReader::new(fs::File::open("/proc/net/tcp").ok()?).lines().map_while(Result::ok);
    rows.filter(|row| row.contains(&local)).find_map(|row| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let [_, own, other, _, _, _, _, _, _, inode, ..] = fields[..] else { return None };
        (own.ends_with(&local) && other.ends_with(&remote)).then(|| inode.to_owned())
    })
}
