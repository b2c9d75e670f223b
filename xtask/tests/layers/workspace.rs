//! The workspace's packages, as `cargo metadata` lists them.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Workspace {
    pub root: PathBuf,
    pub packages: Vec<Package>,
}

/// A member of the workspace. Its paths are relative to the workspace's root.
pub struct Package {
    /// The folder that holds its Cargo.toml.
    pub folder: PathBuf,
    /// The folders of its normal and build dependencies, apart from those in registries.
    pub dependencies: Vec<PathBuf>,
    /// The top source files of its library and its executables.
    pub crate_roots: Vec<PathBuf>,
}

impl Workspace {
    /// Reads the workspace that holds the current directory.
    pub fn current() -> Self {
        let output = Command::new(env!("CARGO"))
            .args(["metadata", "--no-deps", "--offline", "--format-version", "1"])
            .output()
            .expect("Cargo can be run");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
        let root = PathBuf::from(metadata["workspace_root"].as_str().unwrap());
        let packages = elements(&metadata["packages"]).map(|json| Package::new(json, &root));
        Self { packages: packages.collect(), root }
    }
}

impl Package {
    fn new(json: &Value, root: &Path) -> Self {
        let relative = |path: &Value| {
            let path = Path::new(path.as_str().unwrap());
            path.strip_prefix(root).unwrap_or(path).to_owned()
        };
        let dependencies = elements(&json["dependencies"])
            .filter(|dependency| dependency["kind"] != "dev" && dependency["path"].is_string())
            .map(|dependency| relative(&dependency["path"]));
        let crate_roots = elements(&json["targets"])
            .filter(|target| elements(&target["kind"]).any(|kind| kind == "lib" || kind == "bin"))
            .map(|target| relative(&target["src_path"]));
        Self {
            folder: relative(&json["manifest_path"]).parent().unwrap().to_owned(),
            dependencies: dependencies.collect(),
            crate_roots: crate_roots.collect(),
        }
    }
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().expect("Cargo gives an array here").iter()
}
