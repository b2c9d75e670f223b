//! Other versions of tokio, and other ways to build a program.

use super::paths::check_chain;
use super::polls::{check_blocker, check_kinds};
use super::{RUNTIMES, lab_with};
use tracewright_testkit::Errands;

const PLAIN: Errands = Errands { features: "", ..Errands::RELEASE };

/// Gives the most tasks that had no name of their own.
fn check(build: Errands) -> usize {
    let lab = lab_with(build);
    let check_on = |runtime| {
        println!("{build:?}, {runtime}");
        check_blocker(&lab, runtime);
        check_chain(&lab, runtime);
        check_kinds(&lab, runtime)
    };
    RUNTIMES.map(check_on).into_iter().max().unwrap()
}

#[test]
fn each_version_of_the_last_two_years() {
    let versions = [
        "1.40", "1.41", "1.42", "1.43", "1.44", "1.45", "1.46", "1.47", "1.48", "1.49", "1.50",
        "1.51", "1.52", "1.53", "1.54",
    ];
    for version in versions {
        check(Errands { name: "older", tokio: Some(version), ..PLAIN });
    }
}

#[test]
fn with_link_time_optimisation_for_size_or_with_tokio_unstable() {
    check(Errands { name: "lto", profile: "lto", ..PLAIN });
    check(Errands { name: "small", flags: "-Copt-level=z", ..PLAIN });
    check(Errands { name: "unstable", flags: "--cfg tokio_unstable", ..PLAIN });
}

#[test]
fn no_optimisation_debug_information_or_v0_symbols_name_every_future() {
    assert_eq!(
        check(Errands { name: "debug", profile: "dev", flags: "-Copt-level=0", ..PLAIN }),
        0
    );
    assert_eq!(
        check(Errands { name: "described", flags: "-Cdebuginfo=2 -Cstrip=none", ..PLAIN }),
        0
    );
    assert_eq!(check(Errands { name: "v0", flags: "-Csymbol-mangling-version=v0", ..PLAIN }), 0);
}
