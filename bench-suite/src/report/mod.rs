//! Results for readers: the terminal's table, Markdown, HTML and plots.

mod html;
mod plots;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use self::tables::{Table, percent};
use crate::results::Results;

const HOW_TO_READ: &str = "Ratios say how many times better than the better of tokio's flavours (*): the median of \
    the rounds, with the lowest and highest. A tie is within the noise floor, tokio against itself, or its rounds disagree.";

/// The files to write.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Write every sample, with the machine and versions, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a self-contained HTML report with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the tables as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write the headline plot, latency by percentile, as SVG
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

impl Outputs {
    /// Finds a mistyped folder before any time is spent on measuring.
    pub fn check(&self) -> Result<()> {
        for path in [&self.json, &self.html, &self.markdown, &self.svg]
            .into_iter()
            .flatten()
        {
            let folder = std::path::absolute(path)?.with_file_name("");
            ensure!(
                folder.is_dir() && !path.is_dir(),
                "cannot write {}: name a file in a folder that exists",
                path.display()
            );
        }
        Ok(())
    }

    /// Writes the files that were asked for. Each is replaced whole, so Ctrl-C cannot tear one.
    pub fn write(&self, results: &Results) -> Result<()> {
        replace(self.json.as_deref(), || Ok(serde_json::to_string(results)?))?;
        replace(self.html.as_deref(), || html::page(results))?;
        replace(self.markdown.as_deref(), || Ok(markdown(results)))?;
        replace(self.svg.as_deref(), || plots::headline(results))
    }
}

/// The table and its notes, for a terminal.
pub fn text(results: &Results) -> String {
    let mut lines = vec![tables::details(&results.rows).text()];
    lines.extend(legend(results));
    lines.extend([HOW_TO_READ.to_owned(), tables::tally(&results.rows)]);
    lines.extend(methods(results));
    lines.join("\n")
}

fn markdown(results: &Results) -> String {
    let list = |lines: Vec<String>| {
        lines
            .iter()
            .map(|line| format!("- {}\n", tables::escape_markdown(line)))
            .collect::<String>()
    };
    let problems = results.rows.iter().flat_map(|row| row.problems());
    format!(
        "## Summary\n\n{}\n\n{} {}\n\n{}\n## Every subject\n\n{}\n\n{}",
        tables::summary(&results.rows).markdown(),
        tables::escape_markdown(HOW_TO_READ),
        tables::tally(&results.rows),
        list(methods(results).into_iter().chain(problems).collect()),
        tables::details(&results.rows).markdown(),
        list(legend(results)),
    )
}

/// What each workload does.
fn legend(results: &Results) -> Vec<String> {
    let mut lines: Vec<_> = results
        .rows
        .iter()
        .map(|row| format!("{} N: {}.", row.workload, row.about))
        .collect();
    lines.dedup();
    lines
}

/// The machine and timing of each run, and the rows that other programs disturbed.
fn methods(results: &Results) -> Vec<String> {
    let describe = |run: &crate::results::Run| {
        let (rounds, duration, warm_up) = (run.rounds, run.duration_seconds, run.warm_up_seconds);
        let tail = run
            .tail_seconds
            .map(|tail| format!(" ({tail} s for a p99)"))
            .unwrap_or_default();
        format!(
            "{rounds} × {duration} s{tail} after {warm_up} s of warm-up, on {}. \
             The machine itself stalled for {:.1}% of the time.",
            run.machine,
            run.stalled_share * 100.0
        )
    };
    let mut lines: Vec<_> = results.runs.iter().map(describe).collect();
    lines.dedup();
    let disturbed = results.rows.iter().filter(|row| row.is_disturbed());
    let disturbed: Vec<_> = disturbed
        .map(|row| format!("{} ({:.0}%)", row.title(), row.foreign_cpu * 100.0))
        .collect();
    if !disturbed.is_empty() {
        lines.push(format!(
            "DISTURBED, with the share of a core that other programs took: {}.",
            disturbed.join(", ")
        ));
    }
    lines
}

fn replace(path: Option<&Path>, render: impl FnOnce() -> Result<String>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let write = || -> Result<()> {
        let content = render()?;
        // Renaming would put a plain file in the place of a link or a device such as /dev/stdout.
        if path
            .symlink_metadata()
            .is_ok_and(|existing| !existing.is_file())
        {
            return Ok(fs::write(path, content)?);
        }
        let mut draft = path.as_os_str().to_owned();
        draft.push(".partial");
        fs::write(&draft, content)?;
        Ok(fs::rename(&draft, path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
