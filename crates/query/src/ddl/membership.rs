//! `GRANT` and `REVOKE` of roles.
//!
//! A member has one membership of a role from each grantor. Every grantor but the first superuser is
//! an admin of that role, so a membership goes when its grantor stops being one.

use bennu_syntax::{DropBehavior, MembershipChange, MembershipOptions};
use bennu_table::{Catalog, Membership, Oid, Role, denied};
use bennu_types::{Notice, Result, SqlState};

use super::Context;
use super::context::{fail, vanished};
use super::grant::dependent_privileges;

fn is_direct_admin(catalog: &Catalog, member: Oid, role: Oid) -> bool {
    let mut memberships = catalog.role(member).into_iter().flat_map(|it| &it.memberships);
    member == Role::FIRST || memberships.any(|it| it.role == role && it.is_admin)
}

fn with_options(old: Membership, options: MembershipOptions) -> Membership {
    Membership {
        is_admin: options.is_admin.unwrap_or(old.is_admin),
        inherits: options.inherits.unwrap_or(old.inherits),
        may_set: options.may_set.unwrap_or(old.may_set),
        ..old
    }
}

/// The members whose membership of `role` no chain of admins leads to, each with its grantor.
fn unfounded(catalog: &Catalog, role: Oid) -> Vec<(Oid, Oid)> {
    let all =
        catalog.roles().flat_map(|member| member.memberships.iter().map(|it| (member.oid, it)));
    let mut pending: Vec<_> = all.filter(|(_, membership)| membership.role == role).collect();
    let mut admins = vec![Role::FIRST];
    while let Some(admin) = admins.pop() {
        let founded = pending.extract_if(.., |(_, membership)| membership.grantor == admin);
        admins.extend(founded.filter(|own| own.1.is_admin).map(|own| own.0));
    }
    pending.into_iter().map(|(member, membership)| (member, membership.grantor)).collect()
}

