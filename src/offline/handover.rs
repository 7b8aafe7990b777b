use std::{
    collections::HashSet,
    fs,
    io::{BufWriter, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use futures_util::future::try_join_all;
use ledger::{
    Connection, ConnectionId, Extra, Fingerprint, Ledger, Name, Owner, ProviderName, Record, StoreError,
    Tenant, Token,
};
use refresher::handover;
use serde::Serialize;
use serde_json::{Value, json};

use super::new_file::NewFile;
use crate::{
    output::{Output, line, progress},
    settings::Storage,
};

const PAGE: usize = 500;

#[derive(Args)]
pub struct Handover {
    /// The new file: JSON lines for `import`, encrypted with age
    file: PathBuf,
    /// An age public key (age1…) that can decrypt the file. May be repeated
    #[arg(long = "recipient", short, required = true, value_name = "KEY")]
    recipients: Vec<String>,
    /// Only count the connections
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    output: Output,
}

/// A connection must meet every condition that is given.
#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("which").required(true).multiple(true))]
struct Selection {
    /// Every connection of every tenant
    #[arg(long, group = "which", conflicts_with_all = ["tenant", "provider", "owner", "names", "names_from"])]
    all: bool,
    /// Only this tenant's
    #[arg(long, group = "which")]
    tenant: Option<Tenant>,
    /// Only this provider's
    #[arg(long, group = "which")]
    provider: Option<ProviderName>,
    /// Only this owner's
    #[arg(long, group = "which")]
    owner: Option<Owner>,
    /// Only this one, of tenant `default` unless --tenant is given. May be repeated
    #[arg(long = "name", group = "which", value_name = "NAME")]
    names: Vec<Name>,
    /// Only those named in this file, one on each line
    #[arg(long, group = "which", value_name = "FILE")]
    names_from: Option<PathBuf>,
}

impl Handover {
    pub async fn run(self) -> Result<()> {
        // All that can be wrong with the arguments shows before any connection is touched.
        let encryptor = encryptor(&self.recipients)?;
        let file = NewFile::begin(&self.file)?;
        let ledger = self.storage.open_to_take_tokens().await?;
        let chosen = self.selection.connections(&ledger).await?;
        ensure!(!chosen.is_empty(), "no connection that is not revoked matches");
        if self.dry_run {
            return self.output.details(&json!({ "would_hand_over": chosen.len() }));
        }

        let mut sealed = encryptor.wrap_output(BufWriter::new(file.temporary.reopen()?))?;
        let finished = async {
            put_on_standby(&ledger, &chosen).await?;
            let left_out = self.write(&ledger, &chosen, &mut sealed).await?;
            sealed.finish()?.flush()?;
            file.finish()?;
            anyhow::Ok(left_out)
        };
        let left_out =
            finished.await.context("connections may be on standby with no file; run this again")?;
        self.report(chosen.len() - left_out.len(), &left_out)
    }

    /// Returns the connections that were left out.
    async fn write(
        &self,
        ledger: &Ledger,
        chosen: &[ConnectionId],
        file: &mut impl Write,
    ) -> Result<Vec<Value>> {
        let (bar, mut left_out) = (progress("Writing", chosen.len() as u64), Vec::new());
        for &id in chosen {
            // One at a time, since any of them can change during the wait for another.
            let record = match handover::read(ledger, id).await {
                Err(StoreError::Damaged(_)) => ledger.reread_or_stand_in(id).await?,
                record => record?,
            };
            if let Some(until) = handover::awaited_until(&record.state, ledger.now()) {
                bar.suspend(|| eprintln!("Waiting for a refresh of {}, until {until} at most.", record.id));
            }
            match handover::settled(ledger, record.clone()).await? {
                Ok(record) => writeln!(file, "{}", row(&record, self.selection.tenant.is_none())?)?,
                Err(reason) => left_out.push(
                    json!({ "id": id, "tenant": record.tenant, "name": record.name, "reason": reason }),
                ),
            }
            bar.inc(1);
        }
        Ok(left_out)
    }

    fn report(&self, written: usize, left_out: &[Value]) -> Result<()> {
        if self.output.json {
            self.output
                .details(&json!({ "file": self.file, "handed_over": written, "left_out": left_out }))?;
        } else {
            line(format!("{written} connections are on standby here, and in {}.", self.file.display()))?;
            if !left_out.is_empty() {
                self.output.list(left_out, &["id", "tenant", "name", "reason"])?;
            }
        }
        ensure!(
            left_out.is_empty(),
            "{} connections were left out of the file. For one that is in doubt, have its user authorize at the new \
             home; or activate it here with --handed-over, resolve it, and hand it over again",
            left_out.len()
        );
        Ok(())
    }
}

impl Selection {
    async fn connections(&self, ledger: &Ledger) -> Result<Vec<ConnectionId>> {
        let mut unseen = self.names()?;
        let tenant = self.tenant.clone().or_else(|| unseen.is_some().then(Tenant::default));
        let (mut chosen, mut after) = (Vec::new(), None);
        loop {
            let page = ledger.connections_after(after).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.id);
            for Record { id, tenant: its_tenant, name, state, .. } in &page {
                let is_chosen = tenant.as_ref().is_none_or(|tenant| tenant == its_tenant)
                    && unseen
                        .as_mut()
                        .is_none_or(|unseen| name.as_ref().is_some_and(|name| unseen.remove(name)))
                    && self.provider.as_ref().is_none_or(|provider| *provider == state.provider)
                    && (self.owner.is_none() || self.owner == state.owner);
                if is_chosen && state.revoked.is_none() {
                    chosen.push(*id);
                }
            }
        }
        if let Some(unseen) = unseen.filter(|unseen| !unseen.is_empty()) {
            let some: Vec<_> = unseen.iter().take(10).map(Name::as_str).collect();
            bail!("{} of the names have no connection, such as: {}", unseen.len(), some.join(", "));
        }
        Ok(chosen)
    }

    /// The names that were given, or `None` if connections are chosen another way.
    fn names(&self) -> Result<Option<HashSet<Name>>> {
        let mut names: HashSet<_> = self.names.iter().cloned().collect();
        if let Some(path) = &self.names_from {
            let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            for (number, name) in (1..).zip(text.lines()).filter(|(_, name)| !name.is_empty()) {
                names.insert(name.parse().with_context(|| format!("{}, line {number}", path.display()))?);
            }
        }
        Ok((self.names_from.is_some() || !names.is_empty()).then_some(names))
    }
}

fn encryptor(recipients: &[String]) -> Result<age::Encryptor> {
    // Not left to the argument parser, which would print a secret key that was given by mistake.
    let keys: Option<Vec<_>> = recipients.iter().map(|key| recipient(key)).collect();
    let keys = keys.context("--recipient takes an age public key, which begins with age1")?;
    Ok(age::Encryptor::with_recipients(keys.iter().map(AsRef::as_ref))?)
}

#[expect(deprecated, reason = "classic keys are what most installed age-keygens make")]
fn recipient(key: &str) -> Option<Box<dyn age::Recipient>> {
    Some(match key.parse::<age::pq::Recipient>() {
        Ok(post_quantum) => Box::new(post_quantum),
        Err(_) => Box::new(key.parse::<age::x25519::Recipient>().ok()?),
    })
}

/// All of them before any is waited for, so that the waits overlap.
async fn put_on_standby(ledger: &Ledger, chosen: &[ConnectionId]) -> Result<()> {
    let bar = progress("Putting on standby", chosen.len() as u64);
    for page in chosen.chunks(PAGE) {
        let records = ledger.get_all(page).await?;
        let sound = records.into_iter().filter(|record| !record.is_damaged());
        try_join_all(sound.map(|record| handover::begin(ledger, Arc::new(record)))).await?;
        bar.inc(page.len() as u64);
    }
    Ok(())
}

/// The connection as `import` reads it. This is the only way by which a refresh token leaves.
fn row(record: &Record<Connection>, names_tenant: bool) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Row<'a> {
        #[serde(flatten)]
        others: Value,
        /// Written as it was stored, which a `Value` would not do.
        #[serde(skip_serializing_if = "Extra::is_empty")]
        extra: &'a Extra,
    }

    let (state, details) = (&record.state, &record.secrets.details);
    let token = |token: Option<Fingerprint>| record.secrets.token(token?).map(Token::expose);
    let mut row = json!({
        "name": record.name,
        "tenant": (names_tenant && record.tenant != Tenant::default()).then_some(&record.tenant),
        "provider": state.provider,
        "owner": state.owner,
        "refresh_token": token(state.tokens.refresh),
        "access_token": token(state.tokens.access),
        "token_type": state.tokens.bound.then_some("DPoP"),
        "expires_at": state.tokens.expires_at,
        "refresh_expires_at": state.tokens.refresh_expires_at,
        "authorized_at": state.authorization.at,
        "scopes": state.tokens.scopes,
        "labels": details.labels,
        "params": details.params,
        "refresh_params": details.refresh_params,
        "dpop_key": token(state.authorization.proof_key),
    });
    if let Some(fields) = row.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    serde_json::to_string(&Row { others: row, extra: &details.extra })
}
