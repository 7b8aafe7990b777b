//! What a browser's forms send, read as the API's queries and bodies. A field that is left empty is not given.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, Uri, request::Parts},
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use serde_json::json;
use subtle::ConstantTimeEq;

use super::session::Session;
use crate::{
    app::App,
    input::{Query, body_bytes, from_json, header_text},
    problem::{Code, Problem, invalid},
};

const ROWS_PER_PAGE: &str = "50";

#[derive(Clone)]
pub(super) struct Fields(BTreeMap<String, String>);

impl Fields {
    pub fn of_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// To the first page of the same list, with one field changed.
    pub fn link(&self, name: &str, value: &str) -> String {
        let mut changed = self.clone();
        changed.0.remove("cursor");
        changed.0.insert(name.into(), value.into());
        changed.to_query()
    }

    fn to_query(&self) -> String {
        let given = self.0.iter().filter(|(_, value)| !value.is_empty());
        format!("?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
    }

    fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }
}

/// A posted form, unless the browser says that another site posted it. That is all that guards the sign-in, which
/// has no session yet.
impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        if is_from_elsewhere(request.headers()) {
            return Err(Code::Forbidden.because("This form was sent from another site, so it was ignored."));
        }
        Ok(Self::parse(&body_bytes(request).await?))
    }
}

fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    match (header_text(headers, "sec-fetch-site"), header_text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != header_text(headers, "host")
        }
        (None, None) => false,
    }
}

/// A list's query: as it was typed, to fill the form again, and as the API takes it.
pub(super) struct Filters<T>(pub Fields, pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Filters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let fields = Fields::of_query(&parts.uri);
        let mut asked = fields.clone();
        asked.0.insert("limit".into(), ROWS_PER_PAGE.into());
        parts.uri =
            format!("/{}", asked.to_query()).parse().map_err(|_| invalid("The search is too long."))?;
        Ok(Self(fields, Query::from_request_parts(parts, state).await?.0))
    }
}

/// A form from one of this session's own pages.
pub(super) struct Submitted<T>(pub Session, pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Submitted<T> {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let session = Session::from_request_parts(&mut parts, app).await?;
        let form = read(Request::from_parts(parts, body), &session).await;
        Ok(Self(session, form.map_err(IntoResponse::into_response)?))
    }
}

async fn read<T: DeserializeOwned>(request: Request, session: &Session) -> Result<T, Problem> {
    let Fields(mut fields) = Fields::from_request(request, &()).await?;
    let csrf = fields.remove("csrf").unwrap_or_default();
    if !bool::from(csrf.as_bytes().ct_eq(session.csrf.to_string().as_bytes())) {
        return Err(
            Code::Forbidden.because("This form is not from this session. Reload its page and repeat it.")
        );
    }
    from_json(json!(fields).to_string().as_bytes())
}
