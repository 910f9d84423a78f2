//! The published JSON Schemas are those of the types that write the reports.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::carrier::plan::StatedPlan;
use super::carrier::record::Record;
use super::delta::Delta;
use crate::inspection::exports::list::Exports;
use crate::inspection::header::Header;
use crate::lowering::constant_time::audit::report::TimingReport;
use crate::model::testing::assert_published;

fn written<T: JsonSchema>() -> Value {
    SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>().into()
}

/// A plan leaves out the settings that it does not use.
fn with_plan(mut carrier: Value) -> Value {
    carrier["$defs"]["StatedPlan"]["required"] = ["version", "inputs", "output", "target", "kind"].into();
    carrier
}

fn summary() -> Value {
    let mut schema = with_plan(written::<Record>());
    schema["properties"]["schema"]["enum"] = ["downhaul.build-summary.v1"].into();
    for file in ["Input", "Artifact"] {
        schema["$defs"][file]["properties"].as_object_mut().unwrap().remove("hex");
        schema["$defs"][file]["required"].as_array_mut().unwrap().retain(|key| key != "hex");
    }
    schema
}

#[test]
fn the_published_schemas_are_current() {
    let mut plan = Value::from(schemars::schema_for!(StatedPlan));
    plan["additionalProperties"] = false.into();
    let (exports, header, delta, carrier) =
        (written::<Exports>(), written::<Header>(), written::<Delta>(), with_plan(written::<Record>()));
    for (name, mut schema) in [
        ("exports", exports),
        ("c-header", header),
        ("delta", delta),
        ("build", carrier),
        ("build-summary", summary()),
        ("plan", plan),
        ("timing", written::<TimingReport<'_>>()),
    ] {
        schema["title"] = format!("downhaul.{name}.v1").into();
        assert_published(name, &schema.try_into().unwrap());
    }
}
