//! What a runtime was built with, and the environment variables that supply defaults.

use std::thread::ThreadId;
use std::time::Duration;

use netty_loop::{Config, ConfigError};

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) config: Config,
    pub(crate) batch_writes: bool,
    pub(crate) io_enabled: bool,
    pub(crate) name: Option<String>,
    /// The thread of a `LocalRuntime`.
    pub(crate) local_to: Option<ThreadId>,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self, ConfigError> {
        let mut config = Config::default();
        if let Some(ratio) = Self::variable("TOKIO_BRIDGE_IO_RATIO", str::parse)? {
            config.io_ratio = ratio;
        }
        if let Some(strategy) = Self::variable("TOKIO_BRIDGE_SELECT", str::parse)? {
            config.select_strategy = strategy;
        }
        let count = |text: &str| -> Result<u32, ConfigError> {
            let range = "a whole number from 0 to 4294967295";
            text.parse().map_err(|_| ConfigError::new("", text, range))
        };
        if let Some(threshold) = Self::variable("TOKIO_BRIDGE_REBUILD_THRESHOLD", count)? {
            config.rebuild_threshold = threshold;
        }
        if let Some(millis) = Self::variable("TOKIO_BRIDGE_STALL_MS", count)? {
            config.stall_threshold = Duration::from_millis(millis.into());
        }
        let switch = |text: &str| match text {
            "0" | "1" => Ok(text == "1"),
            _ => Err(ConfigError::new("", text, "0 or 1")),
        };
        let batch_writes = Self::variable("TOKIO_BRIDGE_BATCH_WRITES", switch)?.unwrap_or(false);
        Ok(Self {
            config,
            batch_writes,
            io_enabled: true,
            name: None,
            local_to: None,
        })
    }

    /// Parses the variable `name`, if it is set to anything but white space.
    pub(crate) fn variable<T>(
        name: &'static str,
        parse: impl FnOnce(&str) -> Result<T, ConfigError>,
    ) -> Result<Option<T>, ConfigError> {
        let value = std::env::var_os(name).unwrap_or_default();
        match value.to_string_lossy().trim() {
            "" => Ok(None),
            text => parse(text).map(Some).map_err(|error| error.named(name)),
        }
    }
}
