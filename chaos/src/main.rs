//! Fault testing in the manner of Jepsen: clients work on a real cluster while faults strike it, every operation is
//! recorded as succeeded, failed or unknown, and the history is judged.
//!
//! `workloads`, `faults` and `checkers` meet only in `history`. Clients and faults share the main thread, and only the
//! proxies and the sessions' sockets run on others.

mod catalog;
mod checkers;
mod cli;
mod clients;
mod cluster;
mod faults;
mod history;
mod report;
mod run;
mod verdict;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::cli::{Command, Flags};
use crate::faults::Means;
use crate::history::History;
use crate::run::Plan;
use crate::verdict::{Status, Verdict};

fn main() -> ExitCode {
    let status = match Command::parse() {
        Command::Run { flags, seconds } => launch(&flags, Duration::from_secs(seconds.into()), run_once),
        Command::Campaign { flags, minutes } => launch(&flags, Duration::from_mins(minutes.into()), campaign),
        Command::Judge { history, report } => judge(&history, report.as_deref()),
    };
    ExitCode::from(status.map(Status::exit_code).unwrap_or_else(|error| {
        eprintln!("rafthouse-chaos: {error:#}");
        2
    }))
}

fn launch(
    flags: &Flags,
    duration: Duration,
    work: impl AsyncFnOnce(&Plan, &Means, &Path) -> Result<Status>,
) -> Result<Status> {
    let plan = flags.plan(duration)?;
    let folder = flags.output.clone().unwrap_or_else(|| PathBuf::from(format!("chaos-{}", plan.seed)));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    ensure!(fs::read_dir(&folder)?.next().is_none(), "{} is not empty; choose another --output", folder.display());
    let needs_disks = plan.faults.iter().any(|it| it.needs_own_disks());
    let disks = if needs_disks { cluster::make_mounts_private() } else { Ok(()) };
    let means = Means { disks, clocks: cluster::find_libfaketime().map(drop) };
    eprintln!("seed {}, writing to {}", plan.seed, folder.display());
    tokio::runtime::Runtime::new()?.block_on(async {
        tokio::select! {
            status = work(&plan, &means, &folder) => status,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        }
    })
}

async fn run_once(plan: &Plan, means: &Means, folder: &Path) -> Result<Status> {
    let (_, verdict) = run::run(plan, means, folder).await?;
    println!("{verdict}\nreport: {}", folder.join("report.html").display());
    Ok(verdict.status())
}

async fn campaign(plan: &Plan, means: &Means, folder: &Path) -> Result<Status> {
    let (duration, index) = (plan.duration / plan.faults.len() as u32, folder.join("index.html"));
    let mut runs = Vec::new();
    for (&fault, offset) in plan.faults.iter().zip(0..) {
        let plan = Plan { faults: vec![fault], duration, seed: plan.seed.wrapping_add(offset), ..plan.clone() };
        let folder = folder.join(fault.to_string());
        fs::create_dir(&folder)?;
        let (history, verdict) = run::run(&plan, means, &folder).await?;
        println!("{fault}, seed {}\n{verdict}\n", plan.seed);
        runs.push((fault, history.run, verdict));
        report::write_campaign(&plan.workloads, &runs, &index)?;
    }
    for (fault, _, verdict) in &runs {
        println!("{fault:<18} {}", verdict.status().word());
    }
    let status = Status::worst(runs.iter().map(|(.., verdict)| verdict));
    println!("campaign: {}\nreport: {}", status.word(), index.display());
    Ok(status)
}

fn judge(path: &Path, report: Option<&Path>) -> Result<Status> {
    let history = History::load(path)?;
    let verdict = Verdict::of(&history);
    println!("{verdict}");
    if let Some(report) = report {
        report::write_run(&history, &verdict, report)?;
    }
    Ok(verdict.status())
}
