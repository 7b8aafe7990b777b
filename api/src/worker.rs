//! A thread for requests that compute for milliseconds at a stretch, such as an import's.
//!
//! On the runtime's own threads a few of those would hold up every read, and take the cores from the writer that
//! they are waiting for. Sockets and timers are still the runtime's.

use std::{io, thread};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    runtime::Handle,
    sync::mpsc,
    task::{LocalSet, spawn_local},
};
use tracing::Instrument;

pub struct WorkerThread(mpsc::Sender<BoxFuture<'static, ()>>);

impl WorkerThread {
    /// The thread ends when this is dropped.
    pub fn start() -> io::Result<Self> {
        let (runtime, (sender, mut queue)) = (Handle::current(), mpsc::channel(16));
        let take_work = async move {
            while let Some(work) = queue.recv().await {
                spawn_local(work);
            }
        };
        let thread = thread::Builder::new().name("worker".to_owned());
        thread.spawn(move || runtime.block_on(LocalSet::new().run_until(take_work)))?;
        Ok(Self(sender))
    }

    /// As if the work were awaited in place: it ends when its caller goes away, so the limits on requests hold.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (work, result) = work.in_current_span().remote_handle();
        let _ = self.0.send(work.boxed()).await;
        result.await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_ends_when_its_caller_goes_away() {
        let worker = WorkerThread::start().unwrap();
        let ((begin, begun), (held, released)) = (oneshot::channel(), oneshot::channel::<()>());
        let work = async move {
            let _held = held;
            begin.send(thread::current().id()).unwrap();
            pending::<()>().await
        };

        tokio::select! {
            () = worker.run(work) => unreachable!(),
            on = begun => assert_ne!(on.unwrap(), thread::current().id()),
        }

        assert!(released.await.is_err());
    }
}