impl Context<'_> {
    pub(super) async fn change_memberships(&mut self, change: &MembershipChange) -> Result<()> {
        let grantor =
            change.grantor.as_ref().map(|role| self.resolve(role)).transpose()?.map(|it| it.oid);
        for name in &change.roles {
            let role = self.find_role(name)?.oid;
            for member in &change.members {
                let member = self.resolve(member)?.oid;
                match change.revokes {
                    None => self.grant_role(role, member, grantor, change.options).await?,
                    Some(behavior) => {
                        let grantor = self.lock_as_grantor(role, grantor, "revoke").await?;
                        self.revoke_role(role, member, grantor, change.options, behavior).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The role in whose name the statement acts.
    async fn lock_as_grantor(
        &mut self,
        role: Oid,
        named: Option<Oid>,
        action: &str,
    ) -> Result<Oid> {
        self.grantor(role, named, action)?;
        self.lock_roles().await?;
        self.grantor(role, named, action)
    }

    fn grantor(&self, role: Oid, named: Option<Oid>, action: &str) -> Result<Oid> {
        let (catalog, rights) = (self.catalog(), self.rights());
        let granted = catalog.role(role).ok_or_else(vanished)?;
        let refuse = |needed: String| {
            denied(format!("permission denied to {action} role \"{}\"", granted.name))
                .with_detail(format!("Only roles with {needed} may {action} this role."))
        };
        if granted.is_superuser && !rights.is_superuser() {
            return Err(refuse("the SUPERUSER attribute".to_owned()));
        }
        let own = rights.admin_of(role);
        let own =
            own.ok_or_else(|| refuse(format!("the ADMIN option on role \"{}\"", granted.name)))?;
        let Some(named) = named else { return Ok(own) };
        if rights.has_rights_of(named)
            && (action == "revoke" || is_direct_admin(&catalog, named, role))
        {
            return Ok(named);
        }
        let name = catalog.role_name(named);
        Err(denied(format!("permission denied to {action} privileges as role \"{name}\"")))
    }

    pub(super) async fn grant_role(
        &mut self,
        role: Oid,
        member: Oid,
        grantor: Option<Oid>,
        options: MembershipOptions,
    ) -> Result<()> {
        if [role, member].contains(&Role::DATABASE_OWNER) {
            let fault = if role == Role::DATABASE_OWNER {
                "have explicit members"
            } else {
                "be a member of any role"
            };
            return fail(
                SqlState::FEATURE_NOT_SUPPORTED,
                format!("role \"pg_database_owner\" cannot {fault}"),
            );
        }
        let grantor = self.lock_as_grantor(role, grantor, "grant").await?;
        let catalog = self.catalog();
        if catalog.is_member(role, member, self.names.database) {
            let (role, member) = (catalog.role_name(role), catalog.role_name(member));
            return fail(
                SqlState::INVALID_GRANT_OPERATION,
                format!("role \"{role}\" is a member of role \"{member}\""),
            );
        }
        if options.is_admin == Some(true)
            && grantor != Role::FIRST
            && self.rests_on(grantor, member, role)
        {
            let message = "ADMIN option cannot be granted back to your own grantor";
            return fail(SqlState::INVALID_GRANT_OPERATION, message);
        }
        self.add_member(role, member, grantor, options).await?;
        self.settle_memberships(role, DropBehavior::Restrict).await
    }

    /// Whether `admin` would stop being one of the role if `other` did.
    fn rests_on(&self, admin: Oid, other: Oid, role: Oid) -> bool {
        let catalog = self.catalog();
        let Some(mut without) = catalog.role(other).map(|it| Role::clone(it)) else { return false };
        without.memberships.retain(|it| it.role != role);
        let catalog = catalog.with(without);
        let lost = unfounded(&catalog, role);
        let mut own = catalog.role(admin).into_iter().flat_map(|it| &it.memberships);
        other == Role::FIRST
            || !own.any(|it| it.role == role && it.is_admin && !lost.contains(&(admin, it.grantor)))
    }

    pub(super) async fn add_member(
        &mut self,
        role: Oid,
        member: Oid,
        grantor: Oid,
        options: MembershipOptions,
    ) -> Result<()> {
        let (oid, mut is_repeated) = (self.transaction.new_oid(), false);
        self.edit_role(member, |member| {
            match member.memberships.iter_mut().find(|it| (it.role, it.grantor) == (role, grantor))
            {
                Some(old) => {
                    is_repeated = std::mem::replace(old, with_options(*old, options)) == *old
                }
                None => {
                    let usual = Membership {
                        oid,
                        role,
                        grantor,
                        is_admin: false,
                        inherits: member.inherits,
                        may_set: true,
                    };
                    member.memberships.push(with_options(usual, options));
                }
            }
        })
        .await?;
        if is_repeated {
            let message = self.granted_text("has already been", role, member, grantor);
            self.notices.push(Notice::new(SqlState::SUCCESSFUL_COMPLETION, message));
        }
        Ok(())
    }

    pub(super) async fn revoke_role(
        &mut self,
        role: Oid,
        member: Oid,
        grantor: Oid,
        options: MembershipOptions,
        behavior: DropBehavior,
    ) -> Result<()> {
        let mut is_found = false;
        self.edit_role(member, |member| {
            member.memberships.retain_mut(|own| {
                let is_meant = (own.role, own.grantor) == (role, grantor);
                if is_meant {
                    (is_found, *own) = (true, with_options(*own, options));
                }
                !is_meant || options != MembershipOptions::default()
            });
        })
        .await?;
        if !is_found {
            self.warn(SqlState::WARNING, self.granted_text("has not been", role, member, grantor));
        }
        self.settle_memberships(role, behavior).await
    }

    /// Takes away the memberships of a role that have lost their grounds.
    pub(super) async fn settle_memberships(
        &mut self,
        role: Oid,
        behavior: DropBehavior,
    ) -> Result<()> {
        for (member, grantor) in unfounded(&self.catalog(), role) {
            if behavior == DropBehavior::Restrict {
                return Err(dependent_privileges());
            }
            let is_kept = |it: &Membership| (it.role, it.grantor) != (role, grantor);
            self.edit_role(member, |member| member.memberships.retain(is_kept)).await?;
        }
        Ok(())
    }

    fn granted_text(&self, verb: &str, role: Oid, member: Oid, grantor: Oid) -> String {
        let catalog = self.catalog();
        let [role, member, grantor] = [role, member, grantor].map(|oid| catalog.role_name(oid));
        format!(
            "role \"{member}\" {verb} granted membership in role \"{role}\" by role \"{grantor}\""
        )
    }
}
