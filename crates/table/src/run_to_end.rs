//! Commits that go on, with whatever they hold, when their caller stops waiting.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bennu_types::Result;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

/// Runs in place while it is awaited, and moves to a task of its own if it is dropped.
pub(crate) struct RunToEnd<'a> {
    work: Option<BoxFuture<'static, Result<()>>>,
    runtime: &'a Handle,
}

impl<'a> RunToEnd<'a> {
    pub fn new(work: BoxFuture<'static, Result<()>>, runtime: &'a Handle) -> Self {
        Self { work: Some(work), runtime }
    }
}

impl Future for RunToEnd<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let work = self.work.as_mut().expect("a finished future is not polled");
        let outcome = ready!(work.as_mut().poll(context));
        self.work = None;
        Poll::Ready(outcome)
    }
}

impl Drop for RunToEnd<'_> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take().filter(|_| !std::thread::panicking()) {
            self.runtime.spawn(async {
                if let Err(error) = work.await {
                    tracing::warn!(%error, "a commit that nobody waited for failed");
                }
            });
        }
    }
}
