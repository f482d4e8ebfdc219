//! loom's primitives in the shape of the native ones. Each driver gets a thread of its own.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

pub(crate) use loom::sync::Mutex;
use loom::sync::{Condvar, MutexGuard, atomic};
pub(crate) use loom::thread::yield_now;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

#[derive(Debug, Default)]
pub(crate) struct ShortLock<T>(Mutex<T>);

impl<T> ShortLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        lock(&self.0)
    }
}

/// loom takes a `SeqCst` load for an `Acquire` one, but it does model the fence.
macro_rules! atomics {
    ($($name:ident: $value:ty),*) => {$(
        #[derive(Debug, Default)]
        pub(crate) struct $name(atomic::$name);

        impl $name {
            pub(crate) fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }

            pub(crate) fn load(&self, order: Ordering) -> $value {
                if order == Ordering::SeqCst {
                    atomic::fence(order);
                }
                self.0.load(order)
            }
        }

        impl std::ops::Deref for $name {
            type Target = atomic::$name;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}
atomics!(AtomicBool: bool, AtomicIsize: isize, AtomicU64: u64, AtomicUsize: usize);

/// loom's threads share one real thread, and so would share its thread-locals.
macro_rules! per_thread {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = const $value:block);+ $(;)?) => {$(
        static $name: $crate::primitives::LocalKey<$type> = {
            loom::thread_local!(static KEY: $type = $value);
            $crate::primitives::LocalKey(&KEY)
        };
    )+};
}
pub(crate) use per_thread;

pub(crate) struct LocalKey<T: 'static>(pub(crate) &'static loom::thread::LocalKey<T>);

impl<T> LocalKey<T> {
    pub(crate) fn with<R>(&self, body: impl FnOnce(&T) -> R) -> R {
        self.0.with(body)
    }
}

impl<T> LocalKey<RefCell<T>> {
    pub(crate) fn with_borrow_mut<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        self.with(|cell| body(&mut cell.borrow_mut()))
    }
}

impl<T> LocalKey<Cell<T>> {
    pub(crate) fn get(&self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    pub(crate) fn take(&self) -> T
    where
        T: Default,
    {
        self.with(Cell::take)
    }

    pub(crate) fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }

    pub(crate) fn set(&self, value: T) {
        self.replace(value);
    }
}

/// A stopped clock, since every run must be repeatable. It is later than any deadline of a model.
pub(crate) fn now() -> Instant {
    static NOW: LazyLock<Instant> = LazyLock::new(|| Instant::now() + Duration::from_secs(86_400));
    *NOW
}

/// loom's default stack is too small for an unoptimised turn.
pub(crate) fn spawn_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    let thread = loom::thread::Builder::new().stack_size(1 << 14);
    thread.spawn(work).unwrap()
}

pub(crate) fn spawn_driver(
    _: &tokio::runtime::Handle,
    driver: impl Future<Output = ()> + Send + 'static,
) {
    spawn_thread(|| block_on(driver));
}

/// A waker that never wakes of its own accord, so a lost wake is a deadlock, which loom reports.
#[derive(Default)]
pub(crate) struct Bell {
    pub(crate) rung: Mutex<bool>,
    heard: Condvar,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *lock(&self.rung) = true;
        self.heard.notify_one();
    }
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let (mut future, bell) = (pin!(future), Arc::<Bell>::default());
    let waker = Waker::from(bell.clone());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let mut rung = lock(&bell.rung);
        while !std::mem::take(&mut *rung) {
            rung = bell.heard.wait(rung).unwrap();
        }
    }
}
