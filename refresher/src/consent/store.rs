//! The `links` table, which all nodes share.

use std::time::Duration;

use ledger::{Database, Ledger, Name, Row, Secrets, Sql, StoreError, Tenant, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    failure::ConsentFailure,
    granted::Sealed,
    link::{Findings, Link, LinkId},
    terms::Terms,
};

/// For the application to read what came of a link, and for a user who comes back late to be sent on.
const KEPT_FOR: Duration = Duration::from_mins(10);
const COLUMNS: &str = "id, tenant, sealed, used_by, connection, failure, settle_by_ms";

/// The sealed part of a link, beside its seed and its tokens.
#[derive(Serialize, Deserialize)]
struct Contents {
    terms: Terms,
    #[serde(default)]
    findings: Option<Findings>,
    #[serde(default)]
    grants: Vec<Sealed>,
}

pub(crate) struct Links<'a>(pub &'a Ledger);

impl Links<'_> {
    #[expect(clippy::disallowed_methods, reason = "this module owns the `links` table")]
    fn database(&self) -> &Database {
        self.0.database()
    }

    pub async fn insert(&self, link: &Link) -> Result<(), StoreError> {
        let row = [
            link.id.0.into(),
            link.tenant.as_str().into(),
            self.name_hash(&link.tenant, &link.terms.name).into(),
            (link.terms.expires_at + KEPT_FOR).into(),
            self.seal(link).into(),
        ];
        let sql = Sql::new("INSERT INTO links (id, tenant, name_hash, keep_until_ms, sealed)").values([row]);
        self.write(sql).await.map(drop)
    }

    pub async fn get(&self, id: LinkId) -> Result<Option<Link>, StoreError> {
        let sql = Sql::new("SELECT").push(COLUMNS).push("FROM links WHERE id = ?").bind(id.0);
        self.database().fetch_optional(sql).await?.map(|row| self.open(&row)).transpose()
    }

    /// Marks the link as used. True for one caller only, on whichever node.
    pub async fn take(&self, link: &Link, settle_by: Timestamp) -> Result<bool, StoreError> {
        self.claim(link, settle_by, "used_by IS NULL").await
    }

    /// Begins to store or destroy the grants that wait in it. True for one caller only, on whichever node.
    pub async fn take_unconfirmed(&self, link: &Link, settle_by: Timestamp) -> Result<bool, StoreError> {
        self.claim(link, settle_by, "settle_by_ms IS NULL AND connection IS NULL AND failure IS NULL").await
    }

    async fn claim(
        &self,
        link: &Link,
        settle_by: Timestamp,
        condition: &'static str,
    ) -> Result<bool, StoreError> {
        let sql =
            Sql::new("UPDATE links SET used_by = ?, failure = NULL, settle_by_ms = ?, keep_until_ms = ?")
                .bind(link.used_by.clone())
                .bind(settle_by)
                .bind(settle_by + KEPT_FOR)
                .push("WHERE id = ? AND")
                .bind(link.id.0);
        self.write(sql.push(condition).push("RETURNING 1")).await
    }

    /// For a visit that brought no code, and so leaves the link usable.
    pub async fn note(&self, id: LinkId, failure: ConsentFailure) -> Result<(), StoreError> {
        let sql = Sql::new("UPDATE links SET failure = ? WHERE id = ? AND used_by IS NULL");
        self.write(sql.bind(failure.as_str()).bind(id.0)).await.map(drop)
    }

    /// Stores what came of a link that was taken. False if it was ended meanwhile.
    pub async fn settle(&self, link: &Link) -> Result<bool, StoreError> {
        let waits_until = link.findings.as_ref().and_then(|found| found.confirm_by);
        let keep_until = waits_until.filter(|_| !link.grants.is_empty()).unwrap_or(self.0.now() + KEPT_FOR);
        let sql = Sql::new("UPDATE links SET connection = ?, failure = ?, sealed = ?, keep_until_ms = ?,")
            .bind(link.connection.map(|connection| connection.to_string()))
            .bind(link.failure.map(ConsentFailure::as_str))
            .bind(self.seal(link))
            .bind(keep_until)
            .push("settle_by_ms = NULL WHERE id = ? RETURNING 1")
            .bind(link.id.0);
        self.write(sql).await
    }

    pub async fn delete_for(&self, tenant: &Tenant, name: &Name) -> Result<Vec<Link>, StoreError> {
        self.delete(Sql::new("DELETE FROM links WHERE name_hash = ?").bind(self.name_hash(tenant, name)))
            .await
    }

    /// Leaves those whose outcome the application may yet want to read.
    pub async fn delete_unfinished(
        &self,
        tenant: &Tenant,
        name: &Name,
        except: Option<LinkId>,
    ) -> Result<Vec<Link>, StoreError> {
        let sql = Sql::new("DELETE FROM links WHERE name_hash = ?")
            .bind(self.name_hash(tenant, name))
            .push("AND connection IS NULL AND (used_by IS NULL OR failure IS NULL)")
            .and("id <> ?", except.map(|id| id.0));
        self.delete(sql).await
    }

    pub async fn delete_old(&self) -> Result<Vec<Link>, StoreError> {
        self.delete(Sql::new("DELETE FROM links WHERE keep_until_ms < ?").bind(self.0.now())).await
    }

    /// Gives the links that it deleted, but for any that do not open.
    async fn delete(&self, sql: Sql) -> Result<Vec<Link>, StoreError> {
        let rows = self.database().write(sql.push("RETURNING").push(COLUMNS)).await?;
        Ok(rows.iter().filter_map(|row| self.open(row).ok()).collect())
    }

    /// Whether it returned a row.
    async fn write(&self, sql: Sql) -> Result<bool, StoreError> {
        Ok(!self.database().write(sql).await?.is_empty())
    }

    fn name_hash(&self, tenant: &Tenant, name: &Name) -> [u8; 16] {
        self.0.keyring().fingerprint(tenant, name.as_str()).0
    }

    fn seal(&self, link: &Link) -> Vec<u8> {
        let (keyring, mut secrets) = (self.0.keyring(), Secrets::default());
        secrets.hold(link.id, link.seed.clone());
        let mut hold = |token| Some(secrets.hold_new(keyring, &link.tenant, token));
        let grants = link.grants.iter().map(|granted| granted.clone().map(&mut hold)).collect();
        let contents = Contents { terms: link.terms.clone(), findings: link.findings.clone(), grants };
        secrets.details.extra = ledger::Extra::of(&contents);
        keyring.seal(&link.id.0, &context(&link.tenant), &secrets)
    }

    fn open(&self, row: &Row) -> Result<Link, StoreError> {
        let damaged = || StoreError::Damaged("a link does not open".to_owned());
        let id = ledger::Fingerprint(row.get::<&[u8]>(0)?.try_into().map_err(|_| damaged())?);
        let tenant = row.parse(1)?;
        let secrets = self.0.keyring().unseal(&id.0, &context(&tenant), row.get(2)?).ok_or_else(damaged)?;
        let Contents { terms, findings, grants } =
            serde_json::from_str(secrets.details.extra.as_str()).map_err(|_| damaged())?;
        let grants =
            grants.into_iter().map(|sealed| sealed.map(|token| secrets.token(token).cloned())).collect();

        let settle_by = row.get::<Option<i64>>(6)?;
        let is_overdue = settle_by.is_some_and(|deadline| deadline < self.0.now().ms());
        Ok(Link {
            id,
            tenant,
            terms,
            findings,
            grants,
            is_busy: settle_by.is_some(),
            seed: secrets.token(id).ok_or_else(damaged)?.clone(),
            used_by: row.get(3)?,
            connection: row.parse_optional(4)?,
            failure: if is_overdue { Some(ConsentFailure::NotStored) } else { row.parse_optional(5)? },
        })
    }
}

/// A row that has been moved to another tenant does not open.
fn context(tenant: &Tenant) -> Vec<u8> {
    format!("link {tenant}").into_bytes()
}
