use std::cell::Cell;
use std::io;
use std::os::fd::AsRawFd;
use std::rc::Rc;

use crate::script::{Bomb, Call, READ, READ_AND_WRITE, Rig, logged, millis, source};
use crate::{Interest, Next, Readiness, Reason};

#[test]
fn a_key_cancelled_earlier_in_the_batch_is_skipped_and_its_slot_passes_on_no_event() {
    let mut rig = Rig::new();
    let (victim, notes) = (Rc::new(Cell::new(None)), rig.notes.clone());
    let to_cancel = victim.clone();
    let (first, _) = rig.watch("first", move |io| {
        assert!(io.context().deregister(to_cancel.get().unwrap()));
        let heir = notes.probe("heir", |_| Ok(Next::Wait));
        io.context().register(source(), Interest::READABLE, heir)?;
        notes.add("first returns");
        Ok(Next::Wait)
    });
    let (second, token) = rig.watch("second", |_| Ok(Next::Wait));
    victim.set(Some(token));
    rig.world.fire(first, READ);
    rig.world.fire(second, READ);
    rig.turn();
    rig.turn_now();
    assert_eq!(
        rig.notes.take(),
        ["first read", "first returns", "second Requested"]
    );
    assert!(!rig.cx().deregister(token));
    let stale = rig
        .cx()
        .set_interest(token, Interest::WRITABLE)
        .unwrap_err();
    assert_eq!(stale.kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_handler_is_told_once_with_the_cause_after_it_has_left_the_selector() {
    let mut rig = Rig::new();
    let sources = [
        rig.watch("a", |_| Ok(Next::Close)),
        rig.watch("b", |_| Err(io::Error::other("reset"))),
        rig.watch("c", |_| panic!("broken")),
        rig.watch("d", |io| {
            io.context().deregister(io.token());
            Ok(Next::Again)
        }),
    ];
    sources.iter().for_each(|&(fd, _)| rig.world.fire(fd, READ));
    rig.watch("e", |_| Ok(Next::Wait));
    rig.turn();
    assert_eq!(rig.world.facts().registered.len(), 1);
    rig.shutdown(millis(1), millis(1)).unwrap();
    rig.run();
    assert!(rig.world.facts().registered.is_empty());
    let mut notes = rig.notes.take();
    notes.retain(|note| !note.ends_with("read"));
    let causes = [
        "a Requested",
        "b Failed(reset)",
        "c Panicked(\"broken\")",
        "d Requested",
        "e Shutdown",
    ];
    assert_eq!(notes, causes);
    assert_eq!(logged("panicked")[0]["kind"], "handler");
}

#[test]
fn a_handlers_destructor_may_panic() {
    let mut rig = Rig::new();
    let bomb = Bomb;
    let (_, token) = rig.watch("a", move |_| {
        let _held = &bomb;
        Ok(Next::Wait)
    });
    rig.cx().deregister(token);
    rig.execute_noting("after");
    rig.turn();
    assert_eq!(rig.notes.take(), ["a Requested", "after"]);
    assert_eq!(logged("panicked").len(), 1);
}

#[test]
fn would_block_means_wait_and_interrupted_means_again_after_a_poll() {
    let mut rig = Rig::new();
    let mut errors = vec![io::ErrorKind::WouldBlock, io::ErrorKind::Interrupted];
    let (fd, _) = rig.watch("a", move |_| Err(errors.pop().unwrap().into()));
    rig.world.fire(fd, READ_AND_WRITE);
    (0..3).for_each(|_| _ = rig.turn_for(millis(1)));
    assert_eq!(rig.notes.take(), ["a write", "a read", "a read"]);
    assert!(matches!(
        rig.world.take_calls()[..],
        [Call::Wait(_), Call::Poll, Call::Wait(_)]
    ));
}

#[test]
fn events_that_a_slice_leaves_behind_merge_with_newer_ones_and_survive_a_rebuild() {
    let mut rig = Rig::new();
    let world = rig.world.clone();
    let (slow, _) = rig.watch("slow", move |_| {
        world.advance(millis(10));
        Ok(Next::Wait)
    });
    let (late, _) = rig.watch("late", |_| Ok(Next::Wait));
    rig.world.fire(slow, READ);
    rig.world.fire(late, READ);
    rig.turn();
    assert_eq!(rig.notes.take(), ["slow read"]);
    let writable = Readiness {
        writable: true,
        ..Readiness::default()
    };
    rig.world.fire(late, writable);
    rig.rebuild_selector();
    rig.turn();
    assert_eq!(rig.notes.take(), ["late write", "late read"]);
}

#[test]
fn an_event_that_arrives_while_its_handler_runs_is_not_erased() {
    let mut rig = Rig::new();
    let (world, mut first) = (rig.world.clone(), true);
    let (fd, _) = rig.watch("a", move |io| {
        if std::mem::take(&mut first) {
            world.fire(io.source().as_raw_fd(), READ);
        }
        Ok(Next::Wait)
    });
    rig.world.fire(fd, READ);
    (0..3).for_each(|_| _ = rig.turn_now());
    assert_eq!(rig.notes.take(), ["a read", "a read"]);
}

#[test]
fn a_bare_error_or_hang_up_reaches_each_direction_of_interest() {
    let nothing = Readiness::default();
    let error = Readiness {
        error: true,
        ..nothing
    };
    let hang_up = Readiness {
        read_closed: true,
        write_closed: true,
        ..nothing
    };
    for event in [error, hang_up] {
        let mut rig = Rig::new();
        let [(both, _), (reader, token)] =
            ["both", "reader"].map(|name| rig.watch(name, |_| Ok(Next::Wait)));
        rig.cx().set_interest(token, Interest::READABLE).unwrap();
        rig.world.fire(both, event);
        rig.world.fire(reader, event);
        rig.turn();
        assert_eq!(rig.notes.take(), ["both write", "both read", "reader read"]);
    }
}

#[test]
fn a_refused_registration_hands_back_the_source_and_the_handler() {
    let rig = Rig::new();
    let source = source();
    rig.world.facts().refused_fd = Some(source.as_raw_fd());
    let probe = rig.notes.probe("a", |_| Ok(Next::Wait));
    let refused = rig
        .cx()
        .register(source, Interest::READABLE, probe)
        .unwrap_err();
    assert!(matches!(refused.reason, Reason::System(_)));
    assert_eq!(rig.metrics().registrations, 0);

    rig.world.facts().refused_fd = None;
    let (source, probe) = refused.work;
    rig.cx()
        .register(source, Interest::READABLE, probe)
        .unwrap();
    assert_eq!(rig.metrics().registrations, 1);
}
