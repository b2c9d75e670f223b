//! The bridge from the `tracing` crate.

mod sites;
mod values;

use crate::Span;
use std::cell::RefCell;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, LevelFilter, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;
use values::{FieldValues, Shape};

/// A layer that turns `tracing`'s events and spans into tracepoints.
///
/// ```
/// use tracing_subscriber::layer::SubscriberExt;
///
/// let subscriber = tracing_subscriber::registry().with(tracewright_events::layer());
/// tracing::subscriber::set_global_default(subscriber).unwrap();
/// ```
///
/// The provider is the first part of the target, which by default is the crate. The name is the
/// span's or the event's, and `event` for an event without one. In names, anything but letters,
/// digits and `-` becomes `_`. `TRACE` becomes `DEBUG`.
///
/// A span is recorded from each entry to its exit, if its tracepoint was on when the span was made.
/// These tracepoints are made at run time, so they are not USDT probes and cannot be listed.
///
/// The layer leaves other layers alone. In a program that Tracewright did not start, it wants
/// nothing, so `tracing` skips what no other layer wants.
pub fn layer<S>() -> impl Layer<S> + Send + Sync
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    // A layer with a filter looks each span up again at every step, so it has one only to be off.
    if sites::has_agent() { Bridge.boxed() } else { Bridge.with_filter(LevelFilter::OFF).boxed() }
}

struct Bridge;

thread_local! {
    static ENTERED: RefCell<Vec<(Id, Span)>> = const { RefCell::new(Vec::new()) };
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Bridge {
    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::TRACE)
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        // The shape comes first, so that nothing is formatted for a tracepoint that is off.
        let mut shape = Shape::default();
        event.record(&mut shape);
        if sites::find(event.metadata(), shape).is_on() {
            let mut values = FieldValues::new(event.metadata());
            event.record(&mut values);
            drop(values.emit());
        }
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut shape = Shape::default();
        attributes.record(&mut shape);
        if sites::find(attributes.metadata(), shape).is_on()
            && let Some(span) = context.span(id)
        {
            let mut values = FieldValues::new(attributes.metadata());
            attributes.record(&mut values);
            span.extensions_mut().replace(values);
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if span.extensions().get::<FieldValues>().is_none() {
            return;
        }
        // Formatting runs the program's code, which must not find the span locked.
        let mut later = FieldValues::new(span.metadata());
        record.record(&mut later);
        if let Some(values) = span.extensions_mut().get_mut::<FieldValues>() {
            values.update(&later);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let Some(entered) = span.extensions().get::<FieldValues>().map(FieldValues::emit) else {
            return;
        };
        // In a thread's last destructors the list is gone, and the span ends at once.
        let _ = ENTERED.try_with(|all| all.borrow_mut().push((id.clone(), entered)));
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let _ = ENTERED.try_with(|all| {
            let mut all = all.borrow_mut();
            all.iter().rposition(|(entered, _)| entered == id).map(|index| all.remove(index))
        });
    }
}
