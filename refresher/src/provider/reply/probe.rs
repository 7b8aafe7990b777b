//! The reply to a request with no token, which shows the endpoint's health and explains an error page.

use ledger::{Cause, Fault};

use super::{
    dialect::Dialect, document::Document, page::is_same_page, raw::Reply, rule::first_match,
    rule_table::STANDARD_RULES,
};

impl Dialect {
    /// Passes whatever a working token endpoint would say to an empty request from a client that it knows.
    pub fn read_probe(&self, reply: &Reply) -> Result<(), Cause> {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        // A provider's own rule may take an ordinary code for a server's error, to be safe with a token.
        let is_failing = first_match(&STANDARD_RULES, reply, &document) == Some(Cause::ServerError);
        match (self.cause_by_rule(reply, &document), reply.cut_by) {
            (Some(Cause::InvalidClient), _) => Err(Cause::InvalidClient),
            (Some(cause), _) if cause.fault() == Fault::Endpoint && !cause.casts_doubt() => Err(cause),
            _ if reply.is_outage() || is_failing => Err(Cause::ServerError),
            (_, Some(cause)) => Err(cause),
            _ if !reply.is_success() && !reply.is_client_error() => Err(Cause::Unreadable),
            (None, _) if is_block_page(reply.status, &document) => Err(Cause::Blocked),
            _ => Ok(()),
        }
    }

    /// What a 4xx that no rule matches means, given the reply, if any, to a request with no token just after it.
    pub fn explain_page(&self, page: &Reply, baseline: Option<&Reply>) -> Cause {
        match baseline {
            Some(baseline) if is_same_page(page, baseline) => match self.read_probe(baseline) {
                Err(Cause::Blocked) => Cause::Blocked,
                // A working endpoint may say this of every bad request, a spent token's too, so tries must end.
                _ => Cause::Refused,
            },
            // A firewall can put a page in place of a good reply, so the token may be spent.
            Some(baseline) if self.is_ordinary(baseline, page.status) => Cause::ErrorPage,
            _ => Cause::Unreadable,
        }
    }

    /// Whether a reply shows the endpoint at work. Another page with the status in question shows nothing.
    fn is_ordinary(&self, baseline: &Reply, status_in_question: u16) -> bool {
        let text = baseline.text();
        let document = Document::parse(&text, baseline.cut_by.is_some());
        let is_understood = document.is_oauth_error() || self.cause_by_rule(baseline, &document).is_some();
        matches!(self.read_probe(baseline), Ok(()) | Err(Cause::InvalidClient))
            && (is_understood || baseline.status != status_in_question)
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
