//! Configuring a runtime.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;
use std::{fmt, io};

use netty_loop::{ConfigError, IoRatio, SelectStrategy};

use super::local::{LocalOptions, LocalRuntime};
use super::owned::Runtime;
use crate::context;
use crate::scheduler::Settings;

/// Builds a [`Runtime`], with tokio's settings and those of the loops.
///
/// A loop setting that is not given here comes from its environment variable, if that is set.
///
/// ```
/// let runtime = tokio_bridge::runtime::Builder::new_multi_thread()
///     .worker_threads(2)
///     .io_ratio(70)
///     .enable_all()
///     .build()?;
/// assert_eq!(runtime.handle().io_ratio(), 70);
/// # std::io::Result::Ok(())
/// ```
pub struct Builder {
    real: tokio::runtime::Builder,
    multi_thread: bool,
    worker_threads: Option<usize>,
    on_thread_start: Option<Arc<dyn Fn() + Send + Sync>>,
    name: Option<String>,
    io_enabled: bool,
    time_enabled: bool,
    #[cfg(feature = "test-util")]
    start_paused: bool,
    io_ratio: Option<u8>,
    select_strategy: Option<SelectStrategy>,
    rebuild_threshold: Option<u32>,
    stall_threshold: Option<Duration>,
    batch_writes: Option<bool>,
}

/// Settings that mean the same to the real runtime beneath the loops.
macro_rules! passed_to_real {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty)?);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self $(, $argument: $type)?) -> &mut Self {
            self.real.$name($($argument)?);
            self
        }
    )*};
}

