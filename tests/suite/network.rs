//! TLS, proxies and HTTP+SSE, all on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, mpsc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::support::http::{EVENTS, Mock, modern, read_request, response};
use crate::support::{Home, USER_FILE, run};

/// The port of a server with a certificate for `localhost`, and the PEM of the CA that signed it.
fn tls_server() -> (u16, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Private CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let config = Arc::new(
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            if let Some(request) = read_request(&mut stream) {
                let _ = stream.write_all(modern(&request).as_bytes());
                stream.conn.send_close_notify();
                let _ = stream.flush();
            }
        }
    });
    (port, authority.pem())
}

#[test]
fn a_private_ca_is_trusted_only_when_named() {
    let (home, (port, authority), (_, stranger)) = (Home::new(), tls_server(), tls_server());
    home.write("ca.pem", &authority);
    home.write("system.pem", stranger);
    let call = |flags: &str, system| home.run_with(&format!("call t {flags}"), &[("SSL_CERT_FILE", system)]);
    let url = format!("--url https://localhost:{port}/mcp");
    call(&url, "system.pem").exits(3).says("certificate").says("ca_file");
    call(&url, "ca.pem").prints("done");
    call(&format!("{url} --ca-file ca.pem"), "system.pem").prints("done");
    call(&format!("--url https://127.0.0.1:{port}/mcp --ca-file ca.pem"), "system.pem")
        .exits(3)
        .says("not valid for name");
    call(&format!("{url} --ca-file missing.pem"), "system.pem").exits(2).says("missing.pem cannot be used");

    home.write(".config/mcp-loupe/beside.pem", format!("\u{feff}{}", authority.replace('\n', "\r\n")));
    home.write(USER_FILE, format!("[servers.s]\nurl = 'https://localhost:{port}/mcp'\nca_file = 'beside.pem'\n"));
    call("", "system.pem").prints("done");
}

#[test]
fn a_proxy_is_used_for_other_hosts_and_never_for_loopback() {
    let (home, proxy, local) =
        (Home::new(), Mock::start(|request, _| modern(request)), Mock::start(|request, _| modern(request)));
    home.write("system.pem", tls_server().1);
    let env = |name| [(name, proxy.url.trim_end_matches("/mcp")), ("SSL_CERT_FILE", "system.pem")];
    home.run_with(&format!("call t --url {}", local.url), &env("HTTP_PROXY")).prints("done");
    // Not a loopback address, yet it reaches this machine.
    let outer = format!("call t --url {}", local.url.replace("127.0.0.1", "0.0.0.0"));
    home.run_with(&outer, &[&env("HTTP_PROXY")[..], &[("NO_PROXY", "other.invalid,0.0.0.0")]].concat()).prints("done");
    assert!(proxy.seen("").is_empty());
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        home.run_with("call t --url http://tools.invalid/mcp", &env(name)).prints("done");
    }
    assert!(proxy.seen("").iter().all(|request| request.path == "http://tools.invalid/mcp"));
    home.run_with("call t --url https://tools.invalid/mcp", &env("https_proxy")).exits(3).says("https_proxy is set");
    assert_eq!(proxy.seen("CONNECT")[0].path, "tools.invalid:443");
    home.run_with(&outer, &env("HTTP_PROXY")).prints("done");
    assert!(proxy.seen("").iter().any(|request| request.path.contains("0.0.0.0")));
}

/// A server of 2024-11-05 that names `endpoint`, and closes its stream instead of answering `hangs_up_on`.
fn event_source(endpoint: String, hangs_up_on: &'static str) -> Mock {
    let (answers, to_send) = mpsc::channel::<Option<String>>();
    let to_send = Mutex::new(to_send);
    Mock::start(move |request, stream| {
        let answer = match request.method() {
            "GET" => {
                write!(stream, "{}", response(200, EVENTS, &format!("event: endpoint\ndata: {endpoint}\n\n"))).unwrap();
                to_send
                    .lock()
                    .unwrap()
                    .iter()
                    .map_while(|answer| answer)
                    .for_each(|answer| _ = write!(stream, "event: message\ndata: {answer}\n\n"));
                return String::new();
            }
            _ if request.path == "/mcp" => return response(405, "", ""),
            method if method == hangs_up_on => None,
            "initialize" => {
                Some(request.result(json!({"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}})))
            }
            "tools/list" => Some(request.result(json!({"tools": [{"name": "t", "inputSchema": {}}]}))),
            "tools/call" => Some(request.said("done")),
            _ => return response(202, "", "Accepted"),
        };
        answers.send(answer).unwrap();
        response(202, "", "Accepted")
    })
}

#[test]
fn http_with_sse_is_the_fallback() {
    let (home, mock) = (Home::new(), event_source("messages?sessionId=abcdef123456".into(), ""));
    assert_eq!(
        home.run(&format!("call t --wire w -H 'X-Team: a' --url {}", mock.url)).exits(0).prints("done").stderr,
        ""
    );
    assert_eq!(mock.seen("tools/call")[0].path, "/messages?sessionId=abcdef123456");
    assert!(mock.seen("").iter().all(|request| request.header("x-team") == Some("a")));
    assert!(home.read("w").contains("event: endpoint") && !home.read("w").contains("abcdef"));
}

#[test]
fn a_stated_sse_transport_skips_the_probe_and_a_closed_stream_fails_the_call() {
    let (home, mock) = (Home::new(), event_source("/messages".into(), "tools/call"));
    home.write(USER_FILE, format!("[servers.s]\nurl = '{}'\ntransport = 'sse'\n", mock.url));
    home.run("call t").exits(3).says("closed its event stream");
    assert_eq!(mock.seen("")[0].verb, "GET");
}

#[test]
fn an_endpoint_on_another_origin_gets_nothing() {
    let elsewhere = Mock::start(|request, _| modern(request));
    run(&format!("call t --url {}", event_source(elsewhere.url.clone(), "").url)).exits(3).says("another origin");
    assert!(elsewhere.seen("").is_empty());
}
