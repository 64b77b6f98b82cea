//! `rafthouse keeper-client`: a shell for any server that speaks ZooKeeper's protocol.

mod actions;
mod command;
mod completion;
mod output;
mod session;
mod walk;

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};
use tokio::task::block_in_place;

use self::command::{Command, Line};
use self::completion::Completion;
use self::output::{Output, complain, printable};
use self::session::Session;

/// Room for the largest value with every byte escaped.
const LINE_SIZE_MAX: usize = 4 << 20;
const HISTORY_FILE: &str = ".rafthouse_keeper_history";
const HISTORY_LINES: usize = 1000;
/// What a shell reports for a program that SIGPIPE has ended.
const BROKEN_PIPE_STATUS: i32 = 141;

#[derive(Debug, Args)]
#[command(after_help = "With no command, lines are read from standard input. \
    To authenticate, set RAFTHOUSE_KEEPER_AUTH to USER:PASSWORD.")]
pub struct Flags {
    /// The servers, separated by commas, and optionally a path to treat as the root
    #[arg(long, default_value = "127.0.0.1:9181", value_name = "HOST:PORT")]
    server: String,
    #[command(subcommand)]
    command: Option<Command>,
}

pub async fn run(flags: Flags) -> Result<()> {
    let mut session = Session::open(flags.server).await?;
    let outcome = match flags.command {
        Some(command) => actions::execute(session.client(), command, &mut Output::for_one_command()).await,
        None if io::stdin().is_terminal() => converse(&mut session).await,
        None => run_script(&session).await,
    };
    session.close().await;
    outcome.map_err(|error| match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(BROKEN_PIPE_STATUS),
        _ => anyhow!(printable(format!("{error:#}").as_bytes())),
    })
}

/// Stops at the first line that fails.
async fn run_script(session: &Session) -> Result<()> {
    for number in 1.. {
        let mut text = Vec::new();
        if io::stdin().lock().take(LINE_SIZE_MAX as u64 + 1).read_until(b'\n', &mut text)? == 0 {
            break;
        }
        ensure!(text.len() <= LINE_SIZE_MAX, "line {number} is longer than {LINE_SIZE_MAX} bytes");
        if !run_line(session, &text).await.with_context(|| format!("line {number}"))? {
            break;
        }
    }
    Ok(())
}

/// Returns whether to go on.
async fn run_line(session: &Session, text: &[u8]) -> Result<bool> {
    let mut output = Output::for_lines();
    match command::parse(text)? {
        Line::Blank => {}
        Line::Help(help) => output.value(help.trim_end().as_bytes())?,
        Line::Exit => return Ok(false),
        Line::Command(command) if command.reads_standard_input() => bail!("standard input holds the commands"),
        Line::Command(command) => actions::execute(session.client(), command, &mut output).await?,
    }
    output.flush()?;
    Ok(true)
}

async fn converse(session: &mut Session) -> Result<()> {
    let config = Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
    let config = config.history_ignore_space(true).max_history_size(HISTORY_LINES)?.build();
    let mut editor = Editor::<Completion, FileHistory>::with_config(config)?;
    let history: Option<PathBuf> = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    // The shell works without a history file, so one that is missing or read-only is no error.
    let _ = history.as_ref().map(|file| editor.load_history(file));
    loop {
        editor.set_helper(Some(Completion(session.client().clone())));
        let line = block_in_place(|| editor.readline("keeper> "));
        // Its client would keep the session open.
        editor.set_helper(None);
        let text = match line {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&text)?;
        let _ = history.as_ref().map(|file| editor.append_history(file));
        let step = async {
            session.renew().await?;
            run_line(session, text.as_bytes()).await
        };
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => eprintln!(),
            outcome = step => match outcome {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => complain(&format!("{error:#}")),
            },
        }
    }
}
