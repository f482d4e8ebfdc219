//! Measures rows: a fresh process for each sample, and the subjects in alternating order.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;

use crate::catalog::Workload;
use crate::client::Client;
use crate::machine::{Cores, Seating, Ticks};
use crate::plan::{Load, Plan, Timing};
use crate::process::Process;
use crate::results::{Metric, Row};
use crate::sample::Sample;
use crate::subject::Subject;

/// Descriptors that a process needs besides its connections.
pub const SPARE_DESCRIPTORS: usize = 64;

/// A workload at a size, with the subjects to run it on.
pub struct Case<'a> {
    pub workload: &'a Workload,
    pub size: usize,
    pub plan: Plan,
    pub subjects: Vec<Subject>,
}

/// Makes the command that runs a case on a subject.
pub type Launch<'a> = &'a dyn Fn(&Case, Subject) -> Result<Command>;

pub struct Runner<'a> {
    pub cores: Cores,
    pub descriptor_limit: usize,
    pub timing: Timing,
    pub tail_duration: Duration,
    pub rounds: usize,
    pub launch: Launch<'a>,
}

impl Runner<'_> {
    /// Measures a case. A subject that fails is noted in the row and left out of later rounds.
    pub fn measure(&self, case: &Case, progress: &ProgressBar) -> Result<Row> {
        let seating = self.cores.seat(case.plan.threads());
        let mut row = Row {
            workload: case.workload.name.to_owned(),
            about: case.workload.about.to_owned(),
            size: case.size,
            metric: case.workload.metric,
            goals: (case.workload.goals)(case.size),
            shared_cores: seating.shared && case.plan.load().is_some(),
            foreign_cpu: 0.0,
            rounds: Vec::new(),
            failures: Vec::new(),
        };
        if let Err(error) = self.check_descriptors(&case.plan) {
            row.failures.push(error.to_string());
            return Ok(row);
        }
        let before = Ticks::read(&seating)?;
        let mut order = running_order(&case.subjects);
        for _ in 0..self.rounds {
            let mut round = BTreeMap::new();
            order.retain(|&subject| {
                progress.set_message(format!("{} on {subject}", row.title()));
                match self.sample(case, subject, &seating) {
                    Ok(sample) => drop(round.insert(subject, sample)),
                    Err(error) => row.failures.push(format!("{subject}: {error:#}")),
                }
                progress.inc(1);
                round.contains_key(&subject)
            });
            row.rounds.push(round);
            order.reverse();
        }
        row.foreign_cpu = Ticks::read(&seating)?.foreign_since(&before);
        Ok(row)
    }

    fn check_descriptors(&self, plan: &Plan) -> Result<()> {
        let needed = plan
            .load()
            .map_or(0, |load| load.connections + load.heavy_connections)
            + SPARE_DESCRIPTORS;
        let limit = self.descriptor_limit;
        ensure!(
            needed <= limit,
            "this needs {needed} descriptors and the hard limit is {limit}: raise it (ulimit -Hn), or pick a smaller size"
        );
        Ok(())
    }

    fn sample(&self, case: &Case, subject: Subject, seating: &Seating) -> Result<Sample> {
        let mut process = Process::start((self.launch)(case, subject)?, seating)?;
        match case.plan.load() {
            None => process.read(self.timing.warm_up + self.timing.duration),
            Some(load) => {
                let sample = self.drive(&mut process, load, case.workload.metric, !seating.shared);
                sample.map_err(|error| process.explain(error))
            }
        }
    }

    fn drive(
        &self,
        server: &mut Process,
        load: Load,
        metric: Metric,
        spin: bool,
    ) -> Result<Sample> {
        let port = server.read(Duration::ZERO)?;
        if metric == Metric::Bytes {
            let before: u64 = server.ask("memory")?;
            let _connections = Client::connect(port, load, spin)?;
            let growth = server.ask::<u64>("memory")?.saturating_sub(before);
            return Ok(Sample {
                bytes: growth as f64 / load.connections as f64,
                ..Sample::default()
            });
        }
        let mut client = Client::connect(port, load, spin)?;
        client.warm_up(self.timing.warm_up)?;
        let before = server.ask("clocks")?;
        let is_tail = metric == Metric::P99;
        let sample = client.run(if is_tail {
            self.tail_duration
        } else {
            self.timing.duration
        })?;
        Ok(sample.between(before, server.ask("clocks")?))
    }
}

/// Puts each flavour of the bridge next to tokio's, and the control as far from its twin as the
/// farthest of those pairs, so that the noise floor includes the drift between them.
fn running_order(subjects: &[Subject]) -> Vec<Subject> {
    use Subject::{BridgeCurrent, BridgeMulti, TokioAgain, TokioCurrent, TokioMulti};
    let core = [
        TokioMulti,
        BridgeMulti,
        BridgeCurrent,
        TokioCurrent,
        TokioAgain,
    ];
    let mut order = subjects.to_vec();
    order.sort_by_key(|subject| {
        core.iter()
            .position(|other| other == subject)
            .unwrap_or(core.len())
    });
    order
}
