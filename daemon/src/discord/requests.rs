//! The command line's requests to the Discord subsystem.

use agentwire_protocol::control::{InstanceRequest, InstanceRow, Request};
use anyhow::Result;
use serde_json::{Value, json};

use super::{Discord, setup};
use crate::caller::Caller;
use crate::instances::Instance;
use crate::runner::{Phase, Workplace};

impl Discord {
    pub(super) async fn obey(&self, request: &Request, caller: &Caller) -> Result<Option<Value>> {
        Ok(Some(match request {
            Request::DiscordSetup => json!(setup::check(&self.common).await),
            Request::Away { away } => {
                self.set_away(*away).await?;
                json!(self.warnings())
            }
            Request::Instance(InstanceRequest::Start { directory, goals, local }) => {
                let workplace = Workplace::of(caller.pid(), directory.as_deref())?;
                let (instances, goals, local) = (self.instances.clone(), goals.clone(), *local);
                // Half a start would leave channels with no instance, so it outlasts its caller.
                json!(
                    self.row(
                        &tokio::spawn(
                            async move { instances.start(workplace, goals, local).await }
                        )
                        .await??
                    )
                )
            }
            Request::Instance(InstanceRequest::List) => {
                self.instances.all().iter().map(|it| json!(self.row(it))).collect()
            }
            Request::Instance(InstanceRequest::Stop { name }) => {
                let (instances, instance) =
                    (self.instances.clone(), self.instances.find(name.as_deref())?);
                let unread = self.row(&instance).unread;
                let mut warnings =
                    tokio::spawn(async move { instances.stop(&instance).await }).await??;
                warnings.extend((unread > 0).then(|| format!("it had not read {unread} messages")));
                json!(warnings)
            }
            _ => return Ok(None),
        }))
    }

    fn row(&self, instance: &Instance) -> InstanceRow {
        let (session, mailbox) =
            (self.instances.session(instance), self.instances.inbox.get(instance.channels.tars));
        let state = match session.as_ref().map(|it| it.phase()) {
            _ if instance.is_frozen => "frozen",
            Some(Phase::Dialog) => "needs_you",
            Some(Phase::Working)
                if mailbox.as_ref().is_none_or(|it| it.state.borrow().waiters == 0) =>
            {
                "working"
            }
            Some(Phase::Working | Phase::Idle(_)) => "waiting",
            _ => "starting",
        };
        InstanceRow {
            number: instance.number,
            state: state.into(),
            directory: instance.workplace.directory.clone(),
            channel: mailbox.as_ref().map(|it| it.channel.name.clone()),
            channel_id: instance.channels.tars.to_string(),
            unread: mailbox.map_or(0, |it| it.unread()),
            pid: session.map(|it| it.agent.id.pid()),
            error: self
                .instances
                .fault(instance.number)
                .or_else(|| self.faults.lock().get(&instance.channels.tars).cloned()),
        }
    }
}
