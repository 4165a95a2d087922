//! End-to-end tests of the real binaries. `tests/run` installs their peers.

mod claude;
mod daemon;
mod docs;
mod install;
mod listening;
mod piper;
mod queue;
mod rooms;
mod shim;
mod sound;
mod tools;
