//! What we write is private, and what a second user plants is neither followed nor loaded.

use crate::lab::{Lab, as_user};

/// Anyone may write in it, as in /tmp. `victim` and `vault` are root's.
fn shared_folder() -> Lab {
    let lab = Lab::with("stacks");
    lab.sh(
        "chmod 1777 .; echo precious >victim; mkdir vault; tracewright record ./stacks frames 1",
    );
    lab
}

#[track_caller]
fn plant(lab: &Lab, script: &str) {
    lab.sh(&format!("{} sh -ec '{script}'", as_user()));
}

/// Each writes to `$OUT`.
const WRITERS: [&str; 7] = [
    "tracewright record -o $OUT true",
    "tracewright import trace.twr -o $OUT",
    "tracewright export --format folded -o $OUT",
    "tracewright export --format svg -o $OUT",
    "tracewright run -e 'probe begin { println(1) exit() }' -o $OUT",
    "tracewright record -o live.twr sh -c \"tracewright control \\$PPID snapshot -o $OUT\"",
    "tracewright export --format ctf -o $OUT",
];
const FILE_WRITERS: &[&str] = WRITERS.split_last().unwrap().1;

#[test]
fn everything_written_is_private_whatever_the_umask() {
    let lab = shared_folder();
    lab.sh("mkdir out");
    for (number, writer) in WRITERS.iter().enumerate() {
        lab.sh(&format!("umask 0; OUT=out/{number}; {writer}; {writer}"));
    }
    for (number, writer) in FILE_WRITERS.iter().enumerate() {
        lab.sh(&format!(
            "OUT=out/was-open-{number}; install -m 666 /dev/null $OUT; {writer}; rm -f $OUT.old"
        ));
    }
    lab.sh(
        "umask 0; cd out; tracewright record --ring 1M sh -c 'tracewright control $PPID snapshot'
            test -e 0.old -a -e trace-1.twr -a -e 6/metadata",
    );
    assert_eq!(lab.sh("find out -mindepth 1 -perm /077").stdout, "");
    lab.fails(&format!("{} tracewright report", as_user()), 1, &["Permission denied"]);
}

#[test]
fn no_planted_link_or_fifo_is_written_through() {
    let lab = shared_folder();
    plant(
        &lab,
        "ln -s victim link; ln -s vault/new dangling; ln -s /dev/null device; ln -s vault way
         mkfifo -m 666 fifo; mkdir theirs; ln -s ../victim theirs/link",
    );
    lab.sh("ln -s link ours");
    for out in ["link", "dangling", "device", "way/new", "theirs/link", "ours", "fifo"] {
        for writer in if out == "fifo" { FILE_WRITERS } else { &WRITERS } {
            let tried = lab.try_sh(&format!("exec 3<>fifo; OUT={out}; {writer}"));
            assert!(
                tried.status != 0 && tried.stderr.contains("another user"),
                "{out}: {writer}: {tried:?}"
            );
        }
    }
    assert_eq!(lab.sh("cat victim; ls -A vault").stdout, "precious\n");
}

#[test]
fn a_planted_file_is_replaced_and_not_written_into() {
    let lab = shared_folder();
    for writer in FILE_WRITERS {
        plant(&lab, "rm -f kept; touch bait; ln bait kept; ln -s victim bait.old");
        lab.sh(&format!(
            "OUT=bait; {writer}; test ! -s kept; test $(stat -c %u:%a bait) = 0:600; rm bait bait.old
             ln victim bait; {writer}; rm -f bait bait.old"
        ));
    }
    assert_eq!(lab.sh("cat victim").stdout, "precious\n");
}