/// The same, for settings that take a callback. A type parameter lets callers name its type.
macro_rules! hooks_passed_to_real {
    ($($(#[$doc:meta])* $name:ident $(-> $output:ty)?;)*) => {$(
        $(#[$doc])*
        pub fn $name<F: Fn() $(-> $output)? + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
            self.real.$name(f);
            self
        }
    )*};
}

impl Builder {
    /// A runtime with one loop, which runs on the thread that calls `block_on`.
    pub fn new_current_thread() -> Self {
        Self::new(tokio::runtime::Builder::new_current_thread(), false)
    }

    /// A runtime with one loop for each worker thread.
    pub fn new_multi_thread() -> Self {
        Self::new(tokio::runtime::Builder::new_multi_thread(), true)
    }

    fn new(real: tokio::runtime::Builder, multi_thread: bool) -> Self {
        Self {
            real,
            multi_thread,
            worker_threads: None,
            on_thread_start: None,
            name: None,
            io_enabled: false,
            time_enabled: false,
            #[cfg(feature = "test-util")]
            start_paused: false,
            io_ratio: None,
            select_strategy: None,
            rebuild_threshold: None,
            stall_threshold: None,
            batch_writes: None,
        }
    }

    /// The percentage of a busy loop's time that goes to I/O: 1 to 100, and 50 by default.
    /// The variable is `TOKIO_BRIDGE_IO_RATIO`.
    pub fn io_ratio(&mut self, percent: u8) -> &mut Self {
        self.io_ratio = Some(percent);
        self
    }

    /// How each turn looks for I/O. The variable is `TOKIO_BRIDGE_SELECT`: `default` or `busy`.
    pub fn select_strategy(&mut self, strategy: SelectStrategy) -> &mut Self {
        self.select_strategy = Some(strategy);
        self
    }

    /// How many early returns in a row rebuild a selector: 512 by default, and never if below 3.
    /// The variable is `TOKIO_BRIDGE_REBUILD_THRESHOLD`.
    pub fn rebuild_threshold(&mut self, early_returns: u32) -> &mut Self {
        self.rebuild_threshold = Some(early_returns);
        self
    }

    /// How long one poll may hold its loop before a warning names the task: 50 ms by default.
    /// The variable is `TOKIO_BRIDGE_STALL_MS`.
    pub fn stall_threshold(&mut self, threshold: Duration) -> &mut Self {
        self.stall_threshold = Some(threshold);
        self
    }

    /// Whether the many small TCP writes of one poll leave together when it ends.
    ///
    /// Off by default, because a process that exits in the middle of a poll can lose bytes that
    /// are being held. The variable is `TOKIO_BRIDGE_BATCH_WRITES`: `0` or `1`.
    pub fn batch_writes(&mut self, enabled: bool) -> &mut Self {
        self.batch_writes = Some(enabled);
        self
    }

    /// Allows sockets and timers.
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io().enable_time()
    }

    /// Allows sockets.
    pub fn enable_io(&mut self) -> &mut Self {
        self.io_enabled = true;
        self.real.enable_io();
        self
    }

    /// Allows timers.
    pub fn enable_time(&mut self) -> &mut Self {
        self.time_enabled = true;
        // Precise timers are descriptors, which the loops wait for through real tokio.
        self.real.enable_time().enable_io();
        self
    }

    /// How many workers, and so loops, a multi-thread runtime has. Panics on 0.
    ///
    /// The default is `TOKIO_WORKER_THREADS`, or else the number of cores that the process may use.
    #[track_caller]
    pub fn worker_threads(&mut self, val: usize) -> &mut Self {
        self.real.worker_threads(val);
        self.worker_threads = Some(val);
        self
    }

    /// Names the runtime, for [`Handle::name`](super::Handle::name). Panics if the name is blank.
    #[track_caller]
    pub fn name(&mut self, val: impl Into<String>) -> &mut Self {
        let name = val.into();
        assert!(!name.trim().is_empty(), "runtime name shouldn't be empty");
        self.name = Some(name);
        self
    }

    /// Runs `f` first on each worker and blocking thread.
    pub fn on_thread_start<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.on_thread_start = Some(Arc::new(f));
        self
    }

    /// Starts with the clock [paused](crate::time::pause). Only for a current-thread runtime.
    #[cfg(feature = "test-util")]
    pub fn start_paused(&mut self, start_paused: bool) -> &mut Self {
        self.real.start_paused(start_paused);
        self.start_paused = start_paused;
        self
    }

    /// Has no meaning here, where time bounds the I/O phase: see [`io_ratio`](Self::io_ratio).
    /// Panics on 0.
    #[track_caller]
    pub fn max_io_events_per_busy_tick(&mut self, capacity: usize) -> &mut Self {
        assert!(capacity > 0, "max_io_events_per_busy_tick must be non-zero");
        self
    }

    passed_to_real! {
        /// The most threads that the blocking pool may have. Panics on 0.
        max_blocking_threads(val: usize);
        /// Names the worker and blocking threads.
        thread_name(val: impl Into<String>);
        /// The stack size of the worker and blocking threads, in bytes.
        thread_stack_size(val: usize);
        /// How long an idle blocking thread lives.
        thread_keep_alive(duration: Duration);
        /// Applies to tasks on real tokio only: a loop takes in other threads' work at every turn.
        global_queue_interval(val: u32);
        /// Applies to tasks on real tokio only: see [`io_ratio`](Self::io_ratio) for the loops.
        event_interval(val: u32);
        /// Applies to sockets on real tokio only: a loop takes up to 1,024 events at a time.
        max_io_events_per_tick(capacity: usize);
    }

    hooks_passed_to_real! {
        /// Names each worker and blocking thread by calling `f`.
        thread_name_fn -> String;
        /// Runs `f` last on each worker and blocking thread.
        on_thread_stop;
        /// Runs `f` when a worker is about to sleep.
        on_thread_park;
        /// Runs `f` when a worker wakes.
        on_thread_unpark;
    }

    /// Builds the runtime. A setting out of range is an error that names it and its range.
    pub fn build(&mut self) -> io::Result<Runtime> {
        self.build_for(None)
    }

    /// Builds a runtime that stays on this thread.
    ///
    /// # Panics
    ///
    /// If this builder is for a multi-thread runtime.
    pub fn build_local(&mut self, options: LocalOptions) -> io::Result<LocalRuntime> {
        assert!(
            !self.multi_thread,
            "multi_thread is not supported for LocalRuntime"
        );
        let runtime = self.build_for(Some(thread::current().id()))?;
        Ok(LocalRuntime::pin_to_this_thread(runtime, options))
    }

    fn build_for(&mut self, local_to: Option<ThreadId>) -> io::Result<Runtime> {
        let settings = self.settings(local_to)?;
        if self.multi_thread && self.worker_threads.is_none() {
            self.real.worker_threads(default_workers()?.get());
        }
        // Workers start before `build` returns, and their hooks may already ask for the runtime.
        // Whoever comes first makes the loops, and the hook keeps them until the runtime has them.
        let (for_hook, user_hook) = (settings.clone(), self.on_thread_start.clone());
        let early = Arc::new(std::sync::OnceLock::new());
        let kept_by_build = Arc::downgrade(&early);
        self.real.on_thread_start(move || {
            if let Some(early) = kept_by_build.upgrade() {
                early.get_or_init(|| {
                    context::attach(&tokio::runtime::Handle::current(), || Ok(for_hook.clone()))
                });
            }
            user_hook.iter().for_each(|hook| hook());
        });
        let runtime = Runtime::start(self.real.build()?, settings)?;
        if self.io_enabled || self.time_enabled {
            runtime.handle().0.open_selectors()?;
        }
        #[cfg(feature = "test-util")]
        if self.start_paused {
            runtime.handle().0.set_paused(true);
        }
        Ok(runtime)
    }

    fn settings(&self, local_to: Option<ThreadId>) -> Result<Settings, ConfigError> {
        let Settings {
            mut config,
            batch_writes,
            ..
        } = Settings::from_env()?;
        config.io_ratio = self.io_ratio.map_or(Ok(config.io_ratio), IoRatio::new)?;
        config.select_strategy = self
            .select_strategy
            .clone()
            .unwrap_or(config.select_strategy);
        config.rebuild_threshold = self.rebuild_threshold.unwrap_or(config.rebuild_threshold);
        config.stall_threshold = self.stall_threshold.unwrap_or(config.stall_threshold);
        let batch_writes = self.batch_writes.unwrap_or(batch_writes);
        Ok(Settings {
            config,
            batch_writes,
            io_enabled: self.io_enabled,
            name: self.name.clone(),
            local_to,
        })
    }
}

fn default_workers() -> Result<NonZeroUsize, ConfigError> {
    let parse = |text: &str| {
        text.parse()
            .map_err(|_| ConfigError::new("", text, "a whole number above 0"))
    };
    let cores = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    Ok(Settings::variable("TOKIO_WORKER_THREADS", parse)?.unwrap_or_else(cores))
}

impl Runtime {
    /// A multi-thread runtime with sockets, timers and the default settings.
    pub fn new() -> io::Result<Self> {
        Builder::new_multi_thread().enable_all().build()
    }
}

impl LocalRuntime {
    /// A local runtime with sockets, timers and the default settings.
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread()
            .enable_all()
            .build_local(LocalOptions::default())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.real.fmt(f)
    }
}
