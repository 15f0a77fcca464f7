//! Who may read a file, and which file a path leads to.

use std::fs::{DirBuilder, Metadata, OpenOptions, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};

const PRIVATE: u32 = 0o600;

/// For writing a file that, if new, only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(PRIVATE);
    options
}

pub fn for_new_file(private: bool) -> Permissions {
    Permissions::from_mode(if private { PRIVATE } else { 0o666 })
}

pub fn create_folders(path: &std::path::Path, private: bool) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(if private { 0o700 } else { 0o777 }).create(path)
}

/// Changes when another file takes the path.
pub fn identity(file: &Metadata) -> u64 {
    file.ino()
}
