//! The real binary, with real processes, files and loopback servers. A module a topic.

mod ended;
mod fixture;
mod post_mortem;
mod server;
#[cfg(feature = "http")]
mod web;

mod action;
mod arguments;
mod attempts;
mod backpressure;
mod bash;
#[cfg(feature = "http")]
mod certificates;
mod completions;
mod crashes;
mod delay_list;
mod detached;
mod drain;
mod exited;
mod fail_if;
mod fail_match;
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
#[cfg(feature = "http")]
mod http_json;
mod journal;
mod learn;
mod logs;
mod man;
mod mistakes;
mod output;
mod patterns;
#[cfg(feature = "protocols")]
mod peers;
mod plan;
mod processes;
#[cfg(feature = "protocols")]
mod real;
#[cfg(feature = "http")]
mod recipes;
mod report;
mod retry_for;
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
