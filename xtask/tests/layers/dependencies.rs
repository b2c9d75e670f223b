//! The order of the layers, and the dependencies that break it.

use crate::workspace::Package;
use std::path::Path;

/// The layers, lowest first. A crate may use its own layer and those before it.
const LAYERS: [&str; 8] = [
    "crates/base",
    "crates/inprocess",
    "crates/code",
    "crates/model",
    "crates/record",
    "crates/script",
    "crates/io",
    "crates/tracewright",
];

/// Users' programs depend on this crate, so it must bring none of ours with it.
const EVENTS: &str = "crates/events";

/// Test tools may use any crate, and the product may use none of them.
const TEST_TOOLS: [&str; 2] = ["tools", "xtask"];

/// Returns a line for each crate that is in no layer, and for each dependency that is not allowed.
pub fn violations(packages: &[Package]) -> Vec<String> {
    let mut violations = Vec::new();
    for package in packages {
        if TEST_TOOLS.iter().any(|folder| package.folder.starts_with(folder)) {
            continue;
        }
        let name = package.folder.display();
        let own_layer = layer_of(&package.folder);
        if own_layer.is_none() && package.folder != Path::new(EVENTS) {
            violations.push(format!("{name} is in no layer's folder"));
            continue;
        }
        for dependency in &package.dependencies {
            let allowed = match (own_layer, layer_of(dependency)) {
                (Some(own), Some(used)) => used <= own,
                (Some(_), None) => dependency == Path::new(EVENTS),
                (None, _) => false,
            };
            if !allowed {
                violations.push(format!("{name} must not depend on {}", dependency.display()));
            }
        }
    }
    violations
}

fn layer_of(folder: &Path) -> Option<usize> {
    LAYERS.iter().position(|layer| folder.starts_with(layer))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(folder: &str, dependencies: &[&str]) -> Vec<String> {
        let dependencies = dependencies.iter().map(Into::into).collect();
        violations(&[Package { folder: folder.into(), dependencies, crate_roots: Vec::new() }])
    }

    #[test]
    fn a_crate_may_use_its_own_layer_and_lower_ones() {
        let used = ["crates/base/a", "crates/model/b", "crates/record/c", "tools/testkit"];
        assert_eq!(
            check("crates/model/m", &used),
            [
                "crates/model/m must not depend on crates/record/c",
                "crates/model/m must not depend on tools/testkit"
            ]
        );
        assert!(check("xtask", &used).is_empty());
    }

    #[test]
    fn the_events_crate_may_use_no_other() {
        assert_eq!(
            check("crates/events", &["crates/base/a"]),
            ["crates/events must not depend on crates/base/a"]
        );
    }

    #[test]
    fn a_crate_outside_the_layers_is_named() {
        assert_eq!(check("crates/basement", &[]), ["crates/basement is in no layer's folder"]);
    }
}
