//! One run of the suite: picks the cases, measures them, and reports.

use std::io::{IsTerminal, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::catalog::{self, Workload};
use crate::cli::{RunOptions, Size};
use crate::machine::{self, Cores, Machine};
use crate::plan::Timing;
use crate::report;
use crate::results::{Metric, Results, Run};
use crate::runner::{Case, Launch, Runner, SPARE_DESCRIPTORS};
use crate::subject::Subject;

/// Measures the suite's own workloads.
pub fn run(options: &RunOptions) -> Result<()> {
    let headline = options.workloads.is_empty();
    let names = catalog::HEADLINE.map(|(name, _)| name.to_owned());
    let workloads = catalog::matching(
        catalog::all(),
        if headline { &names } else { &options.workloads },
    )?;
    let cases = select(&workloads, options, headline)?;
    measure(&cases, options, &|case, subject| {
        serve_command(case, subject, options.timing.into())
    })
}

/// The command that makes this executable run a case.
pub fn serve_command(case: &Case, subject: Subject, timing: Timing) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([
        "serve",
        case.workload.name,
        &case.size.to_string(),
        "--supervised",
    ]);
    command.arg(format!("--subject={subject}"));
    command.arg(format!("--duration={}", timing.duration.as_secs_f64()));
    command.arg(format!("--warm-up={}", timing.warm_up.as_secs_f64()));
    Ok(command)
}

/// Applies the options' sizes and subjects to the workloads.
pub fn select<'a>(
    workloads: &'a [Workload],
    options: &RunOptions,
    headline: bool,
) -> Result<Vec<Case<'a>>> {
    if let Some(subject) = options.subjects.iter().find(|subject| !subject.is_built()) {
        bail!("this build has no {subject}: build it with `--features {subject}`");
    }
    let most_connections = machine::raise_descriptor_limit()?
        .saturating_sub(SPARE_DESCRIPTORS)
        .max(1);
    let mut cases = Vec::new();
    for workload in workloads {
        let mut subjects = workload.subjects();
        subjects.retain(|subject| match &options.subjects[..] {
            [] => !headline || Subject::CORE.contains(subject),
            picked => picked.contains(subject),
        });
        if subjects.is_empty() {
            continue;
        }
        for size in sizes(workload, &options.sizes, headline, most_connections) {
            cases.push(Case {
                workload,
                size,
                plan: workload.plan_at(size)?,
                subjects: subjects.clone(),
            });
        }
    }
    ensure!(
        !cases.is_empty(),
        "none of these subjects runs these workloads; `bench-suite list` shows which do"
    );
    Ok(cases)
}

fn sizes(
    workload: &Workload,
    picked: &[Size],
    headline: bool,
    most_connections: usize,
) -> Vec<usize> {
    let mut own = workload.sizes.to_vec();
    if headline {
        own = catalog::HEADLINE
            .iter()
            .filter(|(name, _)| *name == workload.name)
            .map(|&(_, size)| size)
            .collect();
    } else if workload.metric == Metric::Bytes && (workload.plan)(1).load().is_some() {
        // Memory is weighed at as many connections as the descriptor limit allows.
        own.iter_mut()
            .for_each(|size| *size = most_connections.min(*size));
    }
    let resolve = |size: &Size| match *size {
        Size::Small => own[0],
        Size::Large => own[own.len() - 1],
        Size::Exactly(size) => size,
    };
    let mut sizes = if picked.is_empty() {
        own.clone()
    } else {
        picked.iter().map(resolve).collect()
    };
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Measures the cases, rewriting the output files after each so that nothing is lost.
pub fn measure(cases: &[Case], options: &RunOptions, launch: Launch) -> Result<()> {
    let runner = Runner {
        cores: Cores::available()?,
        descriptor_limit: machine::raise_descriptor_limit()?,
        timing: options.timing.into(),
        tail_duration: options.timing.tail_duration(),
        rounds: options.rounds,
        launch: &|case, subject| Ok(wrap(launch(case, subject)?, options.wrap.as_deref())),
    };
    // Long enough to see what a kernel does once a second, unless the samples are much shorter.
    let watch_for = (runner.timing.duration * 6).min(Duration::from_secs(2));
    let run = Run {
        stalled_share: runner.cores.seat(1).stalled_share(watch_for)?,
        machine: Machine::describe(&runner.cores)?,
        warm_up_seconds: runner.timing.warm_up.as_secs_f64(),
        duration_seconds: runner.timing.duration.as_secs_f64(),
        tail_seconds: (runner.tail_duration != runner.timing.duration)
            .then_some(runner.tail_duration.as_secs_f64()),
        rounds: runner.rounds,
    };
    let mut results = Results {
        runs: vec![run],
        rows: Vec::new(),
    };
    options.outputs.check()?;
    let samples: usize = cases
        .iter()
        .map(|case| case.subjects.len() * runner.rounds)
        .sum();
    let progress = ProgressBar::new(samples as u64).with_style(ProgressStyle::with_template(
        "{bar:30} {eta:>4} left  {msg}",
    )?);
    let measured = cases.iter().enumerate().try_for_each(|(index, case)| {
        if !std::io::stderr().is_terminal() {
            eprintln!(
                "[{}/{}] {} {}",
                index + 1,
                cases.len(),
                case.workload.name,
                case.size
            );
        }
        let row = runner.measure(case, &progress)?;
        progress.suspend(|| {
            row.problems()
                .iter()
                .for_each(|problem| eprintln!("error: {problem}"))
        });
        results.rows.push(row);
        options.outputs.write(&results)
    });
    progress.finish_and_clear();
    print(&results).and(measured)
}

/// Prints the table, and fails if anything in the results went wrong.
pub fn print(results: &Results) -> Result<()> {
    writeln!(std::io::stdout(), "{}", report::text(results))?;
    let problems: Vec<_> = results.rows.iter().flat_map(|row| row.problems()).collect();
    ensure!(
        problems.is_empty(),
        "the other results are kept, but these failed:\n  {}",
        problems.join("\n  ")
    );
    Ok(())
}

fn wrap(command: Command, wrapper: Option<&str>) -> Command {
    let mut words = wrapper.unwrap_or_default().split_whitespace();
    let Some(program) = words.next() else {
        return command;
    };
    let mut wrapped = Command::new(program);
    wrapped
        .args(words)
        .arg(command.get_program())
        .args(command.get_args());
    wrapped
}
