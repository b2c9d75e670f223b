//! Where the loader looks for a library by its name.

use std::path::PathBuf;
use std::{env, fs};
use tracewright_sort::SharedSort;

/// The folders of `LD_LIBRARY_PATH`, then those of the loader's configuration, then its defaults.
pub fn usual() -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
    let lists = fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten();
    let mut lists: Vec<_> = lists.map(|entry| entry.path()).collect();
    lists.shared_sort();
    lists.push("/etc/ld.so.conf".into());
    for list in lists.iter().flat_map(fs::read_to_string) {
        let lines = list.lines().map(str::trim);
        folders.extend(lines.filter(|line| line.starts_with('/')).map(PathBuf::from));
    }
    folders.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(PathBuf::from));
    folders
}
