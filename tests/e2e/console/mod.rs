//! The console: its rules over plain HTTP, and its main paths in a browser.

mod access;
mod browser;
mod pages;
mod sessions;

use url::form_urlencoded::Serializer;

use crate::support::{Api, Cluster, Reply, Request, text};

/// Someone who has signed in, with no browser to send headers of its own.
#[derive(Clone)]
struct Visitor {
    node: Api,
    cookies: String,
    csrf: String,
}

impl Visitor {
    async fn sign_in(node: &Api, key: &str) -> Self {
        let reply = sign_in(node, key).await;
        assert_eq!(reply.status, 303, "{}", reply.body);
        let mut visitor = Self { node: node.without_key(), cookies: cookie(&reply), csrf: String::new() };
        visitor.csrf = between(&visitor.read("").await, r#"name="csrf" value=""#, "\"").into();
        visitor
    }

    async fn with_role(cluster: &Cluster, tenant: &str, role: &str) -> Self {
        let made = cluster.api().make_key(tenant, role).await.expect(201);
        Self::sign_in(cluster.api(), text(&made["key"])).await
    }

    fn via(&self, node: &Api) -> Self {
        Self { node: node.without_key(), ..self.clone() }
    }

    fn get(&self, page: &str) -> Request {
        self.node.get(&format!("/console{page}")).header("Cookie", &self.cookies)
    }

    async fn read(&self, page: &str) -> String {
        let reply = self.get(page).await;
        assert_eq!(reply.status, 200, "{page}: {}", reply.body);
        reply.body
    }

    fn post(&self, page: &str, fields: &[(&str, &str)]) -> Request {
        post(&self.node, page, &[fields, &[("csrf", &self.csrf)]].concat()).header("Cookie", &self.cookies)
    }

    async fn is_signed_in(&self) -> bool {
        let reply = self.get("").await;
        assert!(
            reply.status == 200 || reply.header("Location").starts_with("/console/sign-in?"),
            "{reply:?}"
        );
        reply.status == 200
    }
}

fn post(node: &Api, page: &str, fields: &[(&str, &str)]) -> Request {
    let form = Serializer::new(String::new()).extend_pairs(fields).finish();
    node.without_key().post(&format!("/console{page}")).raw_json(form)
}

fn sign_in(node: &Api, key: &str) -> Request {
    post(node, "/sign-in", &[("key", key)])
}

/// The first that a reply sets, as a browser would send it back.
fn cookie(reply: &Reply) -> String {
    between(reply.header("Set-Cookie"), "", ";").into()
}

#[track_caller]
fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    let Some((_, rest)) = page.split_once(start) else { panic!("no {start} in {page}") };
    rest.split_once(end).unwrap().0
}
