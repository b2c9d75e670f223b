//! Firefox, many random selections, and more than a page can hold one by one. `cargo xtask bench page`
//! times a large page of a real program.

use super::agreement::random_selections_agree;
use super::shop::{self, MS};
use super::{FINDING, LINKS, SHAPING, assert_shows, row, run_checks, show, table, view};
use crate::lab::Lab;
use crate::market::sum;
use std::fs::File;
use tracewright_recording::{
    Body, Ending, Frame, Info, Module, ModuleKind, Name, Record, StackEnd, StackId, Thread, Writer,
};
use tracewright_schema::{EventType, Values};
use tracewright_testkit::Browser;

const SAMPLES: u64 = 1_300_000;
const THREADS: u64 = 1200;

fn scatter(number: u64) -> u64 {
    let mixed = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16
}

/// A tenth of its stacks are hardly ever the same twice, and it has an event for each sample.
fn write_recording(file: File) {
    let mut writer = Writer::new(file).unwrap();
    writer.describe(&Info {
        sample_period: Some(1_000_000),
        has_tracepoints: true,
        ..Info::default()
    });
    let module =
        writer.add_module(&Module { kind: ModuleKind::Elf, path: "/large".into(), build_id: None });
    let frames = Vec::from_iter((0..32).map(|address| {
        let frame = writer.intern_frame(Frame::new(module, address, false));
        let function = format!("step_{address}").into();
        writer.name_frame(frame, &[Name { function, ..Name::default() }]);
        frame
    }));
    let [common, rare] =
        ["event.6.large.common.u64.id", "event.6.large.rare.u64.id"].map(|signature| {
            writer.add_event_type(&EventType::from_signature(signature, [].into_iter()).unwrap())
        });
    for turn in 0..SAMPLES {
        let (random, time) = (scatter(turn), turn * 100_000);
        let thread = Thread { pid: 1, tid: 1 + (turn * THREADS / SAMPLES) as u32 };
        let depths = 0..if turn % 10 == 0 { 8 } else { 1 };
        let stack = depths.fold(StackId::empty(StackEnd::Complete), |caller, depth| {
            writer.intern_stack(caller, frames[(random >> (5 * depth)) as usize % 32])
        });
        writer.record(&Record {
            time,
            thread,
            body: Body::Sample { stack, weight: 1_000_000, counted: None },
        });
        let event_type = if turn % 100_000 == 7 { rare } else { common };
        let values = Values { words: &[random], data: &[] };
        writer.record(&Record {
            time,
            thread,
            body: Body::Event { event_type, values, stack: None },
        });
    }
    writer.finish(&Ending { time: SAMPLES * 100_000, source_was_cut: false }).unwrap();
}

#[test]
fn what_is_summarised_is_stated_and_sums_stay_exact() {
    let lab = Lab::new();
    write_recording(File::create(lab.path("trace.twr")).unwrap());
    let (browser, flat) = (&mut view(&lab, ""), lab.report(""));
    assert!(lab.path("page.html").metadata().unwrap().len() < 25_000_000);
    let notes = browser.text("#summarised");
    for words in [
        "1,300,000 samples are summed in steps of",
        "1,300,000 events are summed in steps of",
        "events are listed with their fields",
        "have callers left out",
        "The 200 least busy threads share a row",
    ] {
        assert!(notes.contains(words), "{words}: {notes}");
    }
    assert_shows(&browser.text("#caption").into(), sum(&flat.rows, "self_ns"));
    browser.press("2");
    let shown = table(browser, "#function-table");
    for theirs in &flat.rows {
        assert_shows(
            &row(&shown, "Function", theirs["function"].as_str().unwrap())["Self"],
            theirs["self_ns"].clone(),
        );
    }
    browser.press("4");
    assert_eq!(row(&table(browser, "#event-kinds"), "Name", "large:common")["Count"], "1,299,987");
    assert!(browser.text("#caption").contains("holds only some"));
    browser.click("#event-kinds td", "large:rare");
    assert_eq!(browser.text("#caption"), "Listing 13 of 13.");
}

#[test]
fn among_many_spans_those_that_people_look_for_are_listed() {
    let lab = Lab::new();
    let mut writer = Writer::new(File::create(lab.path("trace.twr")).unwrap()).unwrap();
    writer.describe(&Info { has_tracepoints: true, ..Info::default() });
    let [step, noise, failure] = ["span.6.many.step", "event.6.many.noise", "event.3.many.failure"]
        .map(|it| writer.add_event_type(&EventType::from_signature(it, [].into_iter()).unwrap()));
    let values = Values { words: &[], data: &[] };
    let mut record = |time, body| {
        writer.record(&Record { time, thread: Thread { pid: 1, tid: 1 }, body });
    };
    let mut time = 0;
    // An even pick starts with the first, and so leaves these three out.
    let [slowest, unwound, unfinished] = [1, 7, 150_001];
    for turn in 0..=unfinished {
        record(time, Body::Event { event_type: noise, values, stack: None });
        if turn < 40_000 {
            record(time, Body::Event { event_type: failure, values, stack: None });
        }
        record(time, Body::Event { event_type: step, values, stack: None });
        let duration = match turn {
            _ if turn == slowest => 80 * MS,
            _ if turn == unwound || turn == unfinished => 1,
            _ => 1000 + scatter(turn) % 1000,
        };
        time += duration;
        if turn != unfinished {
            let unwound = turn == unwound;
            record(time, Body::Leave { event_type: step, duration, unwound, result: values });
        }
    }
    writer.finish(&Ending { time, source_was_cut: false }).unwrap();

    let browser = &mut view(&lab, "");
    browser.press("4");
    assert!(browser.text("#caption").contains("holds only some"));
    browser.click("#event-list th", "Duration");
    assert_eq!(table(browser, "#event-list")[0]["Duration"], "80.0 ms");
    for (query, count) in [("unwound", "1"), ("unfinished", "1"), ("error", "40,000")] {
        browser.press("/");
        browser.type_text(query);
        browser.press("Enter");
        let caption = browser.text("#caption");
        assert!(caption.starts_with(&format!("Listing {count} of")), "{query}: {caption}");
    }
}

#[test]
fn many_random_selections_agree_with_the_report() {
    let lab = shop::recorded();
    random_selections_agree(&lab, &mut view(&lab, ""), 3..60);
}

#[test]
fn it_all_works_in_firefox() {
    let lab = shop::recorded();
    // Whatever its profile may have missed, Firefox can then reach no other host.
    #[cfg(target_arch = "x86_64")]
    lab.leave_the_network();
    let browser = &mut Browser::start_firefox();
    run_checks(browser, &[LINKS, SHAPING, FINDING].concat());
    show(&lab, browser, "");
    random_selections_agree(&lab, browser, 0..3);
}
