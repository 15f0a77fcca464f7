//! Logging in, against an authorization server that checks PKCE and rotates its refresh tokens.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use crate::support::client::Serving;
use crate::support::http::{Mock, Request, json_response, modern, reply, response};
use crate::support::terminal::{SMALL, Tui, WIDE, paste};
use crate::support::{DATA, Home, Run, USER_FILE, files, words};

#[derive(Default)]
struct State {
    registers: bool,
    challenge: String,
    /// The number of the valid tokens.
    generation: usize,
    has_expired: bool,
    refreshes: usize,
}

struct Site {
    server: Mock,
    issuer: Mock,
    state: Arc<Mutex<State>>,
    home: Home,
}

fn origin(request: &Request) -> String {
    format!("http://{}", request.header("host").unwrap())
}

fn form(request: &Request) -> HashMap<String, String> {
    url::form_urlencoded::parse(request.text.as_bytes()).into_owned().collect()
}

fn issue(state: &mut State, request: &Request) -> String {
    let (form, own) = (form(request), origin(request));
    let is_good = match request.route() {
        "/tenant/.well-known/openid-configuration" => {
            return reply(
                200,
                json!({
                    "issuer": format!("{own}/tenant"), "authorization_endpoint": format!("{own}/authorize"), "token_endpoint": format!("{own}/token"),
                    "registration_endpoint": state.registers.then(|| format!("{own}/register")), "code_challenge_methods_supported": ["S256"],
                }),
            );
        }
        "/register" => return reply(201, json!({"client_id": "issued"})),
        "/token" if form["grant_type"] == "refresh_token" => {
            state.refreshes += 1;
            form["refresh_token"] == format!("RRRRRR-{}", state.generation)
        }
        "/token" => {
            form["code"] == "CCCCCC"
                && BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"])) == state.challenge
        }
        _ => return reply(404, json!({})),
    };
    if !is_good {
        return reply(400, json!({"error": "invalid_grant"}));
    }
    (state.generation, state.has_expired) = (state.generation + 1, false);
    let [access, refresh] = ["AAAAAA", "RRRRRR"].map(|kind| format!("{kind}-{}", state.generation));
    reply(200, json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": "3600"}))
}

impl Site {
    fn start(registers: bool, settings: &str) -> Site {
        let state = Arc::new(Mutex::new(State { registers, ..State::default() }));
        let (shared, seen) = (state.clone(), state.clone());
        let issuer = Mock::start(move |request, _| issue(&mut shared.lock(), request));
        let tenant = format!("{}/tenant", issuer.origin());
        let server = Mock::start(move |request, _| {
            let (state, token) = (seen.lock(), request.header("authorization").unwrap_or_default());
            match request.route() {
                "/elsewhere" => reply(200, json!({"resource": origin(request), "authorization_servers": [tenant]})),
                "/mcp" if !state.has_expired && token == format!("Bearer AAAAAA-{}", state.generation) => {
                    match request.method() {
                        "tools/call" => json_response(&request.said(token)),
                        _ => modern(request),
                    }
                }
                _ => response(
                    401,
                    &format!("www-authenticate: Bearer resource_metadata=\"{}/elsewhere\"\r\n", origin(request)),
                    "",
                ),
            }
        });
        let home = Home::new();
        home.write(USER_FILE, format!("[servers.docs]\nurl = '{}'\n{settings}", server.url));
        Site { server, issuer, state, home }
    }

    /// The callback that the user's consent at `address` leads to.
    fn consent(&self, address: &str) -> String {
        let asked: HashMap<_, _> = Url::parse(address.trim()).unwrap().query_pairs().into_owned().collect();
        // With no slash after it, as the metadata has it.
        assert_eq!(asked["resource"], self.server.origin());
        self.state.lock().challenge = asked["code_challenge"].clone();
        format!("{}?code=CCCCCC&state={}", asked["redirect_uri"], asked["state"])
    }

    /// `answer` gets the callback's address, and gives what to type.
    fn log_in(&self, answer: impl FnOnce(String) -> String) -> Run {
        let mut command = self.home.command(words("login --wire wire.jsonl"));
        let mut child = command
            .env("BROWSER", "true")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !said.contains("waiting:") && stderr.read_line(&mut said).unwrap() > 0 {}
        if let Some(address) = said.lines().find_map(|line| line.strip_prefix("open: ")) {
            child.stdin.as_mut().unwrap().write_all(answer(self.consent(address)).as_bytes()).unwrap();
        }
        let run = Run::from(child.wait_with_output().unwrap());
        stderr.read_to_string(&mut said).unwrap();
        Run { stderr: said, ..run }
    }
}

fn visit(address: &str) -> String {
    let (url, mut page) = (Url::parse(address).unwrap(), String::new());
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {}?{} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n", url.path(), url.query().unwrap())
        .unwrap();
    let _ = stream.read_to_string(&mut page);
    page
}

#[test]
fn a_login_follows_the_challenge_and_is_kept_privately_until_logout() {
    let site = Site::start(true, "headers = { X-Team = 'blue' }");
    site.home.run("call t").exits(3).says("mcp-loupe login -s docs");
    let logged_in = site.log_in(|callback| {
        assert!(visit(&format!("{callback}-forged")).starts_with("HTTP/1.1 400"));
        visit(&callback);
        String::new()
    });
    logged_in.exits(0).prints("docs has 1 tool (t)");
    site.home.run("call t").exits(0).prints("Bearer AAAAAA-1");
    site.home.run("login --print-token").exits(0).prints("AAAAAA-1");

    let asked: Vec<_> = site.issuer.seen("").iter().map(|request| request.path.clone()).collect();
    let paths = [
        "/.well-known/oauth-authorization-server/tenant",
        "/.well-known/openid-configuration/tenant",
        "/tenant/.well-known/openid-configuration",
    ];
    assert_eq!(asked, [&paths[..], &["/register", "/token"]].concat());
    assert_eq!(form(&site.issuer.seen("POST")[1])["resource"], site.server.origin());
    assert!(site.issuer.seen("").iter().all(|request| request.header("x-team").is_none()));
    assert_eq!(site.server.seen("tools/call")[0].header("x-team"), Some("blue"));
    let wire = site.home.read("wire.jsonl");
    assert!(
        wire.contains("code_verifier=••••••")
            && !["AAAAAA", "RRRRRR", "CCCCCC"].iter().any(|secret| wire.contains(secret)),
        "{wire}"
    );
    assert!(
        files(&site.home.path().join(DATA).join("tokens")).iter().all(|file| file
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o77
            == 0)
    );

    let served = Serving::connect(&site.home, "", true).call("t");
    assert_eq!(served["result"]["content"][0]["text"], "Bearer ••••••");
    site.home.run(&format!("tools --url {}/other", site.server.origin())).exits(3);
    assert_eq!(site.server.seen("").last().unwrap().header("authorization"), None);
    site.home.run("logout").exits(0).prints("Logged out of docs");
    assert!(!site.home.stores("AAAAAA") && !site.home.stores("RRRRRR"));
    site.home.run("call t").exits(3);
}

#[test]
fn a_pasted_callback_is_taken_only_with_its_state() {
    let site = Site::start(true, "");
    site.log_in(|callback| format!("{callback}x\n  {callback}\r\n")).exits(0).says("does not answer this login");
    let denied = site.log_in(|callback| callback.replace("code=CCCCCC", "error=access_denied") + "\n");
    denied.exits(3).says("failed at authorization").says("access_denied");
    site.log_in(|callback| callback.replace("CCCCCC", "DDDDDD") + "\n").exits(3).says("failed at the token request");
    site.home.run("call t").exits(0);
}

#[test]
fn copies_that_find_a_token_expired_refresh_it_once_between_them() {
    let site = Site::start(true, "");
    site.log_in(|callback| callback + "\n").exits(0);
    site.state.lock().has_expired = true;
    std::thread::scope(|scope| {
        (0..6).for_each(|_| _ = scope.spawn(|| _ = site.home.run("call t").exits(0).prints("Bearer AAAAAA-2")))
    });
    assert_eq!(site.state.lock().refreshes, 1);

    site.state.lock().generation = 9;
    site.home.run("call t").exits(3).says("mcp-loupe login");
    site.home.run("call t").exits(3);
    assert_eq!(site.state.lock().refreshes, 2);
}

#[test]
fn without_registration_the_entry_names_its_client() {
    Site::start(false, "").log_in(|_| unreachable!()).exits(3).says("failed at registration").says("oauth.client_id");
    let client = "oauth = { client_id = 'a:b', client_secret = 'SSSSSS', scopes = 'read', redirect_uri = 'https://app.example/back' }";
    let site = Site::start(false, client);
    site.log_in(|callback| callback + "\n")
        .exits(0)
        .says("scope=read")
        .says("redirect_uri=https%3A%2F%2Fapp.example%2Fback");
    let basic = format!("Basic {}", base64::prelude::BASE64_STANDARD.encode("a%3Ab:SSSSSS"));
    assert_eq!(site.issuer.seen("POST")[0].header("authorization"), Some(&*basic));
    assert!(!site.home.stores("SSSSSS") && !site.home.read("wire.jsonl").contains(&basic[6..]));
}

#[test]
fn a_configured_header_goes_first_but_does_not_hide_a_login() {
    let site = Site::start(true, "headers = { Authorization = 'Bearer outdated' }");
    site.log_in(|callback| callback + "\n").exits(0);
    let before = site.server.seen("").len();
    site.home.run("tools").exits(0).says("header was refused").says("credential: OAuth");
    assert_eq!(site.server.seen("")[before].header("authorization"), Some("Bearer outdated"));
}

#[test]
fn a_login_is_not_used_by_another_identity_or_after_a_logout_elsewhere() {
    let site = Site::start(true, "");
    site.log_in(|callback| callback + "\n").exits(0);
    let with = |flags: &str| site.home.run(&format!("call t --url {} {flags}", site.server.url));
    for other in
        ["-H 'Authorization: Bearer wrong'", "--set oauth.client_id=bot", "--set oauth.issuer=https://other.example"]
    {
        with(other).exits(3);
    }
    with("").exits(0);
    let mut agent = Serving::connect(&site.home, "", true);
    assert!(agent.call("t")["result"]["isError"].is_null());
    site.home.run("logout").exits(0);
    assert_eq!(agent.call("t")["result"]["isError"], true);
}

#[test]
fn a_failed_discovery_lists_what_it_tried() {
    let site = Site::start(true, "");
    let flags = format!("--url {} --set oauth.issuer={}/wrong", site.issuer.url, site.issuer.origin());
    let open =
        Mock::start(|request, _| if request.verb == "GET" { reply(404, json!({})) } else { response(401, "", "") });
    let failed = site.home.run(&format!("login {}", flags.replace(&site.issuer.url, &open.url)));
    failed
        .exits(3)
        .says("failed at discovery")
        .says("oauth-protected-resource/mcp: HTTP 404")
        .says("/wrong/.well-known/openid-configuration: HTTP 404");
    site.home.run("login -- true").exits(2).says("does not use OAuth");
}

#[test]
fn on_screen_a_401_offers_to_log_in() {
    for (size, pastes) in [(WIDE, false), (SMALL, true)] {
        let site = Site::start(true, "");
        site.home.write("browser.sh", "echo \"$1\" > opened");
        let mut tui = Tui::with_env(&site.home, size, "", &[("BROWSER", "sh browser.sh")]);
        tui.sees("needs a login").sees("I log in").press("\r").sees("Log in to docs");
        let address = site.home.wait_for_file("opened", "\n");
        tui.until("the whole address", |tui| tui.text().replace('\n', "").contains(address.trim()));
        match pastes {
            true => _ = tui.press(&paste(&site.consent(&address))).press("\r"),
            false => _ = visit(&site.consent(&address)),
        }
        tui.sees("● docs").loses("Log in to docs").press("1O").sees("needs a login");
        assert!(!tui.raw().contains("AAAAAA"));
    }
}
