//! Says in a few words what a permission request is for.

use agentwire_protocol::control::Hook;

const MAX_COMMAND_WORDS: usize = 5;
const MAX_QUESTION_WORDS: usize = 30;

/// What follows the agent's name, as in "wants to run cargo test".
pub(super) fn request(hook: &Hook) -> String {
    let input = &hook.tool_input;
    let text = |key: &str| input[key].as_str().filter(|text| !text.trim().is_empty());
    let file =
        || text("file_path").or(text("notebook_path")).and_then(|path| path.rsplit('/').next());
    let tool = hook.tool_name.as_deref().unwrap_or_default();
    let wording = match tool {
        "" => Some("needs your permission".into()),
        "Bash" => text("command").and_then(gist).map(|command| format!("wants to run {command}")),
        "Edit" | "MultiEdit" | "NotebookEdit" => file().map(|file| format!("wants to edit {file}")),
        "Write" => file().map(|file| format!("wants to write {file}")),
        "Read" => file().map(|file| format!("wants to read {file}")),
        "WebFetch" => text("url")
            .and_then(|url| url.split(['/', '?']).nth(2)?.rsplit('@').next())
            .map(|host| format!("wants to fetch {host}")),
        "WebSearch" => Some("wants to search the web".into()),
        "ExitPlanMode" => Some("has a plan for you to approve".into()),
        "AskUserQuestion" => Some(match input["questions"][0]["question"].as_str() {
            Some(question) => format!(
                "asks: {}",
                question.split_whitespace().take(MAX_QUESTION_WORDS).collect::<Vec<_>>().join(" ")
            ),
            None => "has a question".into(),
        }),
        _ => None,
    };
    wording.unwrap_or_else(|| {
        format!(
            "wants to use {}",
            tool.trim_start_matches("mcp__").replace('_', " ").replace("  ", " ")
        )
    })
}

/// The start of the first command that does something. It stops before any option or quoted text,
/// which are noise to the ear and are where secrets go.
fn gist(script: &str) -> Option<String> {
    let script = script.replace(">&", ">").replace("&>", ">");
    let mut commands =
        script.split(['\n', ';', '|', '&', '(', ')']).map(str::trim).filter(|command| {
            !command.is_empty()
                && !command.starts_with('#')
                && !["cd ", "export ", "set ", "source ", ". "]
                    .iter()
                    .any(|it| command.starts_with(it))
        });
    let command = commands.next()?;
    // Where a quoted value ends is the shell's business, so nothing after one is said.
    let is_assignment = |word: &&str| word.contains('=') && !word.contains(['"', '\'']);
    let words = command.split_whitespace().skip_while(is_assignment);
    let plain = words.take_while(|word| {
        !word.starts_with('-') && !word.contains(['"', '\'', '$', '<', '>', '`', '='])
    });
    let plain: Vec<_> = plain.take(MAX_COMMAND_WORDS).collect();
    let rest = if commands.next().is_some() { ", and more" } else { "" };
    (!plain.is_empty()).then(|| format!("{}{rest}", plain.join(" ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_are_put_in_a_few_words() {
        for (tool, input, expected) in [
            ("Bash", json!({"command": "cargo test 2>&1"}), "wants to run cargo test"),
            (
                "Bash",
                json!({"command": "(cd /a && source env && CI=1 npm run build --silent | tee x"}),
                "wants to run npm run build, and more",
            ),
            ("Bash", json!({"command": "mysql -phunter2"}), "wants to run mysql"),
            ("Bash", json!({"command": "PASS='correct horse' deploy"}), "wants to use Bash"),
            ("Edit", json!({"file_path": "/a/src/main.rs"}), "wants to edit main.rs"),
            ("WebFetch", json!({"url": "https://me:pw@docs.rs/x?y"}), "wants to fetch docs.rs"),
            (
                "AskUserQuestion",
                json!({"questions": [{"question": "Which\ndatabase?"}]}),
                "asks: Which database?",
            ),
            ("mcp__github__create_issue", json!(null), "wants to use github create issue"),
        ] {
            assert_eq!(
                request(&Hook {
                    tool_name: Some(tool.into()),
                    tool_input: input,
                    ..Hook::default()
                }),
                expected
            );
        }
    }
}
