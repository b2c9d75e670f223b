//! Switches and the flight recorder.

use super::programs::{build, record};
use crate::lab::number;
use crate::tracepoints::expect::Trace;

#[test]
fn a_call_site_is_on_only_while_it_is_selected() {
    let lab = build("compile obedient.c obedient");
    let mut recorder = lab.start("tracewright record -e '!*' ./obedient");
    let control = format!("tracewright control {}", recorder.pid());
    assert_eq!(recorder.tell("2"), "off\n");
    assert_eq!(lab.sh(&format!("{control} enable 'told:*'")).stdout, "on  told:hit\n");
    assert_eq!(recorder.tell("2"), "on\n");
    lab.sh(&format!("{control} disable told:hit"));
    assert_eq!(recorder.tell("2"), "off\n");
    lab.sh(&format!("{control} enable told:hit"));
    assert_eq!(recorder.tell("1"), "on\n");
    lab.sh(&format!("{control} stop"));
    assert_eq!(recorder.tell("5000000"), "off\n");
    assert_eq!(recorder.finish().status, 0);
    assert_eq!(Trace::read(&lab, "switched").numbers("told:hit"), [2, 3, 6]);
}

#[test]
fn the_ring_keeps_the_newest_events_and_counts_the_rest() {
    let lab = build("compile obedient.c obedient");
    let trace = record(&lab, "-e 'told:*' --ring 64K ./obedient <<<200000");
    let (kept, overwritten) = (trace.numbers("told:hit"), number(&trace.health["overwritten"]));
    assert!(overwritten > 0 && kept.len() > 1000, "{overwritten}, {}", kept.len());
    assert!(kept.into_iter().eq(overwritten..200_000));
    trace.assert_healthy();
}
