//! An OpenAPI document as tools.

use serde_json::{Value, json};

use crate::support::client::Serving;
use crate::support::http::{Mock, reply, response};
use crate::support::terminal::{Tui, WIDE};
use crate::support::{Home, USER_FILE};

const DOCUMENT: &str = r##"openapi: 3.0.3
info: {title: Pets, version: 1}
paths:
  /pets/{id}:
    parameters:
      - {name: id, in: path, schema: {type: integer}}
    get:
      operationId: getPet
      summary: Gets one.
      tags: [pets]
      parameters:
        - {name: id, in: path, description: Its name.}
        - {name: q, in: query}
        - {name: X-Trace, in: header}
        - {name: X-Key, in: header, required: true}
        - {name: session, in: cookie}
      responses: {200: {description: The pet.}}
    delete: {operationId: dropPet}
    put:
      operationId: putPet
      x-gram: {name: Save-Pet, description: Saves it., confirm: session, confirmPrompt: Overwrite?}
      requestBody: {required: true, content: {image/png: {}, application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
    patch: {deprecated: true}
  /forms:
    post: {operationId: form, requestBody: {content: {application/x-www-form-urlencoded: {}}}}
    put: {operationId: text, requestBody: {content: {text/plain: {}}}}
    patch: {operationId: parts, requestBody: {content: {multipart/form-data: {schema: {properties: {file: {format: binary}}}}}}}
  /odd:
    get: {operationId: away, servers: [{url: 'https://elsewhere.example'}]}
    put: {operationId: outside, requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Far'}}}}}
    post: {operationId: binary, requestBody: {content: {image/png: {}}}}
    head: {operationId: getPet}
components:
  schemas:
    Far: {properties: {example: {$ref: 'other.yaml#/Thing'}}}
    Pet:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, nullable: true, enum: [on, no, null]}
        age: {type: number, minimum: 0, exclusiveMinimum: true}
        legs: {type: integer, enum: [2, 4]}
        mother: {$ref: '#/components/schemas/Pet'}
"##;

fn api() -> Mock {
    Mock::start(|request, _| match request.route() {
        "/v1/pets/missing" => reply(404, json!({"message": "No such pet"})),
        "/v1/pets/gone" => response(308, "location: https://elsewhere.example/\r\n", ""),
        "/v1/pets/moved" => response(302, "location: https://elsewhere.example/\r\n", ""),
        _ if request.verb == "DELETE" => response(204, "", ""),
        _ => reply(200, json!({"verb": request.verb, "path": request.path, "body": request.text})),
    })
}

fn home_with(api: &Mock, document: impl AsRef<[u8]>) -> Home {
    let home = Home::new();
    home.write(".config/mcp-loupe/pets.yaml", document);
    let entry = format!(
        "kind = 'openapi'\ndocument = 'pets.yaml'\nurl = '{}/v1/'\nheaders = {{ X-Key = 'KKKKKKKK' }}",
        api.origin()
    );
    home.write(USER_FILE, format!("[servers.pet-shop]\n{entry}\n"));
    home
}

#[test]
fn operations_get_grams_names_and_layout_and_the_others_a_reason() {
    let listed = home_with(&api(), DOCUMENT).run("tools --json");
    for reason in [
        "PATCH /pets/{id} is no tool: it is deprecated",
        "servers of its own",
        "other.yaml#/Thing, outside",
        "image/png, and not JSON",
        "has its name",
    ] {
        listed.exits(0).says(reason);
    }
    let tools = listed.json();
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(
        names,
        ["pet_shop_get_pet", "pet_shop_drop_pet", "save_pet", "pet_shop_form", "pet_shop_text", "pet_shop_parts"]
    );
    let group = |name: &str, field: Value| json!({"type": "object", "properties": {name: field}, "additionalProperties": false});
    let mut path = group("id", json!({"type": "string", "description": "Its name."}));
    path["required"] = json!(["id"]);
    let text = json!({"type": "string"});
    let properties = json!({"pathParameters": path, "headerParameters": group("X-Trace", text.clone()), "queryParameters": group("q", text)});
    assert_eq!(
        tools[0],
        json!({
            "name": "pet_shop_get_pet", "description": "Gets one.", "server": "pet-shop", "urn": "tools:http:pet-shop:pet_shop_get_pet", "tags": ["pets"],
            "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": true},
            "inputSchema": {"type": "object", "properties": properties, "required": ["pathParameters"], "additionalProperties": false},
        })
    );
    let pet = &tools[2]["inputSchema"]["properties"]["body"];
    assert_eq!(
        (&pet["required"], &pet["properties"]["age"]),
        (&json!(["name"]), &json!({"type": "number", "exclusiveMinimum": 0}))
    );
    assert_eq!(pet["properties"]["name"], json!({"type": ["string", "null"], "enum": ["on", "no", null]}));
    assert_eq!(pet["properties"]["legs"]["anyOf"], json!([{"const": 2}, {"const": 4}]));
    assert!(tools[2]["inputSchema"].pointer(&pet["properties"]["mother"]["$ref"].as_str().unwrap()[1..]).is_some());

    let saved = format!("\u{feff}{}", DOCUMENT.replace('\n', "\r\n"));
    assert_eq!(home_with(&api(), saved).run("tools --json").json(), tools);
    for (bad, why) in [
        ("swagger: '2.0'", "Swagger 2.0"),
        ("a: [", "not valid YAML"),
        ("{\"openapi\": ", "not valid JSON"),
        ("", "openapi: 3"),
    ] {
        home_with(&api(), bad).run("tools").exits(2).says(why);
    }
}

#[test]
fn typed_text_stays_text_and_any_status_is_an_answer() {
    let api = api();
    let home = home_with(&api, DOCUMENT);
    let get = |pairs: &str| home.run(&format!("call pet_shop_get_pet {pairs}"));
    let called = get("'pathParameters.id=../a?b#{id} é' 'queryParameters.q=1&x=2+%' 'headerParameters.X-Trace=a, b'");
    assert_eq!(
        (&called.json()["path"], &*called.stderr),
        (&json!("/v1/pets/..%2Fa%3Fb%23%7Bid%7D%20%C3%A9?q=1%26x%3D2%2B%25"), "")
    );
    assert_eq!(
        (api.seen("GET")[0].header("x-trace"), api.seen("GET")[0].header("x-key")),
        (Some("a, b"), Some("KKKKKKKK"))
    );
    for unsendable in
        ["pathParameters.id=..", "pathParameters.id=", "pathParameters.id=1 'headerParameters.X-Trace=a\r\nX-Key: b'"]
    {
        get(unsendable).exits(2);
    }
    assert_eq!(api.seen("").len(), 1);
    get("pathParameters.id=missing").exits(1).prints("HTTP 404 Not Found\n{\"message\":\"No such pet\"}");
    get("pathParameters.id=moved").exits(0).prints("HTTP 302 Found: https://elsewhere.example/");
    get("pathParameters.id=gone").exits(1);
    assert!(!home.stores("KKKKKKKK"));
}

#[test]
fn parameters_are_serialised_by_their_style() {
    // The examples of the OpenAPI specification, with shorter values.
    let cases = [
        ("path", "simple", false, ["/a,b", "/R,1,G,2"]),
        ("path", "simple", true, ["/a,b", "/R=1,G=2"]),
        ("path", "label", false, ["/.a,b", "/.R,1,G,2"]),
        ("path", "label", true, ["/.a.b", "/.R=1.G=2"]),
        ("path", "matrix", false, ["/;c=a,b", "/;c=R,1,G,2"]),
        ("path", "matrix", true, ["/;c=a;c=b", "/;R=1;G=2"]),
        ("query", "form", false, ["/?c=a,b", "/?c=R,1,G,2"]),
        ("query", "form", true, ["/?c=a&c=b", "/?R=1&G=2"]),
        ("query", "spaceDelimited", false, ["/?c=a%20b", "/?c=R%201%20G%202"]),
        ("query", "pipeDelimited", false, ["/?c=a%7Cb", "/?c=R%7C1%7CG%7C2"]),
        ("query", "deepObject", true, ["/?c%5B0%5D=a&c%5B1%5D=b", "/?c%5BR%5D=1&c%5BG%5D=2"]),
    ];
    let api = api();
    for (place, style, explode, paths) in cases {
        let parameter = json!({"name": "c", "in": place, "style": style, "explode": explode, "schema": {}});
        let item = json!({"get": {"operationId": "it", "parameters": [parameter]}});
        let home = home_with(
            &api,
            json!({"openapi": "3.1.0", "paths": {if place == "path" { "/{c}" } else { "/" }: item}}).to_string(),
        );
        for (value, path) in [r#"["a","b"]"#, r#"{"R":1,"G":2}"#].into_iter().zip(paths) {
            let called = home.run(&format!(r#"call pet_shop_it --args '{{"{place}Parameters":{{"c":{value}}}}}'"#));
            assert_eq!(called.json()["path"], format!("/v1{path}"), "{style} {explode}");
        }
    }
}

#[test]
fn json_form_and_text_bodies_are_sent_and_risky_calls_ask_first() {
    let api = api();
    let home = home_with(&api, DOCUMENT);
    let body = |line: &str| home.run(&format!("call {line}")).exits(0).json()["body"].as_str().unwrap().to_owned();
    home.run("call save_pet pathParameters.id=1 body.name=on").exits(2).says("Overwrite?");
    home.run("call pet_shop_drop_pet pathParameters.id=1").exits(2).says("Not confirmed");
    assert_eq!(Serving::connect(&home, "", false).call("pet_shop_drop_pet")["result"]["isError"], true);
    assert!(api.seen("").is_empty());
    home.run("call pet_shop_drop_pet pathParameters.id=1 --yes").exits(0).prints("HTTP 204 No Content");
    assert_eq!(body("save_pet pathParameters.id=1 body.name=on body.age=1.50 --yes"), r#"{"name":"on","age":1.50}"#);
    assert_eq!(
        body(r#"pet_shop_form --args '{"body":{"a":"x&y","b":[1,2],"c":{"d":1}}}'"#),
        "a=x%26y&b=1&b=2&c=%7B%22d%22%3A1%7D"
    );
    assert_eq!(body("pet_shop_text 'body={ \"not\": json'"), "{ \"not\": json");
    assert!(
        body(r#"pet_shop_parts --args '{"body":{"file":"hi"}}'"#)
            .contains("name=\"file\"; filename=\"file\"\r\n\r\nhi\r\n--")
    );
    let kinds: Vec<_> =
        api.seen("")[1..4].iter().map(|request| request.header("content-type").unwrap().to_owned()).collect();
    assert_eq!(kinds, ["application/json", "application/x-www-form-urlencoded", "text/plain"]);
}

#[test]
fn the_entrys_headers_go_to_a_document_only_at_its_own_origin() {
    let document = json!({"openapi": "3.1.0", "servers": [{"url": "http://plain.example"}, {"url": "/{v}", "variables": {"v": {"default": "v2"}}}], "paths": {"/a": {"get": {}}}});
    let (host, api) = (Mock::start(move |_, _| reply(200, document.clone())), api());
    let call = |url: &str| {
        Home::new()
            .run(&format!("call it_get_a --name it --kind openapi --set document={} -H 'X-Key: k' {url}", host.url))
    };
    assert_eq!(call(&format!("--url {}", api.origin())).json()["path"], "/a");
    call("").exits(0);
    call(&format!("--url {}", host.origin())).exits(0);
    let seen: Vec<_> =
        host.seen("").iter().map(|request| (request.path.clone(), request.header("x-key").is_some())).collect();
    assert_eq!(
        seen,
        [("/mcp", false), ("/mcp", false), ("/v2/a", true), ("/mcp", true), ("/a", true)]
            .map(|(path, has)| (path.to_owned(), has))
    );
}

#[test]
fn operations_are_varied_served_and_exported_as_an_overlay() {
    let api = api();
    let home = home_with(&api, DOCUMENT);
    home.run("export overlay").exits(2).says("No tool of an OpenAPI document");
    home.run("vary pet_shop_get_pet --rename findPet --description 'Finds one.' --tag read").exits(0);
    home.run("vary pet_shop_drop_pet --confirm never").exits(0);
    home.run("toolsets add few findPet").exits(0);
    let mut agent = Serving::connect(&home, "--toolset few", true);
    assert!(
        agent.ask("tools/list", json!({}))["result"]["tools"][0]["inputSchema"]["properties"]["pathParameters"]
            .is_object()
    );
    let served = agent.ask("tools/call", json!({"name": "findPet", "arguments": {"pathParameters": {"id": "7"}}}));
    assert_eq!(served["result"]["structuredContent"]["path"], "/v1/pets/7");

    let exported = home.run("export overlay");
    let actions = json!([
        {"target": "$.paths[\"/pets/{id}\"].get", "update": {"x-gram": {"name": "findPet", "description": "Finds one."}}},
        {"target": "$.paths[\"/pets/{id}\"].delete", "update": {"x-gram": {"confirm": "never"}}},
    ]);
    assert_eq!(
        exported.says("will become tools:http:pet-shop:findpet").says("no place for tags").json()["actions"],
        actions
    );
    home.run("call pet_shop_drop_pet pathParameters.id=1").exits(0);
    home.run("replay last").exits(0);
}

#[test]
fn it_is_added_and_called_on_screen() {
    let (api, home) = (api(), Home::new());
    home.write("pets.yaml", format!("{DOCUMENT}servers: [{{url: '{}'}}]", api.origin()));
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("Welcome")
        .press("aopenapi pets.yaml\r")
        .sees("Add an openapi server")
        .press("\r")
        .sees("Saved pets")
        .sees("Problems (5)");
    tui.open("pets_drop_pet")
        .sees("DELETE /pets/{id} · asks first")
        .press("7\r")
        .sees("Call pets_drop_pet?")
        .press("y");
    tui.sees("HTTP 204 No Content").sees("DELETE /pets/7");
}

#[test]
fn a_fetched_document_does_not_choose_where_credentials_go() {
    let document =
        json!({"openapi": "3.1.0", "servers": [{"url": "https://api.example"}], "paths": {"/a": {"get": {}}}});
    let host = Mock::start(move |_, _| reply(200, document.clone()));
    let preview = |flags: &str| {
        Home::new()
            .run(&format!("call it_get_a --dry-run --name it --kind openapi --set document={} {flags}", host.url))
    };
    assert_eq!(preview("").json()["url"], "https://api.example/a");
    for credential in ["-H 'X-Key: k'", "--set api_key=KKKKKKKK", "--set query.key=k"] {
        preview(credential).exits(2).says("set url = \"https://api.example/\"");
        preview(&format!("{credential} --url https://api.example")).exits(0);
    }
}

#[test]
fn documents_as_generators_write_them_convert() {
    let document = r##"openapi: 3.0.0
servers: [{url: 'https://api.example'}]
paths:
  /{id}:
    servers: [{url: 'https://api.example/'}]
    post:
      x-speakeasy-mcp: {name: send}
      parameters: [{name: id, in: path, schema: {}}, {name: filter, in: query, schema: {}}]
      requestBody: {content: {application/json: {schema: {$ref: '#/parts/Whole'}}}}
  /broken:
    put: {requestBody: {content: {application/json: {schema: {$ref: '#/parts/Loop'}}}}}
    post: {requestBody: {content: {application/json: {schema: {$ref: '#/parts/Back'}}}}}
parts:
  Loop: {allOf: [{$ref: '#/parts/Back'}, {$ref: '#/parts/Whole'}, {$ref: '#/parts/Broken'}]}
  Back: {items: {$ref: '#/parts/Loop'}}
  Broken: {items: {$ref: '#/nowhere'}}
  Whole:
    $recursiveAnchor: true
    required: [id]
    allOf:
      - properties:
          id: {readOnly: true}
          seed: {type: integer, minimum: -9223372036854776000}
          size: {type: string, enum: [big], nullable: true}
"##;
    let home = home_with(&api(), document);
    home.write(USER_FILE, home.read(USER_FILE) + "query = { tenant = 'ours' }");
    assert_eq!(home.run("tools").says("2 operations are no tools").stdout.trim(), "send");
    let call = |arguments: Value| home.run(&format!("call send --args '{arguments}'"));
    assert_eq!(call(json!({"pathParameters": {"id": 1}, "body": {"seed": -5, "size": null}})).exits(0).stderr, "");
    for empty in [json!([]), json!([""]), json!({})] {
        call(json!({"pathParameters": {"id": empty}})).exits(2).says("another path");
    }
    call(json!({"pathParameters": {"id": 1}, "queryParameters": {"filter": {"tenant": "theirs"}}}))
        .exits(2)
        .says("sets tenant itself");
    home.run("vary send --description Sends.").exits(0);
    assert_eq!(
        home.run("export overlay").json()["actions"][0]["update"]["x-gram"],
        json!({"description": "Sends.", "name": "send"})
    );
}