#[test]
fn our_own_links_pipes_and_devices_still_work() {
    let lab = shared_folder();
    lab.sh("ln -s vault way; ln -s way/stacks link; export='tracewright export --format folded'
            $export >expected; $export -o link; cmp expected vault/stacks
            $export -o /dev/stdout | cmp expected; $export -o /dev/stdout >file; cmp expected file
            $export -o /dev/null; $export <(cat trace.twr) | cmp expected
            tracewright record -o /dev/stdout true | tracewright report -
            tracewright record -o way/../way/new.twr true; test -s vault/new.twr; ln -s loop loop");
    lab.fails("tracewright export --format svg -o loop", 1, &["Too many levels"]);
}

#[test]
fn an_ordinary_user_follows_no_strangers_link_in_a_shared_folder() {
    let lab = shared_folder();
    plant(&lab, "mkdir home; ln -s home ours");
    lab.sh("ln -s home strange; chown -h 65533 strange");
    let record = format!("{} tracewright run -e 'probe begin {{ exit() }}' -o", as_user());
    lab.fails(&format!("{record} strange/out"), 125, &["strange is a link of another user's"]);
    lab.sh(&format!("{record} ours/out; test -e home/out"));
}

#[test]
fn root_reads_through_no_planted_link_and_runs_no_strangers_script() {
    let lab = shared_folder();
    lab.write("ours.stp", r#"probe begin { system("touch ran") exit() }"#);
    plant(&lab, "cp ours.stp theirs.stp; ln -s ours.stp link.stp; ln -s trace.twr link.twr");
    lab.sh("install -m 666 ours.stp open.stp");
    lab.fails("tracewright report link.twr", 1, &["link of another user's"]);
    for (script, words) in
        [("theirs", "belongs to another user"), ("link", "link of another"), ("open", "any user")]
    {
        lab.fails(&format!("tracewright run {script}.stp"), 125, &[words]);
    }
    assert!(!lab.path("ran").exists());
    lab.sh("SUDO_UID=65534 tracewright run theirs.stp");
    lab.until("test -e ran");
}

#[test]
fn root_takes_no_debug_file_from_a_stranger() {
    let lab = shared_folder();
    lab.sh("objcopy --only-keep-debug stacks stacks.debug; strip stacks
            objcopy --add-gnu-debuglink=stacks.debug stacks; chown 65534 stacks.debug
            tracewright record ./stacks frames 1");
    let report = lab.report("");
    report.assert_warns("debug file ignored: it belongs to another user");
    assert!(report.rows.iter().all(|row| row["function"] != "leaf"));
    lab.sh("chown 65534 stacks; tracewright record ./stacks frames 1");
    lab.report("").row("function", "leaf");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_jits_map_has_to_be_its_own_users() {
    let lab = shared_folder();
    let record = |user: &str, owner: &str| {
        lab.sh(&format!("tracewright record -- {user} ./stacks jit {owner} >map; rm $(cat map)"));
        lab.report("")
    };
    record(as_user(), "").row("function", "js:made up");
    let report = record("", "65534");
    report.assert_warns("was not read: it belongs to another user");
    assert!(report.rows.iter().all(|row| row["function"] != "js:made up"));
}

#[test]
fn the_agent_is_loaded_only_from_where_nobody_else_can_write() {
    let lab = shared_folder();
    plant(&lab, "mkdir theirs; mkdir -m 777 theirs/tracewright; ln -s vault link");
    lab.sh("mkdir -m 777 open; mkdir -p theirs/roots/tracewright");
    // Root's first choice is hidden, in a mount namespace of the test's own.
    let agent = |cache: &str| {
        let preloads = lab.sh(&format!(
            "umask 0; unshare -m sh -ec 'mount -t tmpfs -o ro none /var/cache
             TMPDIR=$PWD XDG_CACHE_HOME=$PWD/{cache} tracewright record --locks cat /proc/self/maps' |
             grep -o '/.*tracewright-agent-.*' | sort -u"
        ));
        std::path::PathBuf::from(preloads.stdout.trim())
    };
    for cache in ["theirs", "theirs/roots", "link", "open"] {
        assert_eq!(agent(cache).parent(), Some(&*lab.path("tracewright-0")), "{cache}");
    }
    let installed = agent("made/here");
    assert_eq!(installed.parent(), Some(&*lab.path("made/here/tracewright")));
    let installed = installed.display();
    for spoil in ["chown 65534 $a", "chmod 666 $a", "mv $a copy; ln -s $PWD/copy $a"] {
        lab.sh(&format!("a={installed}; {spoil}"));
        agent("made/here");
        assert_eq!(lab.sh(&format!("stat -c %u:%a {installed}")).stdout, "0:644\n", "{spoil}");
    }
    assert_eq!(
        lab.sh("find made -perm /022; ls -A vault open/ | grep -c tracewright || true").stdout,
        "0\n"
    );
}

#[test]
fn shared_memory_is_private_and_goes_with_its_last_user() {
    let lab = shared_folder();
    let segments = lab.sh(r#"tracewright record --locks sh -c "awk -v recorder=\$PPID '\$5 == recorder { print \$3 }' /proc/sysvipc/shm""#);
    // 1000 is the mark of a segment that has been removed.
    assert!(segments.stdout.lines().count() > 0, "{segments:?}");
    assert!(segments.stdout.lines().all(|mode| mode == "1600"), "{segments:?}");
}

#[test]
fn control_does_not_talk_to_a_stranger_who_took_a_sockets_name() {
    let lab = shared_folder();
    let program = lab.start("sh -c 'echo; read line'");
    lab.write(
        "listener.py",
        "import socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind('\\0tracewright-' + sys.argv[1])
server.listen()
print(flush=True)
print(len(server.accept()[0].recv(100)), flush=True)",
    );
    let mut stranger =
        lab.start(&format!("{} /usr/bin/python3 listener.py {}", as_user(), program.pid()));
    lab.fails(&format!("tracewright control {} status", program.pid()), 1, &["not being recorded"]);
    assert_eq!(stranger.next_line(), "0\n");
}
