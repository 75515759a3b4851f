//! Runs CPU-bound work without delaying the runtime's other tasks.

use std::{future::poll_fn, pin::pin};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::block_in_place,
};

/// Work on a smaller input costs less than moving the runtime's tasks to another thread.
const MIN_OFFLOADED_BYTES: usize = 32 << 10;

/// Runs `work`, whose cost is proportional to `input_bytes`. For a large input, this thread's other
/// tasks move to another thread first. Unlike with `spawn_blocking`, `work` may borrow.
pub fn offload_work<T>(input_bytes: usize, work: impl FnOnce() -> T) -> T {
    let is_multi_threaded =
        |runtime: Handle| runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
    match input_bytes >= MIN_OFFLOADED_BYTES && Handle::try_current().is_ok_and(is_multi_threaded) {
        true => block_in_place(work),
        false => work(),
    }
}

/// Like [`offload_work`], for a future that does the work while it is polled.
pub async fn offload_future<T>(input_bytes: usize, future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    poll_fn(|context| offload_work(input_bytes, || future.as_mut().poll(context))).await
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_during_offloaded_work() {
        let work = tokio::spawn(async {
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            offload_work(MIN_OFFLOADED_BYTES, || {
                receiver.recv_timeout(Duration::from_secs(60))
            })
        });
        assert_eq!(work.await.unwrap(), Ok(()));
    }
}
