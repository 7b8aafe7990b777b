//! Finding out which databases a ledger is being served from.
//!
//! The asker writes a marker in its own database and names it on NATS. Each node that is free to send answers
//! whether it finds the marker.

use std::time::Duration;

use async_nats::{Client, Subscriber};
use futures_util::StreamExt;
use ledger::{Ledger, LedgerId, Witness, WitnessKind};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use uuid::Uuid;

use super::last_send;
use crate::{error::Error, json::to_json, store::StoredCursor};

/// Silence is the usual answer, so asking takes this long.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const ANNOUNCE_INTERVAL: Duration = Duration::from_secs(2);

/// Where nodes that are free to send serve the ledger from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Served {
    Nowhere,
    /// From the asker's database, and no other.
    Here,
    Elsewhere,
}

#[derive(Serialize, Deserialize)]
struct Question {
    identity: LedgerId,
    /// Names the asker's marker. A question without one wants no answer.
    mark: Option<Uuid>,
    /// A witness of the asker's newest `Sent`. A copy may have halted before it could publish that send.
    last_send: Option<String>,
    /// The asker has just started, and asks for the others' newest sends.
    is_greeting: bool,
}

/// Answers questions and announces sends for as long as the node runs.
pub(super) async fn run(client: Client, ledger: Ledger) {
    let Ok(questions) = client.subscribe(subject(&ledger, "ask")).await else { return };
    tokio::join!(answer(&client, &ledger, questions), announce_sends(&client, &ledger));
}

async fn answer(client: &Client, ledger: &Ledger, mut questions: Subscriber) {
    while let Some(message) = questions.next().await {
        let Ok(question) = serde_json::from_slice(&message.payload) else { continue };
        if let Err(error) = answer_one(client, ledger, question).await {
            tracing::warn!(%error, "cannot answer whether this ledger is being served");
        }
    }
}

async fn answer_one(client: &Client, ledger: &Ledger, question: Question) -> Result<(), Error> {
    if ledger.identity().await? != question.identity {
        return Ok(());
    }
    let was_halted = ledger.is_halted().await?;
    if let Some(witness) = question.last_send.and_then(|text| Witness::from_text(&text, ledger.keyring())) {
        ledger.examine(witness, WitnessKind::Nats).await?;
    }
    if question.is_greeting && !was_halted {
        announce_send(client, ledger, last_send::of_all(ledger).await?).await?;
    }
    let Some(mark) = question.mark.filter(|_| !was_halted) else { return Ok(()) };
    let served = if marker(ledger, mark).exists().await? { Served::Here } else { Served::Elsewhere };
    client.publish(subject(ledger, &mark.to_string()), to_json(&served).into()).await.map_err(Error::nats)
}

/// An undeclared copy may publish under other names, or not at all. Its sends must halt the original all the same.
async fn announce_sends(client: &Client, ledger: &Ledger) {
    let mut announced_through = *ledger.head().borrow();
    if let Err(error) = announce(client, ledger, None).await {
        tracing::debug!(%error, "cannot ask other databases of this ledger what they have sent");
    }
    loop {
        tokio::time::sleep(ANNOUNCE_INTERVAL).await;
        let head = *ledger.head().borrow();
        if head == announced_through {
            continue;
        }
        let announcing = async {
            announce_send(client, ledger, last_send::between(ledger, announced_through, head).await?).await
        };
        match announcing.await {
            Ok(()) => announced_through = head,
            Err(error) => {
                tracing::debug!(%error, "cannot tell other databases of this ledger what it has sent")
            }
        }
    }
}

async fn announce_send(client: &Client, ledger: &Ledger, send: Option<Witness>) -> Result<(), Error> {
    if send.is_some() { announce(client, ledger, send).await } else { Ok(()) }
}

/// An announcement without a send is a greeting.
async fn announce(client: &Client, ledger: &Ledger, send: Option<Witness>) -> Result<(), Error> {
    let last_send = send.map(|send| send.to_text(ledger.keyring()));
    let question =
        Question { identity: ledger.identity().await?, mark: None, last_send, is_greeting: send.is_none() };
    client.publish(subject(ledger, "ask"), to_json(&question).into()).await.map_err(Error::nats)
}

pub(super) async fn ask(client: &Client, ledger: &Ledger) -> Result<Served, Error> {
    let mark = Uuid::new_v4();
    let question = Question {
        identity: ledger.identity().await?,
        mark: Some(mark),
        last_send: last_send::of_all(ledger).await?.map(|send| send.to_text(ledger.keyring())),
        is_greeting: false,
    };
    let mut answers = client.subscribe(subject(ledger, &mark.to_string())).await.map_err(Error::nats)?;
    marker(ledger, mark).create().await?;
    let mut served = Served::Nowhere;
    let asking = timeout(ANSWER_TIMEOUT, async {
        client.publish(subject(ledger, "ask"), to_json(&question).into()).await.map_err(Error::nats)?;
        while served != Served::Elsewhere
            && let Some(answer) = answers.next().await
        {
            served = serde_json::from_slice(&answer.payload).unwrap_or(served);
        }
        Ok(())
    });
    let asked = asking.await.unwrap_or(Ok(()));
    marker(ledger, mark).remove().await?;
    asked.map(|()| served)
}

/// Outside the stream's subjects, and among those that the ledger's user may subscribe to in any case.
fn subject(ledger: &Ledger, last: &str) -> String {
    format!("_INBOX.token-ledger.{}.{last}", ledger.origin())
}

/// Nodes of earlier releases look for a marker under this name too.
fn marker(ledger: &Ledger, mark: Uuid) -> StoredCursor {
    StoredCursor::named(ledger, format!("presence/{mark}"))
}
