//! Faults. Each strikes, lasts a while and is healed. They know nothing of workloads or checkers.

mod clocks;
mod disks;
mod files;
mod members;
mod network;
mod processes;

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use tokio::time::sleep;

use self::files::{Damage, Target};
use crate::catalog::{Fault, System};
use crate::cluster::{Cluster, FOUNDERS};

/// Some faults end before an election, and some outlast a session.
const HOLD_MS: Range<u64> = 1_000..7_000;
/// One fault in four lasts so long that a table's leader is replaced while it still runs.
const LONG_HOLD_MS: Range<u64> = 9_000..11_000;
const NETWORK_FAULTS: [Fault; 5] = [Fault::Halves, Fault::IsolateLeader, Fault::Bridge, Fault::OneWay, Fault::Delay];
const EVERY_NODE: [usize; FOUNDERS] = [0, 1, 2];

pub struct Effect {
    /// Seen to happen, and not merely attempted.
    pub is_real: bool,
    pub description: String,
}

/// What this machine lacks, if anything.
pub struct Means {
    pub disks: Result<()>,
    pub clocks: Result<()>,
}

impl Fault {
    pub fn needs_own_disks(self) -> bool {
        matches!(self, Fault::PowerCut | Fault::FullDisk | Fault::MixPowerCut)
    }

    pub fn needs_tables(self) -> bool {
        matches!(self, Fault::TruncatePart | Fault::FlipPart | Fault::MixWipe)
    }

    /// ZooKeeper gets the faults that it is meant to survive with no operator.
    pub fn applies_to(self, system: System) -> bool {
        use Fault::*;
        let is_general = matches!(self, Kill | KillAll | Stop | Pause | Mix);
        system == System::Rafthouse || is_general || NETWORK_FAULTS.contains(&self)
    }

    /// Why it cannot be run here.
    pub fn obstacle(self, means: &Means) -> Option<String> {
        let need = match self {
            Fault::ClockJump | Fault::ClockDrift => &means.clocks,
            _ if self.needs_own_disks() => &means.disks,
            _ => return None,
        };
        need.as_ref().err().map(|error| format!("{error:#}"))
    }
}

/// One occurrence of a fault: where it strikes, and its share of the run's randomness.
struct Strike<'a> {
    cluster: &'a Cluster,
    random: Rng,
    hold: Duration,
}

impl Strike<'_> {
    /// The leader half of the time, and else any node.
    async fn victim(&mut self) -> usize {
        let (prefers_leader, any) = (self.random.bool(), self.random.usize(..FOUNDERS));
        if prefers_leader { self.cluster.leader().await.unwrap_or(any) } else { any }
    }

    async fn hold(&self) {
        sleep(self.hold).await;
    }

    async fn alone(&mut self, fault: Fault) -> Result<Effect> {
        match fault {
            Fault::Kill => self.end_one(libc::SIGKILL, "killed").await,
            Fault::Stop => self.end_one(libc::SIGTERM, "stopped").await,
            Fault::KillAll => self.kill_all().await,
            Fault::Pause => self.pause().await,
            Fault::Halves => self.halves().await,
            Fault::IsolateLeader => self.isolate_leader().await,
            Fault::Bridge => self.bridge().await,
            Fault::OneWay => self.one_way().await,
            Fault::Delay => self.delay().await,
            Fault::ClockJump => self.jump_clocks().await,
            Fault::ClockDrift => self.drift_clocks().await,
            Fault::PowerCut => self.cut_power().await,
            Fault::FullDisk => self.fill_disk().await,
            Fault::TruncateLog => self.damage(Target::Log, Damage::Truncate).await,
            Fault::FlipLog => self.damage(Target::Log, Damage::Flip).await,
            Fault::TruncateSnapshot => self.damage(Target::Snapshot, Damage::Truncate).await,
            Fault::FlipSnapshot => self.damage(Target::Snapshot, Damage::Flip).await,
            Fault::TruncatePart => self.damage(Target::Part, Damage::Truncate).await,
            Fault::FlipPart => self.damage(Target::Part, Damage::Flip).await,
            Fault::Wipe => self.wipe().await,
            Fault::Membership => self.grow_and_shrink().await,
            Fault::MoveLeader => self.move_leader().await,
            Fault::Mix => self.mix(&NETWORK_FAULTS, &[Fault::Kill, Fault::KillAll, Fault::Pause]).await,
            Fault::MixPowerCut => self.mix(&NETWORK_FAULTS, &[Fault::PowerCut]).await,
            Fault::MixWipe => self.strand_and_wipe().await,
        }
    }

    /// Starts one of `seconds` halfway through one of `firsts`.
    async fn mix(&mut self, firsts: &[Fault], seconds: &[Fault]) -> Result<Effect> {
        let mut pick = |faults: &[Fault]| faults[self.random.usize(..faults.len())];
        let (first, second) = (pick(firsts), pick(seconds));
        let mut other = Strike { random: self.random.fork(), ..*self };
        let later = async {
            sleep(other.hold / 2).await;
            Box::pin(other.alone(second)).await
        };
        let (first, second) = tokio::join!(Box::pin(self.alone(first)), later);
        let (first, second) = (first?, second?);
        let description = format!("{}; meanwhile {}", first.description, second.description);
        Ok(Effect { is_real: first.is_real && second.is_real, description })
    }
}

/// Returns once the fault is healed.
pub async fn inflict(fault: Fault, cluster: &Cluster, mut random: Rng) -> Result<Effect> {
    // Many faults end by starting nodes, which must not hide that one had died.
    let exits: Vec<_> = EVERY_NODE.iter().filter_map(|node| cluster.exit_of(*node)).collect();
    ensure!(exits.is_empty(), "{}", exits.join("; "));
    let hold_ms = if random.u8(..4) == 0 { LONG_HOLD_MS } else { HOLD_MS };
    let hold = Duration::from_millis(random.u64(hold_ms));
    Strike { cluster, random, hold }.alone(fault).await
}
