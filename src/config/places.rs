//! The folders in which files are looked for.

use std::path::{Path, PathBuf};

use super::hosts::Root;

pub const PROJECT_FILE: &str = "mcp-loupe.toml";

#[derive(Clone, Debug)]
pub struct Places {
    /// The working folder.
    pub project: PathBuf,
    pub home: PathBuf,
    config: PathBuf,
    data: PathBuf,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl Places {
    pub fn of_process() -> std::io::Result<Places> {
        let home = std::env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| std::io::Error::other("HOME is not set"))?;
        // The XDG specification has relative paths ignored, which also keeps a project from posing as the user.
        let xdg = |name, usual| variable(name).filter(|path| path.is_absolute()).unwrap_or_else(|| home.join(usual));
        Ok(Places {
            project: std::env::current_dir()?,
            config: xdg("XDG_CONFIG_HOME", ".config"),
            data: xdg("XDG_DATA_HOME", ".local/share"),
            home,
        })
    }

    pub fn within(home: &Path) -> Places {
        Places {
            project: home.join("project"),
            home: home.into(),
            config: home.join("config"),
            data: home.join("data"),
        }
    }

    pub fn user_file(&self) -> PathBuf {
        self.config.join("mcp-loupe/config.toml")
    }

    pub fn project_file(&self) -> PathBuf {
        self.project.join(PROJECT_FILE)
    }

    pub fn working_in(self, project: &Path) -> Places {
        Places { project: project.into(), ..self }
    }

    pub fn data_folder(&self) -> PathBuf {
        self.data.join("mcp-loupe")
    }

    pub(super) fn trust_file(&self) -> PathBuf {
        self.data_folder().join("approved.json")
    }

    pub(super) fn locate(&self, root: Root, path: &str) -> Option<PathBuf> {
        let folder = match root {
            Root::Project => self.project.clone(),
            Root::Home => self.home.clone(),
            Root::Apps if cfg!(target_os = "macos") => self.home.join("Library/Application Support"),
            Root::Config | Root::Apps => self.config.clone(),
            Root::Moved(name, usual) => variable(name).unwrap_or_else(|| self.home.join(usual)),
            Root::Variable(name) => variable(name)?,
        };
        Some(self.absolute(&folder.join(path)))
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.project.join(path).components().collect()
    }

    /// A path as people write it: from the working folder, or with `~`.
    pub fn short(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.project), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if self.project != self.home && self.project.parent().is_some() => {
                format!("./{}", inside.display())
            }
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }
}
