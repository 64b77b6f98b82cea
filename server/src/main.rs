//! The `rafthouse` binary: the command line, the HTTP and native interfaces, and the wiring of the other crates.

mod cli;
mod client;
mod demo;
mod http;
mod identity;
mod import;
mod login;
mod members;
mod node;
mod process;
mod shell;
mod tcp;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use mimalloc::MiMalloc;
use rafthouse_sql::{Counting, STACK_SIZE};

use crate::cli::{Command, MembersAction};

#[global_allocator]
static ALLOCATOR: Counting<MiMalloc> = Counting(MiMalloc);

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rafthouse: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    process::prepare();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_SIZE).build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Server { node, tables } => node::run(node, Some(tables)).await,
            Command::Keeper { node } => node::run(node, None).await,
            Command::Client(flags) => client::run(flags).await,
            Command::Members { node, action } => members::run(&node, action.unwrap_or(MembersAction::List)).await,
            Command::Recover { data_dir } => members::recover(&data_dir).await,
            Command::KeeperClient(flags) => shell::run(flags).await,
            Command::KeeperImport(flags) => import::run(flags).await,
            Command::Demo { base_port } => demo::run(base_port).await,
        }
    });
    // Whatever must be on disk is there by now.
    runtime.shutdown_background();
    outcome
}
