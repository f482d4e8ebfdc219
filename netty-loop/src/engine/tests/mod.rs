//! The algorithm step by step, through the callback driver in a scripted world.

mod budget;
mod rebuild;
mod select;
mod slice;
mod turn;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crate::script::{READ, Rig, World};
use crate::{Context, Next};

/// Queues tasks that take `cost` each.
fn queue_tasks(rig: &Rig, count: usize, cost: Duration) {
    for _ in 0..count {
        let world = rig.world.clone();
        rig.cx().execute(move |_| world.advance(cost)).unwrap();
    }
}

/// Starts a task that takes `cost` and requeues itself, and returns its running total.
fn endless_task(rig: &Rig, cost: Duration) -> Rc<Cell<Duration>> {
    fn step(cx: &Context, world: World, cost: Duration, total: Rc<Cell<Duration>>) {
        let _ = cx.execute(move |cx| {
            world.advance(cost);
            total.set(total.get() + cost);
            step(cx, world, cost, total);
        });
    }
    let total = Rc::default();
    step(rig.cx(), rig.world.clone(), cost, Rc::clone(&total));
    total
}

/// Makes a new source ready, whose handler takes `cost` and returns `next`.
fn ready_source(rig: &Rig, cost: Duration, next: Next) {
    let world = rig.world.clone();
    let (fd, _) = rig.watch("source", move |_| {
        world.advance(cost);
        Ok(next)
    });
    rig.world.fire(fd, READ);
}

/// Takes a turn, and returns how long its task phase was.
fn task_phase(rig: &mut Rig) -> Duration {
    let before = rig.metrics().task_time;
    rig.turn();
    rig.metrics().task_time - before
}
