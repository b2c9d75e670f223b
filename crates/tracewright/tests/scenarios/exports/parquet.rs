//! DuckDB reads the tables, and runs the queries of `docs/guides/exporting.md`.

use super::python;
use crate::lab::{Lab, number};
use crate::market::{self, sum};
use serde_json::{Value, json};
use tracewright_testkit::workspace_root;

const QUERY: &str = "
import duckdb, json, os, sys
for table in os.listdir('fleet'):
    duckdb.execute(f\"CREATE VIEW {table} AS FROM 'fleet/{table}/*.parquet'\")
print(json.dumps(duckdb.sql(sys.argv[1]).fetchall(), default=float))";

#[track_caller]
pub(super) fn query(lab: &Lab, sql: &str) -> Value {
    python(lab, QUERY, sql)
}

#[test]
fn the_tables_hold_the_records() {
    let lab = market::recorded();
    lab.sh(
        "for twice in 1 2; do tracewright export --format parquet --label zone=a=b -o fleet; done",
    );
    let facts = lab.sh("uname -n; readelf -n market | sed -n 's/.*Build ID: //p'").stdout;
    let [host, build_id] = facts.lines().collect::<Vec<_>>().try_into().unwrap();
    let source = "host, build_id, labels, abs(epoch(timestamp) - epoch(now())) < 3600";
    let tables = ["recordings", "events", "calls", "waits", "holders", "acquisitions"];
    let each = tables.map(|table| format!("SELECT DISTINCT {source} FROM {table}"));
    let expected = json!([host, build_id, {"service": "market", "zone": "a=b"}, true]);
    assert_eq!(query(&lab, &each.join(" UNION ALL ")), json!(tables.map(|_| &expected)));
    let columns = |kind, keys: &[&str]| -> Value {
        lab.records(kind, "")
            .iter()
            .map(|it| Value::from_iter(keys.iter().map(|&key| it.pointer(key).cloned())))
            .collect()
    };
    assert_eq!(
        query(
            &lab,
            "SELECT time_ns, tid, comm, weight_ns, stack, function, stack_end FROM samples"
        ),
        columns(
            "sample",
            &["/time", "/tid", "/comm", "/weight_ns", "/stack", "/stack/0", "/stack_end"]
        )
    );
    assert_eq!(
        query(&lab, "SELECT name, CAST(fields['id'] AS INT), fields['item'], stack FROM events"),
        columns("event", &["/name", "/fields/id", "/fields/item", "/stack"])
    );
    assert_eq!(
        query(&lab, "SELECT name, time_ns + duration_ns, duration_ns FROM calls"),
        columns("leave", &["/name", "/time", "/duration"])
    );
    let (waited, slept) = (
        sum(&lab.records("contention", ""), "duration"),
        sum(&lab.records("sleep", ""), "duration"),
    );
    let sums = "SELECT (SELECT sum(duration_ns) FROM waits WHERE contended), (SELECT sum(wait_ns) FROM holders),
        (SELECT sum(duration_ns) FROM sleeps WHERE state = 'sleep'), (SELECT sum(count) FROM acquisitions),
        (SELECT sum(CAST(fields['id'] AS INT)) FROM calls WHERE kind = 'call'), (SELECT count(*) FROM counts)";
    let acquired = sum(&lab.records("acquired", ""), "count");
    assert_eq!(query(&lab, sums), json!([[waited, waited, slept, acquired, 59 * 30, 0]]));
}

mod long_tier {
    use super::*;

    #[test]
    fn the_manuals_queries_run_over_many_recordings() {
        let lab = market::built("market");
        lab.sh("cp market v1; gcc -O1 -I. -pthread $PROGRAMS/page/market.c -o v2 -lm
        for run in 1 2 3 4; do
            version=$((run % 2 + 1))
            tracewright record -o $run.twr --label version=v$version --cpu --locks --count v?:serve_order \
                -e 'market:*' ./v$version 10 $((version * 4 - 4))
            tracewright export $run.twr --format parquet -o fleet
        done");
        let reports =
            |flags: &str| [1, 2, 3, 4].map(|run| lab.report(&format!("{run}.twr {flags}")));
        assert_eq!(
            query(&lab, "SELECT count(*), count(DISTINCT build_id) FROM recordings"),
            json!([[4, 2]])
        );
        assert_eq!(
            query(&lab, "SELECT caller, sum(count) FROM counts GROUP BY caller"),
            json!([["worker", 120]])
        );

        let manual =
            std::fs::read_to_string(workspace_root().join("docs/guides/exporting.md")).unwrap();
        let blocks = manual.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        let answers: Vec<_> =
            blocks.filter(|sql| !sql.starts_with("CREATE")).map(|sql| query(&lab, sql)).collect();
        let [functions, locks, holders, builds, spans, health] = answers.try_into().unwrap();
        let total = |flags, key: &str, name: &Value, figure: &str| -> f64 {
            let rows =
                reports(flags).into_iter().flat_map(|it| it.rows).filter(|row| row[key] == *name);
            rows.map(|row| number(&row[figure]) as f64 / 1e9).sum()
        };
        let is_near =
            |found: &Value, expected: f64| (found.as_f64().unwrap() - expected).abs() < 0.001;
        assert!(
            is_near(
                &functions[0][2],
                total("--view flat", "function", &functions[0][0], "self_ns")
            ),
            "{functions}"
        );
        assert!(
            locks[0][0] == "inventory"
                && is_near(&locks[0][2], total("--view locks", "lock", &locks[0][0], "wait_ns")),
            "{locks}"
        );
        assert_eq!([&holders[0][0], &holders[0][1]], ["inventory", "rebuild_index"]);
        let grown = builds
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row[0] == "apply_discounts" || row[1] == 0.0);
        assert!(grown.unwrap()[3].as_f64() > Some(0.0), "{builds}");
        assert!(
            spans.as_array().unwrap().iter().any(|row| row[0] == "market:serve" && row[2] == 60),
            "{spans}"
        );
        assert_eq!(health, json!([]));
    }
}
