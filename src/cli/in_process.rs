//! Runs a command without starting a process, for the specifications.

use anyhow::{Result, bail};
use clap::Parser;
use hintsmith_engine::Report;

use super::args::{Args, Command};

/// Returns the report of `hintsmith annotate` with `arguments`. Nothing is written or printed.
pub fn run_annotate(arguments: &[&str]) -> Result<Report> {
    let args = Args::try_parse_from(["hintsmith", "annotate"].iter().chain(arguments))?;
    let Command::Annotate(args) = args.command else { bail!("expected the command annotate") };
    hintsmith_engine::run_task(&super::annotate::build_annotate_request(&args)?, &|_| {})
}
