//! Runs a command as a shell does: signals are for the command, and this process outlives it.

use std::io;
use std::process::{Command, ExitCode, ExitStatus};

/// Do not combine this with `interrupt::install_handler`.
#[cfg(unix)]
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};

    let mut handled = vec![SIGINT, SIGTERM, SIGHUP, SIGQUIT];
    handled.retain(|&signal| !crate::interrupt::is_ignored(signal));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(handled.iter().chain(&[SIGCHLD]))?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|signal| signal.si_signo != SIGCHLD) {
            // SAFETY: these signals set `si_pid`, and the child keeps its ID until it is reaped.
            unsafe {
                // A terminal, whose ID is 0, sends Ctrl-C to the whole process group.
                if signal.si_pid() != 0 || signal.si_signo == SIGHUP {
                    libc::kill(child.id().cast_signed(), signal.si_signo);
                }
            }
        }
    }
}

#[cfg(windows)]
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    extern "system" fn ignore_event(_event: u32) -> i32 {
        1
    }
    // The console sends Ctrl-C to the command too.
    crate::interrupt::add_console_handler(ignore_event)?;
    command.status()
}

/// The exit code that a shell reports for `status`. It may end the process, so call it last.
pub fn propagate_status(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        // A shell script continues after Ctrl-C unless its command dies of the signal.
        if signal == libc::SIGINT {
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
        return ExitCode::from(128 + signal as u8);
    }
    let code = status.code().unwrap_or(1);
    u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from)
}
