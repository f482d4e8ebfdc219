//! `cargo tokio-bridge`: moves every crate of a build from tokio to tokio-bridge, and back.
//!
//! Cargo's `[patch]` can replace tokio only with a package named `tokio`, which then cannot
//! depend on the registry's. So the switch writes a folder with a *stand-in*, the bridge's source
//! under tokio's name, version and features, and beneath it a renamed copy of the locked tokio.

mod bundled;
mod commands;
mod folder;
mod lockfile;
mod manifest;
mod project;
mod stand_in;
mod versions;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::project::Project;

#[derive(Parser)]
#[command(bin_name = "cargo")]
enum Cargo {
    /// Moves every crate of a build from tokio to tokio-bridge, and back
    #[command(version)]
    TokioBridge {
        #[command(subcommand)]
        action: Action,
        /// The Cargo.toml of the project, or of any of its members
        #[arg(long, global = true, value_name = "PATH")]
        manifest_path: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
enum Action {
    /// Switches the build to the bridge, or refreshes the folder of one that is switched
    On {
        /// First take the newest tokio that the project allows
        #[arg(long)]
        update_tokio: bool,
    },
    /// Switches the build back to the same version of stock tokio
    Off,
    /// Says which runtime the build will use; fails if a switch is not in effect as written
    Status,
}

fn main() -> ExitCode {
    let Cargo::TokioBridge {
        action,
        manifest_path,
    } = Cargo::parse();
    let report = Project::locate(manifest_path.as_deref()).and_then(|project| match action {
        Action::On { update_tokio } => commands::on(&project, update_tokio),
        Action::Off => commands::off(&project),
        Action::Status => commands::status(&project),
    });
    match report {
        Ok(lines) => {
            // The work is done, whether or not anyone still reads the report.
            let _ = writeln!(io::stdout(), "{}", lines.join("\n"));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
