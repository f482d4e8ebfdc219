//! What the tests run a loop on: a scripted selector and clock, so that none of them sleeps.

mod events;
mod world;

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::rc::Rc;
use std::time::Duration;

use crate::{
    Builder, Cause, Context, Handler, Interest, Io, ManualLoop, Next, Readiness, State, Token,
};

pub(crate) use events::logged;
pub(crate) use world::{Call, Reply, World};

pub(crate) const READ: Readiness = Readiness {
    readable: true,
    writable: false,
    read_closed: false,
    write_closed: false,
    error: false,
    priority: false,
};
pub(crate) const READ_AND_WRITE: Readiness = Readiness {
    writable: true,
    ..READ
};

pub(crate) const fn micros(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

pub(crate) const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Runs `work` on a thread that is not the loop's.
pub(crate) fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// A production loop in a scripted world.
pub(crate) struct Rig {
    event_loop: ManualLoop,
    pub(crate) world: World,
    pub(crate) notes: Notes,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(Builder::new())
    }

    pub(crate) fn with(builder: Builder) -> Self {
        events::record();
        let world = World::new();
        let opener = world.clone();
        let builder = builder.clock(world.clone()).selector(move || opener.open());
        Self {
            event_loop: builder.build_manual().unwrap(),
            world,
            notes: Notes::default(),
        }
    }

    pub(crate) fn cx(&self) -> &Context {
        self.event_loop.context().unwrap()
    }

    /// Takes a turn that may wait, and fails if it would have waited for good.
    pub(crate) fn turn(&mut self) -> State {
        let state = self.event_loop.turn(None);
        assert!(!self.world.hung(), "the loop slept with nothing to wake it");
        state
    }

    pub(crate) fn turn_for(&mut self, max_wait: Duration) -> State {
        self.event_loop.turn(Some(max_wait))
    }

    pub(crate) fn turn_now(&mut self) -> State {
        self.turn_for(Duration::ZERO)
    }

    pub(crate) fn run(&mut self) {
        assert!((0..100_000).any(|_| self.turn() == State::Terminated));
    }

    /// Queues a task that leaves a note.
    pub(crate) fn execute_noting(&self, note: &'static str) {
        self.cx().execute(self.notes.task(note)).unwrap();
    }

    /// Registers a source for both directions, whose handler notes its calls under `name`.
    #[track_caller]
    pub(crate) fn watch(
        &self,
        name: impl ToString,
        on_read: impl FnMut(&Io<'_, File>) -> io::Result<Next> + 'static,
    ) -> (RawFd, Token) {
        let (source, both) = (source(), Interest::READABLE | Interest::WRITABLE);
        let fd = source.as_raw_fd();
        let probe = self.notes.probe(name, on_read);
        (fd, self.cx().register(source, both, probe).unwrap())
    }
}

impl Deref for Rig {
    type Target = ManualLoop;

    fn deref(&self) -> &ManualLoop {
        &self.event_loop
    }
}

/// A real descriptor for the scripted selector to pretend to watch.
pub(crate) fn source() -> File {
    File::open("/dev/null").unwrap()
}

/// What the callbacks did, in order.
#[derive(Clone, Default)]
pub(crate) struct Notes(Rc<RefCell<Vec<String>>>);

impl Notes {
    pub(crate) fn add(&self, note: impl ToString) {
        self.0.borrow_mut().push(note.to_string());
    }

    pub(crate) fn take(&self) -> Vec<String> {
        self.0.take()
    }

    pub(crate) fn task(&self, note: &'static str) -> impl FnOnce(&Context) + use<> {
        let notes = self.clone();
        move |_| notes.add(note)
    }

    pub(crate) fn probe<F>(&self, name: impl ToString, on_read: F) -> Probe<F>
    where
        F: FnMut(&Io<'_, File>) -> io::Result<Next>,
    {
        Probe {
            name: name.to_string(),
            notes: self.clone(),
            on_read,
        }
    }
}

pub(crate) struct Probe<F> {
    name: String,
    notes: Notes,
    on_read: F,
}

impl<F: FnMut(&Io<'_, File>) -> io::Result<Next> + 'static> Handler for Probe<F> {
    type Source = File;

    fn writable(&mut self, _: &Io<'_, File>) -> io::Result<Next> {
        self.notes.add(format_args!("{} write", self.name));
        Ok(Next::Wait)
    }

    fn readable(&mut self, io: &Io<'_, File>) -> io::Result<Next> {
        self.notes.add(format_args!("{} read", self.name));
        (self.on_read)(io)
    }

    fn unregistered(self, _: File, cause: Cause, _: &Context) {
        let cause = match cause {
            Cause::Failed(error) => format!("Failed({error})"),
            Cause::NotMoved(error) => format!("NotMoved({error})"),
            other => format!("{other:?}"),
        };
        self.notes.add(format_args!("{} {cause}", self.name));
    }
}

/// Panics when it is dropped.
pub(crate) struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("in a destructor");
    }
}
