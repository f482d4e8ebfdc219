//! The tool as users run it, on real cargo. Building what it writes is left to the CI steps.
#![cfg(test)]

mod refusals;
mod sandbox;
mod switching;

use sandbox::Sandbox;

const APP: &str = "[package]\nname = 'app' # ours\nedition = '2021'\n\n[dependencies]\n";

/// A project that depends on tokio and has locked this version of it.
fn locked_to(tokio: &str) -> Sandbox {
    let project = Sandbox::new(&format!("{APP}tokio = '1'\n"));
    project.publish_tokio(tokio).cargo("generate-lockfile");
    project
}

#[track_caller]
fn assert_says(report: &str, words: &str) {
    assert!(report.contains(words), "{words:?} is not in:\n{report}");
}
