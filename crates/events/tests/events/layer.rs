use crate::support::sh;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fmt};
use tracing::{Event, Level, Subscriber, field};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

struct Counter(Arc<AtomicUsize>);

impl<S: Subscriber> Layer<S> for Counter {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        self.0.fetch_add(1, Relaxed);
    }
}

struct Counted<'a>(&'a AtomicUsize);

impl fmt::Debug for Counted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "formatted{}", self.0.fetch_add(1, Relaxed))
    }
}

/// The test below runs this one again, under the mock agent.
#[test]
fn other_layers_see_everything_and_nothing_is_formatted_unless_recorded() {
    let seen = Arc::new(AtomicUsize::new(0));
    let formatted = AtomicUsize::new(0);
    let registry = tracing_subscriber::registry();
    let subscriber = registry.with(tracewright_events::layer()).with(Counter(seen.clone()));
    tracing::subscriber::with_default(subscriber, || {
        let span = tracing::info_span!("check out", cart = 7u8, total = field::Empty);
        span.in_scope(|| tracing::warn!(http.status = -1, what = ?Counted(&formatted), "sold"));
        span.record("total", 2.0);
        let _entered = span.enter();
        for maybe in [Some(true), None] {
            tracing::event!(name: "paid", target: "bank::card", Level::TRACE, maybe, by = "card");
        }
    });
    assert_eq!(seen.load(Relaxed), 3);
    assert_eq!(formatted.load(Relaxed), usize::from(env::var_os("UNDER_MOCK").is_some()));
}

#[test]
fn events_and_spans_become_tracepoints() {
    let output = sh(&format!(
        "gcc -shared -fPIC -DPRELOADED $SOURCES/mock_agent.c -o mock.so
         UNDER_MOCK=1 LD_PRELOAD=./mock.so {:?} other_layers_see_everything",
        env::current_exe().unwrap()
    ));
    let expected = "\
span INFO events check_out cart=7
event WARNING events event message=sold http_status=ffffffffffffffff what=formatted0
leave 1 unwound=0
span INFO events check_out cart=7 total=4000000000000000
event DEBUG bank paid maybe=1 by=card
event DEBUG bank paid by=card
leave 2 unwound=0
";
    assert!(output.contains(expected), "{output}");
}
