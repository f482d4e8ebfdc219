//! A user's workspace: asking cargo about it, and changing it all or not at all.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use cargo_metadata::{MetadataCommand, Package};
use signal_hook::consts::TERM_SIGNALS;

use crate::folder::{self, Files};

/// A workspace, or a package that is in none.
pub struct Project {
    /// The root Cargo.toml, the only one whose patches count.
    pub manifest: PathBuf,
    pub lock: PathBuf,
    pub folder: PathBuf,
}

/// Everything in a project that the tool may change.
pub struct State {
    pub manifest: String,
    pub lock: Option<Vec<u8>>,
    pub files: Files,
}

impl Project {
    /// Finds the workspace of a manifest, or of the current folder.
    pub fn locate(manifest: Option<&Path>) -> Result<Self> {
        let root = cargo(
            "locate-project --workspace --message-format plain",
            manifest,
        )?;
        let manifest = PathBuf::from(root.trim_end_matches(['\r', '\n']));
        Ok(Self {
            lock: manifest.with_file_name("Cargo.lock"),
            folder: manifest.with_file_name(folder::NAME),
            manifest,
        })
    }

    /// Brings the lock file up to date as a build would, and lists what any feature can build.
    pub fn resolve(&self) -> Result<Vec<Package>> {
        // Naming the platform saves downloading the packages of all the others.
        let version = cargo("-vV", None)?;
        let host = version.lines().find_map(|line| line.strip_prefix("host: "));
        let host = host.context("`cargo -vV` names no host")?;
        let command =
            format!("metadata --format-version 1 --all-features --filter-platform {host}");
        Ok(MetadataCommand::parse(cargo(&command, Some(&self.manifest))?)?.packages)
    }

    /// Takes the newest allowed version of a package given as `name@version`. Unless `recursive`,
    /// cargo settles for a version that suits what else is locked.
    pub fn update(&self, package: &str, recursive: bool) -> Result<()> {
        let flag = if recursive { " --recursive" } else { "" };
        let command = format!("update {package}{flag}");
        cargo(&command, Some(&self.manifest)).map(drop)
    }

    pub fn read(&self) -> Result<State> {
        Ok(State {
            manifest: std::fs::read_to_string(&self.manifest)
                .with_context(|| format!("cannot read {}", self.manifest.display()))?,
            lock: folder::read_file(&self.lock)?,
            files: folder::read_ours(&self.folder)?,
        })
    }

    pub fn write(&self, state: &State) -> Result<()> {
        folder::set_file(&self.manifest, Some(state.manifest.as_bytes()))?;
        folder::set_file(&self.lock, state.lock.as_deref())?;
        folder::replace(
            &self.folder,
            &folder::read_ours(&self.folder)?,
            &state.files,
        )
    }

    /// Runs `change`, and puts the project back as it was if that fails or is interrupted.
    pub fn transaction<T>(&self, change: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in TERM_SIGNALS {
            signal_hook::flag::register(*signal, Arc::clone(&interrupted))?;
        }
        let before = self.read()?;
        let outcome = change(&before);
        let error = match outcome {
            _ if interrupted.load(Ordering::Relaxed) => anyhow!("interrupted"),
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        match self.write(&before) {
            Ok(()) => Err(error),
            Err(also) => Err(anyhow!(
                "{error:#}\nRestoring the project failed too: {also:#}"
            )),
        }
    }
}

/// Runs cargo from the user's folder, so that their configuration applies, and returns its output.
fn cargo(words: &str, manifest: Option<&Path>) -> Result<String> {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(words.split(' ')).stdin(Stdio::null());
    if let Some(manifest) = manifest {
        command.args([OsStr::new("--manifest-path"), manifest.as_os_str()]);
    }
    let output = command.output().context("cannot run cargo")?;
    ensure!(
        output.status.success(),
        "`cargo {}` failed:\n{}",
        words.split(' ').next().unwrap_or_default(),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(String::from_utf8(output.stdout)?)
}
