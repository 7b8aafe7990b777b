//! The feed on NATS JetStream. The database is the truth and this is a copy, which nothing waits for.

use std::time::Duration;

use async_nats::{
    ConnectOptions,
    jetstream::{self, message::PublishMessage, stream},
};
use ledger::{Ledger, Position, Token};
use url::Url;

use crate::{
    Error,
    checkpoint::Checkpoint,
    feed::{self, Message},
    runner::{Output, Projection},
    to_json,
};

const STREAM: &str = "TOKEN_LEDGER";
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
/// Shorter than the checkpoint's lease, so that a stalled publisher gives up before another begins.
const ACK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct NatsSettings {
    /// It may hold a password.
    pub url: Token,
}

pub(crate) struct Publisher {
    jetstream: jetstream::Context,
    has_stream: bool,
    /// The last message acknowledged in a batch that then failed.
    acknowledged: Option<String>,
}

impl Publisher {
    /// Returns at once. The client connects, and reconnects, in the background.
    pub async fn connect(settings: NatsSettings) -> Result<Self, Error> {
        let mut url: Url = settings
            .url
            .expose()
            .parse()
            .map_err(|error| failed(format!("the URL is not valid: {error}")))?;
        let mut options = ConnectOptions::new().name("token-ledger").retry_on_initial_connect();
        // The client logs its URL, so the credentials go to it apart.
        options = match (url.username(), url.password()) {
            ("", _) => options,
            (token, None) => options.token(token.to_owned()),
            (user, Some(password)) => options.user_and_password(user.to_owned(), password.to_owned()),
        };
        let _ = (url.set_username(""), url.set_password(None));
        let mut jetstream = jetstream::new(options.connect(url.as_str()).await.map_err(failed)?);
        jetstream.set_timeout(ACK_TIMEOUT);
        Ok(Self { jetstream, has_stream: false, acknowledged: None })
    }

    /// Sends all, then collects the acknowledgements. Each names the message before it, or the server would
    /// store those that follow a rejected one, out of order.
    async fn publish(&mut self, messages: &[Message]) -> Result<(), Error> {
        if !self.has_stream {
            let subjects = vec!["token-ledger.>".to_owned()];
            let config = stream::Config {
                name: STREAM.to_owned(),
                subjects,
                max_age: RETENTION,
                ..Default::default()
            };
            self.jetstream.get_or_create_stream(config).await.map_err(failed)?;
            self.has_stream = true;
        }
        let (mut acks, mut previous) = (Vec::with_capacity(messages.len()), None);
        for message in messages {
            let mut publish =
                PublishMessage::build().message_id(&message.id).payload(to_json(message).into());
            if let Some(previous) = previous.replace(&message.id) {
                publish = publish.expected_last_message_id(previous);
            }
            acks.push(self.jetstream.send_publish(message.subject.clone(), publish).await.map_err(failed)?);
        }
        for (message, ack) in messages.iter().zip(acks) {
            ack.await.map_err(failed)?;
            self.acknowledged = Some(message.id.clone());
        }
        Ok(())
    }
}

impl Projection for Publisher {
    const LONGEST_PAUSE: Duration = Duration::from_millis(15);

    fn name(&self) -> &str {
        "nats"
    }

    async fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> Result<Output, Error> {
        let page = feed::read(ledger, from.position, through).await?;
        // Going on from the break, and not from the start, gets past a chain that a duplicate keeps breaking.
        let done = page.messages.iter().position(|message| Some(&message.id) == self.acknowledged.as_ref());
        let publishing = self.publish(&page.messages[done.map_or(0, |last| last + 1)..]);
        let published =
            tokio::time::timeout(ACK_TIMEOUT * 2, publishing).await.unwrap_or_else(|late| Err(failed(late)));
        published.inspect_err(|_| self.has_stream = false)?;
        self.acknowledged = None;
        Ok(Output { through: page.through, statements: Vec::new() })
    }
}

fn failed(error: impl ToString) -> Error {
    Error::Nats(error.to_string())
}
