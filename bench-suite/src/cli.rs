//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand};

use crate::plan::Timing;
use crate::report::Outputs;
use crate::subject::Subject;

/// Compares tokio-bridge with stock tokio. With no arguments, prints the one-minute table.
#[derive(Parser, Debug)]
#[command(version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Action>,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(Subcommand, Debug)]
pub enum Action {
    /// Measure workloads (the default command)
    Run(RunOptions),
    /// List the workloads, with their groups, sizes and subjects
    List,
    /// Print and write reports from JSON results, merging several files
    Report {
        /// Files that --json wrote
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Keep only these workloads, by name or pattern
        #[arg(short, long, value_delimiter = ',')]
        workloads: Vec<String>,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Build an axum and a tonic service, switched and not, and measure both (needs a checkout)
    Services {
        /// The checkout, or any folder in it
        #[arg(long, default_value = ".")]
        checkout: PathBuf,
        /// Build the services and stop
        #[arg(long, conflicts_with = "no_build")]
        build_only: bool,
        /// Measure the services as they were last built
        #[arg(long)]
        no_build: bool,
        #[command(flatten)]
        run: RunOptions,
    },
    /// Measure the HTTP servers with this suite's client, wrk and h2load, side by side
    CrossCheck {
        /// Whole seconds that each client runs for
        #[arg(short, long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=3600))]
        duration: u64,
        /// Samples of each client on each server
        #[arg(short, long, default_value_t = 3, value_parser = count())]
        rounds: usize,
    },
    /// Run one workload on one subject in this process, as for a profiler; a server prints its port
    Serve {
        #[command(flatten)]
        one: OneCase,
        /// The runtime to run it on
        #[arg(short, long, default_value = "bridge-multi")]
        subject: Subject,
        /// Answer the runner on standard input, and exit when that closes
        #[arg(long, hide = true)]
        supervised: bool,
    },
    /// Put a workload's load on a server that `serve` started
    Load {
        #[command(flatten)]
        one: OneCase,
        /// The loopback port that `serve` printed
        #[arg(short, long)]
        port: u16,
    },
}

#[derive(Args, Debug)]
pub struct RunOptions {
    /// Names, groups or patterns such as 'busy-*', or 'all' [default: the one-minute table]
    #[arg(short, long, value_delimiter = ',')]
    pub workloads: Vec<String>,
    /// Subjects; each runs the workloads that apply to it [default: all]
    #[arg(short, long, value_delimiter = ',')]
    pub subjects: Vec<Subject>,
    /// Numbers, or 'small' and 'large' for each workload's own [default: all of its own]
    #[arg(short = 'n', long, value_delimiter = ',', value_parser = size)]
    pub sizes: Vec<Size>,
    /// Samples of each subject; ratios are paired within a round
    #[arg(short, long, default_value_t = 5, value_parser = count())]
    pub rounds: usize,
    #[command(flatten)]
    pub timing: TimingOptions,
    /// Run each measured process under this command, split at spaces, such as 'strace -cf'
    #[arg(long, value_name = "COMMAND")]
    pub wrap: Option<String>,
    #[command(flatten)]
    pub outputs: Outputs,
}

#[derive(Args, Debug)]
pub struct OneCase {
    /// A name from `list`
    pub workload: String,
    /// The workload's N
    pub size: usize,
    #[command(flatten)]
    pub timing: TimingOptions,
}

#[derive(Args, Clone, Copy, Debug)]
pub struct TimingOptions {
    /// Seconds that each sample measures for [default: 1 for a p99, and otherwise 0.2]
    #[arg(short, long, value_parser = |text: &str| seconds(text, 0.001))]
    duration: Option<Duration>,
    /// Seconds of load before each sample
    #[arg(long, default_value = "0.05", value_parser = |text: &str| seconds(text, 0.0))]
    warm_up: Duration,
}

impl TimingOptions {
    /// How long a p99 is measured for. In a shorter sample, one stall of the machine is the top 1%.
    pub fn tail_duration(self) -> Duration {
        self.duration.unwrap_or(Duration::from_secs(1))
    }
}

impl From<TimingOptions> for Timing {
    fn from(options: TimingOptions) -> Self {
        Self {
            warm_up: options.warm_up,
            duration: options.duration.unwrap_or(Duration::from_millis(200)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Small,
    Large,
    Exactly(usize),
}

fn size(text: &str) -> Result<Size, &'static str> {
    match text {
        "small" => Ok(Size::Small),
        "large" => Ok(Size::Large),
        _ => text
            .parse()
            .map(Size::Exactly)
            .map_err(|_| "expected a whole number, 'small' or 'large'"),
    }
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1000)
}

fn seconds(text: &str, least: f64) -> Result<Duration, String> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (least..=3600.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("expected seconds, from {least} to 3600"))
}
