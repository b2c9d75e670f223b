//! A site for each callsite and shape, made at run time through the `define` site.

use super::values::Shape;
use crate::signature::{HasText, Text};
use crate::site::{Site, Value};
use crate::target;
use std::ptr;
use std::sync::OnceLock;
use tracing_core::{Level, Metadata};

struct Define;

impl HasText for Define {
    const TEXT: &'static Text = &Text::new().name("define");
}

pub fn has_agent() -> bool {
    target::site::<Define>().is_some_and(Site::has_agent)
}

struct Entry {
    callsite: &'static Metadata<'static>,
    shape: Shape,
    site: &'static Site,
    next: Link,
}

type Link = OnceLock<Box<Entry>>;

const BUCKET_BITS: u32 = 10;

/// A hash table that only grows, so that readers take no lock.
static BUCKETS: [Link; 1 << BUCKET_BITS] = [const { Link::new() }; _];

/// Returns the site for a callsite with values of that shape, and defines it on first use.
pub fn find(callsite: &'static Metadata<'static>, shape: Shape) -> &'static Site {
    let hash = (ptr::from_ref(callsite).addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut link = &BUCKETS[(hash >> (64 - BUCKET_BITS)) as usize];
    loop {
        let entry = link.get_or_init(|| {
            let site = define(&signature(callsite, shape));
            Box::new(Entry { callsite, shape, site, next: Link::new() })
        });
        if ptr::eq(entry.callsite, callsite) && entry.shape == shape {
            return entry.site;
        }
        link = &entry.next;
    }
}

fn define(signature: &str) -> &'static Site {
    let site: &'static Site = Box::leak(Box::default());
    let address = ptr::from_ref(site).expose_provenance() as u64;
    let values = [Value::scalar(address), Value::slice(signature.as_bytes())];
    if let Some(define) = target::site::<Define>() {
        // SAFETY: `define` takes a zeroed site that is never freed, and a text.
        unsafe { define.emit(values.as_ptr()) };
    }
    site
}

fn signature(callsite: &Metadata<'_>, shape: Shape) -> String {
    let kind = if callsite.is_span() { "span" } else { "event" };
    let level = match *callsite.level() {
        Level::ERROR => "ERROR",
        Level::WARN => "WARNING",
        Level::INFO => "INFO",
        _ => "DEBUG",
    };
    let provider = callsite.target().split("::").next().unwrap_or_default();
    // The default name is as in `event src/main.rs:12`, which changes with every edit.
    let is_unnamed = callsite.is_event() && callsite.name().starts_with("event ");
    let name = if is_unnamed { "event" } else { callsite.name() };
    let mut signature = format!("{kind}.{level}.{}.{}", plain(provider), plain(name));
    for (index, field) in callsite.fields().iter().enumerate() {
        if let Some(token) = shape.token(index) {
            signature += &format!(".{token}.{}", plain(field.name()));
        }
    }
    signature
}

/// Makes a name fit for a signature.
fn plain(name: &str) -> String {
    let name = name.strip_prefix("r#").unwrap_or(name);
    if name.is_empty() {
        "_".into()
    } else {
        name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
    }
}
