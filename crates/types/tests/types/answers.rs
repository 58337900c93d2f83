//! Tables of what PostgreSQL 18 answered, in the folder of the same name.
//!
//! A line is `operation | operand | ... => answer`. An error is `!`, its SQLSTATE, its message and
//! any detail, hint or context. `␣` stands for a space at either end of an operand or answer.

use bennu_types::cast::{self, CastContext};
use bennu_types::{DateOrder, DateOutput, Fit, IntervalOutput, Numeric};
use bennu_types::{Result, Style, TimeZone, Timestamp, Type, Value};

use crate::random::numeric;

fn type_named(name: &str) -> Type {
    if let Some(element) = name.strip_suffix("[]") {
        return Type::array_of(type_named(element));
    }
    let (name, modifier) = name.trim_end_matches(')').split_once('(').unwrap_or((name, ""));
    let numbers: Vec<i16> = modifier.split(',').filter_map(|it| it.parse().ok()).collect();
    match (name, &numbers[..]) {
        ("numeric", &[precision, scale]) => numeric(precision as u16, scale),
        ("varchar", &[length]) => Type::Varchar(Some(length as u32)),
        ("bpchar", &[length]) => Type::Char(Some(length as u32)),
        ("time", &[digits]) => Type::Time(Some(digits as u8)),
        _ if name.starts_with("interval") => {
            let digits = numbers.first().map(|&digits| digits as u8);
            Type::interval(name.trim_start_matches("interval").trim_start(), digits).unwrap()
        }
        ("timestamp", &[digits]) => Type::Timestamp(Some(digits as u8)),
        _ => Type::ALL.into_iter().find(|ty| ty.internal_name() == name).unwrap(),
    }
}

fn conversion(case: &[&str]) -> Result<Value> {
    conversion_in(Style::default(), case)
}

fn with_setting(mut style: Style, name: &str, value: &str) -> Style {
    match (name, value) {
        ("timezone", _) => style.zone = TimeZone::from_name(value).unwrap(),
        ("intervalstyle", "sql_standard") => style.interval_output = IntervalOutput::SqlStandard,
        ("intervalstyle", "iso_8601") => style.interval_output = IntervalOutput::Iso,
        ("intervalstyle", _) => style.interval_output = IntervalOutput::Verbose,
        _ => {
            let (output, order) = value.split_once(", ").unwrap();
            style.date_order = if order == "DMY" { DateOrder::Dmy } else { DateOrder::Mdy };
            style.date_output = match output {
                "SQL" => DateOutput::Sql,
                "German" => DateOutput::German,
                _ => DateOutput::Postgres,
            };
        }
    }
    style
}

fn conversion_in(style: Style, case: &[&str]) -> Result<Value> {
    let read = |ty, text| type_named(ty).parse(text, &style);
    Ok(match *case {
        [ty, text] => read(ty, text)?,
        ["set", name, value, ref rest @ ..] => {
            let style = with_setting(style, name, value);
            Value::text(conversion_in(style.clone(), rest)?.to_text(&style))
        }
        ["order", ty, a, b] => Value::text(format!("{:?}", read(ty, a)?.cmp(&read(ty, b)?))),
        ["add", instant, span] => match (read("timestamptz", instant)?, read("interval", span)?) {
            (Value::TimestampTz(instant), Value::Interval(span)) => {
                Value::TimestampTz(style.zone.add(instant, span)?)
            }
            other => panic!("{other:?}"),
        },
        ["dmy", ty, text] => {
            type_named(ty).parse(text, &Style { date_order: DateOrder::Dmy, ..style })?
        }
        ["ymd", ty, text] => {
            type_named(ty).parse(text, &Style { date_order: DateOrder::Ymd, ..style })?
        }
        ["short", ty, text] => Value::text(
            read(ty, text)?.to_text(&Style { extra_float_digits: 0, ..Style::default() }),
        ),
        ["binary", ty, text] => {
            let mut bytes = Vec::new();
            read(ty, text)?.write_binary(&mut bytes);
            Value::Bytes(bytes)
        }
        ["cast", from, to, text] => {
            cast::cast(&read(from, text)?, type_named(from), type_named(to), Fit::Explicit, &style)?
        }
        _ => panic!("{case:?}"),
    })
}

