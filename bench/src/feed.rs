//! A JetStream subscriber that notes when each rotation arrives. It speaks NATS's text protocol itself.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
    time::sleep,
};

use crate::http::field;

/// A feed that has said nothing for this long has lost what is still awaited.
const SILENCE: Duration = Duration::from_secs(15);

/// A connection's generation, as both a reply and a message name it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rotation(u64);

impl Rotation {
    pub fn named_in(json: &str) -> Result<Self> {
        let names = field(json, r#""connection_id":"#).zip(field(json, r#""generation":"#));
        let names = names.context("a rotation lacks its connection or generation")?;
        Ok(Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(names)))
    }
}

type Arrivals = Arc<Mutex<Vec<(Rotation, Instant)>>>;

pub struct Subscriber {
    arrivals: Arrivals,
    listening: JoinSet<Result<()>>,
}

impl Subscriber {
    /// Hears what the stream stores from now on. A plain subscription would also hear what it rejects.
    pub async fn start(address: &str) -> Result<Self> {
        let config = json!({ "deliver_subject": "bench", "deliver_policy": "new", "ack_policy": "none" });
        let consumer = json!({ "stream_name": "TOKEN_LEDGER", "config": config }).to_string();
        let greeting = format!(
            "CONNECT {{\"verbose\":false}}\r\nSUB bench 1\r\n\
             PUB $JS.API.CONSUMER.CREATE.TOKEN_LEDGER bench {}\r\n{consumer}\r\n",
            consumer.len()
        );
        let mut wire = NatsSocket::open(address, &greeting).await?;
        let (_, answer) = wire.next().await?;
        ensure!(!answer.contains(r#""error":"#), "NATS refused a consumer: {answer}");

        let (arrivals, mut listening) = (Arrivals::default(), JoinSet::new());
        listening.spawn(listen(wire, arrivals.clone()));
        Ok(Self { arrivals, listening })
    }

    /// How long after its given time each rotation first arrived. It fails if one never does.
    pub async fn delays(mut self, rotations: &[(Rotation, Instant)]) -> Result<Vec<Duration>> {
        let mut awaited: HashMap<_, _> = rotations.iter().copied().collect();
        ensure!(awaited.len() == rotations.len(), "two refreshes gave the same generation");
        let (mut delays, mut last_heard) = (Vec::new(), Instant::now());
        while !awaited.is_empty() {
            if let Some(ended) = self.listening.try_join_next() {
                ended??;
            }
            ensure!(last_heard.elapsed() < SILENCE, "{} rotations never reached NATS", awaited.len());
            sleep(Duration::from_millis(10)).await;
            for (rotation, arrived) in self.arrivals.lock().unwrap_or_else(PoisonError::into_inner).drain(..)
            {
                delays.extend(awaited.remove(&rotation).map(|since| arrived - since));
                last_heard = Instant::now();
            }
        }
        Ok(delays)
    }
}

async fn listen(mut wire: NatsSocket, arrivals: Arrivals) -> Result<()> {
    loop {
        let (subject, payload) = wire.next().await?;
        if subject.contains(".rotated.") {
            let arrival = (Rotation::named_in(payload)?, Instant::now());
            arrivals.lock().unwrap_or_else(PoisonError::into_inner).push(arrival);
        }
    }
}

struct NatsSocket {
    stream: BufReader<TcpStream>,
    line: String,
    payload: Vec<u8>,
}

impl NatsSocket {
    async fn open(address: &str, greeting: &str) -> Result<Self> {
        let mut stream = BufReader::with_capacity(1 << 18, TcpStream::connect(address).await?);
        stream.write_all(greeting.as_bytes()).await?;
        Ok(Self { stream, line: String::new(), payload: Vec::new() })
    }

    /// The next message's subject and payload.
    async fn next(&mut self) -> Result<(&str, &str)> {
        loop {
            self.line.clear();
            self.stream.read_line(&mut self.line).await?;
            match self.line.split_ascii_whitespace().next() {
                Some("MSG") => break,
                Some("PING") => self.stream.write_all(b"PONG\r\n").await?,
                Some("INFO") => {}
                _ => bail!("NATS dropped the subscriber: {}", self.line),
            }
        }
        let mut words = self.line.split_ascii_whitespace();
        let (subject, length) = words.nth(1).zip(words.next_back()).context("a malformed MSG")?;
        self.payload.resize(length.parse::<usize>()? + "\r\n".len(), 0);
        self.stream.read_exact(&mut self.payload).await?;
        Ok((subject, str::from_utf8(&self.payload)?))
    }
}
