use std::time::Duration;

use bridge_tests::on_both_flavors;
use tokio_bridge::sync::oneshot;
use tokio_bridge::task::JoinSet;
use tokio_bridge::time::sleep;

#[tokio_bridge::test(start_paused = true)]
async fn results_keep_the_order_of_finishing_however_late_they_are_joined() {
    let set = JoinSet::from_iter([30, 10, 20].map(|seconds| async move {
        sleep(Duration::from_secs(seconds)).await;
        seconds
    }));
    sleep(Duration::from_secs(60)).await;
    assert_eq!(set.join_all().await, [10, 20, 30]);
}

#[test]
fn tasks_that_race_their_insertion_are_each_joined_once() {
    on_both_flavors(|| async {
        let mut set = JoinSet::new();
        for number in 0..5_000 {
            set.spawn(async move { number });
            set.spawn_blocking(move || number + 5_000);
        }
        let mut numbers = set.join_all().await;
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..10_000));
    });
}

#[tokio_bridge::test]
async fn a_detached_task_is_not_taken_for_the_one_in_its_place() {
    let mut set = JoinSet::new();
    let (finish_old, old) = oneshot::channel();
    let (finish_new, new) = oneshot::channel();
    let detached = set.spawn(old);
    set.detach_all();
    set.spawn(new);

    finish_old.send("old").unwrap();
    while !detached.is_finished() {
        tokio_bridge::task::yield_now().await;
    }
    assert!(set.try_join_next().is_none());

    finish_new.send("new").unwrap();
    assert_eq!(set.join_all().await, [Ok("new")]);
}
