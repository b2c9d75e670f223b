//! Which scenarios each guest runs.

use super::arch::Arch;
use anyhow::{Context, Result, ensure};
use std::fs;
use tracewright_testkit::workspace_root;

const LIST: &str = "xtask/guest-scenarios.txt";

/// How much of the list a guest runs.
pub enum Extent {
    All,
    FirstOfEachSection,
}

/// Returns the test harness's arguments that select this guest's scenarios.
pub fn listed(arch: &Arch, extent: Extent) -> Result<Vec<String>> {
    let list = fs::read_to_string(workspace_root().join(LIST)).context(LIST)?;
    let all = names_for(arch.name, &list).context(LIST)?;
    let names = match extent {
        Extent::All => all,
        Extent::FirstOfEachSection => first_of_each_section(arch.name, &list),
    };
    Ok(["--exact"].into_iter().chain(names).map(String::from).collect())
}

fn first_of_each_section<'a>(arch: &str, list: &'a str) -> Vec<&'a str> {
    let sections = list.split("\n[").filter_map(|section| section.split_once(']'));
    // An architecture that lacks a feature has no test in that section.
    sections.filter_map(|(_, tests)| Some(names_for(arch, tests).ok()?[0])).collect()
}

fn names_for<'a>(arch: &str, list: &'a str) -> Result<Vec<&'a str>> {
    let mut names = Vec::new();
    for line in list.lines().filter(|line| !line.starts_with(['#', '['])) {
        let words: Vec<_> = line.split_whitespace().collect();
        let [name, arches @ ..] = &words[..] else { continue };
        ensure!(!arches.is_empty(), "{name} has no architecture");
        for word in arches {
            ensure!(Arch::named(word).is_some(), "{name} has the unknown architecture {word}");
        }
        names.extend(arches.contains(&arch).then_some(name));
    }
    ensure!(!names.is_empty(), "nothing is listed for {arch}");
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_runs_the_lines_that_name_it() {
        let list = "# a note\n[calls]\na::b  armv7 x86_64\n\na::c x86_64\n";
        assert_eq!(names_for("armv7", list).unwrap(), ["a::b"]);
        assert_eq!(names_for("x86_64", list).unwrap(), ["a::b", "a::c"]);
    }

    #[test]
    fn a_short_run_has_one_test_of_each_feature() {
        let list = "# a note\n[calls]\na armv7\nb armv7 x86_64\n\n[locks]\nc x86_64\nd x86_64\n";
        assert_eq!(first_of_each_section("armv7", list), ["a"]);
        assert_eq!(first_of_each_section("x86_64", list), ["b", "c"]);
    }

    #[test]
    fn every_tick_in_the_readme_is_a_listed_test() {
        let read = |name| fs::read_to_string(workspace_root().join(name)).unwrap();
        let mut table = String::from("|---|---|---|---|---|\n");
        for section in read(LIST).split("\n[").skip(1) {
            let (feature, tests) = section.split_once(']').unwrap();
            let cells = ["x86_64", "ppc64le", "aarch64", "armv7"]
                .map(|arch| if names_for(arch, tests).is_ok() { "✓" } else { "no" });
            table += &format!("| {feature} | {} |\n", cells.join(" | "));
        }
        assert!(read("README.md").contains(&format!("{table}\n")), "{table}");
    }

    #[test]
    fn a_typo_cannot_drop_a_test_quietly() {
        for list in ["a::b armv7 pcc64le", "a::b armv7\na::c", "a::b x86_64"] {
            assert!(names_for("armv7", list).is_err(), "{list}");
        }
    }
}
