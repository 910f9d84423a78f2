//! Enums that people spell with a word, and lists of them in messages.

use std::fmt::Display;

/// Gives an enum one spelling for each variant: to print, to parse and in JSON.
macro_rules! spelled {
    ($type:ident as $noun:literal { $($variant:ident = $word:literal),+ $(,)? }) => {
        impl $type {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::model::error::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => {
                        let known = $crate::model::words::choices(Self::ALL);
                        let what = format!("unknown {} `{word}`", $noun);
                        Err(Self::Err::usage($crate::model::error::Problem::new(what, format!("use {known}"))))
                    }
                }
            }
        }

        $crate::model::words::as_text!($type, "enum": [$($word),+]);
    };
}
pub(crate) use spelled;

/// Makes an enum print and parse as its derived JSON spells it.
macro_rules! spelled_as_json {
    ($type:ident) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::model::error::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                let word = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(word);
                serde::Deserialize::deserialize(word).map_err(Self::Err::usage)
            }
        }
    };
}
pub(crate) use spelled_as_json;

/// Makes a type's JSON the text that it prints and parses.
macro_rules! as_text {
    ($type:ident $(, $($schema:tt)+)?) => {
        #[cfg(test)]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string" $(, $($schema)+)?})
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use as_text;

/// Whether JSON may leave a field out.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `a, b or c`.
pub fn choices<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let words: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match words.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => words.concat(),
    }
}
