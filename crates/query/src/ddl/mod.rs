//! The SQL rules of statements that change the catalog.
//!
//! The `table` crate stores definitions and builds, rewrites and validates rows. Here names are
//! resolved and chosen, locks taken, dependencies followed and errors worded. Any wait for a lock
//! may bring a newer catalog, so objects are held by id and read again after each one. A statement
//! that fails may have done part of its work: the caller rolls it back.

mod alter;
mod check;
mod column;
mod comment;
mod constraint;
mod context;
mod dependency;
mod distribution;
mod drop;
mod foreign;
mod foreign_key;
mod generated;
mod grant;
mod index;
mod like;
mod membership;
mod namespace;
mod naming;
mod ownership;
mod rebuild;
mod rename;
mod retype;
mod role;
mod sequence;
mod table;
mod truncate;
mod view;
mod wide;
mod widened_view;

use bennu_syntax::{AccessChange, Ddl};
use bennu_types::Result;

pub use check::{check, check_columns};
pub use context::Context;
pub(crate) use context::column_position;
pub(crate) use foreign::SERVER;
pub use index::inherited_regions;
pub use rebuild::{OnlineBuild, resume_builds};
pub use table::create_table_as;

pub async fn run(mut context: Context<'_>, statement: &Ddl) -> Result<()> {
    match statement {
        Ddl::CreateDatabase { name, if_not_exists, owner } => {
            context.create_database(name, *if_not_exists, owner).await
        }
        Ddl::DropDatabase { name, if_exists, .. } => context.drop_database(name, *if_exists).await,
        Ddl::AlterDatabase { name, owner } => {
            context.give(context.find_database(name)?, owner).await
        }
        Ddl::AlterSchema { name, change } => context.alter_schema(name, change).await,
        Ddl::CreateSchema { name, if_not_exists, owner } => {
            context.create_schema(name.as_deref(), *if_not_exists, owner).await
        }
        Ddl::DropSchemas { names, if_exists, behavior } => {
            context.drop_schemas(names, *if_exists, *behavior).await
        }
        Ddl::CreateTable(create) => context.create_table(create).await.map(drop),
        Ddl::CreateForeignTable(create) => context.create_foreign_table(create).await,
        Ddl::CreateIndex(create) => context.create_index(create).await,
        Ddl::CreateView(create) => context.create_view(create).await,
        Ddl::CreateSequence { name, if_not_exists, options } => {
            context.create_sequence(name, *if_not_exists, options).await
        }
        Ddl::AlterSequence { name, if_exists, options } => {
            context.alter_sequence(name, *if_exists, options).await
        }
        Ddl::AlterTable(alter) => context.alter_table(alter).await,
        Ddl::AlterView(alter) => context.alter_view(alter).await,
        Ddl::AlterIndex(alter) => context.alter_index(alter).await,
        Ddl::Reindex(reindex) => context.reindex(reindex).await,
        Ddl::AlterRelation(alter) => context.rename(alter).await,
        Ddl::DropRelations(statement) => context.drop_relations(statement).await,
        Ddl::Comment { subject, text } => context.comment(subject, text.as_deref()).await,
        Ddl::Truncate(truncate) => context.truncate(truncate).await,
        Ddl::Access(change) => change_access(context, change).await,
    }
}

async fn change_access(mut context: Context<'_>, change: &AccessChange) -> Result<()> {
    match change {
        AccessChange::CreateRole { name, options } => context.create_role(name, options).await,
        AccessChange::AlterRole { role, options } => context.alter_role(role, options).await,
        AccessChange::RenameRole { name, to } => context.rename_role(name, to).await,
        AccessChange::SetForRole { role, database, change } => {
            context.set_for_role(role, database.as_deref(), change).await
        }
        AccessChange::DropRoles { names, if_exists } => context.drop_roles(names, *if_exists).await,
        AccessChange::Privileges(change) => context.change_privileges(change).await,
        AccessChange::Memberships(change) => context.change_memberships(change).await,
        AccessChange::DropOwned { roles, behavior } => context.drop_owned(roles, *behavior).await,
        AccessChange::ReassignOwned { roles, to } => context.reassign_owned(roles, to).await,
    }
}
