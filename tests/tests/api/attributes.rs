//! This package also depends on real tokio, whose runtime its own attributes would build.
//!
//! Our `spawn_local` panics on any runtime but a local one of ours, which makes it the witness.

use std::rc::Rc;
use std::time::Duration;

use tokio_bridge::runtime::{Handle, RuntimeFlavor};
use tokio_bridge::task::spawn_local;
use tokio_bridge::time::{Instant, sleep};

#[tokio_bridge::test(flavor = "local")]
async fn test_builds_our_runtime() {
    assert_eq!(*spawn_local(async { Rc::new(7) }).await.unwrap(), 7);
}

#[test]
fn main_builds_our_runtime() {
    #[tokio_bridge::main(flavor = "local")]
    async fn program(number: u8) -> u8 {
        spawn_local(async move { number + 1 }).await.unwrap()
    }
    assert_eq!(program(1), 2);
}

#[tokio_bridge::test(crate = "tokio", flavor = "local")]
async fn the_callers_choice_of_crate_wins() {
    assert_eq!(
        *tokio::task::spawn_local(async { Rc::new(7) })
            .await
            .unwrap(),
        7
    );
}

#[tokio_bridge::test(flavor = "multi_thread", worker_threads = 3)]
async fn flavor_and_workers_are_passed_on() {
    assert_eq!(
        Handle::current().runtime_flavor(),
        RuntimeFlavor::MultiThread
    );
    assert_eq!(Handle::current().metrics().num_workers(), 3);
}

#[tokio_bridge::test(start_paused = true)]
async fn start_paused_is_passed_on() {
    let (start, day) = (Instant::now(), Duration::from_secs(86_400));
    sleep(day).await;
    assert_eq!(start.elapsed(), day);
}
