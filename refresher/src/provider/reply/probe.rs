//! The reply to a request with no token, which shows the endpoint's health and explains an error page.

use ledger::{Cause, Fault};

use super::{Dialect, Meaning, Reply, document::Document, page::is_same_page};

impl Dialect {
    /// Passes whatever a working token endpoint would say to an empty request from a client that it knows.
    pub fn read_probe(&self, reply: &Reply) -> Result<(), Cause> {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        // A provider's own rule may take an ordinary code for a server's error, to be safe with a token.
        let is_failing =
            Self::default().rule_for(reply, &document) == Some(Meaning::Unknown(Cause::ServerError));
        match (self.rule_for(reply, &document), reply.cut_by) {
            (Some(Meaning::Refused(cause)), _)
                if cause == Cause::InvalidClient || cause.fault() == Fault::Endpoint =>
            {
                Err(cause)
            }
            _ if reply.is_outage() || is_failing => Err(Cause::ServerError),
            (_, Some(cause)) => Err(cause),
            _ if !reply.is_success() && !reply.is_client_error() => Err(Cause::Unreadable),
            (None, _) if is_block_page(reply.status, &document) => Err(Cause::Blocked),
            _ => Ok(()),
        }
    }

    /// What a 4xx that no rule matches means, given the reply, if any, to a request with no token just after it.
    pub fn explain_page(&self, page: &Reply, control: Option<&Reply>) -> Meaning {
        match control {
            Some(control) if is_same_page(page, control) => match self.read_probe(control) {
                Err(Cause::Blocked) => Meaning::Refused(Cause::Blocked),
                // A working endpoint may say this of every bad request, a spent token's too, so tries must end.
                _ => Meaning::Refused(Cause::Refused),
            },
            // A firewall can put a page in place of a good reply, so the token may be spent.
            Some(control) if self.is_ordinary(control, page.status) => Meaning::Unknown(Cause::ErrorPage),
            _ => Meaning::Unknown(Cause::Unreadable),
        }
    }

    /// Whether a reply shows the endpoint at work. Another page with the status in question shows nothing.
    fn is_ordinary(&self, control: &Reply, status_in_question: u16) -> bool {
        let text = control.text();
        let document = Document::parse(&text, control.cut_by.is_some());
        let is_understood = document.is_oauth_error() || self.rule_for(control, &document).is_some();
        matches!(self.read_probe(control), Ok(()) | Err(Cause::InvalidClient))
            && (is_understood || control.status != status_in_question)
    }
}

/// Whether it comes from something in front of the token endpoint, or in its place.
fn is_block_page(status: u16, document: &Document<'_>) -> bool {
    match status {
        _ if document.is_oauth_error() => false,
        // These complain of the request itself, in whatever form.
        400 | 409 | 411 | 415 | 422 => false,
        200..=299 | 401 => document.is_markup(),
        // Some servers route by the request's fields, and find no route for none.
        404 => !document.text.starts_with('{'),
        _ => true,
    }
}
