//! A permission request with its two buttons. Only a press on Allow, by an allowed user, means yes.

use std::collections::HashMap;
use std::sync::Arc;

use agentwire_protocol::control::Hook;
use anyhow::Result;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Discord;
use super::account::id_of;
use super::splitting::verbatim;
use crate::token;

const REPLY: u8 = 4;
const EDIT: u8 = 7;
/// The flag of a reply that only the presser sees.
const EPHEMERAL: u8 = 64;

/// By the key in their buttons.
#[derive(Default)]
pub(super) struct Approvals(Mutex<HashMap<String, oneshot::Sender<bool>>>);

/// Takes the buttons off a request that ends unanswered.
struct Open {
    discord: Arc<Discord>,
    key: String,
    path: Option<String>,
}

impl Drop for Open {
    fn drop(&mut self) {
        if let (Some(_), Some(path)) =
            (self.discord.approvals.0.lock().remove(&self.key), self.path.take())
        {
            let discord = self.discord.clone();
            tokio::spawn(async move {
                discord.rest.send(Method::PATCH, &path, closed("No longer open")).await
            });
        }
    }
}

impl Discord {
    /// Shows the whole request, and waits for as long as it takes.
    pub(super) async fn approve(&self, channel: u64, request: &str) -> Result<bool> {
        let (key, (sender, pressed)) = (token::uuid(), oneshot::channel());
        self.approvals.0.lock().insert(key.clone(), sender);
        let mut open =
            Open { discord: self.this.upgrade().expect("it is in use"), key, path: None };
        let button = |label: &str, style: u8| {
            json!({
                "type": 2,
                "style": style,
                "label": label,
                "custom_id": format!("{label}:{}", open.key),
            })
        };
        let buttons = json!({
            "components": [{"type": 1, "components": [button("Allow", 3), button("Deny", 4)]}],
        });
        let posted = self.post(channel, request, buttons, &[]).await?;
        open.path = id_of(&posted["id"]).map(|id| format!("channels/{channel}/messages/{id}"));
        Ok(pressed.await?)
    }

    pub(super) async fn hear_press(self: Arc<Self>, press: Value) {
        let Some((label, key)) =
            press["data"]["custom_id"].as_str().and_then(|it| it.split_once(':'))
        else {
            return;
        };
        let user = id_of(&press["member"]["user"]["id"]).or(id_of(&press["user"]["id"]));
        let aside =
            |text: &str| json!({"type": REPLY, "data": {"content": text, "flags": EPHEMERAL}});
        // Another device with the same bot answers for its own channels.
        if id_of(&press["channel_id"]).is_some_and(|channel| {
            self.instances.inbox.get(channel).is_none_or(|it| it.state.borrow().is_held)
        }) {
            return;
        }
        let answer = if !user.is_some_and(|user| self.is_allowed(user)) {
            aside("You are not on the allow-list.")
        } else if self
            .approvals
            .0
            .lock()
            .remove(key)
            .is_some_and(|hook| hook.send(label == "Allow").is_ok())
        {
            json!({
                "type": EDIT,
                "data": closed(if label == "Allow" { "Allowed" } else { "Denied" }),
            })
        } else {
            aside("This request is no longer open.")
        };
        let token = press["token"].as_str().filter(|it| !it.contains(['/', '?', '#']));
        if let Some((id, token)) = id_of(&press["id"]).zip(token) {
            let _ = self
                .rest
                .send(Method::POST, &format!("interactions/{id}/{token}/callback"), answer)
                .await;
        }
    }
}

fn closed(label: &str) -> Value {
    let button = json!({
        "type": 2, "style": 2, "label": label, "custom_id": "closed", "disabled": true,
    });
    json!({"components": [{"type": 1, "components": [button]}]})
}

pub(super) fn request(hook: &Hook) -> String {
    let tool = hook.tool_name.as_deref().unwrap_or("a tool");
    let tool = tool.replace(|it: char| !it.is_alphanumeric() && !"_- ".contains(it), "");
    format!("May I use `{tool}`?\n{}", describe(&hook.tool_input))
}

/// Every argument, with texts as they are and not as JSON would escape them.
fn describe(input: &Value) -> String {
    let mut fields = input.as_object().cloned().unwrap_or_default();
    let command = fields.shift_remove("command");
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let rest =
        Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {}", text(value))))
            .join("\n");
    let blocks = command.iter().map(text).chain((!rest.is_empty()).then_some(rest));
    Vec::from_iter(blocks.map(|it| verbatim(&it))).join("\n")
}

pub(super) fn questions(input: &Value) -> String {
    let question = |asked: &Value| {
        let options =
            asked["options"].as_array().into_iter().flatten().filter_map(|it| it["label"].as_str());
        format!(
            "{}\n{}",
            asked["question"].as_str().unwrap_or_default(),
            String::from_iter(options.map(|it| format!("- {it}\n")))
        )
    };
    String::from_iter(input["questions"].as_array().into_iter().flatten().map(question))
        + "Answer here."
}
