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
mod index;
mod like;
mod namespace;
mod naming;
mod rebuild;
mod rename;
mod retype;
mod sequence;
mod table;
mod truncate;
mod view;
mod wide;
mod widened_view;

use bennu_syntax::Ddl;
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
        Ddl::CreateDatabase { name, if_not_exists } => {
            context.create_database(name, *if_not_exists).await
        }
        Ddl::DropDatabase { name, if_exists, .. } => context.drop_database(name, *if_exists).await,
        Ddl::AlterDatabase { name, owner } => {
            context.find_database(name).and_then(|_| namespace::require_owner(owner))
        }
        Ddl::AlterSchema { name, change } => context.alter_schema(name, change).await,
        Ddl::CreateSchema { name, if_not_exists, owner } => {
            namespace::require_owner(owner)?;
            context.create_schema(name, *if_not_exists).await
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
    }
}
