//! `agentwired`: everything in AgentWire that has state.
//!
//! Imports point one way, from the top of this list to the bottom:
//!
//! 1. `wiring` and `listeners`;
//! 2. the subsystems, `voice` and `attention`, which never use each other;
//! 3. `subsystem`, `tools`, `notices` and `roster`, which they share;
//! 4. `caller`;
//! 5. `tmux`, `process`, `config` and `storage`, and the helpers `schema`, `spelling` and `web`.

mod attention;
mod caller;
pub mod config;
mod listeners;
mod notices;
mod process;
mod roster;
mod schema;
pub mod spelling;
pub mod storage;
mod subsystem;
mod tmux;
mod tools;
mod voice;
pub mod web;
mod wiring;

pub use wiring::main;
