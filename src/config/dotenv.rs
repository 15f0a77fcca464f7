//! A `.env` file. It is read for its values and never changes our own environment.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::node::line_of;
use crate::files;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DotEnv {
    pub path: PathBuf,
    pub values: BTreeMap<String, String>,
    /// Where it could not be read, without the text, which may be a credential.
    pub flaws: Vec<String>,
    pub exists: bool,
}

impl DotEnv {
    pub fn read(path: &Path) -> DotEnv {
        let mut file = DotEnv { path: path.into(), exists: true, ..DotEnv::default() };
        match files::read_found(path) {
            // A folder called .env is usually a Python environment.
            Err(error) if error.kind() == io::ErrorKind::NotFound || path.is_dir() => file.exists = false,
            Err(error) => file.flaws.push(format!("{} cannot be read: {error}", path.display())),
            Ok(text) => dotenvy::from_read_iter(with_plain_dollars(&text).as_bytes()).for_each(|line| match line {
                Ok((name, value)) => _ = file.values.insert(name, value),
                Err(error) => {
                    let at = if let dotenvy::Error::LineParse(part, _) = &error {
                        text.find(part.lines().next().unwrap_or(part))
                    } else {
                        None
                    };
                    let line = line_of(&text, at.unwrap_or(0));
                    file.flaws
                        .push(format!("{}:{line} cannot be read; put its value in 'single quotes'", path.display()));
                }
            }),
        }
        file
    }
}

/// Only `${NAME}` is a variable. The parser would also take the `$word` of a password for one, and drop it.
fn with_plain_dollars(text: &str) -> String {
    let line = |line: &str| match line.split_once('=') {
        Some((_, value)) if !value.trim_start().starts_with('\'') && !value.contains("\\$") => {
            line.replace('$', "\\$").replace("\\${", "${")
        }
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(line).collect()
}
