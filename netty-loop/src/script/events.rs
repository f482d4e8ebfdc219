//! The tracing events of the current thread.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Once;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

type Fields = HashMap<&'static str, String>;

thread_local! {
    static EVENTS: RefCell<Vec<Fields>> = const { RefCell::new(Vec::new()) };
}

/// Starts afresh. The subscriber is global, since tracing caches interest across threads.
pub(super) fn record() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
    EVENTS.take();
}

/// The fields and `level` of each event whose message contains `text`.
pub(crate) fn logged(text: &str) -> Vec<Fields> {
    let matches = |fields: &&Fields| fields["message"].contains(text);
    EVENTS.with_borrow(|events| events.iter().filter(matches).cloned().collect())
}

struct Recorder;

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::from([("level", event.metadata().level().to_string())]);
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let value = format!("{value:?}");
            fields.insert(field.name(), value.trim_matches('"').to_owned());
        });
        EVENTS.with_borrow_mut(|events| events.push(fields));
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
