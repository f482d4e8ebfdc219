//! The settings of one loop, and their ranges.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

/// The settings of one loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The share of time that I/O gets when tasks want the loop too. The default is 50.
    pub io_ratio: IoRatio,
    /// How each turn looks for I/O.
    pub select_strategy: SelectStrategy,
    /// How many early returns in a row rebuild the selector. The default is 512; below 3, never.
    pub rebuild_threshold: u32,
    /// A task or handler that holds the loop this long is named in a warning. The default is 50 ms.
    pub stall_threshold: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            io_ratio: IoRatio(50),
            select_strategy: SelectStrategy::Default,
            rebuild_threshold: 512,
            stall_threshold: Duration::from_millis(50),
        }
    }
}

/// The percentage of a busy loop's time that goes to I/O, from 1 to 100.
///
/// At 100 the task phase has no time limit: it runs every task that was queued when it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IoRatio(pub(crate) u8);

impl IoRatio {
    const RANGE: &str = "a whole number from 1 to 100";

    /// Checks that `percent` is from 1 to 100.
    pub fn new(percent: u8) -> Result<Self, ConfigError> {
        match percent {
            1..=100 => Ok(Self(percent)),
            _ => Err(ConfigError::new("io_ratio", percent, Self::RANGE)),
        }
    }

    /// The percentage.
    pub fn get(self) -> u8 {
        self.0
    }
}

impl FromStr for IoRatio {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let percent = text.parse();
        Self::new(percent.map_err(|_| ConfigError::new("io_ratio", text, Self::RANGE))?)
    }
}

/// What a turn does about I/O before it runs anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectAction {
    /// Poll the selector without blocking.
    Poll,
    /// Block until there is I/O, a task or a due timer.
    Select,
    /// Start the turn again.
    Continue,
    /// Spin on non-blocking polls while work keeps arriving at short intervals; otherwise block.
    BusyWait,
}

/// Chooses the [`SelectAction`] of each turn.
#[derive(Clone, Default)]
pub enum SelectStrategy {
    /// Poll if there are tasks, and otherwise block.
    #[default]
    Default,
    /// Poll if there are tasks, and otherwise busy-wait. An idle loop still uses no CPU.
    Busy,
    /// Ask this function, which is told whether there are tasks.
    Custom(Arc<dyn Fn(bool) -> SelectAction + Send + Sync>),
}

impl SelectStrategy {
    pub(crate) fn choose(&self, has_tasks: bool) -> SelectAction {
        match self {
            Self::Custom(choose) => choose(has_tasks),
            _ if has_tasks => SelectAction::Poll,
            Self::Default => SelectAction::Select,
            Self::Busy => SelectAction::BusyWait,
        }
    }
}

impl FromStr for SelectStrategy {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        match text {
            "default" => Ok(Self::Default),
            "busy" => Ok(Self::Busy),
            _ => Err(ConfigError::new(
                "select_strategy",
                text,
                "`default` or `busy`",
            )),
        }
    }
}

impl fmt::Debug for SelectStrategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Default => "Default",
            Self::Busy => "Busy",
            Self::Custom(_) => "Custom",
        })
    }
}

/// A setting with a value outside its range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    setting: &'static str,
    value: String,
    range: &'static str,
}

impl ConfigError {
    /// Says that `setting` was given `value`, and must be `range`.
    pub fn new(setting: &'static str, value: impl fmt::Display, range: &'static str) -> Self {
        let value = value.to_string();
        Self {
            setting,
            value,
            range,
        }
    }

    /// The same complaint under the name that the user typed, such as an environment variable's.
    #[must_use]
    pub fn named(self, setting: &'static str) -> Self {
        Self { setting, ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} must be {}, not {:?}",
            self.setting, self.range, self.value
        )
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for std::io::Error {
    fn from(error: ConfigError) -> Self {
        Self::new(std::io::ErrorKind::InvalidInput, error)
    }
}
