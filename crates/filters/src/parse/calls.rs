//! The filters that the language has, by name, and the arguments that each takes.

use std::collections::HashSet;

use super::arguments::Arguments;
use super::tokens::echo;
use super::{ParseError, Result};
use crate::tree::Range;
use crate::{ColumnTest, Filter, spans};

type Builder = fn(&mut Arguments<'_>) -> Result<Filter>;

const BUILDERS: [(&str, Builder); 22] = [
    ("ColumnCountGetFilter", |args| args.count().map(Filter::column_count_get)),
    ("ColumnPaginationFilter", |args| Ok(Filter::column_pagination(args.count()?, args.count()?))),
    ("ColumnPrefixFilter", |args| args.text().map(Filter::column_prefix)),
    ("ColumnRangeFilter", |args| args.range().map(Filter::column_range)),
    ("ColumnValueFilter", column_value),
    ("DependentColumnFilter", dependent_column),
    ("FamilyFilter", |args| args.comparison().map(|(op, with)| Filter::family(op, with))),
    ("FirstKeyOnlyFilter", |_| Ok(Filter::first_key_only())),
    ("FuzzyRowFilter", |args| args.one_or_more(fuzzy_pattern).map(Filter::fuzzy_row)),
    ("InclusiveStopFilter", |args| args.text().map(Filter::inclusive_stop)),
    ("KeyOnlyFilter", key_only),
    ("MultiRowRangeFilter", |args| args.one_or_more(row_range).map(Filter::row_ranges)),
    ("MultipleColumnPrefixFilter", column_prefixes),
    ("PageFilter", |args| args.count().map(Filter::page)),
    ("PrefixFilter", |args| args.text().map(Filter::prefix)),
    ("QualifierFilter", |args| args.comparison().map(|(op, with)| Filter::qualifier(op, with))),
    ("RandomRowFilter", |args| args.chance().map(Filter::random_row)),
    ("RowFilter", |args| args.comparison().map(|(op, with)| Filter::row(op, with))),
    ("SingleColumnValueExcludeFilter", |args| {
        Ok(Filter::single_column_value(column_test(args)?.exclude_column()))
    }),
    ("SingleColumnValueFilter", |args| column_test(args).map(Filter::single_column_value)),
    ("TimestampsFilter", |args| args.rest(Arguments::count).map(Filter::timestamps)),
    ("ValueFilter", |args| args.comparison().map(|(op, with)| Filter::value(op, with))),
];

pub(super) fn builder(name: &str, position: usize) -> Result<Builder> {
    if let Some((_, builder)) = BUILDERS.iter().find(|(known, _)| *known == name) {
        return Ok(*builder);
    }
    let mut words = BUILDERS.iter().map(|(known, _)| *known).chain(["SKIP", "WHILE"]);
    let meant = words.find(|word| word.eq_ignore_ascii_case(name));
    let advice = meant.map_or(String::new(), |word| format!("; write {word}"));
    Err(ParseError::new(format!("unknown filter {}{advice}", echo(name)), position))
}

fn key_only(args: &mut Arguments<'_>) -> Result<Filter> {
    let shows_length = args.has_more() && args.boolean()?;
    Ok(if shows_length { Filter::key_and_length() } else { Filter::key_only() })
}

fn column_value(args: &mut Arguments<'_>) -> Result<Filter> {
    let (family, qualifier, (op, comparator)) = (args.text()?, args.text()?, args.comparison()?);
    Ok(Filter::column_value(family, qualifier, op, comparator))
}

fn column_test(args: &mut Arguments<'_>) -> Result<ColumnTest> {
    let (family, qualifier, (op, comparator)) = (args.text()?, args.text()?, args.comparison()?);
    let mut test = ColumnTest::new(family, qualifier, op, comparator);
    if args.has_more() {
        test.drops_if_missing = args.boolean()?;
        test.is_latest_only = args.boolean()?;
    }
    Ok(test)
}

fn dependent_column(args: &mut Arguments<'_>) -> Result<Filter> {
    let (family, qualifier) = (args.text()?, args.text()?);
    let excludes_column = args.has_more() && args.boolean()?;
    let comparison = args.has_more().then(|| args.comparison()).transpose()?;
    Ok(Filter::dependent_column(family, qualifier, excludes_column, comparison))
}

fn column_prefixes(args: &mut Arguments<'_>) -> Result<Filter> {
    let mut prefixes = HashSet::new();
    while args.has_more() {
        let position = args.position();
        if !prefixes.insert(args.text()?) {
            return Err(ParseError::new("the prefix is repeated", position));
        }
    }
    Ok(Filter::column_prefixes(prefixes))
}

fn row_range(args: &mut Arguments<'_>) -> Result<Range> {
    let position = args.position();
    let range = args.range()?;
    if spans::of_range(&range).is_empty() {
        return Err(ParseError::new("the range holds no key", position));
    }
    Ok(range)
}

fn fuzzy_pattern(args: &mut Arguments<'_>) -> Result<Vec<Option<u8>>> {
    let key = args.text()?;
    let position = args.position();
    let mask = args.text()?;
    if mask.len() != key.len() || mask.contains(|digit| digit != '0' && digit != '1') {
        let message = "a mask has a 0 (fixed) or a 1 (any) for each byte of its key";
        return Err(ParseError::new(message, position));
    }
    Ok(key.bytes().zip(mask.bytes()).map(|(byte, digit)| (digit == b'0').then_some(byte)).collect())
}
