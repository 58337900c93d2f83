//! Names that stand in `sqlparser`'s trees for syntax that they have no room for.
//!
//! A marker has a quote style that the lexer never gives, so no text can spell one.

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, OrderByExpr,
};
use sqlparser::tokenizer::Token;

const QUOTE: char = '[';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// A call around the last argument of another.
    Variadic,
    /// A call around the count of a LIMIT that was written as `FETCH ... WITH TIES`.
    WithTies,
    /// The first item of `GROUP BY DISTINCT`.
    Distinct,
    /// A function in FROM, whose arguments are the calls of `ROWS FROM`.
    RowsFrom,
    /// The alias before column definitions that were given none.
    Unnamed,
    /// The last part of an assignment's target: a call around the column with its subscripts.
    Subscripts,
    /// The first part of the name after `OF`, for `FOR NO KEY UPDATE` and `FOR KEY SHARE`.
    WeakLock,
    /// The first part of a call's name, before that of the sequence in `NEXT VALUE FOR`.
    NextValue,
    /// The same for `CURRENT VALUE FOR`.
    CurrentValue,
    /// The last key in the ORDER BY of a window whose frame has an EXCLUDE.
    Exclude(Exclusion),
    /// The last part of a table's name, or a column of an UPSERT: a call around dynamic columns.
    Dynamic,
    /// The constraint of an `ON CONFLICT` that was written as `ON DUPLICATE KEY`.
    DuplicateKey,
    /// The same for `ON DUPLICATE KEY UPDATE_ONLY`.
    UpdateOnly,
}

/// The rows that a window's frame leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    CurrentRow,
    Group,
    Ties,
}

impl Exclusion {
    pub const ALL: [Exclusion; 3] = [Self::CurrentRow, Self::Group, Self::Ties];

    /// Parts a window's true keys from the marker that may follow them.
    pub fn split(order_by: &[OrderByExpr]) -> (&[OrderByExpr], Option<Exclusion>) {
        if let [keys @ .., OrderByExpr { expr: Expr::Identifier(last), .. }] = order_by
            && let Some(Marker::Exclude(exclusion)) = Marker::of(last)
        {
            return (keys, Some(exclusion));
        }
        (order_by, None)
    }

    pub fn clause(self) -> &'static str {
        Marker::Exclude(self).spelling()
    }
}

const SPELLINGS: [(Marker, &str); 15] = [
    (Marker::Variadic, "VARIADIC"),
    (Marker::WithTies, "WITH TIES"),
    (Marker::Distinct, "DISTINCT"),
    (Marker::RowsFrom, "ROWS FROM"),
    (Marker::Unnamed, "UNNAMED"),
    (Marker::Subscripts, "SUBSCRIPTS"),
    (Marker::WeakLock, "WEAK"),
    (Marker::Dynamic, "DYNAMIC"),
    (Marker::DuplicateKey, "DUPLICATE KEY"),
    (Marker::UpdateOnly, "UPDATE_ONLY"),
    (Marker::NextValue, "NEXT VALUE"),
    (Marker::CurrentValue, "CURRENT VALUE"),
    (Marker::Exclude(Exclusion::CurrentRow), "EXCLUDE CURRENT ROW"),
    (Marker::Exclude(Exclusion::Group), "EXCLUDE GROUP"),
    (Marker::Exclude(Exclusion::Ties), "EXCLUDE TIES"),
];

impl Marker {
    pub fn of(name: &Ident) -> Option<Marker> {
        let mut spellings = SPELLINGS.iter().filter(|_| name.quote_style == Some(QUOTE));
        spellings.find(|(_, spelling)| *spelling == name.value).map(|(marker, _)| *marker)
    }

    pub fn begins(self, name: &ObjectName) -> bool {
        name.0.first().and_then(|part| part.as_ident()).and_then(Marker::of) == Some(self)
    }

    /// What stands inside `expr`, if that is a call of this marker.
    pub fn inside(self, expr: &Expr) -> Option<&Expr> {
        let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr
        else {
            return None;
        };
        match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(inner))] if self.begins(name) => {
                Some(inner)
            }
            _ => None,
        }
    }

    pub(crate) fn ident(self) -> Ident {
        Ident::with_quote(QUOTE, self.spelling())
    }

    pub(crate) fn token(self) -> Token {
        Token::make_word(self.spelling(), Some(QUOTE))
    }

    fn spelling(self) -> &'static str {
        SPELLINGS.iter().find(|(marker, _)| *marker == self).map_or("", |(_, spelling)| spelling)
    }
}
