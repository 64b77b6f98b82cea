//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Parser, ValueEnum, value_parser};

use crate::catalog::{Fault, System, Workload};
use crate::run::Plan;

/// Runs clients against a real cluster while injecting faults, and judges what they saw
///
/// Exit status: 0 passed, 1 failed, 2 could not run, 3 nothing failed but some fault could not be run
#[derive(Parser)]
#[command(name = "rafthouse-chaos", version)]
pub enum Command {
    /// Run the workloads together on one cluster, under the faults in turn
    Run {
        #[command(flatten)]
        flags: Flags,
        /// How long to inject faults. The run goes on until each has struck once
        #[arg(long, default_value_t = 60)]
        seconds: u32,
    },
    /// Make one run of all the workloads for each fault
    Campaign {
        #[command(flatten)]
        flags: Flags,
        /// How long to inject faults, over all runs
        #[arg(long, default_value_t = 30)]
        minutes: u32,
    },
    /// Judge a saved history again
    Judge {
        history: PathBuf,
        /// Also write the HTML report here
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Flags {
    /// Separated by commas [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    workloads: Vec<Workload>,
    /// Separated by commas [default: all but flip-part]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    faults: Vec<Fault>,
    /// Fixes the order and shape of the faults and the clients' choices [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// A new or empty folder for the history, report and logs [default: chaos-SEED]
    #[arg(long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// The mean pause of a keeper client between requests. A table's client pauses five times as long
    #[arg(long, default_value_t = 50, value_name = "MS", value_parser = value_parser!(u64).range(1..=250))]
    pause_ms: u64,
    /// What to test
    #[arg(long, default_value_t = System::Rafthouse)]
    system: System,
    /// The rafthouse binary or ZooKeeper's jar [default: rafthouse beside this program, /usr/share/java/zookeeper.jar]
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

impl Flags {
    pub fn plan(&self, duration: Duration) -> Result<Plan> {
        let system = self.system;
        let workloads = choose(&self.workloads, |it| {
            (it.uses_tables() && system == System::Zookeeper).then_some("needs tables, which ZooKeeper lacks")
        })?;
        let mut faults = choose(&self.faults, |it| match it {
            _ if !it.applies_to(system) => Some("is only for rafthouse"),
            _ if it.needs_tables() && !workloads.iter().any(|it| it.uses_tables()) => Some("needs a table workload"),
            _ => None,
        })?;
        // A replica does not repair such a part by itself: reads of it fail until a merge replaces it.
        faults.retain(|it| *it != Fault::FlipPart || self.faults.contains(it));
        let program = match (&self.program, system) {
            (Some(program), _) => program.clone(),
            (None, System::Rafthouse) => std::env::current_exe()?.with_file_name("rafthouse"),
            (None, System::Zookeeper) => "/usr/share/java/zookeeper.jar".into(),
        };
        ensure!(program.is_file(), "{} is not a file; say where {system} is with --program", program.display());
        let program = program.canonicalize().context("cannot find --program")?;
        let (seed, pause) =
            (self.seed.unwrap_or_else(|| fastrand::u32(..).into()), Duration::from_millis(self.pause_ms));
        Ok(Plan { system, program, workloads, faults, duration, pause, seed })
    }
}

/// Those that were named, each once, or else all against which there is no objection.
fn choose<T>(named: &[T], objection: impl Fn(T) -> Option<&'static str>) -> Result<Vec<T>>
where
    T: ValueEnum + Copy + PartialEq + std::fmt::Display,
{
    if let Some((name, objection)) = named.iter().find_map(|it| Some((it, objection(*it)?))) {
        bail!("{name} {objection}");
    }
    let is_chosen = |it: &T| if named.is_empty() { objection(*it).is_none() } else { named.contains(it) };
    Ok(T::value_variants().iter().copied().filter(is_chosen).collect())
}