fn arithmetic(case: &[&str]) -> Result<Value> {
    let (left, right): (Numeric, Numeric) = (case[1].parse()?, case[case.len() - 1].parse()?);
    let digits = || case[2].parse().unwrap();
    let result = match case[0] {
        "+" => left.checked_add(&right),
        "-" => left.checked_sub(&right),
        "*" => left.checked_mul(&right),
        "/" => left.checked_div(&right),
        "%" => left.checked_rem(&right),
        "div" => left.div_trunc(&right),
        "power" => left.power(&right),
        "log" => right.log(&left),
        "round" => left.round(digits()),
        "trunc" => Ok(left.trunc(digits())),
        "ceil" => left.ceil(),
        "floor" => left.floor(),
        "trim_scale" => Ok(left.trim_scale()),
        "sqrt" => left.sqrt(),
        "exp" => left.exp(),
        "ln" => left.ln(),
        other => panic!("{other}"),
    };
    result.map(Value::Numeric)
}

fn calendar(case: &[&str]) -> Result<Value> {
    let point = |index: usize| match Type::Timestamp(None).parse(case[index], &Style::default()) {
        Ok(Value::Timestamp(point)) => point,
        other => panic!("{other:?}"),
    };
    let span = |index: usize| match Type::Interval.parse(case[index], &Style::default()) {
        Ok(Value::Interval(span)) => span,
        other => panic!("{other:?}"),
    };
    Ok(match case[0] {
        "later" => Value::Timestamp(point(1).checked_add(span(2))?),
        "earlier" => Value::Timestamp(point(1).checked_sub(span(2))?),
        "since" => Value::Interval(point(1).since(point(2))?),
        "age" => Value::Interval(point(1).age(point(2))?),
        "plus" => Value::Interval(span(1).checked_add(span(2))?),
        "minus" => Value::Interval(span(1).checked_sub(span(2))?),
        "times" => Value::Interval(span(1).checked_mul(case[2].parse().unwrap())?),
        "over" => Value::Interval(span(1).checked_div(case[2].parse().unwrap())?),
        "justify_hours" => Value::Interval(span(1).justify_hours()?),
        "justify_days" => Value::Interval(span(1).justify_days()?),
        "justify_interval" => Value::Interval(span(1).justify()?),
        "to_utc" => Value::TimestampTz(TimeZone::named(case[2])?.to_utc(point(1))?),
        "to_local" => Value::Timestamp(TimeZone::named(case[2])?.to_local(point(1))?),
        "isoyear week dow doy" => {
            let date = point(1).date();
            let (year, week) = date.iso_week();
            Value::text(format!("{year} {week} {} {}", date.weekday(), date.day_of_year()))
        }
        other => panic!("{other}"),
    })
}

