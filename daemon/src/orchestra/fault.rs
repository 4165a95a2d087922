//! MAOS's error codes.

use serde_json::{Value, json};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Fault {
    code: &'static str,
    message: String,
    details: Value,
}

pub(super) fn fault(
    code: &'static str,
    message: impl std::fmt::Display,
    details: Value,
) -> anyhow::Error {
    anyhow::Error::msg(Fault { code, message: format!("{message:#}"), details })
}

pub(super) fn over_limit(
    message: String,
    role: Option<&str>,
    current: usize,
    most: usize,
) -> anyhow::Error {
    fault(
        "RESOURCE_LIMIT_EXCEEDED",
        message,
        json!({"role": role, "current_count": current, "max_allowed": most}),
    )
}

/// A tool's result for `error`. One with no code of MAOS's is the caller's own mistake.
pub(super) fn as_result(error: anyhow::Error) -> Value {
    let (code, details) = error
        .downcast_ref()
        .map_or(("INVALID_ARGUMENT", json!({})), |it: &Fault| (it.code, it.details.clone()));
    json!({"error": {"code": code, "message": format!("{error:#}"), "details": details}})
}
