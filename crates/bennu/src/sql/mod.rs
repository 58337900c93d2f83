//! `bennu sql`: a session in this process, which reads scripts and prints results as psql does.

mod script;
mod table;
mod terminal;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::{fs, io};

use bennu_query::{Client, Instance, Session};
use bennu_types::{Result, SqlError};

use self::script::{Item, Script};
use self::terminal::Terminal;
use crate::Error;
use crate::database::Database;
use crate::memory::Memory;
use crate::remote::Remote;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Arguments {
    /// A data folder, which is made if it is missing; with --store it gets only spill files
    /// [default: a temporary one]
    #[arg(long, env = "BENNU_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    memory: Memory,
    #[command(flatten)]
    remote: Remote,
    /// The database to use
    #[arg(short, long, env = "BENNU_DATABASE", value_name = "NAME", default_value = "postgres")]
    database: String,
    /// Print each statement before its result
    #[arg(short, long, env = "BENNU_ECHO")]
    echo: bool,
    /// Statements to run as one transaction; COPY FROM STDIN reads standard input
    #[arg(short, long, env = "BENNU_COMMAND", value_name = "SQL")]
    #[arg(group = "input", allow_hyphen_values = true)]
    command: Vec<String>,
    /// Scripts to run, or - for standard input; the data of a COPY follows it, as in psql
    #[arg(value_name = "FILE", group = "input")]
    files: Vec<PathBuf>,
}

pub async fn run(arguments: Arguments, stop: impl Future<Output = ()>) -> Result<ExitCode, Error> {
    let inputs =
        if arguments.files.is_empty() { &[PathBuf::from("-")] } else { &arguments.files[..] };
    let scripts = inputs.iter().map(|path| open(path)).collect::<Result<Vec<_>, _>>()?;
    let temporary;
    let folder = match &arguments.data {
        Some(folder) => folder,
        None => {
            temporary = tempfile::Builder::new().prefix("bennu-").tempdir()?;
            temporary.path()
        }
    };
    let mut stop = pin!(stop);
    let database = Database::open(folder, &arguments.remote, &arguments.memory, &mut stop).await?;
    let work = async {
        let code = run_all(&arguments, scripts, &database.instance).await?;
        // Readers see a commit only once it has left the log, and no writer may come after this one.
        if arguments.remote.store.is_some() && code == ExitCode::SUCCESS {
            database.instance.checkpoint().await?;
        }
        Ok(code)
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        () = stop => Err(io::Error::other("interrupted").into()),
    };
    database.instance.close().await?;
    outcome
}

fn open(path: &Path) -> Result<Script, Error> {
    let file = match path.to_str() {
        Some("-") => io::stdin().as_fd().try_clone_to_owned().map(fs::File::from),
        _ => fs::File::open(path),
    };
    let file = file.map_err(|source| Error::File { action: "open", path: path.into(), source })?;
    Ok(Script::new(path.display().to_string(), file.into()))
}

async fn run_all(
    arguments: &Arguments,
    scripts: Vec<Script>,
    instance: &Arc<Instance>,
) -> Result<ExitCode, Error> {
    let session = instance.connect_as_owner(&arguments.database)?;
    let mut runner = Runner { instance, session, echoes: arguments.echo };
    let mut commands = arguments.command.iter().cloned().map(Item::Statement);
    for script in scripts {
        let mut terminal = Terminal::new(script);
        loop {
            let next = match arguments.command[..] {
                [] => terminal.script.next_item().await,
                _ => Ok(commands.next()),
            };
            let (outcome, sql) = match next {
                Ok(None) => break,
                Ok(Some(Item::Statement(sql))) => {
                    (runner.statement(&sql, &mut terminal).await, sql)
                }
                Ok(Some(Item::Meta(line))) => (runner.meta(&line, &mut terminal), line),
                Err(error) => (Err(error), String::new()),
            };
            terminal.flush().await?;
            if let Err(error) = outcome {
                terminal.report("ERROR", &error, &sql);
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Runner<'a> {
    instance: &'a Arc<Instance>,
    session: Session,
    echoes: bool,
}

impl Runner<'_> {
    async fn statement(&mut self, sql: &str, terminal: &mut Terminal) -> Result<()> {
        if self.echoes {
            terminal.print(sql);
        }
        self.session.simple_query(sql, terminal).await
    }

    /// Runs those of psql's backslash commands that scripts and dumps commonly hold.
    fn meta(&mut self, line: &str, terminal: &mut Terminal) -> Result<()> {
        let (command, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let argument = unquoted(argument.trim());
        match command {
            "\\echo" => terminal.print(&argument),
            "\\c" | "\\connect" => {
                let database = argument.trim_end_matches(';').trim_matches('"');
                self.session = self.instance.connect_as_owner(database)?;
            }
            // These guard psql against a dump that runs other commands, and there are none here.
            "\\restrict" | "\\unrestrict" => {}
            "\\set" if matches!(&argument[..], "ON_ERROR_STOP on" | "ON_ERROR_STOP 1") => {}
            _ => {
                return Err(SqlError::unsupported(format!("the command {command} of psql"))
                    .with_hint("Start bennu serve, and run this script with psql."));
            }
        }
        Ok(())
    }
}

fn unquoted(text: &str) -> String {
    match text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inside) => inside.replace("''", "'"),
        None => text.to_owned(),
    }
}
