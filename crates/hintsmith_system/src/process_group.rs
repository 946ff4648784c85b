//! Starts a process so that it can be killed together with its descendants.

pub use platform::ProcessGroup;

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    #[derive(Clone)]
    pub struct ProcessGroup(libc::pid_t);

    impl ProcessGroup {
        pub fn spawn_leader(command: &mut Command) -> io::Result<(Child, Self)> {
            command.process_group(0);
            // In its own process group, the child would survive a kill of the parent's group.
            #[cfg(target_os = "linux")]
            // SAFETY: this one system call is safe between fork and exec.
            unsafe {
                command.pre_exec(|| {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    Ok(())
                });
            }
            let child = command.spawn()?;
            let group = Self(child.id().cast_signed());
            Ok((child, group))
        }

        /// Call this before the leader is waited for, after which its ID can be reused.
        pub fn kill_processes(&self) {
            // SAFETY: it takes any ID.
            unsafe { libc::killpg(self.0, libc::SIGKILL) };
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
    use std::process::{Child, Command};
    use std::sync::Arc;
    use std::{io, ptr};

    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
        SetInformationJobObject, TerminateJobObject,
    };

    /// A job object. Its processes also end when its last handle closes, as when we are killed.
    #[derive(Clone)]
    pub struct ProcessGroup(Arc<OwnedHandle>);

    impl ProcessGroup {
        pub fn spawn_leader(command: &mut Command) -> io::Result<(Child, Self)> {
            // SAFETY: both arguments are optional, and the result is a new handle or null.
            let job = unsafe {
                HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null()))
            };
            let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
            let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
            limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
            let child = command.spawn()?;
            // SAFETY: both handles are open, and `limits` has the size that is passed.
            // If a call fails, the leader can still be killed through `child`.
            unsafe {
                SetInformationJobObject(
                    job.as_raw_handle(),
                    JobObjectExtendedLimitInformation,
                    (&raw const limits).cast(),
                    size_of_val(&limits) as u32,
                );
                AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle());
            }
            Ok((child, Self(Arc::new(job))))
        }

        pub fn kill_processes(&self) {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
        }
    }
}
