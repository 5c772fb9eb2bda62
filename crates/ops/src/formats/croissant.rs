//! Croissant 1.1 metadata: a file and a record set for each split of each configuration.

use serde_json::{Value as Json, json};

use super::config::Split;
use super::markdown::line;
use super::release::Release;
use oraclebuild_core::table::{Column, Type};

/// Croissant vocabulary terms whose JSON-LD context entry is just `cr:<term>`.
const TERMS: &str = "arrayShape citeAs column containedIn equivalentProperty extract field fileProperty fileObject \
    fileSet format includes isArray isLiveDataset jsonPath key md5 parentField path recordSet references regex \
    repeated replace samplingRate separator source subField transform";

fn context() -> Json {
    let mut context = json!({
        "@language": "en",
        "@vocab": "https://schema.org/",
        "sc": "https://schema.org/",
        "cr": "http://mlcommons.org/croissant/",
        "rai": "http://mlcommons.org/croissant/RAI/",
        "dct": "http://purl.org/dc/terms/",
        "conformsTo": "dct:conformsTo",
        "data": {"@id": "cr:data", "@type": "@json"},
        "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
        "examples": {"@id": "cr:examples", "@type": "@json"},
    });
    TERMS.split_whitespace().for_each(|term| context[term] = format!("cr:{term}").into());
    context
}

/// Percent-encodes a name for use in an `@id`, which cannot contain white space.
fn id_part(name: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    percent_encoding::utf8_percent_encode(name, KEPT).to_string()
}

/// Describes a column or a nested struct field. `path` lists the field names that lead to it from
/// the column, and is empty for the column itself.
fn field(id: &str, name: &str, ty: &Type, path: &[&str], source: &Json) -> Json {
    let id = format!("{id}/{}", id_part(name));
    let mut entry = json!({"@type": "cr:Field", "@id": id, "name": name});
    let (mut ty, mut shape) = (ty, Vec::new());
    while let Type::List(item) = ty {
        ty = item;
        shape.push("-1");
    }
    if !shape.is_empty() {
        (entry["isArray"], entry["arrayShape"]) = (true.into(), shape.join(",").into());
    }
    let data_type = match ty {
        Type::Struct(parts) if !parts.is_empty() => {
            let part = |(name, ty): &(String, Type)| {
                field(&id, name, ty, &[path, &[name]].concat(), source)
            };
            entry["subField"] = parts.iter().map(part).collect();
            return entry;
        }
        Type::Bool => "sc:Boolean",
        Type::Int => "cr:Int64",
        Type::UInt => "cr:UInt64",
        Type::Float => "cr:Float64",
        Type::Timestamp => "sc:DateTime",
        _ => "sc:Text",
    };
    (entry["dataType"], entry["source"]) = (data_type.into(), source.clone());
    if !path.is_empty() {
        entry["source"]["transform"] = json!({"jsonPath": path.join(".")});
    }
    entry
}

fn record_set(config: &str, split: &Split, columns: &[Column]) -> Json {
    let id = format!("{config}-{}", split.name);
    let column = |column: &Column| {
        let source = json!({"fileObject": {"@id": split.file}, "extract": {"column": column.name}});
        let mut entry =
            field(&id, &column.name, column.ty.as_ref().unwrap_or(&Type::Text), &[], &source);
        column.doc.iter().for_each(|doc| entry["description"] = line(doc).into());
        entry
    };
    json!({
        "@type": "cr:RecordSet",
        "@id": id,
        "name": id,
        "description": format!("The split {} of the configuration {config}. Rows: {}.", split.name, split.rows),
        "field": Json::from_iter(columns.iter().map(column)),
    })
}

pub fn croissant(release: &Release) -> Json {
    let about = &release.about;
    let splits = || {
        release.configs.iter().flat_map(|config| config.splits.iter().map(move |it| (config, it)))
    };
    let file = |Split { file, sha256, bytes, .. }: &Split| {
        json!({
            "@type": "cr:FileObject",
            "@id": file,
            "name": file,
            "contentUrl": file,
            "contentSize": format!("{bytes} B"),
            "encodingFormat": "application/x-parquet",
            "sha256": sha256,
        })
    };
    // Croissant requires these fields. An undeclared one gets a fallback, never an invented value.
    let or = |text: &str, absent: &str| if text.is_empty() { absent.into() } else { line(text) };
    let mut dataset = json!({
        "@context": context(),
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": line(&about.title),
        "description": or(&about.description, &about.title),
        "license": about.licence_url().unwrap_or_else(|| or(&about.license, "Not declared")),
        "url": or(&about.url, "README.md"),
        "creator": {"@type": "sc:Organization", "name": or(&about.creator, "Not declared")},
        "datePublished": release.date(),
        "version": Some(&about.version).filter(|it| !it.is_empty()),
        "keywords": about.tags,
        "rai:dataLimitations": Json::from_iter(about.cautions.iter().map(|it| line(it))),
        "distribution": Json::from_iter(splits().map(|it| file(it.1))),
        "recordSet": Json::from_iter(splits().map(|(config, it)| record_set(&config.name, it, &config.columns))),
    });
    dataset
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.retain(|_, value| !value.is_null() && *value != json!([])));
    dataset
}
