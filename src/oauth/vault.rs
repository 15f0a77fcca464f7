//! The file that holds one server's login. Only its owner can read it, and copies of the program change it in turns.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

use super::refusal;
use crate::diagnose::Failure;
use crate::{config, files};

const VERSION: u32 = 1;

/// Who we are to one authorization server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    /// Only one that was issued to us. A configured secret stays in the config.
    pub secret: Option<String>,
    /// The secret goes in the body, and not in a Basic header.
    pub posts_secret: bool,
    /// We registered it ourselves.
    pub is_ours: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub issuer: String,
    pub token_endpoint: String,
    pub resource: String,
    pub client: Client,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In seconds since 1970, a little before the token expires.
    pub renew_at: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    version: u32,
    pub login: Option<Login>,
    /// From the server's refusals, for a login that may happen in another process.
    pub metadata_url: Option<String>,
    pub challenged_scopes: Vec<String>,
    pub lacking_scopes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vault(PathBuf);

/// The right to change the file, for as long as it is held.
pub struct Turn {
    vault: Vault,
    pub stored: Stored,
    _lock: File,
}

impl Vault {
    pub(super) fn of(server: &Url, identity: &[Option<&str>], data_folder: &Path) -> Vault {
        let place = serde_json::json!([
            server.origin().ascii_serialization(),
            server.path().trim_end_matches('/'),
            server.query(),
            identity
        ]);
        Vault(data_folder.join("tokens").join(format!("{}.json", config::digest(&place))))
    }

    fn failure(&self, error: io::Error) -> Failure {
        refusal(format!("The login in {} cannot be used: {error}", self.0.display()), "", "logout removes it.")
    }

    pub(super) fn read(&self) -> Result<Stored, Failure> {
        match files::read_found(&self.0).and_then(|text| files::parse_versioned(text.as_bytes(), VERSION)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Stored::default())
            }
            outcome => outcome.map_err(|error| self.failure(error)),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn access_token(&self) -> Option<String> {
        Some(self.read().ok()?.login?.access_token)
    }

    async fn lock(&self) -> Result<File, Failure> {
        let path = self.0.with_extension("lock");
        let locking = tokio::task::spawn_blocking(move || {
            files::private_folder(path.parent().unwrap_or(&path))?;
            let file = files::private().create(true).truncate(false).open(path)?;
            file.lock().map(|()| file)
        });
        locking.await.unwrap_or_else(|error| Err(error.into())).map_err(|error| self.failure(error))
    }

    /// Waits for other copies, and reads what they have left.
    pub(super) async fn take_turn(&self) -> Result<Turn, Failure> {
        let _lock = self.lock().await?;
        Ok(Turn { vault: self.clone(), stored: self.read()?, _lock })
    }

    /// Gives whether there was a login.
    pub async fn erase(&self) -> Result<bool, Failure> {
        if !self.0.exists() {
            return Ok(false);
        }
        let (_lock, had_login) = (self.lock().await?, self.read().map_or(true, |stored| stored.login.is_some()));
        std::fs::remove_file(&self.0).map(|()| had_login).map_err(|error| self.failure(error))
    }
}

impl Turn {
    pub fn save(&mut self) -> Result<(), Failure> {
        self.stored.version = VERSION;
        let json = serde_json::json!(self.stored).to_string();
        files::replace(&self.vault.0, json.as_bytes(), None, true).map_err(|error| self.vault.failure(error))
    }

    /// A new login answers all refusals so far.
    pub fn keep(&mut self, login: Login) -> Result<(), Failure> {
        (self.stored.login, self.stored.lacking_scopes) = (Some(login), Vec::new());
        self.save()
    }
}
