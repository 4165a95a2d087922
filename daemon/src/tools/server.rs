//! Serves the registry to one caller over MCP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use agentwire_protocol::VERSION;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, SubscriptionFilter,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::Registry;
use crate::caller::Caller;

const INSTRUCTIONS: &str = "The user may not be watching this terminal, so call `speak` when you \
    finish a task, are blocked, or need their answer. Keep it to a sentence or two of plain \
    words, and don't narrate routine steps.";

/// Clients give up on a call that stays silent.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    pub(crate) registry: Arc<Registry>,
    pub(crate) caller: Arc<Caller>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("agentwire", VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.registry.listings()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.registry.find(&request.name);
        let tool = tool.map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        let result = tokio::select! {
            biased;
            result = tool.call(self.caller.clone(), request.arguments.unwrap_or_default()) => result,
            // rmcp sends no reply to a cancelled request, so nobody reads this.
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
            never = report_progress(&context) => match never {},
        };
        let content = vec![ContentBlock::text(result.to_string())];
        Ok(if result["success"] == false {
            CallToolResult::error(content).into()
        } else {
            CallToolResult::success(content).into()
        })
    }

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(asked.clone())
    }
}

async fn report_progress(context: &RequestContext<RoleServer>) -> Infallible {
    let mut seconds = 0.0;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        seconds += PROGRESS_INTERVAL.as_secs_f64();
        if let Some(token) = context.meta.get_progress_token() {
            let progress = ProgressNotificationParam::new(token, seconds);
            let _ = context.peer.notify_progress(progress).await;
        }
    }
}
