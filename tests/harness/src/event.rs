//! The events of Claude Code's hooks.

use serde_json::{Value, json};

pub fn prompt() -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "prompt": "go"})
}

pub fn stop(message: &str) -> Value {
    json!({"hook_event_name": "Stop", "last_assistant_message": message})
}

pub fn permission(command: &str) -> Value {
    let input = json!({"command": command});
    json!({"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": input})
}

/// It follows a permission request that has stayed open for six seconds.
pub fn reminder() -> Value {
    json!({"hook_event_name": "Notification", "notification_type": "permission_prompt"})
}

pub fn tool_ran() -> Value {
    json!({"hook_event_name": "PostToolUse", "tool_name": "Bash"})
}
