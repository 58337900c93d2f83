//! The entry point for queries and writes.

use bennu_syntax::DataStatement;
use bennu_types::{Result, SqlError, Type};
use sqlparser::ast;

use crate::binder::Binder;
use crate::parameters::ParameterTypes;
use crate::query::{Position, Tail};
use crate::scope::Attribute;
use crate::{Body, Bound, Names, OutputColumn, Parameters};

/// Binds a query or a write. `given` are the types of the first parameters; those that are
/// `unknown` are inferred.
pub fn bind(
    names: &Names,
    statement: &DataStatement,
    given: &[Type],
    parameters: Parameters,
) -> Result<Bound> {
    let mut binder = Binder::new(names, ParameterTypes::new(given, parameters));
    let Outcome { body, attributes } = match &*statement.ast {
        ast::Statement::Query(query) => binder.statement(query, Position::Top)?,
        write => binder.write(write)?,
    };
    Ok(Bound {
        refusal: binder.needs.verdict(names).err(),
        steps: binder.steps,
        body,
        parameters: binder.parameters.finish()?,
        columns: attributes.map(|all| all.into_iter().map(OutputColumn::from).collect()),
        tables: binder.tables,
        warnings: binder.warnings,
    })
}

/// A bound query or write, and the columns that it returns, if any.
pub(crate) struct Outcome {
    pub body: Body,
    pub attributes: Option<Vec<Attribute>>,
}

impl From<Attribute> for OutputColumn {
    fn from(Attribute { label, ty, declared, origin, .. }: Attribute) -> Self {
        OutputColumn { name: label, ty: if declared { ty } else { ty.unconstrained() }, origin }
    }
}

/// The write that a query's body is, once any WITH is set aside.
pub(crate) fn write_in(query: &ast::Query) -> Option<&ast::Statement> {
    match &*query.body {
        ast::SetExpr::Insert(write)
        | ast::SetExpr::Update(write)
        | ast::SetExpr::Delete(write)
        | ast::SetExpr::Merge(write) => Some(write),
        _ => None,
    }
}

impl Binder<'_> {
    /// Binds a query that may also be a write.
    pub fn statement(&mut self, query: &ast::Query, position: Position) -> Result<Outcome> {
        let Some(write) = write_in(query) else {
            let rows = self.query_at(query, position, Tail::default())?;
            let derived = self.finish(rows)?;
            let attributes = Some(derived.attributes);
            return Ok(Outcome { body: Body::Query(derived.plan), attributes });
        };
        if !Tail::default().merge(query)?.is_empty() {
            return Err(SqlError::unsupported("ORDER BY, LIMIT or FOR UPDATE after a write"));
        }
        self.with(query, position, |binder| binder.write(write))
    }
}
