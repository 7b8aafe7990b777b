//! The signed export: a header, a line for each event, and a signature over every byte before it.

use std::io::{self, BufRead, Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{
    checkpoint::{PublicKey, sign},
    fault::Fault,
    stored_event::StoredEvent,
    verify::Audit,
};
use crate::{
    ConnectionId, Name, Position, Sql, StoreError, Tenant, Timestamp, model::json::to_json, store::Clock,
    store::EventRow,
};

const FORMAT: &str = "token-ledger export 1";
const MAX_LINE_BYTES: u64 = 16 << 20;
const SIGNATURE_OPENS: &str = "{\"signature\":\"";
const SIGNATURE_CLOSES: &str = "\"}\n";

/// Which events an export holds. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub tenant: Option<Tenant>,
    pub connection_id: Option<ConnectionId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    format: String,
    #[serde(flatten)]
    pub scope: Scope,
    /// The export holds every event of its scope up to here.
    pub through: Position,
    pub exported_at: Timestamp,
    pub public_key: PublicKey,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the ledger fails its check at {0}. The export is left unsigned")]
    Tampered(Fault),
    #[error("its first line is not the header of a `{FORMAT}`")]
    NoHeader,
    #[error("it names another public key, {0}")]
    OtherKey(PublicKey),
    #[error("it does not end with a signature, so it was cut short, added to or never finished")]
    Unsigned,
    #[error("its signature does not match, so lines were changed, added, removed or reordered")]
    Altered,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Scope {
    fn holds(&self, event: &EventRow) -> bool {
        self.tenant.as_ref().is_none_or(|tenant| *tenant == event.tenant)
            && self.connection_id.is_none_or(|id| Uuid::from(id) == event.stream)
    }
}

impl Audit {
    /// `None` if the ledger has no such tenant or connection. A name with no tenant is the default tenant's.
    pub async fn scope(
        &self,
        tenant: Option<Tenant>,
        connection: Option<&str>,
    ) -> Result<Option<Scope>, StoreError> {
        if tenant.is_none() && connection.is_none() {
            return Ok(Some(Scope::default()));
        }
        let id = connection.and_then(|text| text.parse::<ConnectionId>().ok());
        let name = connection.and_then(|text| text.parse::<Name>().ok());
        if connection.is_some() && id.is_none() && name.is_none() {
            return Ok(None);
        }
        let tenant = tenant.or_else(|| name.is_some().then(Tenant::default));
        let sql = Sql::new("SELECT id, tenant FROM streams WHERE true")
            .and("tenant = ?", tenant.as_ref())
            .and("kind = 'connection' AND id = ?", id)
            .and("name = ?", name.as_ref());
        let found = self.database.first(sql.push("LIMIT 1")).await?;
        Ok(found.map(|(id, tenant)| Scope { tenant: Some(tenant), connection_id: connection.and(Some(id)) }))
    }

    /// Signs only if the whole ledger passes, whatever the scope: nothing less shows that the scope is complete.
    /// Returns the number of events written.
    pub async fn export(
        &self,
        scope: Scope,
        mut out: impl Write,
        mut progress: impl FnMut(u64),
    ) -> Result<u64, ExportError> {
        let header = Header {
            format: FORMAT.to_owned(),
            scope,
            through: self.head.position,
            exported_at: Clock::Local.now(),
            public_key: self.public_key(),
        };
        let mut hash = Sha256::new();
        let mut emit = |bytes: &[u8]| {
            hash.update(bytes);
            out.write_all(bytes)
        };
        emit((to_json(&header) + "\n").as_bytes())?;

        let (mut lines, mut count) = (Vec::new(), 0);
        let write_page = |page: &[StoredEvent]| {
            lines.clear();
            for event in page.iter().filter(|event| header.scope.holds(&event.row)) {
                write_line(&mut lines, event)?;
                count += 1;
            }
            progress(page.len() as u64);
            emit(&lines).map_err(ExportError::from)
        };
        if let Some(&fault) = self.check(Vec::new(), write_page).await?.faults.first() {
            return Err(ExportError::Tampered(fault));
        }
        write!(out, "{SIGNATURE_OPENS}{}{SIGNATURE_CLOSES}", sign(&self.keyring, &statement(hash)))?;
        out.flush()?;
        Ok(count)
    }
}

/// The body goes out as it is stored. Nothing else here can hold a character that JSON would escape.
fn write_line(out: &mut impl Write, StoredEvent { position, row, .. }: &StoredEvent) -> io::Result<()> {
    let EventRow { id, stream, version, at, tenant, kind, body, .. } = row;
    write!(
        out,
        r#"{{"position":{position},"id":"{id}","at":"{at}","tenant":"{tenant}","stream":"{stream}","#
    )?;
    if let Some(standing) = row.standing {
        let (id, generation, status) = (ConnectionId::from(*stream), standing.generation, standing.status);
        write!(out, r#""connection_id":"{id}","generation":{generation},"status":"{status}","#)?;
    }
    writeln!(out, r#""version":{version},"type":"{kind}","event":{body}}}"#)
}

/// Returns the header of a genuine export, and the number of its events.
pub fn verify_export(mut export: impl BufRead, key: PublicKey) -> Result<(Header, u64), ExportError> {
    let mut read_line = |line: &mut Vec<u8>| {
        line.clear();
        export.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', line).map(|length| length > 0)
    };
    let (mut last, mut next) = (Vec::new(), Vec::new());
    read_line(&mut last)?;
    let header = serde_json::from_slice::<Header>(&last).ok().filter(|header| header.format == FORMAT);
    let header = header.ok_or(ExportError::NoHeader)?;
    if header.public_key != key {
        return Err(ExportError::OtherKey(header.public_key));
    }

    let (mut hash, mut signed_lines) = (Sha256::new(), 0);
    while read_line(&mut next)? {
        hash.update(&last);
        signed_lines += 1;
        std::mem::swap(&mut last, &mut next);
    }
    let last = String::from_utf8_lossy(&last);
    let signature = last.strip_prefix(SIGNATURE_OPENS).and_then(|rest| rest.strip_suffix(SIGNATURE_CLOSES));
    if !key.verifies(&statement(hash), signature.ok_or(ExportError::Unsigned)?) {
        return Err(ExportError::Altered);
    }
    Ok((header, signed_lines - 1))
}

fn statement(hash: Sha256) -> String {
    format!("{FORMAT}\n{}", BASE64_STANDARD.encode(hash.finalize()))
}
