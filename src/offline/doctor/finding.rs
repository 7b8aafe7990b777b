use std::fmt::{self, Display};

use serde::Serialize;

use crate::output::text;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// The server runs, but this deserves a look.
    Warning,
    /// The server would not start, would not work, or could lose or leak a token.
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    check: String,
    pub verdict: Verdict,
    detail: String,
    fix: Option<String>,
}

/// A check that has yet to come to its verdict.
pub struct Check(String);

impl Finding {
    pub fn on(check: impl Into<String>) -> Check {
        Check(check.into())
    }
}

impl Check {
    pub fn ok(self, detail: impl Display) -> Finding {
        self.conclude(Verdict::Ok, detail, None)
    }

    pub fn warning(self, detail: impl Display, fix: impl Into<String>) -> Finding {
        self.conclude(Verdict::Warning, detail, Some(fix.into()))
    }

    pub fn fault(self, detail: impl Display, fix: impl Into<String>) -> Finding {
        self.conclude(Verdict::Fault, detail, Some(fix.into()))
    }

    fn conclude(self, verdict: Verdict, detail: impl Display, fix: Option<String>) -> Finding {
        Finding { check: self.0, verdict, detail: format!("{detail:#}"), fix }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Fault => "FAULT",
        };
        // The detail may hold another server's words.
        write!(f, "{verdict:8} {}: {}", self.check, text(&self.detail.as_str().into()))?;
        self.fix.iter().try_for_each(|fix| write!(f, "\n{:8} fix: {fix}", ""))
    }
}
