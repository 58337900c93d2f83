//! Records as values: `ROW(..)`, whole rows of FROM items, and the selection of their fields.
//!
//! All records have one type, so what is known of the fields travels beside it, as [`Members`].

use std::rc::Rc;

use bennu_functions::{SetFunction, field_of, row_of};
use bennu_syntax::identifier;
use bennu_types::{Location, Result, SqlError, Type};
use sqlparser::ast::{self, AccessExpr};

use super::Typed;
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, start, type_name};
use crate::query::{MAX_TARGETS, Target};

/// Those of a record, or of each record in an array. `None` for other types, and where a function
/// has hidden them.
pub(crate) type Members = Option<Rc<[Member]>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    label: String,
    ty: Type,
    declared: bool,
    members: Members,
}

impl Member {
    /// Those of all the values that are not a bare NULL, if they are alike.
    pub fn shared_by(values: &[Typed]) -> Members {
        let mut each =
            values.iter().filter(|value| value.ty != Type::Unknown).map(|value| &value.members);
        each.next().filter(|first| each.all(|other| other == *first))?.clone()
    }

    /// Those of a result that is one of the first argument's values, or an array of them.
    pub fn passed_through(function: &str, arguments: &[Typed]) -> Members {
        match function {
            "array_agg" | "unnest" | "any_value" | "first_value" | "last_value" | "nth_value" => {
                arguments.first()?.members.clone()
            }
            "lag" | "lead" => {
                Member::shared_by(&Vec::from_iter(arguments.iter().step_by(2).cloned()))
            }
            _ => None,
        }
    }

    pub fn of_results(function: &SetFunction) -> Members {
        let columns = function.columns();
        (columns.len() > 1).then(|| {
            columns
                .iter()
                .map(|(label, ty)| Member {
                    label: label.clone(),
                    ty: *ty,
                    declared: true,
                    members: None,
                })
                .collect()
        })
    }
}

/// Whether it is `t.*` or `(x).*`, which in a list stands for several values.
pub(crate) fn is_expansion(ast: &ast::Expr) -> bool {
    match super::unparenthesized(ast) {
        ast::Expr::CompoundFieldAccess { access_chain, .. } => {
            matches!(access_chain[..], [AccessExpr::Dot(ast::Expr::Wildcard(_))])
        }
        other => matches!(other, ast::Expr::QualifiedWildcard(..)),
    }
}

/// Records compare by their fields, which must match in number and type.
pub(super) fn check_alike(left: &Members, right: &Members) -> Result<()> {
    let (Some(left), Some(right)) = (left, right) else { return Ok(()) };
    for ((one, other), number) in left.iter().zip(&**right).zip(1..) {
        let (first, second) = (type_name(one.ty), type_name(other.ty));
        if first != second {
            let types = format!("{first} and {second} at record column {number}");
            return Err(error!(
                DATATYPE_MISMATCH,
                "cannot compare dissimilar column types {types}"
            ));
        }
        check_alike(&one.members, &other.members)?;
    }
    if left.len() == right.len() {
        return Ok(());
    }
    Err(error!(DATATYPE_MISMATCH, "cannot compare record types with different numbers of columns"))
}

impl Typed {
    fn known_members(&self) -> Result<&[Member]> {
        let unknown = || {
            SqlError::unsupported("a field of a record whose columns are not known")
                .at(self.location)
        };
        self.members.as_deref().ok_or_else(unknown)
    }

    fn member(&self, position: usize, member: &Member) -> Typed {
        let expr = field_of(Type::Record, position, member.ty).expr(vec![self.expr.clone()]);
        Typed {
            declared: member.declared,
            members: member.members.clone(),
            ..Typed::new(expr, member.ty, self.location)
        }
    }

    /// Each field of a record. As in PostgreSQL, each evaluates the record again.
    pub fn expanded(&self) -> Result<Vec<Target>> {
        if self.ty != Type::Record {
            return Err(error!(WRONG_OBJECT_TYPE, "type {} is not composite", type_name(self.ty)));
        }
        let members = self.known_members()?.iter().enumerate();
        Ok(members
            .map(|(position, member)| {
                Target::new(member.label.clone(), self.member(position, member))
            })
            .collect())
    }

