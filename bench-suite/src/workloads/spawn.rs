//! The operations that need only `spawn` and `yield_now`, which smol can run too.

use super::rt;

const YIELDS: usize = 100;

pub async fn spawn_join(tasks: usize) -> usize {
    join(
        (0..tasks)
            .map(|index| rt::spawn(async move { index }))
            .collect(),
    )
    .await
}

pub async fn yields(tasks: usize) -> usize {
    let yielder = |index| async move {
        for _ in 0..YIELDS {
            rt::task::yield_now().await;
        }
        index
    };
    join((0..tasks).map(|index| rt::spawn(yielder(index))).collect()).await * YIELDS
}

/// Awaits tasks that each return their own index, and returns their number.
pub async fn join<E>(tasks: Vec<impl Future<Output = Result<usize, E>>>) -> usize {
    let count = tasks.len();
    for (index, task) in tasks.into_iter().enumerate() {
        assert_eq!(
            task.await.ok(),
            Some(index),
            "a task failed or returned another's result"
        );
    }
    count
}
