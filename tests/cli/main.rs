//! The real binary, with real processes, files and loopback servers. A module a topic.

mod fixture;
mod server;
#[cfg(feature = "http")]
mod web;

mod arguments;
mod attempts;
mod files;
mod hangs;
mod groups;
#[cfg(feature = "http")]
mod http;
mod learn;
mod logs;
mod output;
mod plan;
mod postgres;
mod processes;
#[cfg(feature = "http")]
mod recipes;
mod report;
mod rules;
mod sandboxes;
mod shells;
mod signals;
mod sockets;
mod stable;
mod stdin;
mod terminal;
#[cfg(feature = "http")]
mod tls;
mod watching;
mod worker;
