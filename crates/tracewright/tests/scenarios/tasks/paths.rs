//! The critical path through tasks.

use super::{RUNTIMES, lab, tasks_of};
use crate::critical::{passes, time_in, time_where};
use crate::lab::{Lab, Report};

const MS: u64 = 1_000_000;

/// The path has the task that waits 80 ms for a timer and then computes for 60, and not the one beside it.
#[track_caller]
fn assert_leads_through_pricing(path: &Report) {
    let paused =
        time_where(path, |row| passes(row, "stack", "pricing") && row["woken_by"] == "runtime");
    let has_pricing = paused >= 70 * MS && time_in(path, "price_order") >= 54 * MS;
    assert!(has_pricing && time_in(path, "count_stock") == 0, "{path:#?}");
}

pub fn check_chain(lab: &Lab, runtime: &str) {
    tasks_of(lab, &format!("chain {runtime}"));
    assert_leads_through_pricing(&lab.report("--view critical"));
}

#[test]
fn a_run_leads_from_task_to_task_and_past_a_bystander() {
    let lab = lab();
    RUNTIMES.into_iter().for_each(|runtime| check_chain(&lab, runtime));
}

#[test]
fn a_call_on_a_plain_thread_leads_into_the_task_that_answers_it() {
    let lab = lab();
    for runtime in RUNTIMES {
        lab.sh(&format!(
            "tracewright record --tasks --calls errands::ask -- ./errands asked {runtime}"
        ));
        assert_leads_through_pricing(&lab.report("--view critical --during errands::ask"));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_axum_servers_slow_handler_is_found_from_the_request() {
    let lab = lab();
    crate::critical::build(&lab, "ask");
    lab.write(
        "both.sh",
        r#"./errands server $1 >port &
           until [ -s port ]; do sleep 0.02; done
           get() { printf 'GET /%s HTTP/1.1\r\nHost: shop\r\n\r\n.' $1; }
           quick=$(get stock) slow=$(get order)
           ./ask $(cat port) "${quick%.}" "${slow%.}" "${quick%.}"
           kill $!; rm port"#,
    );
    for runtime in RUNTIMES {
        lab.sh(&format!("tracewright record --tasks --calls ask:ask -- bash both.sh {runtime}"));
        let slowest = &lab.report("--view slowest").rows[0]["duration"];
        let path = lab.report(&format!("--view critical --during ask --min-duration {slowest}ns"));
        assert_leads_through_pricing(&path);
    }
}
