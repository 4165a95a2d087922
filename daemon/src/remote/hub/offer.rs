//! The tools that one remote offers, checked so that no client chokes on them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};

use super::AGENT_ID;
use crate::remote::wire;
use crate::spelling::excerpt;
use crate::tools::{MAX_NAME_BYTES, listed_name};

const MAX_TOOLS: usize = 1000;
const MAX_OFFER_BYTES: usize = 1 << 20;
const MAX_SCHEMA_BYTES: usize = 64 << 10;
const MAX_DESCRIPTION_BYTES: usize = 8 << 10;
const MAX_SCHEMA_DEPTH: usize = 32;
const TYPES: &[&str] = &["array", "boolean", "integer", "null", "number", "object", "string"];

/// ScreenControl's list, for its agents that can't say what they offer.
pub(super) static FIXED: LazyLock<Arc<Offer>> = LazyLock::new(|| {
    let listed: Vec<Value> =
        serde_json::from_str(include_str!("desktop.json")).expect("a test reads it");
    let mut offer = Offer { kind: Kind::Fixed, ..Offer::read(&listed) };
    for (entry, forwarded) in
        listed.iter().filter_map(|it| it["name"].as_str().zip(it["forwardAs"].as_str()))
    {
        offer.tools.entry(entry.into()).and_modify(|tool| tool.own_name = forwarded.into());
    }
    offer.into()
});

#[derive(Default)]
pub(super) struct Offer {
    pub(super) kind: Kind,
    /// By their listed names.
    pub(super) tools: BTreeMap<String, Offered>,
    /// Why some were left out.
    pub(super) faults: Vec<String>,
    bytes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Pending,
    Advertised,
    Fixed,
}

pub(super) struct Offered {
    /// What the remote calls it.
    pub(super) own_name: String,
    /// What its MCP server calls it, if the remote had to rename it.
    pub(super) bare_name: Option<String>,
    pub(super) listing: Tool,
    pub(super) bytes: usize,
}

impl Offer {
    pub(super) fn read(tools: &[Value]) -> Self {
        let mut offer = Self { kind: Kind::Advertised, ..Self::default() };
        for tool in tools.iter().take(MAX_TOOLS) {
            let own_name = tool["name"].as_str().unwrap_or_default();
            if let Err(fault) = offer.add(own_name, tool) {
                offer.faults.push(format!("its tool {:?} is left out: {fault}", excerpt(own_name)));
            }
        }
        if tools.len() > MAX_TOOLS {
            offer.faults.push(format!("its tools after the first {MAX_TOOLS} are left out"));
        }
        offer
    }

    fn add(&mut self, own_name: &str, tool: &Value) -> Result<()> {
        let name = listed_name(own_name).with_context(|| {
            format!("a name has up to {MAX_NAME_BYTES} letters, digits and `_-./`")
        })?;
        ensure!(!self.tools.contains_key(&name), "another of its tools is listed as {name}");
        let schema_bytes = tool["inputSchema"].to_string().len();
        ensure!(schema_bytes <= MAX_SCHEMA_BYTES, "its schema is over {MAX_SCHEMA_BYTES} bytes");
        let description = tool["description"].as_str().unwrap_or_default();
        let description = &description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)];
        let mut listing =
            Tool::new(name.clone(), description.to_owned(), schema(&tool["inputSchema"])?);
        listing.annotations = serde_json::from_value(tool["annotations"].clone()).ok();
        let bytes = serde_json::to_vec(&listing)?.len();
        ensure!(
            self.bytes + bytes <= MAX_OFFER_BYTES,
            "a remote's tools have at most {MAX_OFFER_BYTES} bytes"
        );
        self.bytes += bytes;
        let bare_name = tool[wire::BARE_NAME].as_str().and_then(listed_name);
        self.tools.insert(name, Offered { own_name: own_name.into(), bare_name, listing, bytes });
        Ok(())
    }
}

/// The remote's schema, with our `agentId` in place of any of its own.
fn schema(given: &Value) -> Result<JsonObject> {
    let mut schema = if given.is_null() { json!({}) } else { given.clone() };
    let is_object = schema.is_object() && schema.get("type").is_none_or(|it| it == "object");
    ensure!(
        is_object && is_sound(&schema, 0),
        "its inputSchema is not the JSON Schema of an object"
    );
    schema["type"] = "object".into();
    schema["properties"][AGENT_ID] =
        json!({"type": "string", "description": "The remote to run it on, if several offer it."});
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != AGENT_ID);
    }
    Ok(std::mem::take(schema.as_object_mut().context("it was an object")?))
}

/// Clients refuse a whole list for one schema that fails these checks.
fn is_sound(schema: &Value, depth: usize) -> bool {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let inner = |schema: &Value| is_sound(schema, depth + 1);
    let Some(keywords) = schema.as_object() else { return schema.is_boolean() };
    depth < MAX_SCHEMA_DEPTH
        && keywords.iter().all(|(keyword, value)| match (keyword.as_str(), value) {
            ("type", Value::Array(names)) => names.iter().all(is_type),
            ("type", name) => is_type(name),
            ("required", _) => {
                value.as_array().is_some_and(|names| names.iter().all(Value::is_string))
            }
            ("properties" | "$defs", _) => {
                value.as_object().is_some_and(|all| all.values().all(inner))
            }
            ("items" | "anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => {
                schemas.iter().all(inner)
            }
            ("items" | "additionalProperties", schema) => inner(schema),
            _ => true,
        })
}
