use agentwire_protocol::Home;
use agentwire_protocol::control::{InstanceRequest, InstanceRow, Request};
use anyhow::Result;
use clap::Subcommand;

use super::Format;
use crate::client;
use crate::terminal::{self, out};

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Start an agent that answers in Discord channels of its own, and keep it running
    Start {
        /// Its project, if not this folder
        directory: Option<String>,
        /// What it is for; the overwatcher audits against this
        #[arg(long, default_value = "", hide_default_value = true)]
        goals: String,
        /// Keep it out of the fleet's registry
        #[arg(long)]
        local: bool,
        #[command(flatten)]
        format: Format,
    },
    /// List this machine's instances
    List(Format),
    /// Take over an instance's terminal; Ctrl-] detaches
    Attach {
        #[arg(default_value = "1")]
        number: String,
    },
    /// Stop an instance on this machine, and archive its channels
    Stop {
        /// Needed if there are several
        number: Option<String>,
    },
}

impl Verb {
    pub(super) fn run(self, home: &Home) -> Result<()> {
        match self {
            Self::Start { directory, goals, local, format } => {
                let row = client::ask(
                    home,
                    &Request::Instance(InstanceRequest::Start { directory, goals, local }),
                )?;
                format.print(&row, |row: &InstanceRow| {
                    out!(
                        "Instance {} answers in #{}.",
                        row.number,
                        row.channel.as_deref().unwrap_or_default()
                    )
                })
            }
            Self::List(format) => {
                let rows: Vec<InstanceRow> =
                    client::ask(home, &Request::Instance(InstanceRequest::List))?;
                format.table(&rows, "No instance runs here.", |it| {
                    let channel = format!("#{}", it.channel.as_deref().unwrap_or_default());
                    [
                        it.number.to_string(),
                        it.state.replace('_', " "),
                        channel,
                        format!("{} unread", it.unread),
                        it.directory.display().to_string(),
                        it.error.clone().unwrap_or_default(),
                    ]
                })
            }
            Self::Attach { number } => crate::attach::run(home, number),
            Self::Stop { number } => {
                let warnings: Vec<String> =
                    client::ask(home, &Request::Instance(InstanceRequest::Stop { name: number }))?;
                warnings.iter().for_each(|warning| terminal::warn(warning));
                out!("The instance has stopped.")
            }
        }
    }
}
