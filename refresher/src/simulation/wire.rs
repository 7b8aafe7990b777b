//! The simulated provider's HTTP, so that the code that ships makes its requests and reads its replies.

use std::time::Duration;

use futures_util::future::BoxFuture;
use ledger::Cause;
use reqwest::{Request, header::HeaderMap};
use serde_json::{Value, json};

use super::provider::{Answer, Fault, Provider, TokenId};
use crate::{
    Socket,
    provider::{Http, Reply},
};

#[derive(Clone, Copy)]
pub enum Call {
    /// A request to the token endpoint with no token.
    Probe,
    Refresh(TokenId),
    Introspect(TokenId),
    Revoke(TokenId),
}

pub fn read(request: &Request) -> Call {
    let mut fields =
        form_urlencoded::parse(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
    let token = fields.find(|(name, _)| name.ends_with("token")).map(|(_, text)| Provider::id_of(&text));
    match (request.url().path(), token) {
        (_, None) => Call::Probe,
        ("/introspect", Some(token)) => Call::Introspect(token),
        ("/revoke", Some(token)) => Call::Revoke(token),
        (_, Some(token)) => Call::Refresh(token),
    }
}

/// A stalled provider gives no reply.
pub fn write(answer: Answer, provider: &Provider) -> Option<Reply> {
    let error = |code: &str| Some(reply(400, json!({ "error": code })));
    let page = |status| Some(Reply { body: b"<html>Sorry</html>".into(), ..reply(status, Value::Null) });
    match answer {
        Answer::Tokens { access, refresh } => {
            let [access, refresh] = [access, refresh].map(|token| token.map(|token| provider.text(token)));
            let lifetime = provider.habits.access_lifetime.as_secs();
            Some(reply(
                200,
                json!({ "access_token": access, "refresh_token": refresh, "expires_in": lifetime }),
            ))
        }
        Answer::Dead { reused: true } => error("refresh_token_reused"),
        Answer::Dead { reused: false } | Answer::Fault(Fault::FalseVerdict) => error("invalid_grant"),
        Answer::NoToken => error("invalid_request"),
        Answer::Active(active) => Some(reply(200, json!({ "active": active }))),
        Answer::Revoked => Some(reply(200, json!({}))),
        Answer::Fault(Fault::RateLimit) => {
            let headers = HeaderMap::from_iter([(reqwest::header::RETRY_AFTER, 15.into())]);
            Some(Reply { headers, ..reply(429, json!({})) })
        }
        Answer::Fault(Fault::BadScope) => error("invalid_scope"),
        Answer::Fault(Fault::UnknownError) => error("account_on_holiday"),
        Answer::Fault(Fault::ErrorPage) => page(403),
        Answer::Fault(Fault::BadGateway) => page(502),
        Answer::Fault(Fault::Stall) => None,
    }
}

fn reply(status: u16, body: Value) -> Reply {
    Reply { status, headers: HeaderMap::new(), body: body.to_string().into_bytes(), cut_by: None }
}

/// For a provider whose settings alone are needed.
pub struct Unplugged;

impl Http for Unplugged {
    fn send(&self, _: Request, _: Socket, _: Duration) -> BoxFuture<'_, Result<Reply, Cause>> {
        unreachable!("only a node may send")
    }
}
