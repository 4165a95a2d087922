//! Turns the loose JSON that ScreenControl's agents answer with into MCP content.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::ContentBlock;
use serde_json::{Map, Value};

pub(super) fn of(result: Value) -> Vec<ContentBlock> {
    match result {
        Value::Null => vec![ContentBlock::text("The call has completed.")],
        Value::String(text) => vec![ContentBlock::text(text)],
        Value::Object(mut fields) => {
            let image = take_image(&mut fields);
            let has_more = image.is_none() || !fields.is_empty();
            let rest = has_more.then(|| ContentBlock::text(format!("{:#}", Value::from(fields))));
            image.into_iter().chain(rest).collect()
        }
        other => vec![ContentBlock::text(format!("{other:#}"))],
    }
}

/// `data` and `base64` hold all sorts of things, so they count only if they are shown or said to
/// be an image.
fn take_image(fields: &mut Map<String, Value>) -> Option<ContentBlock> {
    let text = |key: &str| fields.get(key).and_then(Value::as_str);
    let stated = text("mimeType").or(text("format")).map(str::to_lowercase);
    let stated = stated.map(|kind| kind.trim_start_matches("image/").replace("jpg", "jpeg"));
    let stated = stated.filter(|kind| ["png", "jpeg", "gif", "webp"].contains(&kind.as_str()));
    let (key, data, kind) =
        ["imageData", "image", "base64", "data"].into_iter().find_map(|key| {
            let data = text(key)?.rsplit(";base64,").next()?.replace(['\r', '\n'], "");
            let shown = kind_of(&STANDARD.decode(&data).ok().filter(|bytes| !bytes.is_empty())?);
            let kind = shown.or(stated.as_deref()).or((key == "imageData").then_some("png"))?;
            Some((key, data, kind.to_owned()))
        })?;
    fields.retain(|name, _| ![key, "mimeType", "format"].contains(&name.as_str()));
    Some(ContentBlock::image(data, format!("image/{kind}")))
}

fn kind_of(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    }
}
