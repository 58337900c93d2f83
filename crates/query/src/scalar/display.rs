//! Expressions as EXPLAIN writes them: close to what the user typed, without the casts we added.

use bennu_functions::Kind;
use bennu_plan::Comparison;
use bennu_table::CellName;
use bennu_types::{Value, quote_identifier};

use super::{Operator, Scalar, Subquery, Variable, Wanted};

/// Longer lists end with a count.
const LIST_ITEMS_SHOWN: usize = 20;

/// What a variable is called.
#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    /// The name in the query of the table whose column it is.
    pub table: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Printer<'a> {
    pub labels: &'a [Label],
    pub parameters: &'a [Value],
    /// The table whose columns need no qualifier.
    pub own_table: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Operator,
    Atom,
}

impl Printer<'_> {
    pub fn print(&self, scalar: &Scalar) -> String {
        self.text(scalar).0
    }

    pub fn list<'a>(&self, scalars: impl IntoIterator<Item = &'a Scalar>) -> String {
        abridge(scalars.into_iter().map(|scalar| self.print(scalar)))
    }

    pub fn conjunction<'a>(&self, conjuncts: impl IntoIterator<Item = &'a Scalar>) -> String {
        let conjuncts: Vec<_> = conjuncts.into_iter().collect();
        match conjuncts[..] {
            [only] => self.print(only),
            _ => self.join(conjuncts, " AND ", Binding::And),
        }
    }

    pub fn variable(&self, variable: Variable) -> String {
        let Label { table, name } = &self.labels[variable.slot];
        match table {
            None => name.clone(),
            Some(table) if Some(table.as_str()) == self.own_table => quote_identifier(name).into(),
            Some(table) => format!("{}.{}", quote_identifier(table), quote_identifier(name)),
        }
    }

    fn join<'a>(
        &self,
        scalars: impl IntoIterator<Item = &'a Scalar>,
        word: &str,
        least: Binding,
    ) -> String {
        let each: Vec<_> = scalars.into_iter().map(|scalar| self.operand(scalar, least)).collect();
        each.join(word)
    }

    fn operand(&self, scalar: &Scalar, least: Binding) -> String {
        let (text, binding) = self.text(scalar);
        if binding < least { format!("({text})") } else { text }
    }

    fn text(&self, scalar: &Scalar) -> (String, Binding) {
        let atom = match scalar {
            Scalar::Constant(constant) => constant.value.to_sql(),
            Scalar::Variable(variable) => self.variable(*variable),
            Scalar::Parameter(position, _) => self
                .parameters
                .get(*position)
                .map_or_else(|| format!("${}", position + 1), Value::to_sql),
            Scalar::Subquery(subquery) => subquery_name(subquery),
            Scalar::Apply(operator, operands) => {
                return self.application(operator, operands, false);
            }
        };
        (atom, Binding::Atom)
    }

    fn application(
        &self,
        operator: &Operator,
        operands: &[Scalar],
        negated: bool,
    ) -> (String, Binding) {
        let first = || self.join(operands.first(), "", Binding::Operator);
        let infix = |word: &str| self.join(operands, &format!(" {word} "), Binding::Operator);
        let not = if negated { "NOT " } else { "" };
        let test = match operator {
            Operator::IsNull => format!("{} IS {not}NULL", first()),
            Operator::IsNotDistinct if negated => infix("IS DISTINCT FROM"),
            Operator::IsNotDistinct => infix("IS NOT DISTINCT FROM"),
            Operator::In => format!("{} {not}IN ({})", first(), self.list(&operands[1..])),
            Operator::InConstants(values) => {
                format!("{} {not}IN ({})", first(), abridge(values.iter().map(Value::to_sql)))
            }
            Operator::InRows(rows) => {
                format!("({}) {not}IN ({} rows)", self.list(operands), rows.count())
            }
            Operator::Any(Comparison::Equal, set) => {
                format!("{} {not}IN {}", first(), subquery_name(set))
            }
            _ if negated => {
                let (text, binding) = self.application(operator, operands, false);
                let text = if binding == Binding::Atom { text } else { format!("({text})") };
                return (format!("NOT {text}"), Binding::Not);
            }
            Operator::Any(comparison, set) => {
                format!("{} {} ANY {}", first(), comparison.symbol(), subquery_name(set))
            }
            Operator::Compare(comparison) => infix(comparison.symbol()),
            Operator::Not => match operands {
                [Scalar::Apply(inner, operands)] => return self.application(inner, operands, true),
                _ => return (format!("NOT {}", first()), Binding::Not),
            },
            Operator::And => return (self.join(operands, " AND ", Binding::And), Binding::And),
            Operator::Or => return (self.join(operands, " OR ", Binding::Not), Binding::Or),
            Operator::Case => return (format!("CASE {}", self.arms(operands)), Binding::Atom),
            Operator::CaseOf => {
                return (format!("CASE {} {}", first(), self.arms(&operands[1..])), Binding::Atom);
            }
            Operator::Coalesce => {
                return (format!("coalesce({})", self.list(operands)), Binding::Atom);
            }
            Operator::Cell(read) => {
                let CellName { family, qualifier } = &read.column.name;
                return (
                    format!("{}.{}", quote_identifier(family), quote_identifier(qualifier)),
                    Binding::Atom,
                );
            }
            Operator::Call(function) => return self.call(function.kind(), operands),
        };
        (test, Binding::Comparison)
    }

    fn call(&self, kind: &Kind, operands: &[Scalar]) -> (String, Binding) {
        match (kind, operands) {
            (Kind::Comparable | Kind::Cast { written: false, .. }, [operand]) => self.text(operand),
            (Kind::Cast { to, .. }, _) => {
                (format!("CAST({} AS {to})", self.list(operands)), Binding::Atom)
            }
            (Kind::Narrow(to), _) => {
                (format!("CAST({} AS {to})", self.list(operands)), Binding::Atom)
            }
            (Kind::Prefix(symbol), _) => {
                (format!("{symbol}{}", self.join(operands, "", Binding::Atom)), Binding::Operator)
            }
            (Kind::Operator(symbol), _) => {
                let word = match *symbol {
                    "~~" => "LIKE",
                    "!~~" => "NOT LIKE",
                    "~~*" => "ILIKE",
                    "!~~*" => "NOT ILIKE",
                    other => other,
                };
                (self.join(operands, &format!(" {word} "), Binding::Atom), Binding::Operator)
            }
            (Kind::Named(name), _) => (format!("{name}({})", self.list(operands)), Binding::Atom),
            (Kind::Quantified { symbol, all }, _) => {
                let (value, array) = operands.split_at(operands.len().min(1));
                let (value, word) =
                    (self.join(value, "", Binding::Atom), if *all { "ALL" } else { "ANY" });
                (format!("{value} {symbol} {word} ({})", self.list(array)), Binding::Comparison)
            }
            (Kind::Array, _) => (format!("ARRAY[{}]", self.list(operands)), Binding::Atom),
            (Kind::Subscript, _) => {
                let (container, bounds) = operands.split_at(operands.len().min(1));
                let container = self.join(container, "", Binding::Atom);
                (format!("{container}[{}]", self.join(bounds, ":", Binding::Atom)), Binding::Atom)
            }
            (Kind::Field(position), _) => {
                (format!("({}).f{}", self.list(operands), position + 1), Binding::Atom)
            }
            (Kind::Comparable, _) => (self.list(operands), Binding::Atom),
        }
    }

    fn arms(&self, operands: &[Scalar]) -> String {
        let (arms, otherwise) = operands.as_chunks::<2>();
        let arm = |[when, then]: &[Scalar; 2]| {
            format!("WHEN {} THEN {} ", self.print(when), self.print(then))
        };
        format!("{}ELSE {} END", arms.iter().map(arm).collect::<String>(), self.list(otherwise))
    }
}

fn subquery_name(subquery: &Subquery) -> String {
    let exists = if matches!(subquery.wanted, Wanted::Existence) { "EXISTS " } else { "" };
    format!("{exists}(SUBQUERY {})", subquery.number + 1)
}

fn abridge(mut items: impl Iterator<Item = String>) -> String {
    let shown: Vec<String> = items.by_ref().take(LIST_ITEMS_SHOWN).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{}, and {more} more", shown.join(", ")),
    }
}
