//! Runs cleanups before the process exits on a termination signal, when no destructor runs.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

type Cleanup = Box<dyn FnOnce() + Send>;

static CLEANUPS: Mutex<BTreeMap<u64, Cleanup>> = Mutex::new(BTreeMap::new());
static NEXT_CLEANUP_ID: AtomicU64 = AtomicU64::new(0);
static CRITICAL_SECTION: Mutex<()> = Mutex::new(());
static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Unregisters a cleanup when dropped, without running it.
pub struct CleanupGuard(u64);

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        lock_mutex(&CLEANUPS).remove(&self.0);
    }
}

/// Runs `cleanup` if a signal arrives while the guard is alive. Later cleanups run first.
pub fn register_cleanup(cleanup: impl FnOnce() + Send + 'static) -> CleanupGuard {
    let id = NEXT_CLEANUP_ID.fetch_add(1, Ordering::Relaxed);
    lock_mutex(&CLEANUPS).insert(id, Box::new(cleanup));
    CleanupGuard(id)
}

/// Delays the exit on a signal until the guard is dropped. Not reentrant.
pub fn defer_interrupts() -> MutexGuard<'static, ()> {
    lock_mutex(&CRITICAL_SECTION)
}

/// Whether a signal has arrived. Work that defers interrupts polls this to stop early.
pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::SeqCst)
}

/// After a signal, blocks until the handler has run the cleanups and ended the process.
pub fn wait_if_interrupted() {
    while is_interrupted() {
        std::thread::park();
    }
}

#[cfg(unix)]
pub fn install_handler() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

    // With any handler, a write beyond `ulimit -f` fails instead of killing the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let mut handled = vec![SIGINT, SIGTERM, SIGHUP, SIGQUIT];
    handled.retain(|&signal| !is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(&handled)?;
    for signal in handled {
        signal_hook::flag::register(signal, IS_INTERRUPTED.clone())?;
    }
    std::thread::Builder::new().spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        run_cleanups();
        signal_hook::low_level::emulate_default_handler(signal).ok();
    })?;
    Ok(())
}

#[cfg(windows)]
pub fn install_handler() -> io::Result<()> {
    /// Windows calls this on a new thread. On 0, it goes on to end the process.
    extern "system" fn handle_event(_event: u32) -> i32 {
        IS_INTERRUPTED.store(true, Ordering::SeqCst);
        run_cleanups();
        0
    }
    add_console_handler(handle_event)
}

/// `handler` gets Ctrl-C, Ctrl-Break and the closing of the console.
#[cfg(windows)]
pub(crate) fn add_console_handler(handler: extern "system" fn(u32) -> i32) -> io::Result<()> {
    // SAFETY: `handler` is a static function.
    match unsafe { windows_sys::Win32::System::Console::SetConsoleCtrlHandler(Some(handler), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn run_cleanups() {
    let critical_section = defer_interrupts();
    let mut cleanups = lock_mutex(&CLEANUPS);
    std::mem::take(&mut *cleanups).into_values().rev().for_each(|cleanup| cleanup());
    // Both locks stay held, so that no other thread starts work that needs a cleanup.
    std::mem::forget((critical_section, cleanups));
}

/// `nohup` and a shell's background jobs rely on an inherited `SIG_IGN`.
#[cfg(unix)]
pub(crate) fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
