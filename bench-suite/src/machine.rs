//! The machine, the build, and who runs on which core.

use std::collections::BTreeMap;
use std::{fmt, fs};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

/// What a reader needs to know to repeat a run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Machine {
    pub processor: String,
    pub cores: usize,
    pub kernel: String,
    pub optimized: bool,
    pub versions: BTreeMap<String, String>,
    /// The `TOKIO_*` variables, which the subjects inherit.
    pub environment: BTreeMap<String, String>,
}

impl Machine {
    pub fn describe(cores: &Cores) -> Result<Self> {
        let cpu_info = fs::read_to_string("/proc/cpuinfo").context("cannot read /proc/cpuinfo")?;
        let model = cpu_info
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let system = rustix::system::uname();
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((
                name.into_string()
                    .ok()
                    .filter(|name| name.starts_with("TOKIO_"))?,
                value.into_string().ok()?,
            ))
        });
        Ok(Self {
            processor: model
                .map_or(std::env::consts::ARCH, |(_, name)| name)
                .to_owned(),
            cores: cores.0.len(),
            kernel: format!("Linux {}", system.release().to_string_lossy()),
            optimized: !cfg!(debug_assertions),
            versions: linked_versions()?,
            environment: variables.collect(),
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}, {} cores, {}",
            self.processor, self.cores, self.kernel
        )?;
        for (name, version) in &self.versions {
            write!(formatter, ", {name} {version}")?;
        }
        for (name, value) in &self.environment {
            write!(formatter, ", {name}={value}")?;
        }
        formatter.write_str(if self.optimized { "" } else { ", DEBUG BUILD" })
    }
}

/// Reads versions from the source paths in this executable's panic messages. A lock file could
/// mislead: `cargo install` ignores it.
fn linked_versions() -> Result<BTreeMap<String, String>> {
    let image = fs::read(std::env::current_exe()?).context("cannot read this executable")?;
    let version_after = |prefix: String| {
        memchr::memmem::find_iter(&image, &prefix).find_map(|start| {
            let rest = image[start + prefix.len()..]
                .iter()
                .map(|&byte| char::from(byte));
            let version: String = rest
                .take_while(|&next| next.is_ascii_digit() || next == '.')
                .collect();
            version.contains('.').then_some(version)
        })
    };
    let mut versions = BTreeMap::from([(
        "tokio-bridge".to_owned(),
        env!("CARGO_PKG_VERSION").to_owned(),
    )]);
    for name in ["tokio", "mio", "hyper", "async-executor", "glommio"] {
        versions
            .extend(version_after(format!("/{name}-")).map(|version| (name.to_owned(), version)));
    }
    versions.extend(
        version_after("rustc version ".to_owned()).map(|version| ("rustc".to_owned(), version)),
    );
    Ok(versions)
}

/// The cores that this process may use.
pub struct Cores(Vec<usize>);

/// The cores of one measurement, the same for each of its subjects.
pub struct Seating<'a> {
    pub server: &'a [usize],
    pub client: &'a [usize],
    pub shared: bool,
}

impl Cores {
    pub fn available() -> Result<Self> {
        let allowed = sched_getaffinity(None).context("cannot read the CPU affinity")?;
        Ok(Self(
            (0..CpuSet::MAX_CPU)
                .filter(|&core| allowed.is_set(core))
                .collect(),
        ))
    }

    /// Gives the server the first cores and the client the last. Where that leaves the client
    /// none, both get them all: pinning it onto one worker's core would slow that worker alone.
    pub fn seat(&self, server_threads: usize) -> Seating<'_> {
        let all = &self.0[..];
        if server_threads < all.len() {
            Seating {
                server: &all[..server_threads],
                client: &all[all.len() - 1..],
                shared: false,
            }
        } else {
            Seating {
                server: all,
                client: all,
                shared: true,
            }
        }
    }
}

/// Confines this thread, and the threads and processes that it starts from now on.
pub fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core));
    sched_setaffinity(None, &set).context("cannot set the CPU affinity")
}

/// Raises the descriptor limit as far as it goes, for this process and its children.
pub fn raise_descriptor_limit() -> Result<usize> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .context("cannot raise the descriptor limit")?;
    Ok(maximum.map_or(usize::MAX, |limit| limit as usize))
}
