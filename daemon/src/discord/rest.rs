//! Discord's HTTP API, within its rate limits.
//!
//! twilight-http is not used: it retries a 429 without end, and can't set `enforce_nonce`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::account::Account;
use crate::backoff::Backoff;
use crate::spelling::quotable;
use crate::{token, web};

const MAX_ATTEMPTS: u32 = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(30);
/// Discord allows 50.
const PER_SECOND: usize = 45;
const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_BUCKETS: usize = 4096;
pub(super) const BAD_TOKEN: &str = "Discord rejects the bot's token; \
    copy a new one from the Developer Portal to DISCORD_BOT_TOKEN, and restart the daemon";

/// A file's name and its bytes.
pub(super) type Upload = (String, axum::body::Bytes);

pub(super) struct Rest {
    account: Account,
    pool: web::Pool,
    /// By route and channel, when the next request may go. Holding one keeps its requests in order.
    buckets: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Instant>>>>,
    /// When the latest requests went, or will go.
    sent: Mutex<VecDeque<Instant>>,
    paused_until: Mutex<Instant>,
    /// Requests with a bad token get the address banned, so there is no second one.
    is_rejected: AtomicBool,
}

/// The channel or message has been deleted.
#[derive(Debug, thiserror::Error)]
#[error("Discord has no such channel; check its id, and that the bot is in its server")]
pub(super) struct Gone;

