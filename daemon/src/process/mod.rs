//! Starts, times out and reaps every child of the daemon, and looks at other processes.

mod child;
mod table;

pub(crate) use child::{Child, Children, find_program};
pub(crate) use table::{Launch, ProcessId, ancestry, launch_of};
