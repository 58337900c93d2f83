//! From spans of our keys to ranges of a foreign table's, in our order.
//!
//! Our bound first becomes a *ranked* one: the foreign bytes with the sign bit of each number
//! inverted, which sort as the values do. A ranked span is then cut wherever a sign changes. Between
//! two values of one number, the signs of the next change without end, so such a [`Stretch`] is
//! only in order from group to group, and its reader sorts each group or reads it apart.

use std::slice::from_ref;

use bennu_kv::Span;
use bennu_types::{Date, KeyPart, SortOrder, Timestamp, Type, Value};

use super::form::{Form, MICROS_PER_MILLI, MILLIS_PER_DAY};
use crate::Table;

const SIGN: u8 = 0x80;

pub(super) struct KeyOrder {
    /// Of the leading columns that rows sort by. All but the last are signed.
    forms: Vec<Form>,
    /// The widths of the signed ones.
    signed: Vec<usize>,
}

/// A range of foreign keys.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub range: Span,
    /// Keys that agree in so many columns are a group, within which they are out of order.
    pub grouped_by: Option<usize>,
}

impl KeyOrder {
    pub fn of(table: &Table) -> Self {
        Self::new(table.key_columns().map_while(|column| Form::of(column.ty)))
    }

    pub fn new(key: impl IntoIterator<Item = Form>) -> Self {
        let mut forms = Vec::new();
        for form in key.into_iter().take_while(|form| form.is_ordered()) {
            forms.push(form);
            if !form.is_exact() {
                break;
            }
        }
        let signed = forms.iter().filter(|it| it.is_signed()).filter_map(|it| it.width()).collect();
        Self { forms, signed }
    }

    pub fn columns(&self) -> usize {
        self.forms.len()
    }

    /// The length of so many leading numbers.
    pub fn width(&self, columns: usize) -> usize {
        self.signed[..columns].iter().sum()
    }

    /// The foreign key that is read as this one, if any is. Every column must be exact.
    pub fn foreign_key(&self, key: &[u8]) -> Option<Vec<u8>> {
        let (mut bytes, _) = self.ranked(key).filter(|(_, is_exact)| *is_exact)?;
        for column in 0..self.signed.len() {
            *bytes.get_mut(self.width(column))? ^= SIGN;
        }
        Some(bytes)
    }

    /// What holds the keys of a span, rising.
    pub fn stretches(&self, span: &Span) -> Vec<Stretch> {
        let Some((start, _)) = self.ranked(&span.start) else { return Vec::new() };
        let mut end = span.end.as_ref().and_then(|end| self.ranked(end)).map(|(end, _)| end);
        // Zeros at the end of a number would only leave a range for keys that are too short.
        if let Some(end) = end.as_mut().filter(|end| end.len() <= self.width(self.signed.len())) {
            while end.pop_if(|byte| *byte == 0).is_some() {}
        }
        let mut stretches = Vec::new();
        self.cover(&[], &Span { start, end }, 0, &mut stretches);
        stretches
    }

