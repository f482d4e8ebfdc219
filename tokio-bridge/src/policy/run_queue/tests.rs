//! Rules that are about sharing a core, which the simulator does not model.

use super::{Departed, Mode, Phase, Pick, RunQueue};
use crate::policy::numbers::{
    COSTLY, COSTLY_LONG_STREAK, CROWDED_WAIT, IO_SLICE, LIGHT_USAGE, LONG, PLAIN_SLICE,
    TAKE_OVER_AFTER, TASK_SLICE,
};
use crate::policy::{Activity, Ending, Nanos, Profile, SiteId};

type Queue = RunQueue<Profile>;

fn task(site: u16, ending: Ending) -> Profile {
    let mut task = Profile::new(SiteId(site), true, false);
    task.ending = ending;
    task
}

fn request() -> Profile {
    task(1, Ending::Waiting)
}

fn costly_request() -> Profile {
    let mut task = request();
    (0..2).for_each(|_| task.end_poll(COSTLY, true));
    task
}

/// The first pick of a new turn.
fn pick(queue: &mut Queue) -> Option<Pick<Profile>> {
    queue.begin_turn(Mode::Fair, 50);
    [Phase::Io, Phase::Tasks].into_iter().find_map(|phase| {
        queue.begin_phase(phase);
        queue.next(phase)
    })
}

fn end_after(queue: &mut Queue, cost: Nanos) {
    queue.end_poll(None);
    queue.advance(queue.now() + cost);
}

fn take_over(queue: &mut Queue, activity: Activity) -> Departed {
    let now = queue.now() + TAKE_OVER_AFTER;
    queue.take_over(now, activity).unwrap()
}

/// Whether a stream that has `used` so much runs beside a request's poll that was taken over.
fn stream_goes_on(used: Nanos, activity: Activity, is_older: bool) -> bool {
    let (mut queue, stream) = (Queue::new(), task(2, Ending::Interrupted));
    queue.push(stream);
    pick(&mut queue).unwrap();
    end_after(&mut queue, used);
    let (first, second) = match is_older {
        true => (stream, request()),
        false => (request(), stream),
    };
    queue.push(first);
    queue.push(second);
    assert_eq!(pick(&mut queue).unwrap().task.site, request().site);
    let departed = take_over(&mut queue, activity);
    if pick(&mut queue).is_some() {
        return true;
    }
    queue.push(request());
    assert!(pick(&mut queue).is_some(), "light work goes on");
    end_after(&mut queue, 1);
    queue.end_departed(departed, LONG, None);
    assert!(pick(&mut queue).is_some(), "and the stream afterwards");
    false
}

#[test]
fn bulk_work_waits_only_for_an_older_poll_that_computes() {
    let bulk = 4 * LIGHT_USAGE;
    assert!(!stream_goes_on(bulk, Activity::Computing, false));
    assert!(stream_goes_on(bulk, Activity::Computing, true));
    assert!(stream_goes_on(bulk, Activity::Blocked, false));
    assert!(stream_goes_on(COSTLY, Activity::Computing, false));
}

#[test]
fn a_burst_of_long_polls_is_seen_before_the_first_has_ended() {
    let mut queue = Queue::new();
    (0..20).for_each(|_| _ = queue.push(costly_request()));
    let mut rivals = 0;
    while pick(&mut queue).is_some_and(|pick| !pick.is_long) {
        take_over(&mut queue, Activity::Computing);
        rivals += 1;
    }
    assert_eq!(rivals, COSTLY_LONG_STREAK);
}

/// The request that an HTTP/2 `connection` spawns next.
fn stream_of(connection: &mut Profile, id: u64) -> Profile {
    let mut stream = Profile::new(SiteId(2), false, false);
    stream.set_parent(connection, id);
    stream
}

/// Whether each connection's next stream is expected to be long, after streams of these costs.
fn next_streams_are_long(costs: &[Nanos]) -> bool {
    let (mut queue, mut connections) = (Queue::new(), [request(); COSTLY_LONG_STREAK as usize]);
    for &cost in costs {
        for (id, connection) in (0..).zip(&mut connections) {
            queue.push(stream_of(connection, id));
            assert!(!pick(&mut queue).unwrap().is_long);
            if cost < LONG {
                end_after(&mut queue, cost);
            } else {
                let departed = take_over(&mut queue, Activity::Computing);
                queue.end_departed(departed, cost, None);
            }
        }
    }
    queue.push(stream_of(&mut connections[0], 0));
    pick(&mut queue).unwrap().is_long
}

#[test]
fn one_long_stream_marks_a_connection_only_if_it_was_the_first() {
    assert!(next_streams_are_long(&[LONG]));
    assert!(!next_streams_are_long(&[COSTLY]));
    assert!(!next_streams_are_long(&[1, LONG]));
}

fn newcomer() -> Profile {
    task(1, Ending::Unpolled)
}