fn check(table: &str, evaluate: fn(&[&str]) -> Result<Value>) {
    let mut wrong = Vec::new();
    for line in table.lines() {
        let (case, expected) = line.split_once(" => ").unwrap();
        let operands: Vec<_> = case.split(" | ").map(|operand| operand.replace('␣', " ")).collect();
        let answer = match evaluate(&operands.iter().map(String::as_str).collect::<Vec<_>>()) {
            Ok(value) => value.to_text(&Style::default()),
            Err(error) => {
                let more = error.detail.as_deref().or(error.hint.as_deref());
                format!(
                    "!{} {error}{}{}",
                    error.state,
                    more.map_or(String::new(), |it| format!(". {it}")),
                    error.context.as_ref().map_or(String::new(), |it| format!(" {it}"))
                )
            }
        };
        if answer != expected.replace('␣', " ") {
            wrong.push(format!("{line}\n    but we gave {answer}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn numbers_and_strings_as_text() {
    check(include_str!("answers/text.txt"), conversion);
}

#[test]
fn dates_and_times_as_text() {
    check(include_str!("answers/datetime.txt"), conversion);
}

#[test]
fn casts_and_binary_forms() {
    check(include_str!("answers/casts.txt"), conversion);
}

#[test]
fn json() {
    check(include_str!("answers/json.txt"), conversion);
}

#[test]
fn arrays() {
    check(include_str!("answers/arrays.txt"), conversion);
}

#[test]
fn the_types_of_the_catalog() {
    check(include_str!("answers/system.txt"), conversion);
}

#[test]
fn time_zones_and_styles() {
    check(include_str!("answers/styles.txt"), conversion);
}

#[test]
fn intervals_with_fields_and_precisions() {
    check(include_str!("answers/intervals.txt"), conversion);
    let ty = type_named("interval day to second(3)");
    assert_eq!(
        (ty.to_string().as_str(), ty.type_modifier()),
        ("interval day to second(3)", 470_286_339)
    );
    assert_eq!(Type::interval("day", Some(3)), None);
}

#[test]
fn the_rows_of_pg_type() {
    let mut types: Vec<_> = Type::all().collect();
    types.sort_by_key(|ty| ty.oid());
    let truth = |truth| if truth { 't' } else { 'f' };
    let row = |ty: Type| {
        let (oid, name, size) = (ty.oid(), ty.internal_name(), ty.wire_size());
        let (element, collation) = (ty.element_oid(), ty.collation_oid());
        let [preferred, by_value] = [ty.is_preferred(), ty.is_by_value()].map(truth);
        let [category, align, storage] =
            [ty.category().code(), ty.alignment(), ty.storage()].map(char::from);
        assert_eq!(Type::from_oid(oid), Some(ty));
        format!(
            "{oid} | {name} | {ty} | {size} | {category} | {preferred} | {element} | {by_value} \
             | {align} | {storage} | {collation}"
        )
    };
    let expected: Vec<_> = include_str!("answers/facts.txt").lines().collect();
    assert_eq!(types.len(), expected.len());
    types.into_iter().zip(expected).for_each(|(ty, expected)| assert_eq!(row(ty), expected));
}

#[test]
fn numeric_arithmetic() {
    check(include_str!("answers/numeric.txt"), arithmetic);
}

#[test]
fn calendar_arithmetic() {
    check(include_str!("answers/calendar.txt"), calendar);
}

/// A line names a type, and gives a letter for the context of its cast to the type of each line.
#[test]
fn cast_contexts() {
    let lines = include_str!("answers/contexts.txt").lines();
    let rows: Vec<_> = lines.map(|line| line.split_once(' ').unwrap()).collect();
    for (from, expected) in &rows {
        let letters =
            rows.iter().map(|(to, _)| match cast::context(type_named(from), type_named(to)) {
                Some(CastContext::Implicit) => 'i',
                Some(CastContext::Assignment) => 'a',
                Some(CastContext::Explicit) => 'e',
                None => '.',
            });
        assert_eq!(letters.collect::<String>(), expected.trim(), "{from}");
    }
}

#[test]
fn words_for_the_present_follow_the_given_clock() {
    let (ty, style) = (Type::Timestamp(None), Style::default());
    let now = Timestamp::from_micros(90_000_000).unwrap();
    for (text, expected) in [
        ("Now", "2000-01-01 00:01:30"),
        ("yesterday", "1999-12-31 00:00:00"),
        ("tomorrow 4:05 pm", "2000-01-02 16:05:00"),
    ] {
        assert!(ty.reads_clock(text) && !Type::Text.reads_clock(text));
        assert_eq!(ty.parse_at(text, &style, now).unwrap().to_text(&style), expected);
    }
    assert!(!ty.reads_clock("Nov 1 2024"));
}
