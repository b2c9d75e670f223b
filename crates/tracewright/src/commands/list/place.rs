//! One place where a probe goes, and how it is shown.

use serde_json::{Value, json};
use std::sync::Arc;
use tracewright_abi::{ElfAddress, FileOffset};
use tracewright_binary::{Binary, Point, ProbePosition, SourcePlace, Symbolizer};

pub const COLUMNS: [&str; 6] = ["point", "kind", "level", "address", "function", "variables"];

pub struct Place {
    pub point: Point,
    /// What kind of place it is, such as "function" or "span".
    pub kind: String,
    /// A tracepoint's log level. Other places have none.
    pub level: Option<String>,
    /// `None` if the file does not say, as for LTTng's tracepoints.
    pub address: Option<ElfAddress>,
    /// `None` unless the file is relocatable.
    pub section: Option<InSection>,
    pub function: Option<String>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// What a probe can read there, each as in `id: i64`.
    pub variables: Vec<String>,
}

/// Where a place is in a relocatable file, whose addresses count from the start of a section.
pub struct InSection {
    /// The section's name.
    pub name: String,
    /// The offset of the place itself, from the start of the file.
    pub file_offset: FileOffset,
}

impl Place {
    pub fn new(point: Point, kind: &str, address: Option<ElfAddress>) -> Self {
        let kind = kind.into();
        let variables = Vec::new();
        Self {
            point,
            kind,
            level: None,
            address,
            section: None,
            function: None,
            file: None,
            line: None,
            variables,
        }
    }

    pub fn in_source(
        point: Point,
        kind: &str,
        source: SourcePlace,
        symbolizer: &mut Symbolizer,
    ) -> Self {
        let SourcePlace { address, function, file, line, scope } = source;
        let variables = symbolizer.variables(ProbePosition::Inside { address, scope: Some(scope) });
        let variables = variables.iter().map(|it| format!("{}: {}", it.name, it.kind)).collect();
        let function = Some(function.to_string());
        Self { function, file, line, variables, ..Self::new(point, kind, Some(address)) }
    }

    pub fn json(&self, binary: &Binary) -> Value {
        let offset = self.address.and_then(|address| binary.file_offset(address));
        let offset = self.section.as_ref().map(|section| section.file_offset).or(offset);
        let mut json = json!({
            "point": self.point.to_string(),
            "function": self.function,
            "address": self.address.map(|address| address.to_string()),
            "file_offset": offset.map(|offset| offset.to_string()),
            "variables": self.variables,
            "kind": self.kind,
            "level": self.level,
            "file": self.file.as_deref(),
            "line": self.line,
        });
        if let Some(InSection { name, .. }) = &self.section {
            json["section"] = name.as_str().into();
        }
        json
    }

    pub fn row(&self) -> Vec<String> {
        let section = self
            .section
            .as_ref()
            .map_or(String::new(), |InSection { name, .. }| format!("{name}+"));
        let address = self.address.map(|address| format!("{section}{address}"));
        let [level, address, function] = [self.level.clone(), address, self.function.clone()]
            .map(|cell| cell.unwrap_or("-".into()));
        let point = self.point.to_string();
        let kind = self.kind.clone();
        vec![point, kind, level, address, function, self.variables.join(", ")]
    }
}
