//! The attention subsystem: learns from hooks what each agent is doing, tells the person when one
//! finishes or needs them, and takes them there.

mod wording;

use std::sync::Arc;
use std::time::Duration;

use agentwire_protocol::control::{Activity, Hook, Priority, Request};
use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::config::Auto;
use crate::notices::{Kind, Notice};
use crate::roster::{Agent, Pending};
use crate::subsystem::{Common, Replies, Subsystem};

/// An agent that spoke for itself this shortly before its turn ended has said its piece.
const JUST_SPOKE: Duration = Duration::from_secs(45);

pub(crate) struct Attention(pub(crate) Arc<Common>);

#[async_trait]
impl Subsystem for Attention {
    fn name(&self) -> &'static str {
        "attention"
    }

    async fn status(&self) -> Value {
        json!({"agents": self.0.roster.len()})
    }

    async fn control(
        &self,
        request: &Request,
        caller: &Caller,
        _: &Replies,
    ) -> Result<Option<Value>> {
        Ok(Some(match request {
            Request::Hook(hook) => {
                let agent = self.0.roster.enrol(caller.agent_claiming(hook.agent_pid), caller);
                // The hook gives up on a slow daemon, and that must not lose its event.
                tokio::spawn(hear(self.0.clone(), agent, (**hook).clone())).await?;
                Value::Null
            }
            Request::Jump { pid, client } => json!(self.jump(*pid, client.as_deref()).await?),
            _ => return Ok(None),
        }))
    }
}

impl Attention {
    /// Gives the session that the client now shows.
    async fn jump(&self, pid: Option<u32>, client: Option<&str>) -> Result<String> {
        let Common { roster, children, .. } = &*self.0;
        let rows = roster.rows().await.into_iter();
        let panes: Vec<_> = match pid {
            Some(pid) => {
                rows.filter(|(row, _)| row.pid == pid).filter_map(|(_, pane)| pane).collect()
            }
            None => rows
                .filter(|(row, _)| row.state == Activity::NeedsYou)
                .filter_map(|(_, pane)| pane)
                .collect(),
        };
        let pane = match pid {
            Some(_) => panes.into_iter().next().context("that agent is not running in tmux")?,
            None => panes.into_iter().next().or_else(|| roster.last_speaker()).context(
                "there is nowhere to jump: no agent in tmux needs you, and none has spoken",
            )?,
        };
        pane.show(children, client).await?;
        Ok(pane.session)
    }
}

async fn hear(common: Arc<Common>, agent: Arc<Caller>, hook: Hook) {
    let _in_order = agent.turn().await;
    // An agent may exit right after its last hook, and then its room could no longer be found.
    let _ = agent.room().await;
    if hook.hook_event_name == "SessionEnd" && hook.reason.as_deref() != Some("clear") {
        return common.roster.remove(&agent.id);
    }
    let settings = common.config.current().settings;
    let Some(reaction) =
        common.roster.update(&agent.id, |record| react(record, &hook, &settings.auto))
    else {
        return;
    };
    if reaction.outdates {
        common.notices.withdraw(&agent.id);
    }
    let (kind, text, priority) = match reaction.news {
        Some((Kind::Finished, text)) if settings.auto.finished => {
            (Kind::Finished, text, Priority::Normal)
        }
        Some((Kind::Request, text)) if settings.auto.requests => {
            (Kind::Request, text, Priority::Urgent)
        }
        _ => return,
    };
    let expires_in = Duration::from_secs(settings.auto.expire_after);
    if common.notices.post(Notice { agent: agent.clone(), kind, priority, expires_in, text }).await
    {
        common
            .roster
            .update(&agent.id, |record| record.request.iter_mut().for_each(|it| it.is_told = true));
    }
}

#[derive(Default)]
struct Reaction {
    /// Whether the agent's earlier notices are no longer true.
    outdates: bool,
    news: Option<(Kind, String)>,
}

/// Applies one of Claude Code's hook events to the agent's record.
fn react(agent: &mut Agent, hook: &Hook, settings: &Auto) -> Reaction {
    let is_waiting = agent.activity() == Activity::NeedsYou;
    match (hook.hook_event_name.as_str(), hook.notification_type.as_deref()) {
        ("SessionStart", _) if hook.source.as_deref() != Some("compact") => {
            agent.enter(Activity::Idle)
        }
        ("UserPromptSubmit", _) => {
            agent.enter(Activity::Working);
            agent.spoke = None;
            return Reaction { outdates: true, news: None };
        }
        ("PermissionRequest", _) => {
            return ask(agent, wording::request(hook), hook.tool_name.clone());
        }
        // This follows the event above by six seconds, and says less.
        ("Notification", Some("permission_prompt")) => {
            let known = agent.request.as_ref().map(|it| (it.wording.clone(), it.tool.clone()));
            let (wording, tool) = known.unwrap_or_else(|| ("needs your permission".into(), None));
            return ask(agent, wording, tool);
        }
        ("Notification", Some("elicitation_dialog")) => {
            return ask(agent, "has a question".into(), None);
        }
        // No event follows an interrupted turn but this one, a minute later.
        ("Notification", Some("idle_prompt")) if agent.activity() != Activity::Done => {
            agent.enter(Activity::Idle)
        }
        ("PostToolUse" | "PostToolUseFailure", _) => {
            // Other tools can finish while one waits for its answer.
            let asked = agent.request.as_ref().and_then(|request| request.tool.as_ref());
            if asked.zip(hook.tool_name.as_ref()).is_none_or(|(asked, ran)| asked == ran) {
                agent.enter(Activity::Working);
                return Reaction { outdates: is_waiting, news: None };
            }
        }
        ("Stop", _) => {
            agent.enter(Activity::Done);
            let has_spoken = agent.spoke.take().is_some_and(|spoke| spoke.elapsed() < JUST_SPOKE);
            let message = hook.last_assistant_message.clone().unwrap_or_default();
            return Reaction {
                outdates: is_waiting,
                news: (settings.after_own_speech || !has_spoken)
                    .then_some((Kind::Finished, message)),
            };
        }
        _ => {}
    }
    Reaction::default()
}

/// A request is told once. One that was passed over, as the user was looking, gets another chance.
fn ask(agent: &mut Agent, wording: String, tool: Option<String>) -> Reaction {
    if agent.request.as_ref().is_some_and(|request| request.is_told && request.wording == wording) {
        return Reaction::default();
    }
    agent.enter(Activity::NeedsYou);
    agent.request = Some(Pending { wording: wording.clone(), tool, is_told: false });
    Reaction { outdates: false, news: Some((Kind::Request, wording)) }
}