/// Two newcomers have been taken over and more are queued, with `older` connections that would take
/// this long to serve.
fn beside_two_rivals(older: Nanos) -> (Queue, [Departed; 2]) {
    let mut queue = Queue::new();
    // Having used more than the newcomers will, they go after them.
    for cost in [LIGHT_USAGE].into_iter().chain([COSTLY / 2; 100]) {
        queue.push(request());
        pick(&mut queue).unwrap();
        end_after(&mut queue, cost);
    }
    (0..4).for_each(|_| _ = queue.push(newcomer()));
    (0..older / (COSTLY / 2)).for_each(|_| _ = queue.push(request()));
    let rivals = [(); 2].map(|()| {
        assert_eq!(pick(&mut queue).unwrap().task.ending, Ending::Unpolled);
        take_over(&mut queue, Activity::Computing)
    });
    (queue, rivals)
}

/// Serves older connections until a newcomer starts, or nothing can run.
fn newcomer_starts(queue: &mut Queue) -> bool {
    while let Some(pick) = pick(queue) {
        if pick.task.ending == Ending::Unpolled {
            return true;
        }
        end_after(queue, 1);
    }
    assert!(!queue.has_runnable());
    false
}

#[test]
fn newcomers_go_one_at_a_time_from_when_older_connections_fall_behind_until_a_gap() {
    assert!(newcomer_starts(&mut beside_two_rivals(CROWDED_WAIT / 4).0));

    let (mut queue, rivals) = beside_two_rivals(CROWDED_WAIT / 2);
    for rival in rivals {
        assert!(!newcomer_starts(&mut queue));
        assert_eq!(queue.len(), 2, "the older ones were served");
        queue.end_departed(rival, LONG, None);
    }
    assert!(newcomer_starts(&mut queue));
    let rival = take_over(&mut queue, Activity::Computing);
    assert!(!newcomer_starts(&mut queue));
    queue.end_departed(rival, LONG, None);

    queue.advance(queue.now() + 2 * LONG);
    assert!(newcomer_starts(&mut queue));
    take_over(&mut queue, Activity::Computing);
    queue.push(newcomer());
    assert!(newcomer_starts(&mut queue), "the overload is over");
}

#[test]
fn newcomers_do_not_wait_for_rivals_that_have_gone_on_to_block() {
    let (mut queue, rivals) = beside_two_rivals(CROWDED_WAIT / 2);
    for rival in rivals {
        assert!(!newcomer_starts(&mut queue));
        queue.stop_waiting_for(rival);
    }
    assert!(newcomer_starts(&mut queue));
}

#[test]
fn rivals_that_never_end_hold_newcomers_up_only_for_a_while() {
    let (mut queue, _) = beside_two_rivals(CROWDED_WAIT / 2);
    while !newcomer_starts(&mut queue) {
        queue.advance(queue.held_up_until().expect("the loop must wake"));
    }
    assert!(queue.now() < 200 * LONG);
    take_over(&mut queue, Activity::Computing);
    assert!(newcomer_starts(&mut queue));
}

#[test]
fn a_kind_is_judged_by_its_polls_own_cost() {
    for (cost, is_long) in [(LONG, true), (COSTLY, false)] {
        let mut queue = Queue::new();
        (0..20).for_each(|_| _ = queue.push(costly_request()));
        for _ in 0..COSTLY_LONG_STREAK {
            pick(&mut queue).unwrap();
            queue.judge_by(Some(cost));
            end_after(&mut queue, LONG);
        }
        assert_eq!(pick(&mut queue).unwrap().is_long, is_long);
    }
}

#[test]
fn the_io_phase_is_longer_only_while_a_new_request_could_pass_nobody() {
    for (other, length) in [
        (Ending::Yielded, PLAIN_SLICE),
        (Ending::OutOfBudget, IO_SLICE),
    ] {
        let mut queue = Queue::new();
        (0..1000).for_each(|_| _ = queue.push(request()));
        queue.push(task(2, other));
        queue.begin_turn(Mode::Fair, 50);
        queue.begin_phase(Phase::Io);
        while queue.next(Phase::Io).is_some() {
            end_after(&mut queue, 1000);
        }
        assert_eq!(queue.now(), length);
    }
}

#[test]
fn the_selector_is_polled_between_a_slice_of_light_work_and_the_next_task() {
    for (cost, task_runs) in [(TASK_SLICE, false), (TASK_SLICE / 2, true)] {
        let mut queue = Queue::new();
        queue.push(task(2, Ending::OutOfBudget));
        queue.push(request());
        assert_eq!(pick(&mut queue).unwrap().task.site, request().site);
        end_after(&mut queue, cost);
        queue.begin_phase(Phase::Tasks);
        assert_eq!(queue.next(Phase::Tasks).is_some(), task_runs);
    }
}
