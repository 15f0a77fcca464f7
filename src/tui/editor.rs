//! Editing text in the user's own editor.

use std::io::{self, Write};

use crate::text;

pub async fn edit(original: &str, extension: &str) -> Result<String, String> {
    let setting =
        ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()));
    let setting = setting.unwrap_or_else(|| "vi".into());
    run(&setting, original, extension).await.map_err(|error| format!("Editing with {setting} failed: {error}"))
}

async fn run(setting: &str, original: &str, extension: &str) -> io::Result<String> {
    let words = shlex::split(setting).unwrap_or_default();
    let (program, args) = words.split_first().ok_or_else(|| io::Error::other("its quotes do not match"))?;
    // Private to the user, and removed when it is dropped.
    let mut file = tempfile::Builder::new().prefix("mcp-loupe-").suffix(&format!(".{extension}")).tempfile()?;
    file.write_all(original.as_bytes())?;
    let status = tokio::process::Command::new(program).args(args).arg(file.path()).kill_on_drop(true).status().await?;
    if !status.success() {
        return Err(io::Error::other(format!(
            "it {}, so nothing was changed",
            crate::unix::process::describe_exit(status)
        )));
    }
    let mut edited = text::decode(&std::fs::read(file.path())?)?;
    if !original.contains('\r') {
        edited = edited.replace("\r\n", "\n");
    }
    // Editors end the last line by themselves.
    if !original.ends_with('\n') && edited.ends_with('\n') {
        edited.pop();
    }
    Ok(edited)
}
