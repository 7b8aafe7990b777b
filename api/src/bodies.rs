//! How large a request's body may be, and how much of them a node holds at once.

use axum::{body::HttpBody, extract::DefaultBodyLimit, http::Request};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::problem::{Code, Problem};

pub(crate) const LIMITS: &str =
    "A request's body may be 128 KiB at most, an import's 4 MiB and a form's 32 KiB.";
const JSON_BYTES: u32 = 128 << 10;
const IMPORT_BYTES: u32 = 4 << 20;
const FORM_BYTES: u32 = 32 << 10;
/// A body up to this size costs no more than its connection does, and is always let in.
const SMALL_BYTES: u32 = 8 << 10;
/// For all larger bodies together.
const BUDGET_BYTES: usize = 64 << 20;

pub(crate) struct Bodies(Semaphore);

impl Bodies {
    pub fn new() -> Self {
        Self(Semaphore::new(BUDGET_BYTES))
    }

    /// Limits the body, and counts it against the budget until the permit is dropped.
    pub fn admit(
        &self,
        request: &mut Request<impl HttpBody>,
    ) -> Result<Option<SemaphorePermit<'_>>, Problem> {
        // The API checks the key before it reads a body. A form is read first, so it is not counted, or
        // callers with no key could use up the budget.
        let (limit, is_counted) = match request.uri().path() {
            "/v1/import" => (IMPORT_BYTES, true),
            path if path.starts_with("/v1/") => (JSON_BYTES, true),
            _ => (FORM_BYTES, false),
        };
        DefaultBodyLimit::max(limit as usize).apply(request);
        let bytes =
            request.body().size_hint().upper().map_or(limit, |stated| stated.min(limit.into()) as u32);
        let permit = (is_counted && bytes > SMALL_BYTES).then(|| self.0.try_acquire_many(bytes));
        permit.transpose().map_err(|_| {
            Code::Overloaded.because("Too many large requests are in flight. Try again shortly.")
        })
    }
}
