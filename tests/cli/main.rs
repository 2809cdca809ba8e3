//! The tests of the real binary that need Linux: its shells, signals, terminals and servers. A module a topic.
//!
//! A test that any system could pass belongs in `tests/portable`.

#![cfg(target_os = "linux")]

mod fixture;
mod server;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "http")]
use support::web;

mod action;
mod arguments;
mod attempts;
mod backpressure;
mod bash;
#[cfg(feature = "http")]
mod certificates;
mod completions;
mod crashes;
mod detached;
mod drain;
mod exited;
mod fail_if;
mod files;
mod finished_files;
mod groups;
mod hangs;
#[cfg(feature = "http")]
mod help;
mod helpers;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
mod http_exchange;
mod journal;
mod learn;
mod logs;
mod man;
mod mistakes;
mod output;
mod patterns;
mod processes;
#[cfg(feature = "protocols")]
mod real;
#[cfg(feature = "http")]
mod recipes;
mod report;
mod rules;
mod sandboxes;
mod service_output;
mod services;
#[cfg(feature = "http")]
mod share;
mod signals;
mod sockets;
mod stable;
mod stdin;
mod target_variables;
mod targets;
mod teardown;
mod terminal;
#[cfg(feature = "http")]
mod tls;
mod triage;
mod triage_real;
mod watching;
mod worker;
