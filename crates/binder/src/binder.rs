//! The state of binding one statement.
//!
//! Every column of every plan gets a name that no other column of the statement has. An expression
//! therefore means the same wherever it is moved, and can refer to a query any number of levels out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef};
use bennu_functions::Volatility;
use bennu_table::{ColumnNumber, Oid, RelationUse, Table};
use bennu_types::{Result, SqlError, SqlState, Type};
use sqlparser::ast::SetExpr;

use crate::deparse::Trace;
use crate::needs::Needs;
use crate::parameters::ParameterTypes;
use crate::query::WithItem;
use crate::scope::{Level, Reference};
use crate::spelling::Spellings;
use crate::{Names, Step, TableUse};

/// How deep expressions and queries may nest, counting those inside views. A level takes up to 7 kB
/// of stack in a release build, here or in what walks the result, so this sets the size of stacks.
const MAX_DEPTH: usize = 6_000;

/// A query takes as much stack as so many levels, and a set operation as much as two.
const QUERY_LEVELS: usize = 8;

/// Joins and WITH items deepen a plan without nesting in its text. The parser bounds them in one text.
const MAX_ITEMS_IN_VIEWS: usize = 3_000;

/// Views, WITH items and the operands of BETWEEN are bound once for each use, which nesting makes
/// exponential. This bounds the expressions and queries that are bound in that way.
const MAX_REPEATED_NODES: usize = 1_000_000;

/// A query counts as so many expressions towards that bound.
const QUERY_NODES: usize = 50;

/// Each mention of a table makes all of its columns, and a short text can mention one often.
const MAX_COLUMNS: usize = 1_000_000;

pub(crate) struct Binder<'a> {
    pub names: &'a Names,
    pub context: Context,
    pub parameters: ParameterTypes,
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    pub tables: Vec<(Arc<Table>, TableUse)>,
    pub needs: Needs,
    /// The views being expanded, outermost first.
    pub views: Vec<Oid>,
    /// Hints that stood after UPSERT, until its SELECT takes them.
    pub upsert_hints: Option<Arc<str>>,
    /// The family of each column of the plans that has one other than `0`, by the column's name.
    pub families: BTreeMap<String, String>,
    /// The length of each column of the plans that is a `binary(n)`, by the column's name.
    pub binary_lengths: BTreeMap<String, u32>,
    /// The tables that the outermost text gives dynamic columns, each with those that it declares.
    pub widened: BTreeMap<Oid, BTreeSet<ColumnNumber>>,
    /// Present if the text is to be kept in the catalog.
    pub dependencies: Option<Dependencies>,
    /// The least predictable function that has been called.
    pub volatility: Volatility,
    /// Counts volatile calls and row locks. If binding something raises it, running that twice
    /// differs from running it once.
    pub effects: usize,
    serial: usize,
    depth: usize,
    repeating: usize,
    repeated_nodes: usize,
    items_in_views: usize,
}

/// What the names in one piece of SQL text can mean. A view's text has a context of its own.
#[derive(Default)]
pub(crate) struct Context {
    /// The queries that enclose the current place, outermost first.
    pub levels: Vec<Level>,
    pub with_items: Vec<WithItem>,
    /// Every use of a column so far. What binding something appends here is what it depends on.
    pub references: Vec<Reference>,
    /// Whether the text comes from the catalog.
    pub is_kept: bool,
    /// Whether the text is one of our own.
    pub is_built_in: bool,
    /// For kept text, what its names meant when it was written.
    pub referents: Vec<RelationUse>,
    /// Present if the text is bound in order to be printed.
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies {
    pub referents: Vec<RelationUse>,
    pub uses: BTreeMap<Oid, BTreeSet<ColumnNumber>>,
    pub spellings: Spellings,
    /// The tables whose grouped primary keys are relied on.
    pub keys: BTreeSet<Oid>,
}

impl<'a> Binder<'a> {
    pub fn new(names: &'a Names, parameters: ParameterTypes) -> Self {
        Binder {
            names,
            context: Context::default(),
            parameters,
            steps: Vec::new(),
            warnings: Vec::new(),
            tables: Vec::new(),
            needs: Needs::default(),
            views: Vec::new(),
            upsert_hints: None,
            families: BTreeMap::new(),
            binary_lengths: BTreeMap::new(),
            widened: BTreeMap::new(),
            dependencies: None,
            volatility: Volatility::Immutable,
            effects: 0,
            serial: 0,
            depth: 0,
            repeating: 0,
            repeated_nodes: 0,
            items_in_views: 0,
        }
    }

    pub fn unique_name(&mut self, label: &str) -> String {
        self.serial += 1;
        format!("{label}#{}", self.serial)
    }

    pub fn new_field(&mut self, label: &str, ty: Type) -> FieldRef {
        Arc::new(Field::new(self.unique_name(label), ty.arrow(), true))
    }

    pub fn note_volatility(&mut self, volatility: Volatility) {
        self.volatility = self.volatility.max(volatility);
        self.effects += usize::from(volatility == Volatility::Volatile);
    }

    pub fn note_table(&mut self, table: &Arc<Table>, usage: TableUse) {
        match self.tables.iter_mut().find(|(known, _)| known.oid == table.oid) {
            Some((_, known)) => *known = usage.max(*known),
            None => self.tables.push((Arc::clone(table), usage)),
        }
    }

    /// Binds one node of the syntax tree, within the limits on size.
    pub fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.repeated_nodes += usize::from(self.repeating > 0);
        if self.depth >= MAX_DEPTH
            || self.repeated_nodes > MAX_REPEATED_NODES
            || self.serial > MAX_COLUMNS
        {
            return Err(self.excess());
        }
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    #[cold]
    fn excess(&self) -> SqlError {
        too_complex(if self.depth >= MAX_DEPTH {
            format!("With those of views, expressions and queries may nest {MAX_DEPTH} deep.")
        } else if self.serial > MAX_COLUMNS {
            format!("Its tables and queries may have {MAX_COLUMNS} columns in all.")
        } else {
            format!("It repeats more than {MAX_REPEATED_NODES} expressions.")
        })
    }

    /// As [`nested`](Self::nested), for the body of a query.
    pub fn nested_query<T>(
        &mut self,
        body: &SetExpr,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.repeated_nodes += QUERY_NODES * usize::from(self.repeating > 0);
        let further = if matches!(body, SetExpr::Select(_)) { QUERY_LEVELS - 1 } else { 1 };
        self.depth += further;
        let bound = self.nested(bind);
        self.depth -= further;
        bound
    }

    /// Counts an item of FROM.
    pub fn count_item(&mut self) -> Result<()> {
        self.items_in_views += usize::from(!self.views.is_empty());
        if self.items_in_views > MAX_ITEMS_IN_VIEWS {
            return Err(too_complex(format!(
                "Its views can have at most {MAX_ITEMS_IN_VIEWS} items of FROM."
            )));
        }
        Ok(())
    }

    /// Binds text that the statement may have bound before.
    pub fn repeated<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.repeating += 1;
        let bound = bind(self);
        self.repeating -= 1;
        bound
    }
}

pub(crate) fn too_complex(detail: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "statement is too complex").with_detail(detail)
}
