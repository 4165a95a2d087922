//! A speech service that answers at once, with the same sound, whatever it is asked.

use std::io::Cursor;
use std::time::Duration;

use axum::body::Bytes;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use crate::http::HttpServer;

/// What clients of OpenAI's route take raw sound to be.
const RATE: u32 = 24000;
/// Low enough for six to add up without clipping.
const LEVEL: i16 = 4096;

/// Serves one steady level: as WAV on Chatterbox's route, and raw on OpenAI's.
pub fn start(length: Duration) -> HttpServer {
    let count = (length.as_secs_f64() * f64::from(RATE)) as usize;
    let sample_format = hound::SampleFormat::Int;
    let spec =
        hound::WavSpec { channels: 1, sample_rate: RATE, bits_per_sample: 16, sample_format };
    let mut wav = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut wav, spec).unwrap();
    (0..count).for_each(|_| writer.write_sample(LEVEL).unwrap());
    writer.finalize().unwrap();
    // Reading the request keeps its connection usable.
    let answer = |kind: &'static str, sound: Vec<u8>| {
        let response = ([("content-type", kind)], Bytes::from(sound));
        post(move |_: Bytes| std::future::ready(response.clone()))
    };
    HttpServer::start(
        Router::new()
            .route("/tts", answer("audio/wav", wav.into_inner()))
            .route("/v1/audio/speech", answer("audio/pcm", LEVEL.to_le_bytes().repeat(count)))
            .route("/voices", get(Json(json!({"voices": [{"name": "amy"}]}))))
            .route("/health", get(Json(json!({"status": "ok"})))),
    )
}
