//! The form model: typed text in, JSON or a refusal out.

use mcp_loupe::form::{Draft, Schema, outline, rows, split_pair};
use serde_json::{Value, json};

fn schema(schema: &Value) -> Schema {
    Schema::of_arguments(schema.to_string().as_bytes())
}

/// The JSON that is sent, or the errors.
fn typed(of: &Value, pairs: &[&str]) -> String {
    let mut draft = Draft::default();
    pairs.iter().map(|pair| split_pair(pair).unwrap()).for_each(|(path, text)| draft.type_at(&path, text));
    let reading = schema(of).read(&draft);
    let errors: Vec<_> = reading.errors().map(ToString::to_string).collect();
    if errors.is_empty() { reading.json } else { errors.join("; ") }
}

fn with(field: Value) -> Value {
    json!({"type": "object", "properties": {"x": field}})
}

#[track_caller]
fn reads(field: Value, cases: &[(&str, &str)]) {
    for (text, wanted) in cases {
        let outcome = typed(&with(field.clone()), &[&format!("x={text}")]);
        let value = outcome.strip_prefix(r#"{"x":"#).and_then(|rest| rest.strip_suffix('}')).unwrap_or(&outcome);
        assert_eq!(value, *wanted, "{text:?} in {field}");
    }
}

#[test]
fn the_schema_decides_the_type() {
    reads(json!({"type": "string"}), &[("007", r#""007""#), ("", r#""""#), ("null", r#""null""#), ("[1]", r#""[1]""#)]);
    reads(
        json!({"type": "number"}),
        &[("-0.50", "-0.50"), (" 7 ", "7"), ("", "{}"), ("1,5", "x: must be a number, such as 12 or -0.5")],
    );
    reads(
        json!({"type": "integer"}),
        &[("123456789012345678901234567890", "123456789012345678901234567890"), ("1.5", "x: must be a whole number")],
    );
    reads(json!({"type": "boolean"}), &[("false", "false"), ("yes", "x: must be true or false")]);
    reads(
        json!({"enum": ["1", 2, null]}),
        &[("1", r#""1""#), ("2", "2"), ("null", "null"), ("3", "x: must be one of 1, 2")],
    );
    reads(json!({}), &[("[1, 2]", "[1,2]"), ("word", "x: must be JSON; put text in double quotes")]);
}

#[test]
fn with_several_types_a_string_is_the_last_resort() {
    reads(
        json!({"type": ["string", "integer", "null"]}),
        &[("42", "42"), ("4.2", r#""4.2""#), ("null", r#""null""#), (r#""a""#, r#""\"a\"""#)],
    );
    reads(json!({"anyOf": [{"type": "string"}, {"type": "array"}]}), &[("[1]", "[1]"), ("[1", r#""[1""#)]);
    reads(
        json!({"anyOf": [{"const": "auto"}, {"type": "integer"}, {"type": "null"}]}),
        &[("auto", r#""auto""#), ("3", "3"), ("null", "null")],
    );
}

#[test]
fn untouched_fields_are_left_out_unless_required_with_a_default() {
    let inner = json!({"type": "object", "properties": {"n": {"type": "integer", "default": 2}, "m": {"type": "integer"}}, "required": ["n"]});
    let both = json!({"properties": {"needed": inner, "optional": inner, "tag": {"const": "a"}}, "required": ["needed", "tag"]});
    assert_eq!(typed(&both, &[]), r#"{"needed":{"n":2},"tag":"a"}"#);
    assert_eq!(typed(&both, &["optional.m=1", "optional.m="]), r#"{"needed":{"n":2},"tag":"a"}"#);
    assert_eq!(
        typed(&both, &["optional={\"n\":5}", "optional.m=1"]),
        r#"{"needed":{"n":2},"optional":{"n":5,"m":1},"tag":"a"}"#
    );
    assert_eq!(
        typed(&json!({"properties": {"x": {"type": "string", "default": null}}, "required": ["x"]}), &[]),
        "x: is required"
    );
}

#[test]
fn a_branch_is_picked_by_its_constant_or_by_what_is_filled_in() {
    let branch = |tag, key: &str, kind| json!({"properties": {"op": {"const": tag}, key: {"type": kind, "maximum": 9}}, "required": ["op", key]});
    let union =
        with(json!({"oneOf": [branch("a", "v", "integer"), branch("b", "v", "string"), branch("c", "w", "integer")]}));
    assert_eq!(typed(&union, &["x.v=1", "x.op=b"]), r#"{"x":{"op":"b","v":"1"}}"#);
    assert_eq!(typed(&union, &["x.w=1"]), r#"{"x":{"op":"c","w":1}}"#);
    assert_eq!(typed(&union, &["x.op=c"]), "x.w: is required");
    assert_eq!(typed(&union, &["x.w=10"]), "x.w: must be at most 9");
}

#[test]
fn any_local_reference_is_followed() {
    let referring = json!({"properties": {
        "a/b": {"type": "integer", "$anchor": "count"},
        "pointer": {"$ref": "#/properties/a~1b"}, "anchor": {"$ref": "#count"}, "again": {"$ref": "#"},
    }});
    assert_eq!(
        typed(&referring, &["again.again.pointer=1", "anchor=2"]),
        r#"{"anchor":2,"again":{"again":{"pointer":1}}}"#
    );
    assert_eq!(typed(&referring, &["again.anchor=x"]), "again.anchor: must be a whole number");
}

#[test]
fn tuples_maps_and_conditions_give_each_value_its_type() {
    let tuple = with(json!({"prefixItems": [{"type": "string"}, {"type": "integer"}], "items": {"type": "boolean"}}));
    assert_eq!(typed(&tuple, &["x[2]=true", "x[1]=1", "x[0]=1"]), r#"{"x":["1",1,true]}"#);
    assert_eq!(typed(&tuple, &["x[1]=1"]), "x[0]: is required");
    let map =
        with(json!({"patternProperties": {"^n_": {"type": "integer"}}, "additionalProperties": {"type": "string"}}));
    assert_eq!(typed(&map, &["x.n_a=1", r#"x["s.a"]=1"#]), r#"{"x":{"n_a":1,"s.a":"1"}}"#);
    let conditional = json!({"properties": {"on": {"type": "boolean"}}, "if": {"required": ["on"]}, "then": {"properties": {"why": {"type": "string"}}, "required": ["why"]}});
    assert_eq!(typed(&conditional, &["on=true"]), "why: is required");
    assert_eq!(typed(&conditional, &["on=true", "why=1"]), r#"{"on":true,"why":"1"}"#);
    assert_eq!(
        typed(&json!({"anyOf": [{"required": ["id"]}, {"required": ["name"]}]}), &[]),
        "the arguments: needs id or name"
    );
}

#[test]
fn a_mistyped_name_is_refused_with_the_one_that_was_meant() {
    let open = json!({"properties": {"limit": {"type": "integer"}}});
    assert_eq!(typed(&open, &["limt=5"]), "limt: is not a field of the schema; did you mean limit?");
    assert_eq!(typed(&open, &["other=5"]), r#"{"other":5}"#);
}

#[test]
fn the_declared_dialect_is_honoured() {
    let mut old = with(json!({"type": "number", "minimum": 1, "exclusiveMinimum": true}));
    old["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    assert_eq!(typed(&old, &["x=1"]), "x: must be more than 1");
}

#[test]
fn a_format_warns_without_refusing() {
    let mut draft = Draft::default();
    draft.type_at(&split_pair("x=").unwrap().0, "soon");
    let reading =
        schema(&with(json!({"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}))).read(&draft);
    assert_eq!((reading.arguments().is_some(), reading.issues[0].to_string()), (true, "x: is not a valid date".into()));
}

#[test]
fn a_broken_part_costs_only_itself() {
    for broken in [
        json!({"type": "strng"}),
        json!("string"),
        json!({"$ref": "#/nowhere"}),
        json!({"$ref": "https://schemas.example/a"}),
        json!({"pattern": "("}),
        json!({"required": true}),
    ] {
        let whole =
            json!({"properties": {"x": broken, "n": {"type": "integer", "maximum": 3}}, "additionalProperties": false});
        assert_eq!(schema(&whole).flaws().len(), 1, "{broken}");
        assert_eq!(typed(&whole, &["n=4"]), "n: must be at most 3", "{broken}");
    }
    reads(json!({"type": "strng"}), &[("[1]", "[1]")]);
    let unknown_dialect = json!({"$schema": "https://schemas.example/dialect", "properties": {"n": {"maximum": 3}}});
    assert_eq!(typed(&unknown_dialect, &["n=4"]), "n: must be at most 3");
    assert!(schema(&unknown_dialect).flaws()[0].contains("not supported"));
}

#[test]
fn schemas_without_end_come_to_one() {
    let myself = json!({"$ref": "#"});
    let doubling: serde_json::Map<_, _> = (0..12)
        .map(|n| (format!("d{n}"), json!({"anyOf": [{"type": "object"}, {"type": "object"}, {"type": "object"}]})))
        .collect();
    for endless in [
        json!({"properties": {"a": myself, "b": myself}, "required": ["a", "b"]}),
        json!({"properties": {"x": {"$ref": "#/properties/x"}}}),
        json!({"properties": {"x": {"anyOf": [{"$ref": "#/properties/x"}, {"type": "array", "items": {"$ref": "#/properties/x"}}]}}}),
        json!({"allOf": doubling.keys().map(|name| json!({"$ref": format!("#/$defs/{name}")})).collect::<Value>(), "$defs": doubling}),
    ] {
        let (schema, mut draft) = (schema(&endless), Draft::default());
        draft.type_at(&split_pair("x=").unwrap().0, "[[1]]");
        assert!(schema.read(&draft).json.contains(r#""x":[[1]]"#), "{endless}");
        assert!(rows(schema.field(), &draft).len() < 100 && outline(schema.field()).len() < 100, "{endless}");
    }
}

#[test]
fn numbers_from_the_schema_keep_their_digits_too() {
    let exact = r#"{"properties": {"a": {"default": [12345678901234567890123, 1.10]}, "b": {"const": 0.30000000000000000001}}, "required": ["a", "b"]}"#;
    let sent = Schema::of_arguments(exact.as_bytes()).read(&Draft::default()).json;
    assert_eq!(sent, r#"{"a":[12345678901234567890123,1.10],"b":0.30000000000000000001}"#);
}

#[test]
fn a_number_past_any_float_does_not_stop_the_checking() {
    let limited = json!({"properties": {"n": {"maximum": 3}, "m": {"maximum": 3}}});
    assert_eq!(typed(&limited, &["n=1e999", "m=4"]), "n: must be at most 3; m: must be at most 3");
}

#[test]
fn a_wrong_leaf_in_deeply_nested_unions_is_found() {
    let branch = |op| json!({"properties": {"op": {"const": op}, "n": {"maximum": 3}, "args": {"items": {"$ref": "#/properties/x"}}}, "required": ["op"]});
    let expression = with(json!({"oneOf": (["and", "or", "not", "eq", "lt", "gt"].map(branch))}));
    let at = |level: usize, pair: &str| format!("x{}.{pair}", ".args[0]".repeat(level));
    let ending_in = |last: &str| {
        let pairs: Vec<_> = (0..=20).map(|level| at(level, "op=gt")).chain([at(20, last)]).collect();
        typed(&expression, &pairs.iter().map(String::as_str).collect::<Vec<_>>())
    };
    assert_eq!(ending_in("op=gtx"), at(20, "op: must be one of and, or, not, eq, lt, gt"));
    assert!(ending_in("n=4").contains("do not fit the schema") && ending_in("n=3").starts_with('{'));
}

#[test]
fn fields_of_several_branches_can_go_together() {
    let branch = |key: &str| json!({"properties": {key: {"type": "string"}}, "required": [key]});
    assert_eq!(
        typed(&json!({"anyOf": [branch("id"), branch("name")]}), &["id=1", "name=x"]),
        r#"{"id":"1","name":"x"}"#
    );
    reads(json!({"anyOf": [{"const": "auto"}, {"type": "integer"}]}), &[("soon", r#"x: must be "auto" | integer"#)]);
}

#[test]
fn credentials_are_found_whatever_their_type_and_place() {
    let login =
        schema(&json!({"properties": {"pin": {"type": "integer", "writeOnly": true}, "blob": {"writeOnly": true}}}));
    let sent = r#"{"pin":1234,"blob":{"a":["x"]},"auth":{"type":"basic","pw":"y"},"env":[{"key":"API_KEY","value":"z"},{"key":"TZ","value":"UTC"}]}"#;
    let found: Vec<_> = mcp_loupe::form::credentials(login.field(), sent).into_iter().map(|found| found.json).collect();
    assert_eq!(found, ["1234", r#""x""#, r#""y""#, r#""z""#, r#"["x"]"#]);
}
