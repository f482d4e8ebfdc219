//! What each rule is for, and what the policy does on machines that the tests do not have.

use super::machine::{Figures, Setup, simulate};
use super::work::{Behaviour, Crowd, Rare, Requests};
use super::{MICROSECOND, MILLISECOND};
use crate::policy::numbers::BUDGET;
use crate::policy::rules::Rule;
use crate::policy::{Mode, Nanos, ThreadLimits};

/// The one site of a server's connections.
const SERVER: u16 = 0;

fn crowd(site: u16, size: usize, micros: Nanos, behaviour: Behaviour) -> Crowd {
    Crowd {
        site,
        size,
        cost: micros * MICROSECOND,
        behaviour,
    }
}

/// Requests of 10 µs, one for each `gap` on average.
fn cheap(gap: Nanos, requests: Requests) -> Crowd {
    let gap = Some(gap * MICROSECOND);
    crowd(
        SERVER,
        200,
        10,
        Behaviour::Serves(Requests { gap, ..requests }),
    )
}

fn saturating(size: usize, micros: Nanos) -> Crowd {
    crowd(SERVER, size, micros, Behaviour::Serves(Requests::default()))
}

fn on(loops: usize, crowds: &[Crowd]) -> Setup {
    Setup {
        loops,
        mode: Mode::Fair,
        io_ratio: 50,
        threads: Some(ThreadLimits::default_for(loops)),
        quota: None,
        without: None,
        crowds: crowds.to_vec(),
        time: 400 * MILLISECOND,
        seed: 1,
    }
}

fn fifo(setup: &Setup) -> Figures {
    let mode = Mode::Fifo;
    simulate(&Setup {
        mode,
        ..setup.clone()
    })
}

/// The latency of the first crowd in microseconds, at this many hundredths.
fn percentile<const HUNDREDTHS: usize>(figures: &Figures) -> f64 {
    let all = &figures.latencies[0];
    all[all.len() * HUNDREDTHS / 100] as f64 / 1e3
}

/// Shows that `harm` is at least `times` greater without `rule`.
fn needs(rule: Rule, setup: Setup, times: f64, harm: fn(&Figures) -> f64) {
    let (with, in_order) = (harm(&simulate(&setup)), harm(&fifo(&setup)));
    let without = harm(&simulate(&Setup {
        without: Some(rule),
        ..setup
    }));
    println!(
        "{rule:?}: {with:.0} with it, {without:.0} without, {in_order:.0} first in, first out"
    );
    assert!(without >= with * times, "{rule:?} changes too little");
}

#[test]
fn the_account_keeps_requests_from_starving_a_task() {
    let beats = crowd(1, 20, 150, Behaviour::Sleeps(MILLISECOND));
    needs(
        Rule::Account,
        on(1, &[beats, saturating(64, 20)]),
        2.0,
        percentile::<99>,
    );
}

#[test]
fn the_least_used_kind_goes_before_a_burst_of_jobs() {
    let (jobs, spawner) = (
        crowd(1, 0, 20, Behaviour::Job),
        crowd(2, 1, 50, Behaviour::Spawns(500, 1, 0)),
    );
    let setup = on(1, &[cheap(500, Requests::default()), jobs, spawner]);
    needs(Rule::LeastUsedFirst, setup, 10.0, percentile::<99>);
}

#[test]
fn cost_classes_tell_connections_apart() {
    let setup = on(1, &[cheap(500, Requests::default()), saturating(32, 200)]);
    needs(Rule::CostClasses, setup, 10.0, percentile::<90>);
}

#[test]
fn families_tell_the_streams_of_one_connection_from_another_s() {
    let streams = |micros| crowd(1, 0, micros, Behaviour::Job);
    let connections = |size, jobs, gap| crowd(SERVER, size, 2, Behaviour::Spawns(1, jobs, gap));
    let (cheap, costly) = (
        connections(1, 0, MILLISECOND),
        connections(32, 1, 6700 * MICROSECOND),
    );
    let setup = on(1, &[streams(10), streams(200), cheap, costly]);
    needs(Rule::Families, setup, 10.0, percentile::<90>);
}

#[test]
fn a_request_under_way_does_not_queue_twice() {
    let asks = Requests {
        actor: Some(1),
        ..Requests::default()
    };
    let crowds = [
        cheap(500, asks),
        crowd(1, 1, 1, Behaviour::Actor),
        saturating(64, 20),
    ];
    needs(Rule::UnderWay, on(1, &crowds), 1.5, percentile::<50>);
}

#[test]
fn requests_overtake_when_they_are_not_light() {
    let setup = on(
        1,
        &[
            cheap(35, Requests::default()),
            crowd(1, 200, 20, Behaviour::Yields),
        ],
    );
    needs(Rule::IoOvertakes, setup, 10.0, percentile::<90>);
}

#[test]
fn a_light_timer_overtakes() {
    let beat = crowd(1, 1, 30, Behaviour::Sleeps(MILLISECOND));
    let setup = on(1, &[beat, crowd(2, 200, 100, Behaviour::Yields)]);
    needs(Rule::LightOvertakes, setup, 10.0, percentile::<90>);
}

#[test]
fn a_reader_does_not_outrun_its_spawns() {
    let setup = on(
        1,
        &[
            crowd(1, 0, 50, Behaviour::Job),
            crowd(2, 1, 2, Behaviour::Spawns(8, 0, 0)),
        ],
    );
    assert!(simulate(&setup).most_queued <= BUDGET + 16);
    needs(Rule::SpawnBackpressure, setup, 10.0, |figures| {
        figures.most_queued as f64
    });
}

