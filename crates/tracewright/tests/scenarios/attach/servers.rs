//! Debian's redis-server and PostgreSQL on loopback, under their own benchmark tools.

use super::changed_code;
use crate::lab::{Lab, as_user, number};

/// Enough for each sampler to have a turn.
const FEW_ATTACHMENTS: u32 = 2;

#[test]
fn redis() {
    // A second thread for I/O spins, which would slow the tests beside this one.
    check_redis(FEW_ATTACHMENTS, 1);
}

mod long_tier {
    const ATTACHMENTS: u32 = 200;

    #[test]
    fn redis() {
        super::check_redis(ATTACHMENTS, 2);
    }

    #[test]
    fn postgresql() {
        super::check_postgresql(ATTACHMENTS);
    }
}

/// Repeats `load` until the recorder has come and gone that often, and gives what the load printed.
/// `targets` is a command that prints the pids to choose from.
fn come_and_go(lab: &Lab, load: &str, targets: &str, sources: &str, times: u32) -> String {
    let script = format!(
        "(while [ ! -e enough ]; do {load} 2>&1 || exit; done) & trap 'touch enough; wait' EXIT
         # Perf events add little to what is tested here, and much to its time.
         # They get one turn in nine, at each of two targets.
         samplers=('--cpu --off-cpu' '--cpu --engine agent')
         for ((turn = 0; turn < {times}; turn++)); do
             pids=($({targets}))
             tracewright record -q -o $((turn % 4)).twr -p ${{pids[turn / 2 % ${{#pids[@]}}]}} \
                 --duration 20ms ${{samplers[turn % 18 != 0 && turn % 18 != 3]}} {sources}
         done
         touch enough; wait $!"
    );
    lab.sh(&script).stdout
}

fn check_redis(attachments: u32, io_threads: u32) {
    let lab = Lab::new();
    lab.leave_the_network();
    let server = &format!("redis-server --bind 127.0.0.1 --save '' --io-threads {io_threads}");
    let load = "redis-benchmark -c 4 -n 2000 -q -t incr,lpush,lpop";
    let sources = "--locks -e '*:*' --count 'redis-server:*Command' --calls redis-server:incrCommand --count libjemalloc.so:malloc";

    let launched = lab.start(&format!("tracewright record --cpu --off-cpu {sources} -- {server}"));
    lab.until("redis-cli ping 2>/dev/null");
    let counter = "redis-cli get counter:__rand_int__; redis-cli info errorstats | tr -d '\\r'";
    assert_eq!(
        lab.sh(&format!("{load} >/dev/null; {counter}; redis-cli shutdown")).stdout,
        "2000\n# Errorstats\n"
    );
    assert_eq!(launched.finish().status, 0);
    let report = lab.report("--view flat");
    assert!(
        number(&report.row("function", "incrCommand")["calls"]) == 2000
            && report.health["lost"] == 0,
        "{:#}",
        report.health
    );

    let running = lab.start(server);
    lab.until("redis-cli ping 2>/dev/null");
    let rounds = come_and_go(
        &lab,
        &format!("{load} >/dev/null && echo && sleep 0.1"),
        &format!("echo {}", running.pid()),
        sources,
        attachments,
    );
    assert_eq!(lab.sh(counter).stdout, format!("{}\n# Errorstats\n", 2000 * rounds.len()));
    assert_eq!(changed_code(running.pid()), [""; 0]);
    assert!(number(&lab.report("0.twr").health["functions"]["hooked"]) > 100);
    lab.sh("redis-cli shutdown");
    assert_eq!(running.finish().status, 0);
}

fn check_postgresql(attachments: u32) {
    let lab = Lab::new();
    lab.leave_the_network();
    let folder = lab.sh("ls -d /usr/lib/postgresql/*/bin | tail -1").stdout.trim().to_owned();
    let user = as_user();
    let at = "-h 127.0.0.1 -U tester";
    lab.sh(&format!("{user} {folder}/initdb -D data -U tester --auth trust --no-sync --locale C"));
    let server = format!(
        "{folder}/postgres -D data -h 127.0.0.1 -k '' -F -c shared_buffers=16MB -c autovacuum=off 2>&1"
    );
    let (bench, ready) = (
        format!("{folder}/pgbench {at} postgres"),
        format!("{folder}/pg_isready -q {at} -d postgres"),
    );
    let (none_failed, shut_down) =
        ("number of failed transactions: 0 ", format!("{user} {folder}/pg_ctl -D data stop"));
    let sources = "--locks -e 'postgresql:query__*,postgresql:transaction__*' --count 'postgres:Exec*' --calls postgres:PortalRun";

    let launched =
        lab.start(&format!("{user} tracewright record --cpu --off-cpu {sources} -- {server}"));
    lab.until(&ready);
    assert!(
        lab.sh(&format!("{bench} -i -q; {bench} -n -S -c 2 -t 250; {shut_down}"))
            .stdout
            .contains(none_failed)
    );
    assert_eq!(launched.finish().status, 0);
    let queries =
        lab.records("event", "").into_iter().filter(|it| it["name"] == "postgresql:query__start");
    assert!(
        queries.count() >= 500
            && number(&lab.report("--view flat").row("function", "PortalRun")["calls"]) >= 500
    );

    // One load keeps its connection, and the other has the server fork for each transaction.
    let running = lab.start(&format!("{user} {server}"));
    lab.until(&ready);
    let mut session = lab.start(&format!("{folder}/psql {at} -At -c 'select 1' -f - postgres"));
    let backend: u32 = session.tell("select pg_backend_pid();").trim().parse().unwrap();
    let load = format!("{bench} -n -C -c 2 -R 20 -T 1");
    let outcome = std::thread::scope(|scope| {
        let attacher = scope.spawn(|| {
            come_and_go(
                &lab,
                &load,
                &format!("echo {} {backend}", running.pid()),
                sources,
                attachments,
            )
        });
        while !attacher.is_finished() {
            assert_eq!(
                session.tell("select count(*), pg_sleep(0.005) from pgbench_tellers;"),
                "10|\n"
            );
        }
        attacher.join().unwrap()
    });
    let failures: Vec<_> =
        outcome.lines().filter(|line| line.contains("fail") || line.contains("abort")).collect();
    assert!(
        !failures.is_empty() && failures.iter().all(|line| line.starts_with(none_failed)),
        "{outcome}"
    );
    assert_eq!([changed_code(running.pid()), changed_code(backend)].concat(), [""; 0]);
    let of_family = lab.report("0.twr").health["warnings"].to_string();
    assert!(!of_family.contains("no thread was seen"), "{of_family}");
    assert!(number(&lab.report("2.twr").health["functions"]["hooked"]) > 100);
    session.finish();
    lab.sh(&shut_down);
    let log = running.finish();
    assert!(log.status == 0 && !log.stdout.contains("terminated by"), "{log:?}");
}
