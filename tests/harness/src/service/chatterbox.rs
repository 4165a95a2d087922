use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{LEVEL, SAMPLES, has_only, length, refuse, wav};

pub(super) fn routes() -> Router {
    let voices =
        json!({"voices": [{"name": "amy", "duration": 9.5}, {"name": "bob", "duration": 7.0}]});
    Router::new().route("/voices", get(Json(voices))).route("/tts", post(speak))
}

async fn speak(Json(body): Json<Value>) -> Response {
    if !has_only(&body, &["text", "voice", "exaggeration", "cfg_weight"]) {
        return refuse(422, json!({"detail": [{"msg": "unexpected field"}]}));
    }
    if length(&body["text"]) == 0 {
        return refuse(400, json!({"detail": "Text cannot be empty"}));
    }
    if body.get("voice").is_some_and(|voice| voice != "amy" && voice != "bob") {
        return refuse(404, json!({"detail": format!("Voice {} not found", body["voice"])}));
    }
    let floats = (f32::from(LEVEL) / 32768.0).to_le_bytes().repeat(SAMPLES);
    wav(3, 1, 32, floats.len() as u32, &floats)
}