    /// What holds the keys that begin with these values of the first `columns` columns, rising.
    pub fn stretches_of_group(&self, group: &[u8], columns: usize) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        self.cover(group, &Span::all(), columns, &mut stretches);
        stretches
    }

    /// A bound on our keys that lies at or near a foreign key.
    pub fn bound_near(&self, mut foreign: &[u8]) -> Vec<u8> {
        let mut bound = Vec::new();
        for &form in &self.forms {
            let width = form.width().unwrap_or(foreign.len());
            let own = take(&mut foreign, width);
            let millis = i64::from_be_bytes(padded(own));
            match form {
                _ if own.is_empty() => break,
                Form::Integer(_) => {
                    let start = bound.len();
                    bound.extend(own);
                    bound[start] ^= SIGN;
                }
                Form::Instant => {
                    let micros = millis.saturating_mul(MICROS_PER_MILLI);
                    let micros = micros.saturating_add(Timestamp::UNIX_EPOCH.micros());
                    bound.extend((micros ^ i64::MIN).to_be_bytes());
                }
                Form::Day => {
                    let days = millis / MILLIS_PER_DAY + i64::from(Date::UNIX_EPOCH.days());
                    let days = days.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
                    bound.extend((days ^ i32::MIN).to_be_bytes());
                }
                Form::Boolean => bound.push(u8::from(own != [0])),
                _ => KeyPart { ty: Type::Bytea, order: SortOrder::Ascending, nulls: None }
                    .encode(&Value::Bytes(own.to_vec()), &mut bound),
            }
        }
        bound
    }

    /// The ranked bound that parts the same keys as ours, unless it lies past them all, and whether
    /// no time had to be rounded for it.
    fn ranked(&self, mut bound: &[u8]) -> Option<(Vec<u8>, bool)> {
        let mut ranked = Vec::new();
        for form in &self.forms {
            match *form {
                _ if bound.is_empty() => break,
                Form::Integer(width) => ranked.extend(take(&mut bound, width)),
                Form::Instant => {
                    let micros = i64::from_be_bytes(padded(take(&mut bound, 8))) ^ i64::MIN;
                    let micros = i128::from(micros) - i128::from(Timestamp::UNIX_EPOCH.micros());
                    let is_exact = micros % i128::from(MICROS_PER_MILLI) == 0;
                    let millis = micros.div_euclid(MICROS_PER_MILLI.into()) as i64;
                    ranked.extend(((millis + i64::from(!is_exact)) ^ i64::MIN).to_be_bytes());
                    if !is_exact {
                        return Some((ranked, false));
                    }
                }
                Form::Day => {
                    let days = i32::from_be_bytes(padded(take(&mut bound, 4))) ^ i32::MIN;
                    let days = i64::from(days) - i64::from(Date::UNIX_EPOCH.days());
                    let is_past_it = !std::mem::take(&mut bound).is_empty();
                    let millis = (days + i64::from(is_past_it)) * MILLIS_PER_DAY;
                    ranked.extend((millis ^ i64::MIN).to_be_bytes());
                }
                Form::Boolean => match std::mem::take(&mut bound) {
                    [0] => {}
                    [0, ..] | [1] => ranked.push(1),
                    _ => return Span::after_prefix(&ranked).map(|past| (past, false)),
                },
                _ => unescape(std::mem::take(&mut bound), &mut ranked),
            }
        }
        ranked.extend(bound);
        Some((ranked, true))
    }

    /// Adds the stretches of the keys that begin with `prefix`, which is the first `column` columns,
    /// and go on within `ranked`.
    fn cover(&self, prefix: &[u8], ranked: &Span, column: usize, out: &mut Vec<Stretch>) {
        let add = |span: Span, grouped_by, out: &mut Vec<Stretch>| {
            let end = span.end.map(|end| [prefix, &end].concat());
            let end = end.or_else(|| Span::after_prefix(prefix));
            let range = Span { start: [prefix, &span.start].concat(), end };
            out.extend(Some(Stretch { range, grouped_by }).filter(|it| !it.range.is_empty()));
        };
        let Some(&width) = self.signed.get(column) else { return add(ranked.clone(), None, out) };
        let low = Span { start: Vec::new(), end: Some(vec![SIGN]) };
        let high = Span { start: vec![SIGN], end: None };
        let flipped = |mut bound: Vec<u8>| {
            bound[0] ^= SIGN;
            bound
        };
        for (half, place) in [(&low, &high), (&high, &low)] {
            let Some(Span { start, end }) =
                Span::intersection(from_ref(half), from_ref(ranked)).pop()
            else {
                continue;
            };
            let start = if start == half.start { place.start.clone() } else { flipped(start) };
            let end = if end == half.end { place.end.clone() } else { end.map(flipped) };
            let mut whole = Span { start: start.clone(), end: end.clone() };
            if column + 1 == self.signed.len() {
                add(whole, None, out);
                continue;
            }
            // A bound that goes on past this column cuts a group, which is covered apart.
            let [first, last] = [Some(&start), end.as_ref()]
                .map(|bound| bound.filter(|it| it.len() > width).map(|it| it.split_at(width)));
            let within = |value: &[u8], start: &[u8], end: Option<&[u8]>, out: &mut _| {
                let span = Span { start: start.to_vec(), end: end.map(<[u8]>::to_vec) };
                self.cover(&[prefix, value].concat(), &span, column + 1, out);
            };
            if let Some((value, from)) = first {
                let to = last.filter(|(other, _)| *other == value).map(|(_, to)| to);
                within(value, from, to, out);
                let Some(next) = Span::after_prefix(value).filter(|_| to.is_none()) else {
                    continue;
                };
                whole.start = next;
            }
            whole.end = last.map(|(value, _)| value.to_vec()).or(whole.end);
            add(whole, Some(column + 1), out);
            if let Some((value, to)) = last {
                within(value, &[], Some(to), out);
            }
        }
    }
}

/// Takes so many bytes, or all that are left.
fn take<'a>(bytes: &mut &'a [u8], count: usize) -> &'a [u8] {
    let (taken, rest) = bytes.split_at(count.min(bytes.len()));
    *bytes = rest;
    taken
}

fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|place| bytes.get(place).copied().unwrap_or(0))
}

/// Appends the least string whose key form is at least `bound`, which need not be such a form.
fn unescape(mut bound: &[u8], out: &mut Vec<u8>) {
    loop {
        match bound {
            [] | [0] => return,
            [1, byte @ (1 | 2), rest @ ..] => {
                out.push(byte - 1);
                bound = rest;
            }
            [0, ..] | [1] | [1, 0, ..] => return out.push(0),
            [1, ..] => return out.push(2),
            [byte, rest @ ..] => {
                out.push(*byte);
                bound = rest;
            }
        }
    }
}
