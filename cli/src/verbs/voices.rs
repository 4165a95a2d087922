use agentwire_protocol::Home;
use agentwire_protocol::control::{Request, Voice};
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Format;
use crate::{client, terminal};

#[derive(Args)]
pub(crate) struct Voices {
    /// Part of a name or a language, in any case
    filter: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Voices {
    pub(super) fn run(self, home: &Home) -> Result<()> {
        let voices: Vec<Voice> =
            client::list(home, &Request::Voices { filter: self.filter.clone() })?;
        if self.format.json {
            let count = voices.len();
            return terminal::json(
                &json!({"voices": voices, "count": count, "filter": self.filter}),
            );
        }
        if voices.is_empty() {
            terminal::remark("No voices found.");
        }
        terminal::table(&voices.into_iter().map(|it| [it.name, it.language]).collect::<Vec<_>>())
    }
}
