//! `COMMENT ON`.

use bennu_syntax::{Commented, Name, RelationKind};
use bennu_table::{Object, Oid, Subject, TableLock};
use bennu_types::{Result, SqlState};

use super::Context;
use super::context::{absent_schema, fail, holder, vanished};

impl Context<'_> {
    pub(super) async fn comment(&mut self, written: &Commented, text: Option<&str>) -> Result<()> {
        let (oid, subject) = self.find_commented(written).await?;
        self.edit(oid, |object| object.comments_mut().set(subject, text)).await
    }

    /// The object that keeps the comment, and what it is about there.
    async fn find_commented(&mut self, written: &Commented) -> Result<(Oid, Subject)> {
        const LOCK: TableLock = TableLock::ShareUpdateExclusive;
        Ok(match written {
            Commented::Database(name) => (self.owned(self.find_database(name)?)?, Subject::Whole),
            Commented::Schema(name) => (
                self.owned(self.find_schema(name).ok_or_else(|| absent_schema(name))?)?,
                Subject::Whole,
            ),
            Commented::Role(name) => {
                let role = self.find_role(name)?;
                self.require_admin(&role, "comment on")?;
                (role.oid, Subject::Whole)
            }
            Commented::Relation(kind, name) => {
                let oid = self.open_kind(name, *kind, LOCK).await?;
                let keeper = self.catalog().relation(oid).map(holder).ok_or_else(vanished)?;
                (keeper, if keeper == oid { Subject::Whole } else { Subject::Index(oid) })
            }
            Commented::Column { relation, name } => {
                let oid = self.open(relation, false, LOCK).await?.ok_or_else(vanished)?;
                (oid, self.find_commented_column(oid, relation, name)?)
            }
            Commented::Constraint { table, name } => {
                let table = self.open_kind(table, RelationKind::Table, LOCK).await?;
                let table = self.table(table)?;
                let Some(constraint) = table.find_constraint(name) else {
                    let message = format!(
                        "constraint \"{name}\" for table \"{}\" does not exist",
                        table.name
                    );
                    return fail(SqlState::UNDEFINED_OBJECT, message);
                };
                (table.oid, Subject::Constraint(constraint.oid()))
            }
        })
    }

    fn find_commented_column(&self, oid: Oid, relation: &Name, name: &str) -> Result<Subject> {
        let number = match self.catalog().object(oid) {
            Some(Object::Table(table)) => {
                table.position_of(name).map(|at| table.columns[at].number)
            }
            Some(Object::View(view)) => {
                (1..).zip(&view.columns).find(|(_, column)| column.name == name).map(|it| it.0)
            }
            _ => {
                let message = format!("cannot set comment on relation \"{}\"", relation.name);
                return fail(SqlState::WRONG_OBJECT_TYPE, message);
            }
        };
        let absent = || format!("column \"{name}\" of relation \"{relation}\" does not exist");
        number.map_or_else(
            || fail(SqlState::UNDEFINED_COLUMN, absent()),
            |it| Ok(Subject::Column(it)),
        )
    }
}
