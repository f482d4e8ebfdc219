use std::future::pending;
use std::time::Duration;

use bridge_tests::on_both_flavors;
use tokio_bridge::task::coop::consume_budget;
use tokio_bridge::time::{MissedTickBehavior, interval, timeout};

const MOMENT: Duration = Duration::from_millis(5);

#[test]
fn a_timeout_fires_around_a_future_that_uses_up_the_budget() {
    on_both_flavors(|| async {
        let greedy = async {
            loop {
                consume_budget().await;
            }
        };
        let ours = timeout(MOMENT, greedy).await.unwrap_err();
        let real = tokio::time::timeout(MOMENT, pending::<()>())
            .await
            .unwrap_err();
        assert_eq!(ours, real);
    });
}

#[test]
fn a_huge_period_neither_panics_nor_ticks_early() {
    use MissedTickBehavior::{Burst, Delay, Skip};
    on_both_flavors(|| async {
        for behavior in [Burst, Delay, Skip] {
            let mut ticks = interval(Duration::MAX);
            ticks.set_missed_tick_behavior(behavior);
            tokio_bridge::time::sleep(2 * MOMENT).await;
            ticks.tick().await;
            assert!(timeout(MOMENT, ticks.tick()).await.is_err());
            ticks.reset();
            assert!(timeout(MOMENT, ticks.tick()).await.is_err());
        }
    });
}
