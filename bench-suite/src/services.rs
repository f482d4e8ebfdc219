//! Builds the programs in `services/` twice, switched and not, and measures both builds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::cli::RunOptions;
use crate::plan::{Job, Server};
use crate::runner::Case;
use crate::subject::Subject;
use crate::{catalog, session};

const PROGRAMS: [&str; 2] = ["axum", "tonic"];
/// The files that make up the services, relative to this package.
const SOURCES: [&str; 7] = [
    "services/Cargo.toml",
    "services/build.rs",
    "services/src/lib.rs",
    "services/src/bin/axum.rs",
    "services/src/bin/tonic.rs",
    "src/listen.rs",
    "src/probe.rs",
];

pub struct Services {
    checkout: PathBuf,
    /// Where the two copies are made and built.
    folder: PathBuf,
}

impl Services {
    /// Finds the checkout that holds `folder`.
    pub fn locate(folder: &Path) -> Result<Self> {
        let folder = folder
            .canonicalize()
            .with_context(|| format!("cannot open {}", folder.display()))?;
        let checkout = folder
            .ancestors()
            .find(|root| root.join("bench-suite").join(SOURCES[0]).is_file());
        let checkout = checkout.context("this command builds from a checkout of tokio-bridge: run it in one, or pass --checkout")?;
        Ok(Self {
            checkout: checkout.to_owned(),
            folder: checkout.join("target/services"),
        })
    }

    pub fn build(&self) -> Result<()> {
        let (plain, switched) = (self.copy(false)?, self.copy(true)?);
        self.compile(&plain, false)?;
        if !switched.join("Cargo.lock").exists() {
            // Both builds get the same version of every library.
            fs::copy(plain.join("Cargo.lock"), switched.join("Cargo.lock"))?;
        }
        let mut switch = cargo(&switched);
        switch.args([
            "run",
            "--quiet",
            "--package",
            "cargo-tokio-bridge",
            "--manifest-path",
        ]);
        succeed(
            switch
                .arg(self.checkout.join("Cargo.toml"))
                .args(["--", "tokio-bridge", "on"]),
        )?;
        self.compile(&switched, true)
    }

    pub fn measure(&self, cases: &[Case], options: &RunOptions) -> Result<()> {
        for name in PROGRAMS {
            ensure!(
                self.is_on_the_bridge(name, true)?,
                "the switched {name} service does not run on the bridge"
            );
            ensure!(
                !self.is_on_the_bridge(name, false)?,
                "the plain {name} service does not run on stock tokio"
            );
        }
        session::measure(cases, options, &|case, subject| self.launch(case, subject))
    }

    fn launch(&self, case: &Case, subject: Subject) -> Result<Command> {
        let Job::Serve(Server::Service(name), _) = case.plan.job else {
            bail!("{} is no service", case.workload.name)
        };
        let mut command = Command::new(self.program(name, subject.is_bridge()));
        command.arg(if subject.is_current_thread() {
            "current"
        } else {
            "multi"
        });
        command.arg(case.plan.busy.map_or(0, |busy| busy.tasks).to_string());
        Ok(command)
    }

    /// Only the bridge reads this variable, and it refuses the value.
    fn is_on_the_bridge(&self, name: &str, switched: bool) -> Result<bool> {
        const VARIABLE: &str = "TOKIO_BRIDGE_IO_RATIO";
        let program = self.program(name, switched);
        let output = Command::new(&program)
            .args(["multi", "0"])
            .env(VARIABLE, "0")
            .stdin(Stdio::null())
            .output();
        let output = output
            .with_context(|| format!("cannot start {}: build it first", program.display()))?;
        Ok(String::from_utf8_lossy(&output.stderr).contains(VARIABLE))
    }

    fn side(&self, switched: bool) -> PathBuf {
        self.folder
            .join(if switched { "switched" } else { "plain" })
    }

    fn program(&self, name: &str, switched: bool) -> PathBuf {
        self.side(switched).join(name)
    }

    /// Copies the sources that changed since the last copy, and returns the package's folder.
    fn copy(&self, switched: bool) -> Result<PathBuf> {
        for source in SOURCES {
            let (from, to) = (
                self.checkout.join("bench-suite").join(source),
                self.side(switched).join(source),
            );
            let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
            if changed(&to) <= changed(&from) {
                fs::create_dir_all(to.with_file_name(""))?;
                fs::copy(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
            }
        }
        Ok(self.side(switched).join("services"))
    }

    /// The two sides share a target folder, so libraries that do not use tokio are built once.
    fn compile(&self, package: &Path, switched: bool) -> Result<()> {
        let target = self.folder.join("target");
        succeed(
            cargo(package)
                .args(["build", "--release", "--target-dir"])
                .arg(&target),
        )?;
        for name in PROGRAMS {
            fs::copy(
                target.join("release").join(name),
                self.program(name, switched),
            )?;
        }
        Ok(())
    }
}

/// The services' workloads that the options pick.
pub fn workloads(options: &RunOptions) -> Result<Vec<catalog::Workload>> {
    let all = ["all".to_owned()];
    catalog::matching(
        catalog::services(),
        if options.workloads.is_empty() {
            &all
        } else {
            &options.workloads
        },
    )
}

fn cargo(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(folder).stdout(std::io::stderr());
    command
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().context("cannot start cargo")?;
    ensure!(status.success(), "cargo failed ({status}): {command:?}");
    Ok(())
}
