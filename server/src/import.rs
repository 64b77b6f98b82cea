//! `rafthouse keeper-import`: makes a node's data directory of ZooKeeper's files.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use rafthouse_common::durable::{self, DirectoryLock};
use rafthouse_keeper::{Imported, ZooKeeperFiles};

use crate::identity::{KEEPER_DIR, check_is_ours};

#[derive(Debug, Args)]
pub struct Flags {
    /// The dataDir of a stopped ZooKeeper, preferably the last leader's
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// Its dataLogDir, if it has one
    #[arg(long, value_name = "DIR")]
    log_dir: Option<PathBuf>,
    /// The new node's data directory
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Import what there is, although the transaction log is missing or cut short
    #[arg(long)]
    accept_loss: bool,
}

pub async fn run(Flags { from, log_dir, data_dir, accept_loss }: Flags) -> Result<()> {
    let _lock = check_is_ours(&data_dir)
        .and_then(|()| Ok(durable::create_dir_all(&data_dir)?))
        .and_then(|()| Ok(DirectoryLock::acquire(&data_dir)?))
        .with_context(|| format!("cannot use the data directory {}", data_dir.display()))?;
    let files = ZooKeeperFiles { data_dir: from, log_dir, accept_loss };
    let Imported { snapshot, transactions, zxid, znodes, dropped_ephemerals, warnings } =
        rafthouse_keeper::import(&files, &data_dir.join(KEEPER_DIR)).await.context("cannot import")?;
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    let (snapshot, data_dir) = (snapshot.display(), data_dir.display());
    Ok(writeln!(
        io::stdout(),
        "Snapshot: {snapshot}\nTransactions after it: {transactions}\nLast zxid: {zxid:#x}\n\
         Znodes imported: {znodes}\nEphemeral znodes dropped: {dropped_ephemerals}\n\
         Start a node with --data-dir {data_dir}, and any others empty, with --join."
    )?)
}
