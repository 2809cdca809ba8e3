//! The tests of the real binary that run on Linux, macOS and Windows. A module a topic.
//!
//! They use real processes, files and loopback servers, with `helper/` in place of a shell and its tools.

mod fixture;
#[path = "../support/mod.rs"]
mod support;

mod action;
mod arguments;
mod attempts;
mod backpressure;
mod crashes;
mod delay_list;
mod detached;
mod exited;
mod fail_if;
mod fail_match;
mod files;
mod finished_files;
mod groups;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod http_exchange;
#[cfg(feature = "http")]
mod http_json;
mod journal;
mod learn;
mod logs;
mod mistakes;
mod output;
#[cfg(feature = "protocols")]
mod peers;
mod plan;
mod report;
mod retry_for;
mod rules;
mod services;
#[cfg(feature = "http")]
mod share;
mod sockets;
mod stable;
mod stdin;
mod target_variables;
mod targets;
mod teardown;
#[cfg(feature = "http")]
mod tls;
mod trees;
mod triage;
mod watching;
#[cfg(windows)]
mod windows;
mod worker;
