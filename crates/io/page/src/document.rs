//! The HTML. Nothing from a recording is in it but as base64, so no name can become markup.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, json};

macro_rules! scripts {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../web/", $name, ".mjs")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = &scripts![
    "boxes",
    "chosen",
    "clock",
    "colours",
    "columns",
    "data",
    "dom",
    "ends",
    "events",
    "flame",
    "format",
    "frames",
    "functions",
    "heading",
    "history",
    "lane",
    "lines",
    "link",
    "locks",
    "main",
    "matches",
    "memory",
    "metric",
    "names",
    "narrowing",
    "path",
    "places",
    "profile",
    "ruler",
    "rules",
    "search",
    "shaping",
    "source",
    "state",
    "table",
    "timeline",
    "tree"
];

/// Compresses the page's data, and encodes it as base64.
pub fn pack(contents: &[u8]) -> String {
    BASE64_STANDARD.encode(tracewright_export::gzip(contents))
}

/// Makes the document around packed data. An import map lets the scripts stay modules, with no
/// bundler.
pub fn html(data: &str) -> String {
    let imports = SCRIPTS.iter().map(|(name, source)| {
        let address = format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(source));
        (format!("page/{name}.mjs"), address.into())
    });
    include_str!("../web/page.html")
        .replace("/*GUARD*/", include_str!("../web/guard.js"))
        .replace("/*STYLE*/", include_str!("../web/page.css"))
        .replace("/*IMPORTS*/", &json!({"imports": imports.collect::<Map<_, _>>()}).to_string())
        .replace("/*DATA*/", data)
}
