//! From the selector's events to the handlers' calls.
//!
//! An event is stored in its key, and the key is queued. So a slice can end anywhere and lose
//! nothing, and a key that ends while it is queued is skipped, because its token matches nothing.

use std::io;

use super::contain::contain;
use super::error::Cause;
use super::state::{Binding, Context, Key, Next, Op, Sources};
use crate::engine::{Polled, Readiness, Selector, Step, Token, Wait};

impl Context {
    #[inline]
    pub(super) fn poll(&self, wait: Wait) -> io::Result<Polled> {
        let sources = &mut *self.sources.borrow_mut();
        sources.registry.poll(wait, |token, key, event| {
            key.readiness = merge(key.readiness, event);
            if !std::mem::replace(&mut key.queued, true) {
                sources.ready.push_back(token);
            }
        })
    }

    /// Queues the keys that asked for another call, behind those with new events.
    #[inline]
    pub(super) fn admit_keys(&self) {
        let sources = &mut *self.sources.borrow_mut();
        sources.ready.append(&mut sources.again);
        sources.publish(self);
    }

    /// Tells one handler of its end, or else serves one ready key.
    #[inline]
    pub(super) fn run_key(&self) -> Step {
        let mut sources = self.sources.borrow_mut();
        while sources.departed.is_empty() {
            let Some(token) = sources.ready.pop_front() else {
                sources.publish(self);
                return Step::Empty;
            };
            if let Some((binding, readiness)) = sources.registry.owner(token).and_then(Key::take) {
                sources.publish(self);
                drop(sources);
                let origin = binding.origin();
                self.serve(token, binding, readiness);
                return Step::Ran(origin);
            }
        }
        drop(sources);
        self.tell_departed()
    }

    #[inline]
    fn serve(&self, token: Token, mut binding: Box<dyn Binding>, readiness: Readiness) {
        let called = contain("handler", binding.origin(), || {
            self.call_in_order(token, &mut *binding, readiness)
        });
        let cause = match called {
            Ok(Ok(Next::Close)) => Cause::Requested,
            Ok(Err(error)) => Cause::Failed(error),
            Err(message) => Cause::Panicked(message),
            Ok(Ok(_)) => match self.sources.borrow_mut().registry.owner(token) {
                Some(key) => return key.binding = Some(binding),
                None => Cause::Requested,
            },
        };
        self.deregister_running(token);
        self.tell(binding, cause);
    }

    #[inline]
    fn call_in_order(
        &self,
        token: Token,
        binding: &mut dyn Binding,
        readiness: Readiness,
    ) -> io::Result<Next> {
        for op in [Op::Connect, Op::Write, Op::Read] {
            // Each call may end the registration, or change its interest.
            let is_due = |key: &mut Key| key.is_due(op, readiness);
            let mut sources = self.sources.borrow_mut();
            if !sources.registry.owner(token).is_some_and(is_due) {
                continue;
            }
            drop(sources);
            match binding.call(op, token, readiness, self)? {
                Next::Wait => {}
                Next::Again => self.sources.borrow_mut().call_again(token, op),
                Next::Close => return Ok(Next::Close),
            }
        }
        Ok(Next::Wait)
    }

    /// Stops watching for the writability that only the connect needed.
    pub(super) fn finish_connect(&self, token: Token) -> io::Result<()> {
        let registry = &mut self.sources.borrow_mut().registry;
        let key = registry.owner(token).ok_or(io::ErrorKind::NotFound)?;
        key.connecting = false;
        match key.interest {
            interest if interest.is_writable() => Ok(()),
            interest => registry.reregister(token, interest),
        }
    }

    fn deregister_running(&self, token: Token) {
        let mut sources = self.sources.borrow_mut();
        sources.registry.deregister(token);
        sources.publish(self);
    }

    fn tell_departed(&self) -> Step {
        let mut sources = self.sources.borrow_mut();
        let Some((binding, cause)) = sources.departed.pop_front() else {
            return Step::Empty;
        };
        sources.publish(self);
        drop(sources);
        let origin = binding.origin();
        self.tell(binding, cause);
        Step::Ran(origin)
    }

    fn tell(&self, binding: Box<dyn Binding>, cause: Cause) {
        let _ = contain("handler", binding.origin(), || {
            binding.unregistered(cause, self);
        });
    }

    /// Replaces the selector, and returns how many registrations moved.
    pub(super) fn rebuild(&self) -> io::Result<usize> {
        let sources = &mut *self.sources.borrow_mut();
        let _old = sources.registry.rebuild(|key, error| {
            let lost = key.binding.map(|binding| (binding, Cause::NotMoved(error)));
            sources.departed.extend(lost);
        })?;
        let signal = sources.registry.selector().signal();
        self.shared().control.set_signal(Some(signal));
        sources.publish(self);
        Ok(sources.registry.len())
    }

    pub(super) fn close_registrations(&self) {
        let mut sources = self.sources.borrow_mut();
        for token in sources.registry.tokens() {
            sources.end(token, Cause::Shutdown);
        }
        sources.ready.clear();
        sources.again.clear();
        sources.publish(self);
        drop(sources);
        while let Step::Ran(_) = self.tell_departed() {}
    }
}

impl Sources {
    #[inline]
    pub(super) fn waiting(&self) -> usize {
        self.ready.len() + self.again.len() + self.departed.len()
    }

    #[inline]
    pub(super) fn publish(&self, cx: &Context) {
        let depths = &cx.shared().depths;
        depths.ready.set(self.waiting());
        depths.registrations.set(self.registry.len());
    }

    /// Takes a key out of the selector. If its handler is running, `serve` tells it instead.
    pub(super) fn end(&mut self, token: Token, cause: Cause) -> bool {
        let Some(key) = self.registry.deregister(token) else {
            return false;
        };
        let departed = key.binding.map(|binding| (binding, cause));
        self.departed.extend(departed);
        true
    }

    fn call_again(&mut self, token: Token, op: Op) {
        if let Some(key) = self.registry.owner(token) {
            key.readiness.readable |= op == Op::Read;
            key.readiness.writable |= op == Op::Write;
            if !std::mem::replace(&mut key.queued, true) {
                self.again.push_back(token);
            }
        }
    }
}

impl Key {
    /// Takes the handler out for its call, with the readiness that the call uses up.
    #[inline]
    fn take(&mut self) -> Option<(Box<dyn Binding>, Readiness)> {
        let lasting = Readiness {
            read_closed: self.readiness.read_closed,
            write_closed: self.readiness.write_closed,
            ..Readiness::default()
        };
        self.queued = false;
        let readiness = std::mem::replace(&mut self.readiness, lasting);
        Some((self.binding.take()?, readiness))
    }

    #[inline]
    fn is_due(&self, op: Op, ready: Readiness) -> bool {
        let can_write = ready.writable || ready.write_closed || ready.error;
        let can_read = ready.readable || ready.read_closed || ready.error;
        match op {
            Op::Connect => self.connecting && (can_write || can_read),
            Op::Write => can_write && self.interest.is_writable(),
            Op::Read => ready.priority || can_read && self.interest.is_readable(),
        }
    }
}

#[inline]
fn merge(old: Readiness, new: Readiness) -> Readiness {
    Readiness {
        readable: old.readable | new.readable,
        writable: old.writable | new.writable,
        read_closed: old.read_closed | new.read_closed,
        write_closed: old.write_closed | new.write_closed,
        error: old.error | new.error,
        priority: old.priority | new.priority,
    }
}
