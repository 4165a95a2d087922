//! End-to-end tests of the real binaries. `tests/run` installs their peers.

mod claude;
mod controls;
mod daemon;
mod docs;
mod doctor;
mod files;
mod hooks;
mod http;
mod hub;
mod install;
mod listening;
mod orchestra;
mod orchestra_claude;
mod piper;
mod portal;
mod queue;
mod rooms;
mod service;
mod services;
mod shim;
mod skills;
mod sound;
mod tools;
mod uplink;
mod watch;
