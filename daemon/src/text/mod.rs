//! What is done to agents' text before it is spoken, stored or sent anywhere.

pub(crate) mod characters;
pub(crate) mod secrets;

/// `text` as it was written, with "a secret" in place of each credential.
pub(crate) fn without_secrets(text: &str) -> String {
    secrets::replace(text, secrets::SPOKEN)
}