impl Rest {
    pub(super) fn new(account: &Account) -> Self {
        let (pool, buckets, sent, is_rejected) = Default::default();
        Self {
            account: account.clone(),
            pool,
            buckets,
            sent,
            paused_until: Instant::now().into(),
            is_rejected,
        }
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, Value::Null).await
    }

    pub(super) async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        self.request(method, path, body, &[]).await
    }

    /// Posts one message, which pings nobody. Its nonce makes a retry harmless.
    pub(super) async fn post(
        &self,
        channel: u64,
        mut message: Value,
        files: &[Upload],
    ) -> Result<Value> {
        message["allowed_mentions"] = json!({"parse": []});
        (message["nonce"], message["enforce_nonce"]) =
            (token::hex(&token::random::<12>()).into(), true.into());
        self.request(Method::POST, &format!("channels/{channel}/messages"), message, files).await
    }

    async fn request(
        &self,
        method: Method,
        path: &str,
        body: Value,
        files: &[Upload],
    ) -> Result<Value> {
        let (bucket, may_repeat) =
            (self.bucket(&method, path), method != Method::POST || body["enforce_nonce"] == true);
        let (mut next_free, began) = (bucket.lock().await, Instant::now());
        let (mut backoff, mut why) =
            (Backoff::new(Duration::from_millis(250), Duration::from_secs(8)), String::new());
        // Discord remembers a nonce for only a few minutes.
        for _ in (0..MAX_ATTEMPTS).take_while(|_| began.elapsed() < 2 * LONGEST_WAIT) {
            ensure!(!self.is_rejected.load(Ordering::Relaxed), BAD_TOKEN);
            let wait = (*next_free).max(*self.paused_until.lock()).duration_since(Instant::now());
            ensure!(
                wait <= LONGEST_WAIT,
                "Discord's rate limit is reached; try again in {} s",
                wait.as_secs()
            );
            tokio::time::sleep(wait).await;
            tokio::time::sleep_until(self.next_slot()).await;
            why = match self.attempt(&method, path, &body, files).await? {
                Err(error) if may_repeat || error.is_connect() => {
                    format!("Discord {}", web::describe(&error))
                }
                Err(error) => bail!("Discord {}, and may have done it", web::describe(&error)),
                Ok(response) => {
                    let (status, headers) = (response.status(), response.headers().clone());
                    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
                    let after = |seconds: Option<f64>| {
                        Instant::now()
                            + Duration::try_from_secs_f64(seconds.unwrap_or(1.0).min(86_400.0))
                                .unwrap_or_default()
                    };
                    if number("x-ratelimit-remaining") == Some(0.0) {
                        *next_free = after(number("x-ratelimit-reset-after"));
                    }
                    let bytes = web::read_body(response, MAX_BODY_BYTES).await;
                    let answer: Value =
                        serde_json::from_slice(bytes.as_deref().unwrap_or_default())
                            .unwrap_or_default();
                    match status {
                        _ if status.is_success() && bytes.is_ok() => return Ok(answer),
                        StatusCode::TOO_MANY_REQUESTS => {
                            *next_free =
                                after(answer["retry_after"].as_f64().or(number("retry-after")));
                            if answer["global"] == true {
                                *self.paused_until.lock() = *next_free;
                            }
                            why = "Discord's rate limit is reached".into();
                            continue;
                        }
                        _ if may_repeat && !status.is_client_error() => {
                            format!("Discord answered {status}")
                        }
                        _ => return Err(self.refusal(status, &answer)),
                    }
                }
            };
            backoff.wait().await;
        }
        bail!("{why}; try again later")
    }

    async fn attempt(
        &self,
        method: &Method,
        path: &str,
        body: &Value,
        files: &[Upload],
    ) -> Result<reqwest::Result<Response>> {
        let api = &self.account.api;
        let request = self
            .pool
            .client_for(api)
            .await?
            .request(method.clone(), format!("{}/{path}", api.as_str().trim_end_matches('/')));
        let request = request
            .header("authorization", format!("Bot {}", self.account.token))
            .timeout(PATIENCE);
        let request = request.header(
            "user-agent",
            concat!("DiscordBot (agentwire, ", env!("CARGO_PKG_VERSION"), ")"),
        );
        let attach = |form: Form, (number, (name, bytes)): (usize, &Upload)| {
            form.part(
                format!("files[{number}]"),
                Part::stream(bytes.clone()).file_name(name.clone()),
            )
        };
        let request = match (body, files) {
            (Value::Null, _) if method == Method::GET => request,
            (Value::Null, _) => request.header("content-length", 0),
            (_, []) => request.json(body),
            _ => request.timeout(3 * PATIENCE).multipart(
                files
                    .iter()
                    .enumerate()
                    .fold(Form::new().text("payload_json", body.to_string()), attach),
            ),
        };
        Ok(request.send().await)
    }

    fn refusal(&self, status: StatusCode, answer: &Value) -> anyhow::Error {
        let said = quotable(answer["message"].as_str().unwrap_or_default());
        match status {
            StatusCode::UNAUTHORIZED => {
                self.is_rejected.store(true, Ordering::Relaxed);
                anyhow!(BAD_TOKEN)
            }
            StatusCode::FORBIDDEN => anyhow!(
                "Discord refused ({said}); run `agentwire discord setup`, \
                 and check the channel's own permissions"
            ),
            StatusCode::NOT_FOUND if matches!(answer["code"].as_u64(), Some(10003 | 10008)) => {
                anyhow!(Gone)
            }
            _ => anyhow!("Discord answered {status}: {said}"),
        }
    }

    fn bucket(&self, method: &Method, path: &str) -> Arc<tokio::sync::Mutex<Instant>> {
        let segments = path.split('?').next().unwrap_or_default().split('/').enumerate();
        // Only the first id in a path has limits of its own.
        let route =
            segments.filter(|(at, it)| *at < 2 || it.parse::<u64>().is_err()).map(|(_, it)| it);
        let mut buckets = self.buckets.lock();
        if buckets.len() >= MAX_BUCKETS {
            buckets.retain(|_, bucket| Arc::strong_count(bucket) > 1);
        }
        buckets
            .entry(format!("{method} {}", Vec::from_iter(route).join("/")))
            .or_insert_with(|| Arc::new(Instant::now().into()))
            .clone()
    }

    fn next_slot(&self) -> Instant {
        let mut sent = self.sent.lock();
        let oldest = if sent.len() == PER_SECOND { sent.pop_front() } else { None };
        let slot = oldest.map_or_else(Instant::now, |oldest| {
            (oldest + Duration::from_secs(1)).max(Instant::now())
        });
        sent.push_back(slot);
        slot
    }
}
