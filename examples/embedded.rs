//! An MCP server with a tool of its own beside AgentWire's voice tools.
//!
//! Run it with `cargo run --example embedded`. It needs no daemon.

use agentwire_daemon::embed::VoiceTools;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};

struct Kitchen {
    tools: ToolRouter<Self>,
}

#[tool_router]
impl Kitchen {
    /// Say how long an egg takes.
    #[tool]
    fn egg_time(&self) -> String {
        "Six minutes.".into()
    }
}

#[tool_handler(router = self.tools)]
impl ServerHandler for Kitchen {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let voice = VoiceTools::default();
    let kitchen = Kitchen { tools: Kitchen::tool_router() + voice.router() };
    kitchen.serve(rmcp::transport::stdio()).await?.waiting().await?;
    voice.shutdown().await;
    Ok(())
}
