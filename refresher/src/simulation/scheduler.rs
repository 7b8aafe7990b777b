//! Virtual time. A task runs until it sleeps, and the clock then jumps to whichever wakes next.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};

use ledger::Timestamp;

pub struct Task {
    /// The node whose crashes and pauses it shares, if any.
    pub node: Option<usize>,
    pub work: Pin<Box<dyn Future<Output = ()>>>,
}

#[derive(Default)]
pub struct Scheduler {
    now: Cell<Timestamp>,
    /// The number keeps tasks that wake together in the order in which they were queued.
    queue: RefCell<BTreeMap<(Timestamp, u64), Task>>,
    queued: Cell<u64>,
    /// When the task that has just yielded wants to wake.
    alarm: Cell<Timestamp>,
}

impl Scheduler {
    pub fn now(&self) -> Timestamp {
        self.now.get()
    }

    pub fn queue(&self, at: Timestamp, task: Task) {
        let number = self.queued.replace(self.queued.get() + 1);
        self.queue.borrow_mut().insert((at.max(self.now()), number), task);
    }

    pub fn advance(&self) -> Option<Task> {
        let ((at, _), task) = self.queue.borrow_mut().pop_first()?;
        self.now.set(at);
        Some(task)
    }

    pub fn resume(&self, mut task: Task) {
        if task.work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            self.queue(self.alarm.get(), task);
        }
    }

    pub fn kill(&self, node: usize) {
        self.queue.borrow_mut().retain(|_, task| task.node != Some(node));
    }

    pub async fn sleep(&self, duration: Duration) {
        self.alarm.set(self.now() + duration);
        let mut has_slept = false;
        poll_fn(|_| if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }
}
