//! `agentwired`: everything in AgentWire that has state.
//!
//! Imports point one way, from the top of this list to the bottom:
//!
//! 1. `wiring`, `listeners` and `embed`;
//! 2. the subsystems, `voice`, `attention` and `remote`, which never use each other;
//! 3. `subsystem`, `tools`, `notices` and `roster`, which they share;
//! 4. `caller`;
//! 5. `tmux`, `process`, `config` and `storage`, and the helpers `backoff`, `schema`,
//!    `spelling`, `token` and `web`.

mod attention;
mod backoff;
mod caller;
mod clock;
pub mod config;
mod discord;
pub mod embed;
mod fleet;
mod git;
mod instances;
mod listeners;
mod notices;
mod orchestra;
mod process;
mod remote;
mod roster;
mod runner;
mod schema;
pub mod spelling;
pub mod storage;
mod subsystem;
mod text;
mod tmux;
mod token;
mod tools;
mod voice;
pub mod web;
mod wiring;

pub use wiring::main;
