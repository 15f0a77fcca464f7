//! Stdio servers as shell scripts, which can misbehave in ways that no SDK allows.

use super::Home;

/// A case that answers a call with its own request, as structured content.
pub const ECHO: &str = r#"*tools/call*) answer "{\"content\":[],\"structuredContent\":$line}";;"#;

/// `cases` are arms of a `case` over the line received, tried before those of a sound older server with one tool,
/// `t`. They may use `$id` and `answer JSON`. Every line received is appended to the file `received`.
pub fn server(home: &Home, prologue: &str, cases: &str) -> &'static str {
    home.write(
        "server.sh",
        format!(
            r#"answer() {{ printf '{{"jsonrpc":"2.0","id":%s,"result":%s}}\n' "$id" "$1"; }}
say() {{ answer "{{\"content\":[{{\"type\":\"text\",\"text\":\"$1\"}}]}}"; }}
refuse() {{ printf '{{"jsonrpc":"2.0","id":%s,"error":%s}}\n' "$id" "$1"; }}
tool() {{ printf '{{"name":"%s","inputSchema":{{"type":"object"}}}}' "$1"; }}
{prologue}
while IFS= read -r line; do
  printf '%s\n' "$line" >> received
  id=${{line#*\"id\":}}; id=${{id%%,*}}
  case $line in
    {cases}
    *'"initialize"'*) answer '{{"protocolVersion":"2025-06-18","capabilities":{{"tools":{{}}}}}}';;
    *tools/list*) answer "{{\"tools\":[$(tool t)]}}";;
    *tools/call*) say done;;
    *notifications/*) ;;
    *'"method"'*) refuse '{{"code":-32601,"message":"Method not found"}}';;
  esac
done
"#
        ),
    );
    "-- sh server.sh"
}

/// The methods that the script has received, in order.
pub fn methods(home: &Home) -> Vec<String> {
    let method =
        |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["method"].as_str().map(String::from);
    home.read("received").lines().filter_map(method).collect()
}

/// A server whose tool `t` answers with `expression`, and that appends its first argument to the file `started`.
pub fn reporting(home: &Home, expression: &str) {
    server(home, r#"echo "$1" >> "$HOME/started""#, &format!(r#"*tools/call*) say "{expression}";;"#));
}

/// A home with the server `shop` in the user's file. It lists the tools that the file `tools` names.
pub fn shop(cases: &str) -> Home {
    let home = Home::new();
    let listing = r#"*tools/list*) list=; for name in $(cat tools); do list="$list,$(tool $name)"; done; answer "{\"tools\":[${list#,}]}";;"#;
    server(&home, "", &format!("{cases}\n{listing}"));
    home.write("tools", "find_order refund");
    home.write(super::USER_FILE, shop_entry(&home, "shop"));
    home
}

pub fn shop_entry(home: &Home, name: &str) -> String {
    format!("[servers.{name}]\ncommand = 'sh'\nargs = ['server.sh']\ncwd = '{}'\n", home.path().display())
}