    fn field(&self, name: &str) -> Result<Typed> {
        if self.ty != Type::Record {
            let applied = format!("column notation .{name} applied to type {}", type_name(self.ty));
            return Err(error!(WRONG_OBJECT_TYPE, "{applied}, which is not a composite type"));
        }
        match self.known_members()?.iter().enumerate().find(|(_, member)| member.label == name) {
            Some((position, member)) => Ok(self.member(position, member)),
            None => Err(error!(
                UNDEFINED_COLUMN,
                "could not identify column \"{name}\" in record data type"
            )),
        }
    }
}

impl Binder<'_> {
    pub(super) fn record(
        &mut self,
        fields: Vec<(String, Typed)>,
        location: Location,
    ) -> Result<Typed> {
        if fields.len() > MAX_TARGETS {
            return Err(error!(
                TOO_MANY_COLUMNS,
                "ROW expressions can have at most {MAX_TARGETS} entries"
            ));
        }
        let (mut members, mut values) = (Vec::new(), Vec::new());
        for (label, value) in fields {
            let value = self.settle(value)?;
            members.push(Member {
                label,
                ty: value.ty,
                declared: value.declared,
                members: value.members.clone(),
            });
            values.push(value);
        }
        let (labels, types) =
            members.iter().map(|member| (member.label.clone(), member.ty)).unzip();
        Ok(Typed {
            members: Some(members.into()),
            ..self.apply(&row_of(labels, types), values, location)?
        })
    }

    pub(super) fn row(&mut self, fields: &[ast::Expr]) -> Result<Typed> {
        let values = self.row_values(fields)?;
        let location = values.first().map_or(NOWHERE, |first| first.location);
        self.record((1..).map(|number| format!("f{number}")).zip(values).collect(), location)
    }

    /// The fields of a row constructor, with each `*` expanded.
    pub fn row_values(&mut self, fields: &[ast::Expr]) -> Result<Vec<Typed>> {
        let mut values = Vec::with_capacity(fields.len());
        for field in fields {
            match is_expansion(field) {
                true => {
                    values.extend(self.expansion(field)?.into_iter().map(|target| target.value))
                }
                false => values.push(self.expression(field)?),
            }
        }
        Ok(values)
    }

    /// What something that [`is_expansion`] stands for.
    pub fn expansion(&mut self, ast: &ast::Expr) -> Result<Vec<Target>> {
        match super::unparenthesized(ast) {
            ast::Expr::QualifiedWildcard(qualifier, _) => self.columns_of(qualifier),
            ast::Expr::CompoundFieldAccess { root, .. } => self.expression(root)?.expanded(),
            _ => Err(SqlError::internal("there is nothing to expand")),
        }
    }

    /// An operand followed by fields and subscripts.
    pub(super) fn access(&mut self, root: &ast::Expr, mut chain: &[AccessExpr]) -> Result<Typed> {
        let mut value = match root {
            ast::Expr::Identifier(first) => {
                let mut parts = vec![first.clone()];
                while let [AccessExpr::Dot(ast::Expr::Identifier(part)), rest @ ..] = chain {
                    parts.push(part.clone());
                    chain = rest;
                }
                self.column(&parts)?
            }
            _ => self.expression(root)?,
        };
        while let [step, rest @ ..] = chain {
            let subscripts: Vec<_> = chain
                .iter()
                .map_while(|step| match step {
                    AccessExpr::Subscript(subscript) => Some(subscript),
                    AccessExpr::Dot(_) => None,
                })
                .collect();
            (value, chain) = match step {
                AccessExpr::Subscript(_) => {
                    (self.subscripted(value, &subscripts)?, &chain[subscripts.len()..])
                }
                AccessExpr::Dot(ast::Expr::Identifier(name)) => (
                    value.field(&identifier(name)).map_err(|error| error.at(value.location))?,
                    rest,
                ),
                AccessExpr::Dot(ast::Expr::Wildcard(star)) => {
                    let message = "row expansion via \"*\" is not supported here";
                    return Err(error!(FEATURE_NOT_SUPPORTED, "{message}").at(start(star.0.span)));
                }
                AccessExpr::Dot(_) => {
                    return Err(
                        error!(SYNTAX_ERROR, "syntax error at or near \"(\"").at(value.location)
                    );
                }
            };
        }
        Ok(value)
    }
}
