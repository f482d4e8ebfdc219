//! Sockets and timers as tasks use them: bound to a runtime, and served by the loop that polls them.

mod binding;
mod registration;
mod timer;

pub(crate) use crate::poller::{Direction, ReadyEvent};
pub(crate) use registration::Registration;
pub(crate) use timer::Timer;
