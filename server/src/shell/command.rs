//! The shell's commands, the same as arguments and as lines.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, CommandFactory, Parser, Subcommand, value_parser};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List a znode's children
    Ls {
        #[arg(default_value = "/")]
        path: String,
    },
    /// Print a znode's data
    Get { path: String },
    /// Replace a znode's data
    #[command(mut_arg("data", |data| data.required_unless_present("file")))]
    Set {
        path: String,
        #[command(flatten)]
        value: Value,
        /// Only if the znode has this version
        #[arg(long, value_parser = value_parser!(i32).range(0..))]
        version: Option<i32>,
    },
    /// Create a znode, and print its path
    Create {
        path: String,
        #[command(flatten)]
        value: Value,
        /// Delete it when this program ends
        #[arg(short, long)]
        ephemeral: bool,
        /// Append the parent's next sequence number to the name
        #[arg(short, long)]
        sequential: bool,
        /// Create missing parents too
        #[arg(short, long)]
        parents: bool,
    },
    /// Delete a znode
    Rm {
        path: String,
        /// With everything below it
        #[arg(short, long)]
        recursive: bool,
        /// Only if the znode has this version
        #[arg(long, conflicts_with = "recursive", value_parser = value_parser!(i32).range(0..))]
        version: Option<i32>,
    },
    /// Print a znode's versions, times and owner
    Stat { path: String },
    /// Print a znode's changes until Ctrl-C
    Watch {
        path: String,
        /// Also those of everything below it
        #[arg(short, long)]
        recursive: bool,
        /// Stop after this many
        #[arg(long)]
        count: Option<u64>,
    },
    /// List everything below a znode
    Tree {
        #[arg(default_value = "/")]
        path: String,
    },
}

#[derive(Debug, Args)]
pub struct Value {
    #[arg(allow_negative_numbers = true)]
    pub data: Option<OsString>,
    /// Take the data from a file, or from standard input if this is -
    #[arg(long, conflicts_with = "data")]
    pub file: Option<PathBuf>,
}

impl Value {
    pub fn is_standard_input(&self) -> bool {
        self.file.as_deref() == Some(Path::new("-"))
    }
}

impl Command {
    pub fn path(&self) -> &str {
        let (Command::Ls { path }
        | Command::Get { path }
        | Command::Set { path, .. }
        | Command::Create { path, .. }
        | Command::Rm { path, .. }
        | Command::Stat { path }
        | Command::Watch { path, .. }
        | Command::Tree { path }) = self;
        match (self, path.strip_suffix('/')) {
            // There it asks for a name that is only the number.
            (Command::Create { sequential: true, .. }, _) => path,
            // Completion leaves a slash after a znode that has children.
            (_, Some(rest)) if !rest.is_empty() && rest != "/" => rest,
            _ => path,
        }
    }

    pub fn reads_standard_input(&self) -> bool {
        matches!(self, Command::Set { value, .. } | Command::Create { value, .. } if value.is_standard_input())
    }
}

#[derive(Parser)]
#[command(name = "", no_binary_name = true, about = None, help_template = "{subcommands}")]
enum Grammar {
    #[command(flatten)]
    Command(Command),
    /// Leave the shell, as Ctrl-D does
    #[command(alias = "quit")]
    Exit,
}

pub enum Line {
    Blank,
    Help(String),
    Exit,
    Command(Command),
}

pub fn names() -> Vec<String> {
    let mut grammar = Grammar::command();
    grammar.build();
    grammar.get_subcommands().map(|command| command.get_name().into()).collect()
}

/// Words are quoted as in a POSIX shell, and nothing is expanded.
pub fn parse(text: &[u8]) -> Result<Line> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let words = shlex::bytes::split(text).context("a quote is not closed, or the line ends in a backslash")?;
    if words.is_empty() {
        return Ok(Line::Blank);
    }
    match Grammar::try_parse_from(words.into_iter().map(OsString::from_vec)) {
        Ok(Grammar::Command(command)) => Ok(Line::Command(command)),
        Ok(Grammar::Exit) => Ok(Line::Exit),
        Err(error) if error.use_stderr() => bail!("{}", error.to_string().trim_start_matches("error: ").trim_end()),
        Err(help) => Ok(Line::Help(help.to_string())),
    }
}
