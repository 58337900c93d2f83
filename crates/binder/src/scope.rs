//! What a query's FROM clause makes visible, and what is gathered while its expressions are bound.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bennu_table::{ColumnNumber, DynamicColumn, Oid, Table};
use bennu_types::{Location, Result, Type};
use datafusion_expr::Expr;

use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::error;
use crate::expression::{Members, NamedWindow, SetCall, WindowCall};

/// One SELECT, VALUES or write.
pub(crate) struct Level {
    pub items: Vec<Item>,
    /// The items that can be named: none from a subquery in FROM, and only the two sides of a join
    /// from its condition.
    pub visible: Range<usize>,
    pub clause: Clause,
    pub hints: Option<Arc<str>>,
    /// Calls of these three kinds are computed by nodes of their own. In the expression that held
    /// the call, a column of that node takes its place.
    pub aggregates: Vec<(Expr, FieldRef)>,
    pub windows: Vec<WindowCall>,
    pub set_calls: Vec<SetCall>,
    pub named_windows: Vec<NamedWindow>,
    /// Those of ordered-set aggregates, which must have one value in a group.
    pub direct_arguments: Vec<Expr>,
}

/// A table, subquery, function or join in FROM.
pub(crate) struct Item {
    pub name: Option<String>,
    /// The name of the table or view, which an alias hides.
    pub relation: Option<(Oid, String)>,
    pub kind: ItemKind,
    pub attributes: Vec<Attribute>,
    /// Can be named, but is no part of `*`.
    pub system_column: Option<Attribute>,
    /// False once a join has taken over the columns, after which they need the item's name.
    pub columns_visible: bool,
    /// False once the alias of a join hides the item.
    pub name_visible: bool,
    /// Whether an outer join may fill its columns with NULL.
    pub nullable: bool,
    /// If so, and unless it is a table, a column that is true in its own rows.
    pub marker: Option<FieldRef>,
    /// Whether naming it is an error, as from the right side of its own RIGHT JOIN.
    pub forbidden: bool,
    /// Whether it is the `old` or `new` of RETURNING.
    pub is_row_version: bool,
    /// For a table, the dynamic columns that the statement gives it.
    pub dynamic: Vec<(DynamicColumn, FieldRef)>,
    /// For a table, the time as of which it is read.
    pub as_of: Option<Expr>,
}

pub(crate) enum ItemKind {
    /// `fields` has the hidden columns too.
    Table {
        table: Arc<Table>,
        fields: Vec<FieldRef>,
    },
    /// A subquery or view.
    Query,
    Join,
    Function {
        /// Whether its name alone means its one column, and not a record of that.
        is_scalar: bool,
    },
    WithItem,
    WorkTable,
}

/// A column as the text sees it.
#[derive(Clone)]
pub(crate) struct Attribute {
    pub label: String,
    pub ty: Type,
    /// See [`Typed::declared`](crate::expression::Typed::declared).
    pub declared: bool,
    pub members: Members,
    pub origin: Option<(Oid, ColumnNumber)>,
    pub content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Field(FieldRef),
    /// A column of USING: the first of these that is not NULL.
    Merged(Rc<[Attribute]>),
}

/// A use of a column that belongs to the query at `level`.
#[derive(Clone)]
pub(crate) struct Reference {
    pub level: usize,
    pub field: FieldRef,
    pub location: Location,
}

pub(crate) const ALL_ITEMS: Range<usize> = 0..usize::MAX;

impl Level {
    pub fn new(clause: Clause) -> Level {
        Level {
            items: Vec::new(),
            visible: ALL_ITEMS,
            clause,
            hints: None,
            aggregates: Vec::new(),
            windows: Vec::new(),
            set_calls: Vec::new(),
            named_windows: Vec::new(),
            direct_arguments: Vec::new(),
        }
    }

    pub fn visible_items(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().take(self.visible.end).skip(self.visible.start)
    }

    /// Fails if an item from `second` on has the name of one in `first..second`.
    pub fn check_names(&self, first: usize, second: usize) -> Result<()> {
        let named = |item: &&Item| item.name_visible && item.name.is_some();
        for later in self.items[second..].iter().filter(named) {
            for earlier in self.items[first..second].iter().filter(named) {
                let in_different_schemas = earlier
                    .unaliased_relation()
                    .zip(later.unaliased_relation())
                    .is_some_and(|(earlier, later)| earlier != later);
                if earlier.name == later.name && !in_different_schemas {
                    let name = later.display_name();
                    return Err(error!(
                        DUPLICATE_ALIAS,
                        "table name \"{name}\" specified more than once"
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Item {
    pub fn new(name: Option<String>, kind: ItemKind, attributes: Vec<Attribute>) -> Item {
        Item {
            name,
            relation: None,
            kind,
            attributes,
            system_column: None,
            columns_visible: true,
            name_visible: true,
            nullable: false,
            marker: None,
            forbidden: false,
            is_row_version: false,
            dynamic: Vec::new(),
            as_of: None,
        }
    }

    /// The columns that answer to a name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Attribute> {
        let all = self.attributes.iter().chain(&self.system_column);
        all.filter(move |attribute| attribute.label == name)
    }

    pub fn display_name(&self) -> &str {
        match (&self.name, &self.kind) {
            (Some(name), _) => name,
            (None, ItemKind::Join) => "unnamed_join",
            (None, _) => "unnamed_subquery",
        }
    }

    pub fn unaliased_relation(&self) -> Option<Oid> {
        let (oid, name) = self.relation.as_ref()?;
        (self.name.as_ref() == Some(name)).then_some(*oid)
    }
}

impl Attribute {
    pub fn is_field(&self, name: &str) -> bool {
        matches!(&self.content, Content::Field(field) if field.name() == name)
    }
}

impl Binder<'_> {
    /// Binds something as a query of its own, inside the current one.
    pub fn in_level<T>(
        &mut self,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.context.levels.push(Level::new(clause));
        let bound = bind(self);
        self.context.levels.pop();
        bound
    }

    pub fn in_clause<T>(
        &mut self,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.level_mut().clause, clause);
        let bound = bind(self);
        self.level_mut().clause = outer;
        bound
    }

    pub fn seeing<T>(
        &mut self,
        visible: Range<usize>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.level_mut().visible, visible);
        let bound = bind(self);
        self.level_mut().visible = outer;
        bound
    }

    /// The position of the current level.
    pub fn depth(&self) -> usize {
        self.context.levels.len() - 1
    }

    pub fn level(&self) -> &Level {
        &self.context.levels[self.depth()]
    }

    pub fn level_mut(&mut self) -> &mut Level {
        let depth = self.depth();
        &mut self.context.levels[depth]
    }

    /// A point in the list of references, for [`references_since`](Self::references_since).
    pub fn mark(&self) -> usize {
        self.context.references.len()
    }

    /// The columns of the current and enclosing queries that have been used since the mark.
    pub fn references_since(&self, mark: usize) -> impl Iterator<Item = &Reference> {
        let levels = self.context.levels.len();
        self.context.references[mark..].iter().filter(move |reference| reference.level < levels)
    }

    /// The first use since the mark of a column of the current query.
    pub fn own_reference_since(&self, mark: usize) -> Option<&Reference> {
        self.references_since(mark).find(|reference| reference.level == self.depth())
    }
}

/// The plan's columns for those attributes that are plain ones.
pub(crate) fn fields_of(attributes: &[Attribute]) -> impl Iterator<Item = FieldRef> + use<'_> {
    attributes.iter().filter_map(|attribute| match &attribute.content {
        Content::Field(field) => Some(Arc::clone(field)),
        Content::Merged(_) => None,
    })
}
