//! A selector of any type, so that no callback's signature names one.

use std::io;
use std::os::fd::RawFd;
use std::task::Waker;

use mio::Interest;

use crate::engine::{Polled, Readiness, Selector, Wait};

pub(super) struct AnySelector(Box<dyn Erased>);

impl AnySelector {
    pub(super) fn new(selector: impl Selector + Send + 'static) -> Self {
        Self(Box::new(selector))
    }
}

enum Change {
    Add(usize, Interest),
    Modify(usize, Interest),
    Remove,
}

trait Erased: Send {
    fn open_another(&self) -> io::Result<AnySelector>;
    fn change(&mut self, fd: RawFd, change: Change) -> io::Result<()>;
    fn collect(&mut self, wait: Wait, to: &mut dyn FnMut(usize, Readiness)) -> io::Result<Polled>;
    fn waker(&self) -> Waker;
}

impl<S: Selector + Send + 'static> Erased for S {
    fn open_another(&self) -> io::Result<AnySelector> {
        self.reopen().map(AnySelector::new)
    }

    fn change(&mut self, fd: RawFd, change: Change) -> io::Result<()> {
        match change {
            Change::Add(token, interest) => self.register(fd, token, interest),
            Change::Modify(token, interest) => self.reregister(fd, token, interest),
            Change::Remove => self.deregister(fd),
        }
    }

    fn collect(&mut self, wait: Wait, to: &mut dyn FnMut(usize, Readiness)) -> io::Result<Polled> {
        self.poll(wait, to)
    }

    fn waker(&self) -> Waker {
        self.signal()
    }
}

impl Selector for AnySelector {
    fn reopen(&self) -> io::Result<Self> {
        self.0.open_another()
    }

    fn register(&mut self, fd: RawFd, token: usize, interest: Interest) -> io::Result<()> {
        self.0.change(fd, Change::Add(token, interest))
    }

    fn reregister(&mut self, fd: RawFd, token: usize, interest: Interest) -> io::Result<()> {
        self.0.change(fd, Change::Modify(token, interest))
    }

    fn deregister(&mut self, fd: RawFd) -> io::Result<()> {
        self.0.change(fd, Change::Remove)
    }

    fn poll(&mut self, wait: Wait, mut to: impl FnMut(usize, Readiness)) -> io::Result<Polled> {
        self.0.collect(wait, &mut to)
    }

    fn signal(&self) -> Waker {
        self.0.waker()
    }
}
