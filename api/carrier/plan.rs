//! A link as JSON: its `Settings`, with its inputs and downhaul's version beside them.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::api::settings::Settings;
use crate::files::Store;
use crate::files::replay::bare_name;
use crate::inspection::json::to_value;
use crate::lowering::plan::Source;
use crate::model::error::{Error, Result, problem};
use crate::model::export::Export;
use crate::model::text::read_json;

/// A link's settings and inputs.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StatedPlan {
    /// The version of downhaul that wrote it.
    #[cfg_attr(test, schemars(default))]
    pub version: String,
    /// In link order.
    inputs: Vec<StatedInput>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum StatedInput {
    /// An object, an archive, a shared library or a neutral object.
    File(PathBuf),
    /// What would follow `-l`.
    Library(String),
}

impl StatedPlan {
    pub fn new(settings: Settings, inputs: &[Source]) -> Result<Self> {
        let state = |source: &Source| match source {
            Source::File(path) => Ok(StatedInput::File(path.clone())),
            Source::Bytes { name, .. } | Source::Object { name, .. } => Ok(StatedInput::File(name.into())),
            Source::Library(name) => name.to_str().map(|name| StatedInput::Library(name.into())).ok_or_else(|| {
                let name = name.display();
                Error::usage(problem!("a carrier holds only names that are UTF-8", "rename -l{name}"))
            }),
        };
        let survives = |export: &&Export| export.to_string().parse::<Export>().is_ok_and(|again| again == **export);
        if let Some(Export { name, .. }) = settings.exports.iter().find(|export| !survives(export)) {
            let problem = problem!("a plan cannot spell the export `{name}`", "state it in a neutral object");
            return Err(Error::usage(problem));
        }
        let inputs = inputs.iter().map(state).collect::<Result<_>>()?;
        Ok(Self { version: env!("CARGO_PKG_VERSION").into(), inputs, settings })
    }

    pub fn read(json: &[u8]) -> Result<Self> {
        Self::parse(read_json::<Keys>(json, "plan")?.0.into())
    }

    pub fn parse(json: Value) -> Result<Self> {
        let Value::Object(mut keys) = json else { return Err(Error::record("plan", "it is not a JSON object")) };
        Ok(Self {
            version: part("plan.version", keys.remove("version").unwrap_or("".into()))?,
            inputs: part("plan.inputs", keys.remove("inputs").unwrap_or(Value::Array(Vec::new())))?,
            settings: part("plan", keys.into())?,
        })
    }

    /// Omits unset settings, so that a setting added by a later version does not change existing carriers.
    pub fn to_value(&self) -> Value {
        let mut json = to_value(self);
        if let Value::Object(keys) = &mut json {
            keys.retain(|_, value| !value.is_null() && *value != false && *value != Value::Array(Vec::new()));
        }
        json
    }

    pub fn sources(&self) -> Vec<Source> {
        let source = |input: &StatedInput| match input {
            StatedInput::File(path) => Source::File(path.clone()),
            StatedInput::Library(name) => Source::Library(name.into()),
        };
        self.inputs.iter().map(source).collect()
    }

    /// Turns `-lNAME` into `-l:FILE` where a replay, which sees all the inputs in one folder, would
    /// find a different file.
    pub fn pin_libraries(&mut self, store: &Store) {
        for input in &mut self.inputs {
            if let StatedInput::Library(name) = input
                && let Some(file) = store.shadowed(name)
            {
                *name = format!(":{file}");
            }
        }
    }

    /// Reduces every path to its file name, as a replay needs, and drops the reports, `carrier` and `max_bytes`.
    pub fn pathless(mut self) -> Result<Self> {
        let settings = &mut self.settings;
        let searches = settings.sysroot.take().is_some() || !settings.library_paths.is_empty();
        settings.library_paths = Vec::from_iter(searches.then(|| ".".into()));
        (settings.map, settings.timing_report, settings.carrier, settings.max_bytes) = (None, None, None, None);
        let named = [&mut settings.output, &mut settings.interface, &mut settings.layout, &mut settings.order];
        let mut files: Vec<_> = named.into_iter().flatten().chain(&mut settings.def_files).collect();
        files.extend(&mut settings.debug_file);
        files.extend(settings.version_scripts.iter_mut().chain(&mut settings.whole_archives));
        for input in &mut self.inputs {
            match input {
                StatedInput::File(path) => files.push(path),
                StatedInput::Library(name) if name.starts_with(':') => {
                    *name = format!(":{}", bare_name(Path::new(&name[1..]))?)
                }
                StatedInput::Library(_) => {}
            }
        }
        files.into_iter().try_for_each(|path| bare_name(path).map(PathBuf::from).map(|name| *path = name))?;
        Ok(self)
    }
}

/// A JSON object that rejects duplicate keys. A `Value` would silently keep the last.
#[derive(Default)]
struct Keys(Map<String, Value>);

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<String, Value>()? {
            if self.0.insert(key.clone(), value).is_some() {
                return Err(de::Error::custom(format_args!("duplicate field `{key}`")));
            }
        }
        Ok(self)
    }
}

/// Deserializes a part of a JSON document. An error gives the JSON path of the bad value, prefixed with `place`.
pub fn part<T: DeserializeOwned>(place: &str, json: Value) -> Result<T> {
    serde_path_to_error::deserialize(json).map_err(|error| match error.path().to_string() {
        path if path == "." => Error::record(place, error.inner()),
        path if path.starts_with('[') => Error::record(format!("{place}{path}"), error.inner()),
        path => Error::record(format!("{place}.{path}"), error.inner()),
    })
}
