//! What a caller may see and do. No I/O and no clock.

use std::{marker::PhantomData, ops::Deref};

use ledger::{Actor, ApiKey, Name, Record, Role, Tenant, Timestamp};
use projector::feed::{Message, Topic};
use refresher::{
    Refusal,
    decide::key::{self, Unusable},
};

use crate::problem::{Code, Problem};

pub(crate) trait Permission {
    const ROLES: &[Role];
    /// Completes "This key may not …".
    const ACTION: &str;
    /// It takes the server's own admin key.
    const SPANS_TENANTS: bool = false;
}

macro_rules! permissions {
    ($($name:ident: $($role:ident)|+ => $action:literal,)+) => {$(
        pub(crate) enum $name {}

        impl Permission for $name {
            const ROLES: &[Role] = &[$(Role::$role),+];
            const ACTION: &str = $action;
        }
    )+};
}

permissions! {
    ReadConnections: Admin | Service | Auditor => "read connections",
    ChangeConnections: Admin | Service => "change connections",
    GetTokens: Admin | Service => "get tokens",
    SeePersonalData: Admin | Service => "see or filter by `account` or `label`",
    ReadHistory: Admin | Auditor => "read history",
    HandleIncidents: Admin | Auditor => "see or handle incidents",
    UseConsole: Admin | Auditor => "use the console",
    AllowResends: Admin => "allow a resend",
    ManageKeys: Admin => "manage keys",
}

pub(crate) enum ManageProjections {}

impl Permission for ManageProjections {
    const ROLES: &[Role] = &[Role::Admin];
    const ACTION: &str = "manage projections, which span all tenants. Use the server's admin key";
    const SPANS_TENANTS: bool = true;
}

/// A key that works, acting for one tenant.
#[derive(Clone)]
pub(crate) struct Caller {
    tenant: Tenant,
    role: Role,
    actor: Actor,
}

/// A caller that is known to have a permission. An operation takes the one that it needs.
pub(crate) struct May<P>(Caller, PhantomData<fn() -> P>);

impl<P> Deref for May<P> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

impl Caller {
    /// The admin key from the server's settings.
    pub(super) fn server_admin() -> Self {
        Self { tenant: Tenant::default(), role: Role::Admin, actor: Actor::Admin }
    }

    pub(super) fn of_key(record: &Record<ApiKey>, now: Timestamp) -> Result<Self, Unusable> {
        let role = key::role(&record.state, now)?;
        Ok(Self { tenant: record.tenant.clone(), role, actor: Actor::Key(record.id) })
    }

    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn actor(&self) -> Actor {
        self.actor
    }

    pub fn can<P: Permission>(&self) -> bool {
        P::ROLES.contains(&self.role) && (!P::SPANS_TENANTS || self.spans_tenants())
    }

    pub fn require<P: Permission>(&self) -> Result<May<P>, Problem> {
        let refusal = || Code::Forbidden.because(format!("This {} key may not {}.", self.role, P::ACTION));
        self.can::<P>().then(|| May(self.clone(), PhantomData)).ok_or_else(refusal)
    }

    /// Only the server's own admin key does.
    pub fn spans_tenants(&self) -> bool {
        self.actor == Actor::Admin
    }

    /// Whether it may act for a tenant, and so make and remove that tenant's keys if it manages keys at all.
    pub fn reaches(&self, tenant: &Tenant) -> bool {
        *tenant == self.tenant || self.spans_tenants()
    }

    /// The same key, acting for the tenant that a request names, if it names one.
    pub fn acting_for(&self, named: Option<Tenant>) -> Result<Self, Problem> {
        match named.unwrap_or_else(|| self.tenant.clone()) {
            tenant if self.reaches(&tenant) => Ok(Self { tenant, ..self.clone() }),
            _ => Err(Code::Forbidden.because("This key can act only on its own tenant.")),
        }
    }

    /// Whether a connection, or a link or message about one, exists for this caller. A key sees every name of its
    /// tenant. An erased connection has no name, and nor has a message about a provider.
    pub fn sees(&self, tenant: &Tenant, _name: Option<&Name>) -> bool {
        *tenant == self.tenant
    }

    /// Whether it may give this name to a connection. It may not make one that it could not see.
    pub fn check_name(&self, name: &Name) -> Result<(), Refusal> {
        self.sees(&self.tenant, Some(name)).then_some(()).ok_or(Refusal::NotFound)
    }

    pub fn follows(&self, topic: Topic) -> bool {
        match topic {
            Topic::Rotated | Topic::Status | Topic::Provider => self.can::<ReadConnections>(),
            Topic::Incident => self.can::<HandleIncidents>(),
            Topic::Checkpoint => self.can::<ReadHistory>(),
        }
    }

    pub fn receives(&self, Message { data, .. }: &Message) -> bool {
        self.sees(&data.tenant, data.name.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use ledger::KeyId;

    use super::*;

    fn key(role: Role) -> Caller {
        Caller { tenant: "north".parse().unwrap(), role, actor: Actor::Key(KeyId::generate()) }
    }

    #[test]
    fn a_tenants_admin_reaches_and_sees_no_other_tenant() {
        let (admin, south) = (key(Role::Admin), "south".parse().unwrap());

        assert!(admin.reaches(admin.tenant()) && admin.sees(admin.tenant(), None));
        assert!(!admin.reaches(&south) && !admin.sees(&south, None));
        assert!(admin.acting_for(Some(south)).is_err() && !admin.can::<ManageProjections>());
    }

    #[test]
    fn the_servers_admin_reaches_every_tenant_and_sees_one_at_a_time() {
        let (admin, south) = (Caller::server_admin(), "south".parse::<Tenant>().unwrap());
        let in_south = admin.acting_for(Some(south.clone())).unwrap();

        assert!(admin.reaches(&south) && !admin.sees(&south, None));
        assert!(in_south.sees(&south, None) && !in_south.sees(admin.tenant(), None));
    }

    #[test]
    fn an_auditor_gets_no_token_and_a_service_no_history() {
        let (auditor, service) = (key(Role::Auditor), key(Role::Service));

        assert!(auditor.require::<GetTokens>().is_err() && service.require::<GetTokens>().is_ok());
        assert!(auditor.require::<ReadHistory>().is_ok() && service.require::<ReadHistory>().is_err());
        let topics = [Topic::Rotated, Topic::Incident, Topic::Checkpoint];
        assert_eq!(topics.map(|topic| service.follows(topic)), [true, false, false]);
    }
}
