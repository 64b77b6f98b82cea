//! Hands the nodes' log events to the world, for which they are the points where a fault can strike.

use std::fmt::{Debug, Write};
use std::sync::{LazyLock, Once};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::world::World;

/// `LOG=debug` prints the events down to that level.
pub static PRINTED: LazyLock<Option<Level>> =
    LazyLock::new(|| std::env::var("LOG").ok().map(|level| level.parse().expect("LOG is a level, such as debug")));

pub fn listen() {
    static ONCE: Once = Once::new();
    let subscriber = || tracing_subscriber::registry().with(Targets::new().with_target("rafthouse", Level::TRACE));
    ONCE.call_once(|| tracing::subscriber::set_global_default(subscriber().with(Relay)).unwrap());
}

struct Relay;

impl<S: Subscriber> Layer<S> for Relay {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let Some(world) = World::of_this_thread() else { return };
        let Some(node) = world.running_node() else { return };
        let mut text = Text::default();
        event.record(&mut text);
        if PRINTED.is_some_and(|printed| *event.metadata().level() <= printed) {
            println!("{:9.3?} n{node} {}{}", world.now(), text.message, text.fields);
        }
        world.witness(&text.message, &text.fields);
        world.pass(node, &text.message);
    }
}

#[derive(Default)]
struct Text {
    message: String,
    fields: String,
}

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        }
        .unwrap();
    }
}
