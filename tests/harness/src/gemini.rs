//! Gemini's `generateContent`, which always answers with the same text.

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::http::HttpServer;

pub fn serve(key: &'static str, text: &'static str) -> HttpServer {
    let generate = async move |headers: HeaderMap, Json(request): Json<Value>| {
        if headers.get("x-goog-api-key").is_none_or(|it| it != key)
            || !request["contents"][0]["parts"][0]["text"].is_string()
        {
            return (
                StatusCode::BAD_REQUEST,
                Json(json!({"error": {"code": 400, "message": "Bad request."}})),
            );
        }
        (
            StatusCode::OK,
            Json(
                json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}),
            ),
        )
    };
    HttpServer::start(
        Router::new().route("/v1beta/models/gemini-flash-latest:generateContent", post(generate)),
    )
}
