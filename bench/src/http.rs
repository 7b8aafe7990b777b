//! The least HTTP/1.1 that can call the server: one write and one read for each call, and no allocation.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// A request as it goes on the wire.
pub struct Request(String);

impl Request {
    pub fn new(method: &str, path: &str, key: &str, body: Option<&Value>) -> Self {
        let head = format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n");
        Self(match body.map(Value::to_string) {
            Some(body) => {
                format!(
                    "{head}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                )
            }
            None => head + "\r\n",
        })
    }

    /// For the console, which takes a cookie and forms.
    pub fn browse(method: &str, path: &str, cookie: &str, form: &str) -> Self {
        let head = format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie}\r\n");
        Self(format!("{head}Content-Length: {}\r\n\r\n{form}", form.len()))
    }
}

pub struct Reply<'a> {
    pub status: u16,
    pub body: &'a str,
    head: &'a [u8],
}

impl<'a> Reply<'a> {
    /// The body, if this is a success.
    pub fn ok(&self) -> Result<&'a str> {
        ensure!(matches!(self.status, 200 | 201), "the server answered {}: {}", self.status, self.body);
        Ok(self.body)
    }

    /// The first cookie that the reply sets.
    pub fn cookie(&self) -> Option<&'a str> {
        str::from_utf8(self.head).ok()?.split_once("set-cookie: ")?.1.split(';').next()
    }

    pub fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(self.ok()?)?)
    }
}

/// One connection, kept alive.
pub struct Client {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Client {
    pub async fn connect(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await.context("cannot reach the server")?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, buffer: Vec::with_capacity(4096) })
    }

    pub async fn call(&mut self, request: &Request) -> Result<Reply<'_>> {
        self.stream.write_all(request.0.as_bytes()).await?;
        self.buffer.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the server hung up");
            if let Some(head) = Head::parse(&self.buffer)?
                && self.buffer.len() >= head.length + head.body_length
            {
                let (lines, body) = self.buffer.split_at(head.length);
                return Ok(Reply { status: head.status, body: str::from_utf8(body)?, head: lines });
            }
        }
    }
}

struct Head {
    status: u16,
    length: usize,
    body_length: usize,
}

impl Head {
    /// Gives `None` until the whole head has arrived.
    fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let (mut length, mut body_length) = (0, None);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            length += line.len();
            if let Some(value) = line.strip_prefix(b"content-length:") {
                body_length = str::from_utf8(value)?.trim().parse().ok();
            } else if line == b"\r\n" {
                let status = str::from_utf8(bytes.get(9..12).context("a reply has no status")?)?.parse()?;
                return Ok(Some(Self {
                    status,
                    length,
                    body_length: body_length.context("a reply has no length")?,
                }));
            }
        }
        Ok(None)
    }
}

/// The first string or number in compact JSON after a `key` such as `"generation":`, without parsing the rest.
pub fn field<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    let start = json
        .as_bytes()
        .windows(key.len())
        .position(|window| window[0] == b'"' && window == key.as_bytes())?;
    let value = &json[start + key.len()..];
    match value.strip_prefix('"') {
        Some(text) => text.split('"').next(),
        None => value.split([',', '}']).next(),
    }
}
