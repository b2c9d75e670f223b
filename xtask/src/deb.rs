//! `cargo xtask deb`: the release build and its extras, as a Debian package.

use crate::process::{run, stdout_of};
use crate::{cargo, packages};
use anyhow::{Context, Result};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tracewright_testkit::workspace_root;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Runs in the package's root, with the executable and the checkout as its arguments.
const STAGE: &str = r#"
    umask 022
    install -Ds "$1" usr/bin/tracewright
    usr/bin/tracewright extras usr
    mv usr/share/zsh/site-functions usr/share/zsh/vendor-completions
    gzip -9n usr/share/man/man1/*
    mkdir -p DEBIAN usr/share/doc/tracewright
    cp -r "$2/README.md" "$2/docs" usr/share/doc/tracewright
    cat "$2/LICENSE-MIT" "$2/LICENSE-APACHE" >usr/share/doc/tracewright/copyright
    chmod -R u=rwX,go=rX .
    find usr -type f -exec md5sum {} + >DEBIAN/md5sums
"#;

pub fn build() -> Result<PathBuf> {
    packages::ensure(&["binutils", "dpkg-dev"])?;
    let executable = cargo::build_release()?;
    let work = workspace_root().join("target/debian");
    fs::remove_dir_all(&work).ok();
    // dpkg-shlibdeps wants to be in a source package.
    let root = work.join("debian/tracewright");
    fs::create_dir_all(&root)?;
    fs::write(work.join("debian/control"), "")?;
    run(Command::new("sh")
        .args(["-ec", STAGE, "sh"])
        .args([&executable, workspace_root()])
        .current_dir(&root))?;

    let ask = |command: &str| {
        let answer = stdout_of(Command::new("sh").args(["-c", command]).current_dir(&work))?;
        answer
            .lines()
            .next()
            .map(str::to_owned)
            .with_context(|| format!("`{command}` said nothing"))
    };
    let architecture = ask("dpkg --print-architecture")?;
    let depends = ask("dpkg-shlibdeps -O debian/tracewright/usr/bin/tracewright | cut -d= -f2-")?;
    let size = ask("du -sk debian/tracewright/usr | cut -f1")?;
    let control = format!(
        "Package: tracewright
Version: {VERSION}
Architecture: {architecture}
Maintainer: The Tracewright project
Installed-Size: {size}
Depends: {depends}
Suggests: xdg-utils
Section: devel
Priority: optional
Description: tracer and profiler for native Linux programs
 Samples stacks, counts and times calls, finds who holds contended locks, and
 records tracepoints, on one timeline. It needs no daemon or kernel module.
"
    );
    fs::write(root.join("DEBIAN/control"), control)?;
    let package = work.join(format!("tracewright_{VERSION}_{architecture}.deb"));
    stdout_of(
        Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).args([&root, &package]),
    )?;
    Ok(package)
}
