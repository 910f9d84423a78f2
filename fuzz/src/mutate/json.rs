//! Changes to JSON that its schema allows, so that they reach what lies behind the parser.

use std::sync::OnceLock;

use fastrand::Rng;
use serde_json::{Map, Value};

use super::{awkward_number, binary, blindly, text};

/// Changes one value. What is not JSON is changed as a text.
pub fn value(bytes: &mut Vec<u8>, schema: &str, words: &str, rng: &mut Rng) {
    // A program has one target, and so one schema.
    static SCHEMA: OnceLock<Value> = OnceLock::new();
    let root = SCHEMA.get_or_init(|| serde_json::from_str(schema).unwrap());
    let Ok(mut document) = serde_json::from_slice(bytes) else { return text::word(bytes, words, rng) };
    let mut strings = Vec::new();
    gather_strings("", &document, &mut strings);
    Changer { root, words, strings, rng }.change("", &mut document, root);
    *bytes = document.to_string().into();
}

fn gather_strings(key: &str, value: &Value, strings: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) if !is_hex(key) => strings.push((key.into(), text.clone())),
        Value::Array(items) => items.iter().for_each(|item| gather_strings(key, item, strings)),
        Value::Object(members) => members.iter().for_each(|(key, member)| gather_strings(key, member, strings)),
        _ => {}
    }
}

fn is_hex(key: &str) -> bool {
    matches!(key, "bytes" | "hex")
}

struct Changer<'a> {
    root: &'a Value,
    words: &'a str,
    /// The document's own, each with its key.
    strings: Vec<(String, String)>,
    rng: &'a mut Rng,
}

impl<'a> Changer<'a> {
    fn change(&mut self, key: &str, value: &mut Value, schema: &'a Value) {
        let form = self.form(schema, Some(value));
        match value {
            Value::Object(members) if key.is_empty() || self.rng.u8(..16) != 0 => self.change_object(members, form),
            Value::Array(items) => self.change_array(key, items, &form["items"]),
            Value::Number(number) => *value = self.number(number.as_u64().unwrap_or_default(), form),
            Value::String(digits) if is_hex(key) => {
                let mut bytes = hex::decode(&digits).unwrap_or_default();
                if self.rng.u8(..4) == 0 {
                    blindly(&mut bytes)
                } else {
                    binary::field(&mut bytes, self.rng)
                }
                *digits = hex::encode(bytes);
            }
            _ => *value = self.make(key, schema),
        }
    }

    fn change_object(&mut self, members: &mut Map<String, Value>, schema: &'a Value) {
        let allowed = schema["properties"].as_object().and_then(|properties| self.rng.choice(properties));
        match (self.rng.u8(..16), self.rng.choice(members.keys()).cloned(), allowed) {
            (0..4, _, Some((key, schema))) if !members.contains_key(key) => {
                members.insert(key.clone(), self.make(key, schema));
            }
            (4, Some(key), _) => _ = members.remove(&key),
            (_, Some(key), _) => self.change(&key, &mut members[&key], &schema["properties"][&key]),
            _ => {}
        }
    }

    fn change_array(&mut self, key: &str, items: &mut Vec<Value>, schema: &'a Value) {
        let (Some(at), Some(other)) = (self.rng.choice(0..items.len()), self.rng.choice(0..items.len())) else {
            return items.push(self.make(key, schema));
        };
        match self.rng.u8(..16) {
            0 | 1 => items.push(self.make(key, schema)),
            2 => items.insert(at, items[other].clone()),
            3 => items.swap(at, other),
            4 => _ = items.remove(at),
            _ => self.change(key, &mut items[at], schema),
        }
    }

    /// Follows references, and of several forms takes one that `value` has.
    fn form(&mut self, schema: &'a Value, value: Option<&Value>) -> &'a Value {
        if let Some(named) = schema["$ref"].as_str().and_then(|name| self.root.pointer(&name[1..])) {
            return self.form(named, value);
        }
        let Some(forms) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) else { return schema };
        let has_key = |value: &Value, form: &Value, key: &str| {
            form["properties"][key].get("const").map_or(value.get(key).is_some(), |tag| value[key] == *tag)
        };
        let fits = |form: &&Value| {
            form["type"] != "null" && value.is_none_or(|value| required(form).all(|key| has_key(value, form, key)))
        };
        let chosen = self.rng.choice(forms.iter().filter(fits).collect::<Vec<_>>());
        self.form(chosen.unwrap_or(&forms[0]), value)
    }

    fn make(&mut self, key: &str, schema: &'a Value) -> Value {
        let form = self.form(schema, None);
        let listed = form["enum"].as_array().and_then(|values| self.rng.choice(values));
        if let Some(value) = form.get("const").or(listed) {
            return value.clone();
        }
        match form["type"].as_str().or(form["type"][0].as_str()) {
            Some("object") => required(form).map(|key| (key, self.make(key, &form["properties"][key]))).collect(),
            Some("array") => (0..self.rng.u8(1..3)).map(|_| self.make(key, &form["items"])).collect(),
            Some("boolean") => self.rng.bool().into(),
            Some("integer") if self.rng.u8(..4) != 0 => (self.rng.u8(..5) << self.rng.u8(..4)).into(),
            Some("integer") => self.number(0, form),
            _ if is_hex(key) => "00".repeat(self.rng.usize(..64)).into(),
            _ => self.string(key).into(),
        }
    }

    fn number(&mut self, old: u64, schema: &Value) -> Value {
        let number = awkward_number(old, self.rng);
        match schema["format"].as_str() {
            Some("uint8") => (number as u8).into(),
            Some("uint16") => (number as u16).into(),
            Some("uint32") => (number as u32).into(),
            Some("int32") => (number as i32).into(),
            Some("int64") => number.cast_signed().into(),
            _ => number.into(),
        }
    }

    /// Records refer to each other by name, so this is mostly a string that the document has already.
    fn string(&mut self, key: &str) -> String {
        let wanted = if self.rng.bool() { key } else { "name" };
        let known: Vec<_> = self.strings.iter().filter(|(key, _)| key == wanted).collect();
        match (self.rng.u8(..8), self.rng.choice(known)) {
            (0, Some((_, known))) => {
                let mut bytes = known.clone().into();
                blindly(&mut bytes);
                String::from_utf8_lossy(&bytes).into()
            }
            (2.., Some((_, known))) => known.clone(),
            _ => text::any_word(self.words, self.rng).into(),
        }
    }
}

fn required(form: &Value) -> impl Iterator<Item = &str> {
    form["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}
