//! The loops of one runtime: their queues, and which loop each task goes to.

mod baton;
mod event_loop;
mod group;
mod lanes;
mod placement;
pub(crate) mod seat;
mod settings;
pub(crate) mod spawn;

pub(crate) use baton::{Epoch, Progress, Then};
pub(crate) use event_loop::EventLoop;
pub(crate) use group::Group;
pub(crate) use lanes::{Lanes, POLLS_PER_YIELD};
pub(crate) use placement::share_backlog;
pub(crate) use seat::Seat;
pub(crate) use settings::Settings;
