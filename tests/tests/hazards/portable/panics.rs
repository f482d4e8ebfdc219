//! Panics in each place where a runtime calls a user's code. A second panic would abort, so each
//! test has its own process.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::task::Poll;

use bridge_tests::for_each_flavor;
use futures::FutureExt;
use futures::executor::block_on;

use super::harness::{in_task_on_one_thread, nap, run_task, runtime, until};
use super::subject::spawn;
use super::subject::sync::oneshot;
use crate::probes::{Count, OnDrop, wait_with_panicking_waker};
use crate::process::isolated;

fn bomb(blasts: &Count) -> impl Send + use<> {
    let blasts = blasts.clone();
    OnDrop(move || {
        blasts.add();
        panic!("in a destructor");
    })
}

/// A future that always gives `poll`, and whose destructor panics.
fn mined(blasts: &Count, poll: Poll<()>) -> impl Future<Output = ()> + use<> {
    let bomb = bomb(blasts);
    poll_fn(move |_| {
        let _owned = &bomb;
        poll
    })
}

#[test]
fn a_panic_in_a_poll_reaches_the_join_handle_or_nobody() {
    isolated(|| {
        in_task_on_one_thread(|| async {
            drop(spawn(async { panic!("detached") }));
            let blasts = Count::default();
            let payload = bomb(&blasts);
            drop(spawn(async { panic_any(payload) }));
            until(|| blasts.get() == 1).await;
            let error = spawn(async { panic!("joined") }).await.unwrap_err();
            assert_eq!(error.into_panic().downcast_ref(), Some(&"joined"));
            nap().await;
        })
    });
}

#[test]
fn a_panic_in_the_root_future_leaves_the_runtime_usable() {
    for_each_flavor(|flavor| {
        let (runtime, (sender, receiver)) = (runtime(flavor), oneshot::channel());
        let survivor = runtime.spawn(receiver);
        let root = nap().map(|()| panic!("in the root"));
        catch_unwind(AssertUnwindSafe(|| runtime.block_on(root))).unwrap_err();
        sender.send(7).unwrap();
        assert_eq!(runtime.block_on(survivor).unwrap(), Ok(7));
    });
}

#[test]
fn a_panic_in_a_future_s_destructor_is_contained_on_join_detach_and_abort() {
    isolated(|| {
        in_task_on_one_thread(|| async {
            let blasts = Count::default();
            let joined = spawn(mined(&blasts, Poll::Ready(())));
            assert!(joined.await.unwrap_err().is_panic());
            drop(spawn(mined(&blasts, Poll::Ready(()))));
            for has_begun in [false, true] {
                let aborted = spawn(mined(&blasts, Poll::Pending));
                if has_begun {
                    nap().await;
                }
                aborted.abort();
                assert!(aborted.await.unwrap_err().is_panic());
            }
            until(|| blasts.get() == 4).await;
        })
    });
}

#[test]
fn a_panic_in_an_output_s_destructor_is_contained() {
    isolated(|| {
        in_task_on_one_thread(|| async {
            let blasts = Count::default();
            drop(spawn(std::future::ready(bomb(&blasts))));
            let finished = spawn(std::future::ready(bomb(&blasts)));
            until(|| finished.is_finished()).await;
            finished.abort();
            drop(finished);
            until(|| blasts.get() == 2).await;
        })
    });
}

#[test]
fn panics_in_destructors_do_not_cut_shutdown_short() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let (runtime, blasts) = (runtime(flavor), Count::default());
            let joined = runtime.spawn(mined(&blasts, Poll::Pending));
            runtime.spawn(mined(&blasts, Poll::Pending));
            let bystander = runtime.spawn(pending::<()>());
            run_task(&runtime, nap());
            runtime.spawn(mined(&blasts, Poll::Pending));
            drop(runtime);
            assert_eq!(blasts.get(), 3);
            assert!(block_on(joined).unwrap_err().is_panic());
            assert!(block_on(bystander).unwrap_err().is_cancelled());
        })
    });
}

#[test]
fn a_panic_in_a_join_handle_s_waker_is_contained_on_finish_abort_and_shutdown() {
    isolated(|| {
        for_each_flavor(|flavor| {
            let (runtime, blasts) = (runtime(flavor), Count::default());
            let [(finish, finished), (_open, aborted), (_also_open, _left)] = [(); 3].map(|()| {
                let (sender, receiver) = oneshot::channel();
                let mut task = runtime.spawn(receiver);
                wait_with_panicking_waker(&mut task, &blasts);
                (sender, task)
            });
            finish.send(7).unwrap();
            aborted.abort();
            runtime.block_on(until(|| blasts.get() == 2));
            assert_eq!(runtime.block_on(finished).unwrap(), Ok(7));
            run_task(&runtime, nap());
            drop(runtime);
            assert_eq!(blasts.get(), 3);
        })
    });
}
