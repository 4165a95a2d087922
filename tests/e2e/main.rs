//! End-to-end tests of the real binaries. `tests/run` installs their peers.

mod claude;
mod daemon;
mod docs;
mod files;
mod install;
mod listening;
mod piper;
mod portal;
mod queue;
mod rooms;
mod services;
mod shim;
mod sound;
mod tools;