#[test]
fn a_reader_does_not_outrun_its_subscribers() {
    for micros in [5, 50] {
        // Five times what they can handle.
        let gap = 4 * micros * MICROSECOND;
        let subscribers = crowd(1, 20, micros, Behaviour::Subscribes);
        let setup = on(
            1,
            &[subscribers, crowd(2, 1, 1, Behaviour::Publishes(gap, 0))],
        );
        assert!(
            simulate(&setup).worst_lag <= 1024,
            "a broadcast channel would lose messages"
        );
        needs(Rule::WakeBackpressure, setup, 2.0, |figures| {
            figures.worst_lag as f64
        });
    }
}

#[test]
fn a_flood_of_requests_leaves_subscribers_the_time_that_they_need() {
    // They need seven tenths of the loop, which they get first in, first out.
    let crowds = [
        crowd(1, 350, 20, Behaviour::Subscribes),
        crowd(2, 1, 1, Behaviour::Publishes(10 * MILLISECOND, 0)),
        saturating(64, 20),
    ];
    let setup = Setup {
        time: 2000 * MILLISECOND,
        ..on(1, &crowds)
    };
    needs(Rule::Backlog, setup, 2.0, |figures| {
        figures.worst_lag as f64
    });
}

#[test]
fn steady_requests_that_need_a_sixth_of_the_loop_pass_a_backlog_of_subscribers() {
    let crowds = [
        cheap(60, Requests::default()),
        crowd(1, 1400, 20, Behaviour::Subscribes),
        crowd(2, 1, 1, Behaviour::Publishes(200 * MILLISECOND, 1)),
    ];
    let setup = Setup {
        time: 2000 * MILLISECOND,
        ..on(1, &crowds)
    };
    let (fair, in_order) = (simulate(&setup), fifo(&setup));
    let (p99, p99_in_order) = (percentile::<99>(&fair), percentile::<99>(&in_order));
    assert!(p99 * 10.0 <= p99_in_order, "{p99} against {p99_in_order}");
    assert!(fair.worst_lag <= 2 * in_order.worst_lag);
}

#[test]
fn an_interrupted_stream_keeps_its_share() {
    let setup = on(
        1,
        &[crowd(1, 1, 50, Behaviour::Streams), saturating(32, 300)],
    );
    assert!(simulate(&setup).done[0] * 10 >= fifo(&setup).done[0] * 8);
    needs(Rule::KeepPlace, setup, 5.0, |figures| {
        1e6 / figures.done[0] as f64
    });
}

#[test]
fn long_polls_start_away_from_the_loop() {
    let setup = on(1, &[cheap(500, Requests::default()), saturating(32, 5000)]);
    needs(Rule::StartAway, setup, 5.0, percentile::<99>);
}

#[test]
fn many_loops_gain_and_lose_no_work() {
    for loops in [1, 2, 8, 64] {
        let besides = [
            ("200 µs requests", saturating(32 * loops, 200), 10.0),
            ("5 ms requests", saturating(8 * loops, 5000), 10.0),
            (
                "background tasks",
                crowd(1, 200 * loops, 20, Behaviour::Yields),
                30.0,
            ),
        ];
        for (name, heavy, gain) in besides {
            let mut setup = on(
                loops,
                &[
                    Crowd {
                        size: 20 * loops,
                        ..cheap(500 / loops as Nanos, Requests::default())
                    },
                    heavy,
                ],
            );
            setup.time = match heavy.cost {
                ..MILLISECOND => 60 * MILLISECOND,
                _ => 500 * MILLISECOND,
            };
            let (fair, fifo) = (simulate(&setup), fifo(&setup));
            let (ours, theirs) = (percentile::<99>(&fair), percentile::<99>(&fifo));
            let work = fair.done[1] as f64 / fifo.done[1] as f64;
            println!(
                "{loops} loops beside {name}: p99 {ours:.0} µs, in order {theirs:.0} µs; {work:.2} of the work"
            );
            assert!(
                ours * gain <= theirs && work >= 0.9,
                "{loops} loops beside {name}"
            );
        }
    }
}

fn on_one_core_of_quota(crowds: &[Crowd]) -> Setup {
    Setup {
        quota: Some(1),
        time: 10_000 * MILLISECOND,
        ..on(1, crowds)
    }
}

fn one_in(count: u32, millis: Nanos) -> Requests {
    let rare = Rare {
        one_in: count,
        cost: millis * MILLISECOND,
        blocks: false,
    };
    Requests {
        rare: Some(rare),
        ..Requests::default()
    }
}

#[test]
fn under_a_quota_with_room_long_polls_still_hold_up_nobody() {
    let setup = on_one_core_of_quota(&[cheap(500, one_in(40, 10))]);
    let (ours, theirs) = (
        percentile::<99>(&simulate(&setup)),
        percentile::<99>(&fifo(&setup)),
    );
    println!("half of a quota: p99 {ours:.0} µs, in order {theirs:.0} µs");
    assert!(ours * 10.0 <= theirs);
}

#[test]
fn under_a_quota_that_is_used_up_spare_threads_do_not_get_it_throttled() {
    let mixed = crowd(SERVER, 6, 10, Behaviour::Serves(one_in(8, 5)));
    let setup = on_one_core_of_quota(&[cheap(500, Requests::default()), mixed]);
    assert!(percentile::<99>(&simulate(&setup)) <= 1.2 * percentile::<99>(&fifo(&setup)));
    needs(Rule::Quota, setup, 2.0, percentile::<99>);
}
