//! Help, man pages, completions and build files, each read by the tool that it is for; and progress.

use crate::lab::Lab;

const PROGRAM: &str = "#include <tracewright.h>\nint main(void) { TW_EVENT(built, here); }\n";

/// Each command's words, as the help lists them.
fn commands(lab: &Lab, words: &str) -> Vec<String> {
    let help = lab.sh(&format!("{words} --help")).stdout;
    let listed =
        help.split_once("Commands:\n").map_or("", |(_, rest)| rest.split("\n\n").next().unwrap());
    let names = listed
        .lines()
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let between = if words.ends_with("control") { " 1" } else { "" };
    let below = names
        .filter(|&name| name != "help")
        .flat_map(|name| commands(lab, &format!("{words}{between} {name}")));
    [words.to_owned()].into_iter().chain(below).collect()
}

#[test]
fn every_command_has_examples_in_its_help_and_its_man_page() {
    let lab = Lab::new();
    lab.sh("umask 077; tracewright extras prefix; tracewright extras prefix");
    assert_eq!(lab.sh("find prefix -type f ! -perm 644").stdout, "");
    let all = commands(&lab, "tracewright");
    assert!(all.len() >= 19, "{all:?}");
    for words in all {
        let help = lab.sh(&format!("{words} --help")).stdout;
        let example = help
            .split_once("\nExample")
            .unwrap_or_else(|| panic!("{help}"))
            .1
            .lines()
            .nth(1)
            .unwrap();
        let page = words.replace(" 1", "").replace(' ', "-");
        let man = lab
            .sh(&format!("MANWIDTH=300 LC_ALL=C.UTF-8 man --warnings -M prefix/share/man {page}"));
        assert!(man.stdout.contains(example.trim()) && man.stderr.is_empty(), "{example}: {man:?}");
    }
}

#[test]
fn shells_complete_commands_flags_and_values() {
    let lab = Lab::new();
    lab.sh("tracewright extras .");
    let in_bash = |line: &str| {
        let script = format!(
            "source <(tracewright completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _tracewright tracewright ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo $COMPREPLY"
        );
        lab.sh(&script).stdout
    };
    let in_fish = |line: &str| {
        let script = format!("source share/fish/*/tracewright.fish; complete -C \"{line}\"");
        lab.sh(&format!("fish --no-config -c '{script}' | cut -f1")).stdout
    };
    for (line, completed) in [
        ("vi", "view\n"),
        ("report --base", "--baseline\n"),
        ("export --format perf", "perfetto\n"),
    ] {
        let line = format!("tracewright {line}");
        assert_eq!([in_bash(&line), in_fish(&line)], [completed; 2]);
    }
    let in_zsh = "fpath+=(share/zsh/site-functions); autoload compinit; compinit -u -D; autoload +X _tracewright; echo $_comps[tracewright]";
    assert_eq!(lab.sh(&format!("zsh -fec '{in_zsh}'")).stdout, "_tracewright\n");
}

#[test]
fn pkg_config_and_cmake_find_the_header_wherever_it_is_moved() {
    let lab = Lab::new();
    lab.write("main.c", PROGRAM);
    lab.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(built C)\nfind_package(tracewright ${WANTED} REQUIRED)\n\
         add_executable(built main.c)\ntarget_link_libraries(built PRIVATE tracewright::tracewright)\n",
    );
    lab.sh("tracewright extras first; mv first prefix; export PKG_CONFIG_PATH=$PWD/prefix/share/pkgconfig
            test \"tracewright $(pkg-config --modversion tracewright)\" = \"$(tracewright --version)\"
            gcc $(pkg-config --cflags --libs tracewright) main.c -o plain
            cmake -B build -DCMAKE_PREFIX_PATH=$PWD/prefix -DWANTED=0.1; cmake --build build
            tracewright record -e 'built:*' -- sh -c './plain; build/built'");
    assert_eq!(lab.report("").row("name", "built:here")["count"], 2);
    lab.fails("cmake -B build -DWANTED=99", 1, &["compatible"]);
}

#[test]
fn long_work_shows_progress_on_a_terminal_only() {
    let lab = Lab::new();
    lab.sh("tracewright record true");
    // The recording comes as slowly as the test likes.
    let slowly = "(head -c 20 trace.twr; sleep 2; tail -c +21 trace.twr) | tracewright report -";
    let shown = lab.sh(&format!("TERM=xterm script -qec '{slowly}' /dev/null")).stdout;
    let (during, after) = shown.rsplit_once("\r\x1b[K").unwrap_or_else(|| panic!("{shown}"));
    assert!(
        during.contains("converting -")
            && after.contains("sample")
            && !after.contains("converting"),
        "{shown:?}"
    );
    assert!(!lab.sh(slowly).stderr.contains("converting"));
}
