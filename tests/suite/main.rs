//! Every integration test. They share one binary because linking is slow.

mod action;
mod app;
mod bad_files;
mod bytes;
mod changes;
mod cli;
mod clicks;
mod confirm;
mod coverage;
mod dependencies;
mod explain;
mod install;
mod layouts;
mod model;
mod no_execution;
mod patches;
mod proposals;
mod publish;
mod reports;
mod setup;
mod snapshot;
mod specs;
mod stand_in;
mod stand_in_rules;
mod stubs;
mod support;
