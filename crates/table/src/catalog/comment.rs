//! What `COMMENT ON` has said of an object and its parts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ColumnNumber, Object, Oid, Table};

/// What a comment is about, within the object that keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    Whole,
    Column(ColumnNumber),
    Index(Oid),
    Constraint(Oid),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comments(Vec<(Subject, String)>);

impl Comments {
    pub fn on_whole(text: &str) -> Self {
        Self(vec![(Subject::Whole, text.to_owned())])
    }

    pub fn get(&self, subject: Subject) -> Option<&str> {
        self.iter().find(|(own, _)| *own == subject).map(|(_, text)| text)
    }

    pub fn set(&mut self, subject: Subject, text: Option<&str>) {
        self.0.retain(|(own, _)| *own != subject);
        self.0.extend(text.map(|text| (subject, text.to_owned())));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Subject, &str)> {
        self.0.iter().map(|(subject, text)| (*subject, text.as_str()))
    }
}

impl Object {
    pub fn comments(&self) -> &Comments {
        match self {
            Self::Database(database) => &database.comments,
            Self::Schema(schema) => &schema.comments,
            Self::Table(table) => &table.comments,
            Self::View(view) => &view.comments,
            Self::Sequence(sequence) => &sequence.comments,
            Self::Role(role) => &role.comments,
        }
    }

    pub fn comments_mut(&mut self) -> &mut Comments {
        match self {
            Self::Database(database) => &mut Arc::make_mut(database).comments,
            Self::Schema(schema) => &mut Arc::make_mut(schema).comments,
            Self::Table(table) => &mut Arc::make_mut(table).comments,
            Self::View(view) => &mut Arc::make_mut(view).comments,
            Self::Sequence(sequence) => &mut Arc::make_mut(sequence).comments,
            Self::Role(role) => &mut Arc::make_mut(role).comments,
        }
    }
}

impl Table {
    /// Lets the comments and names of what has been dropped go with it.
    pub(crate) fn forget_dropped(&mut self) {
        for column in self.columns.iter_mut().filter(|column| !column.not_null) {
            column.not_null_name = None;
        }
        let mut comments = std::mem::take(&mut self.comments);
        comments.0.retain(|&(subject, _)| match subject {
            Subject::Whole => true,
            Subject::Column(number) => self.column(number).is_some(),
            Subject::Index(oid) => self.index(oid).is_some() || self.constraint(oid).is_some(),
            Subject::Constraint(oid) => self.constraint(oid).is_some(),
        });
        self.comments = comments;
    }
}
