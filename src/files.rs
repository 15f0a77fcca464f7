//! Writing files.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;

/// For writing a file that, if new, only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}
