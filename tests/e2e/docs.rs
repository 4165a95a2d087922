//! The docs that are generated from the code.

use agentwire_harness::{assert_generated, repository};
use serde_json::Value;

#[test]
fn the_settings_reference_lists_every_setting() {
    let mut table = "| Setting | Default | Meaning |\n|---|---|---|\n".to_owned();
    let schema = agentwire_daemon::config::schema();
    let mut unvisited = vec![(String::new(), &schema)];
    while let Some((name, setting)) = unvisited.pop() {
        if let Some(keys) = setting["properties"].as_object() {
            unvisited
                .extend(keys.iter().rev().map(|(key, inner)| (format!("{name}.{key}"), inner)));
        } else {
            let default = match &setting["default"] {
                Value::Null => String::new(),
                value => format!("`{}`", value.as_str().map_or(value.to_string(), String::from)),
            };
            let range = setting["minimum"].as_f64().zip(setting["maximum"].as_f64());
            let range =
                range.map(|(least, most)| format!(" From {least} to {most}.")).unwrap_or_default();
            let meaning = setting["description"].as_str().unwrap();
            table += &format!("| `{}` | {default} | {meaning}{range} |\n", &name[1..]);
        }
    }
    let page = std::fs::read_to_string(repository().join("docs/settings.md")).unwrap();
    let (prose, _) = page.split_once("| Setting |").unwrap();
    assert_generated("docs/settings.md", &format!("{prose}{table}"));
}
