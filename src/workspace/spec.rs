//! How to reach one server, and what to call it.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::mcp::Settings;
use crate::text;
use crate::transport::{Endpoint, Launch};
use crate::wire::Secrets;

/// Commands and their verbs that say nothing about which server they run.
const LAUNCHERS: [&str; 20] = [
    "npx", "bunx", "uvx", "uv", "pipx", "node", "bun", "deno", "tsx", "pnpm", "dlx", "run", "exec", "python", "docker",
    "sh", "bash", "env", "fastmcp", "java",
];

#[derive(Clone, Debug, PartialEq)]
pub struct ServerSpec {
    pub name: String,
    pub endpoint: Endpoint,
    pub settings: Settings,
}

impl ServerSpec {
    pub fn new(name: String, endpoint: Endpoint, settings: Settings) -> ServerSpec {
        ServerSpec { name, endpoint, settings }
    }

    /// A name made from the command or URL, never from what the server calls itself.
    pub fn default_name(endpoint: &Endpoint) -> String {
        let name = match endpoint {
            Endpoint::Stdio(launch) => text::slug(telling_word(launch)),
            Endpoint::Http(address) => {
                let port = address.url.port().map(|port| format!("-{port}")).unwrap_or_default();
                text::slug(&format!("{}{port}", address.url.host_str().unwrap_or_default()))
            }
        };
        if name.is_empty() { "server".into() } else { name }
    }

    /// The command line or URL, unmasked.
    pub fn target(&self) -> String {
        match &self.endpoint {
            Endpoint::Stdio(Launch { program, args, .. }) => {
                let quoted = |word: &String| shlex::try_quote(word).map_or_else(|_| word.clone(), String::from);
                std::iter::once(program).chain(args).map(quoted).collect::<Vec<_>>().join(" ")
            }
            Endpoint::Http(address) => address.url.to_string(),
        }
    }

    pub(super) fn add_credentials_to(&self, secrets: &mut Secrets) {
        match &self.endpoint {
            Endpoint::Stdio(launch) => {
                let inherited = std::env::vars_os()
                    .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
                for (name, value) in inherited.chain(launch.env.iter().cloned()) {
                    secrets.add_if_credential(&name, &value);
                }
                for (at, arg) in launch.args.iter().enumerate() {
                    match (arg.split_once('='), arg.split_once(": "), launch.args.get(at + 1)) {
                        (_, Some((name, value)), _) => secrets.add_header(name, value),
                        (Some((name, value)), ..) => secrets.add_if_credential(name, value),
                        (.., Some(value)) if arg.starts_with("--") => secrets.add_if_credential(arg, value),
                        _ => {}
                    }
                    url::Url::parse(arg).iter().for_each(|url| add_url_credentials(url, secrets));
                }
            }
            Endpoint::Http(address) => {
                address.headers.iter().for_each(|(name, value)| secrets.add_header(name, value));
                add_url_credentials(&address.url, secrets);
            }
        }
    }
}

fn add_url_credentials(url: &url::Url, secrets: &mut Secrets) {
    if let Some(password) = url.password() {
        secrets.add_between(&format!("{}:", url.username()), password, "@");
        secrets.add("password", &percent_decode_str(password).decode_utf8_lossy());
    }
    for (name, value) in
        url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='))
    {
        secrets.add_if_credential(name, value);
        secrets.add_if_credential(name, &percent_decode_str(value).decode_utf8_lossy());
    }
}

/// The first word that is no launcher, flag or setting, without its folder, version and extension.
fn telling_word(launch: &Launch) -> &str {
    fn stem(word: &str) -> &str {
        let file = Path::new(word).file_name().and_then(|file| file.to_str()).unwrap_or(word);
        file.split(['@', '.', ':']).find(|part| !part.is_empty()).unwrap_or(file)
    }
    let is_launcher = |word: &str| LAUNCHERS.contains(&stem(word).trim_end_matches(|c: char| c.is_ascii_digit()));
    let words: Vec<&str> = std::iter::once(&launch.program).chain(&launch.args).map(String::as_str).collect();
    let is_flag_value =
        |at: usize| at > 0 && matches!(words[at - 1], "-c" | "-e" | "-v" | "--with" | "--from" | "--directory");
    let tells = |&(at, word): &(usize, &&str)| {
        !is_launcher(word) && !word.starts_with('-') && !is_flag_value(at) && (at == 0 || !word.contains(['=', ' ']))
    };
    stem(words.iter().enumerate().find(tells).map_or(&launch.program, |(_, word)| word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::Address;

    fn command(line: &str) -> Endpoint {
        let mut words = shlex::split(line).unwrap();
        Endpoint::Stdio(Launch { program: words.remove(0), args: words, ..Launch::default() })
    }

    fn url(url: &str) -> Endpoint {
        Endpoint::Http(Address { url: url.parse().unwrap(), headers: Vec::new() })
    }

    #[test]
    fn the_default_name_skips_the_launcher() {
        for (endpoint, name) in [
            (command("npx -y @scope/server-everything@latest stdio"), "server-everything"),
            (command("/usr/bin/python3.11 -IS /srv/my_server.py data.json"), "my-server"),
            (command("docker run -i -e TOKEN ghcr.io/acme/files:2"), "files"),
            (command("sh -c 'exec ./x'"), "sh"),
            (url("http://localhost:3001/mcp"), "localhost-3001"),
        ] {
            assert_eq!(ServerSpec::default_name(&endpoint), name);
        }
    }

    #[test]
    fn credentials_in_a_command_or_url_are_masked() {
        for (endpoint, shown) in [
            (command("srv --api-key abcdefgh --port 808080"), "srv --api-key •••••• --port 808080"),
            (command("srv postgres://app:pw@db/main"), "srv postgres://app:••••••@db/main"),
            (command("srv -H 'Authorization: Bearer abcdefgh'"), "srv -H 'Authorization: Bearer ••••••'"),
            (url("https://h.example/mcp?api_key=ab%2Fcdefg&x=1"), "https://h.example/mcp?api_key=••••••&x=1"),
        ] {
            let spec = ServerSpec::new("s".into(), endpoint, Settings::default());
            let mut secrets = Secrets::default();
            spec.add_credentials_to(&mut secrets);
            assert_eq!(secrets.mask_text(&spec.target()), shown);
        }
    }
}
