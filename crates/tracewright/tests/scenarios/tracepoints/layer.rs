//! The `tracing` layer, whose tracepoints are made at run time.

use crate::lab::Lab;
use serde_json::json;
use tracing_subscriber::layer::SubscriberExt;

/// Also the program that the next test records.
#[test]
fn a_tracing_span_is_made_only_under_the_recorder() {
    let subscriber = tracing_subscriber::registry().with(tracewright_events::layer());
    let _guard = tracing::subscriber::set_default(subscriber);
    let span = tracing::info_span!(target: "shop::till", "checkout", cart = 7).entered();
    tracing::warn!(target: "shop::till", id = -3, "sold {}", "tea");
    assert_eq!(span.is_disabled(), std::env::var_os("TRACEWRIGHT_AGENT").is_none());
}

#[test]
fn tracing_spans_and_events_are_recorded() {
    let (lab, program) = (Lab::new(), std::env::current_exe().unwrap());
    lab.sh(&format!(
        "tracewright record -e 'shop:*' -- '{}' a_tracing_span_is_made",
        program.display()
    ));
    let mut records = lab.records("", "");
    records.retain(|record| record["name"].is_string());
    let seen = records.iter().map(|it| json!([it["kind"], it["name"], it["level"], it["fields"]]));
    let expected = [
        json!(["enter", "shop:checkout", "info", {"cart": 7}]),
        json!(["event", "shop:event", "warning", {"message": "sold tea", "id": -3}]),
        json!(["leave", "shop:checkout", "info", null]),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}
