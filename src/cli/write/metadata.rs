//! Owners, modes, extended attributes and hard links of written files.

use std::fs::File;
use std::io::Result;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// The device and inode of `path`, if it has other hard links.
#[cfg(unix)]
pub fn find_shared_inode(path: &Path) -> Option<(u64, u64)> {
    let metadata = path.metadata().ok()?;
    (metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(windows)]
pub fn find_shared_inode(path: &Path) -> Option<(u64, u64)> {
    let information = winapi_util::file::information(File::open(path).ok()?).ok()?;
    (information.number_of_links() > 1)
        .then(|| (information.volume_serial_number(), information.file_index()))
}

/// Gives a new file the owner and the read and write permissions of its directory.
#[cfg(unix)]
pub fn inherit_from_directory(directory: &Path, file: &File) -> Result<()> {
    let metadata = directory.metadata()?;
    // This matters for root, as in a container. Other users may not change the owner.
    fchown(file, Some(metadata.uid()), Some(metadata.gid())).ok();
    file.set_permissions(PermissionsExt::from_mode(metadata.mode() & 0o664))
}

#[cfg(not(unix))]
pub fn inherit_from_directory(_: &Path, _: &File) -> Result<()> {
    Ok(())
}

/// Fails unless `target` gets all the metadata of `source`.
pub fn copy_metadata(source: &File, target: &File) -> Result<()> {
    let metadata = source.metadata()?;
    #[cfg(unix)]
    fchown(target, Some(metadata.uid()), Some(metadata.gid()))?;
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    copy_extended_attributes(source, target)?;
    target.set_permissions(metadata.permissions())
}

/// On Linux these include access control lists and SELinux labels.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn copy_extended_attributes(source: &File, target: &File) -> Result<()> {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr};

    let expected = read_extended_attributes(source)?;
    let inherited = read_extended_attributes(target)?;
    for name in inherited.keys().filter(|name| !expected.contains_key(*name)) {
        fremovexattr(target, name.as_slice())?;
    }
    for (name, value) in expected.iter().filter(|&(name, value)| inherited.get(name) != Some(value))
    {
        fsetxattr(target, name.as_slice(), value, XattrFlags::empty())?;
    }
    Ok(())
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn read_extended_attributes(file: &File) -> Result<std::collections::BTreeMap<Vec<u8>, Vec<u8>>> {
    use rustix::fs::{fgetxattr, flistxattr};

    /// Linux's limit for a value and for the list of names.
    const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

    let mut names = vec![0u8; MAX_ATTRIBUTE_BYTES];
    let length = match flistxattr(file, &mut names[..]) {
        Err(rustix::io::Errno::NOTSUP) => 0,
        result => result?,
    };
    let names = names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty());
    let read_attribute = |name: &[u8]| {
        let mut value = vec![0u8; MAX_ATTRIBUTE_BYTES];
        let length = fgetxattr(file, name, &mut value[..])?;
        value.truncate(length);
        Ok((name.to_vec(), value))
    };
    names.map(read_attribute).collect()
}
