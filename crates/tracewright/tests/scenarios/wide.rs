//! Recording several processes, a cgroup, and in a guest the whole machine.

use crate::lab::{Lab, as_user, number, strings};
use std::collections::BTreeSet;

/// Runs a script with a cgroup of its own at `$GROUP`. `inside PATH COMMAND...` runs a command below it.
#[track_caller]
fn with_cgroup(lab: &Lab, script: &str) {
    let prelude = "mkdir cgroups; mount -t cgroup2 none cgroups
        GROUP=$(mktemp -d $PWD/cgroups/tracewright-XXXXXX); chmod 755 $GROUP
        trap 'echo 1 >$GROUP/cgroup.kill; wait
            until grep -q \"populated 0\" $GROUP/cgroup.events; do sleep 0.01; done
            shopt -s globstar; ls -dr $GROUP/**/ | while read it; do rmdir $it; done' EXIT
        inside() { mkdir -p $GROUP/$1; echo 0 >$GROUP/$1/cgroup.procs; shift; exec \"$@\"; }
        export GROUP; export -f inside\n";
    lab.write("in-cgroup.sh", format!("{prelude}{script}"));
    lab.sh("unshare -m bash -e in-cgroup.sh");
}

fn comms(lab: &Lab, selectors: &str) -> BTreeSet<String> {
    lab.records("sample", selectors).iter().map(|it| it["comm"].as_str().unwrap().into()).collect()
}

#[test]
fn several_processes_are_recorded_until_the_last_has_ended() {
    let lab = Lab::with("service");
    let [first, second, bystander] = [(); 3].map(|()| lab.start("./service"));
    let pids = [first.pid(), second.pid()];
    let recorder = lab.start(&format!("tracewright record -p {},{} 2>&1", pids[0], pids[1]));
    for service in [first, second] {
        lab.sh(&format!("$PROGRAMS/await_cpu.sh {} 30", service.pid()));
        service.finish();
    }
    assert_eq!(recorder.finish().status, 0);
    let sampled: BTreeSet<_> =
        lab.records("sample", "").iter().map(|it| number(&it["pid"]) as u32).collect();
    assert_eq!((sampled, lab.records("exit", "").len()), (pids.into(), 2));
    lab.fails(
        &format!("tracewright record -p {},{}", bystander.pid(), pids[0]),
        125,
        &["there is no process"],
    );
}

#[test]
fn a_cgroup_shows_what_is_inside_it_and_nothing_else() {
    let lab = Lab::with("service");
    lab.sh("for name in early late moved outside; do cp service $name; done; mkfifo input");
    lab.write(
        "meanwhile.sh",
        "echo $MOVED >$GROUP/old/cgroup.procs
        (inside new/deep ./late <input) & LATE=$!
        for pid in $EARLY $MOVED $LATE $OUTSIDE; do $PROGRAMS/await_cpu.sh $pid 50; done",
    );
    with_cgroup(
        &lab,
        "exec 3<>input
        (inside old ./early <input >early.out) & export EARLY=$!
        ./moved <input >moved.out & export MOVED=$!
        ./outside <input >outside.out & export OUTSIDE=$!
        until [ -s early.out -a -s moved.out -a -s outside.out ]; do sleep 0.01; done
        tracewright record --cgroup $GROUP -- bash -e meanwhile.sh || status=$?
        kill $OUTSIDE $MOVED; exit $status",
    );
    let programs = |selectors| {
        let rows = lab.report(&format!("--view flat --function serve {selectors}")).rows;
        let serving = rows.iter().filter(|row| row["function"] == "serve");
        Vec::from_iter(
            serving.map(|row| row["module"].as_str().unwrap().to_owned()).collect::<BTreeSet<_>>(),
        )
    };
    assert_eq!(programs(""), ["early", "late", "moved"]);
    assert_eq!(programs("--cgroup old"), ["early", "moved"]);
    assert_eq!(programs("--cgroup new"), ["late"]);
    assert!(
        comms(&lab, "").is_disjoint(&["outside", "tracewright", "awk"].map(String::from).into())
    );
    assert!(lab.stacks_from("serve", "").iter().all(|(_, end)| end == "complete"));
    let cgroups = lab.report("--view cgroups").rows;
    let found: BTreeSet<_> = cgroups
        .iter()
        .map(|row| {
            (
                row["cgroup"].as_str().unwrap().splitn(3, '/').last().unwrap(),
                number(&row["processes"]),
            )
        })
        .collect();
    assert_eq!(found, [("new/deep", 1), ("old", 2)].into(), "{cgroups:?}");
    lab.report("--cgroup olt").assert_warns("`old`");
}

#[test]
fn what_a_cgroup_cannot_be_recorded_with_is_refused() {
    let lab = Lab::new();
    lab.fails("tracewright record --cgroup $PWD touch ran", 125, &["is no cgroup"]);
    with_cgroup(
        &lab,
        &format!(
            "! tracewright record --cgroup $GROUP --locks touch ran 2>locks
         ! {} tracewright record --cgroup $GROUP touch ran 2>user",
            as_user()
        ),
    );
    lab.sh("grep 'name those with -p' locks; grep 'perf_event_paranoid=0' user; test ! -e ran");
}

mod guest_only {
    use super::*;

    #[test]
    #[ignore = "runs in a guest"]
    fn the_whole_machine_has_a_brief_process_and_one_in_a_container() {
        assert!(
            tracewright_testkit::guest_outbox().is_some(),
            "only a guest may be recorded whole"
        );
        let lab = Lab::new();
        lab.write(
            "brief.c",
            "#include \"burn.h\"\nFRAME void NAME(void) { BURN(MS); }\nint main(void) { NAME(); }",
        );
        lab.write(
            "contained.sh",
            "mount -t tmpfs none private; cp tenant private/; private/tenant",
        );
        lab.sh("gcc -O2 -I$PROGRAMS/cpu -DNAME=blink -DMS=20 brief.c -o brief
            gcc -O2 -I$PROGRAMS/cpu -DNAME=lodge -DMS=500 brief.c -o tenant; mkdir private");
        with_cgroup(
            &lab,
            "tracewright record -a -F 499 -- bash -ec './brief; (inside box unshare -mpf sh -e contained.sh)'",
        );
        let samples = lab.records("sample", "--function blink --comm brief");
        assert!(
            !samples.is_empty()
                && samples.iter().all(|it| strings(&it["stack"]).contains(&"main".into()))
        );
        assert!(
            lab.stacks_from("lodge", "--cgroup box --comm tenant")
                .iter()
                .all(|(_, end)| end == "complete")
        );
        assert!(lab.records("sample", "").iter().all(|it| it["pid"] != 0));
        lab.report("--view modules").row("module", "[kernel]");
        assert!(lab.report("--view cgroups").rows.iter().all(|it| it["cgroup"] != "[cgroup 0]"));
    }
}

mod long_tier {
    use super::*;

    #[test]
    fn a_cgroups_sleeps_and_counters_end_with_their_processes_and_survive_rotation() {
        let lab = Lab::with("faults");
        with_cgroup(&lab, "(inside old sleep 600) & until grep -q sleep /proc/$!/comm; do sleep 0.01; done
            tracewright record --cgroup $GROUP --off-cpu -e page-faults -c 1 -- bash -ec '(inside new ./faults); sleep 2'
            tracewright record --cgroup $GROUP --off-cpu -o turns.twr --rotate 1s -- sleep 1.5");
        assert_eq!(
            lab.report("--weight page-faults --cgroup new").row("function", "many")["self"],
            900
        );
        let exit = number(&lab.records("exit", "--comm faults")[0]["time"]);
        assert!(lab.records("sleep", "--comm faults").iter().all(|it| number(&it["time"]) <= exit));
        let first_sleep = &lab.records("sleep", "--cgroup old")[0];
        assert!(
            first_sleep["stack_end"] == "complete" && first_sleep["comm"] == "sleep",
            "{first_sleep}"
        );
        assert_eq!(lab.records("sleep", "turns.twr --cgroup old").len(), 1);
    }
}
