//! Reading a request's path, query and body, with errors that name the field and never repeat a value.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{self, FromRequest, FromRequestParts, Request},
    http::{HeaderMap, StatusCode, header::AsHeaderName, request::Parts},
};
use ledger::Extra;
use serde::{
    Deserialize,
    de::{DeserializeOwned, value::MapDeserializer},
};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{
    bodies,
    problem::{Code, Problem, invalid},
};

const MAX_NOTE_BYTES: usize = 2000;
const BODY_TIMEOUT: Duration = Duration::from_secs(8);

/// A JSON object, whatever the content type says. No body is the same as `{}`.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        from_json(&body_bytes(request).await?).map(Self)
    }
}

pub(crate) fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let json = match bytes.trim_ascii() {
        [] => b"{}",
        json @ [b'{', ..] => json,
        _ => return Err(invalid("The body must be a JSON object.")),
    };
    let mut reader = serde_json::Deserializer::from_slice(json);
    let not_json = |error| invalid(format!("The body is not valid JSON: {error}"));
    let value =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| match error.inner().is_data() {
            true => invalid(without_value(&error.to_string())),
            false => not_json(error.into_inner()),
        })?;
    reader.end().map_err(not_json)?;
    Ok(value)
}

pub(crate) async fn body_bytes(request: Request) -> Result<Bytes, Problem> {
    tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, &()))
        .await
        .map_err(|_| Code::RequestTimeout.because("The request's body did not arrive in time."))?
        .map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Code::TooLarge.because(bodies::LIMITS),
            _ => invalid("The request's body was cut off."),
        })
}

/// Some fields of one part of a body, whose faults are not to fail the rest.
pub(crate) fn part<'a, T: DeserializeOwned>(
    fields: impl IntoIterator<Item = (String, &'a RawValue)>,
) -> Result<T, Problem> {
    serde_path_to_error::deserialize(MapDeserializer::new(fields.into_iter())).map_err(|error| {
        let message = error.to_string();
        // The line and column would count from the start of one field's value.
        let is_placed = error.inner().line() > 0;
        let unplaced = message.rsplit_once(" at line ").filter(|_| is_placed);
        invalid(without_value(unplaced.map_or(&message, |(message, _)| message)))
    })
}

/// A JSON object of any shape, within the limit on nesting.
pub(crate) fn object(field: &str, json: &RawValue) -> Result<Extra, Problem> {
    Extra::parse(json).map_err(|rule| invalid(format!("{field}: {rule}")))
}

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = extract::Query::try_from_uri(&parts.uri)
            .map_err(|error| invalid(without_value(&error.body_text())))?;
        Ok(Self(query.0))
    }
}

/// The one variable part of a route's path, percent-decoded.
pub(crate) struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|_| invalid("The name in the path is not percent-encoded UTF-8."))?.0))
    }
}

/// A header that is there but is not text reads as empty.
pub(crate) fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A person's own words. They are sealed, and erased with the connection.
#[derive(Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub(crate) struct Note(pub String);

impl TryFrom<String> for Note {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() <= MAX_NOTE_BYTES {
            Ok(Self(text))
        } else {
            Err(format!("may be {MAX_NOTE_BYTES} bytes at most"))
        }
    }
}

/// Serde quotes a value that it rejects, and that may be a token in the wrong field.
fn without_value(message: &str) -> String {
    let quoted = ["invalid type: ", "invalid value: ", "unknown variant "]
        .iter()
        .filter_map(|lead| message.find(lead))
        .min();
    let message = match (quoted, message.rfind("expected ")) {
        (Some(from), Some(to)) if from < to => format!("{}{}", &message[..from], &message[to..]),
        _ => message.to_owned(),
    };
    message.chars().take(500).collect()
}
