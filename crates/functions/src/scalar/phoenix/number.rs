//! Phoenix's rounding, reading and writing of numbers.

use bennu_types::{Numeric, Result, SqlError, Style, Timestamp, Type, Value};

use super::present;
use crate::Function;
use crate::declare::{Instant, Optional, overloads};

/// How many digits after the point `to_char` keeps.
const SHOWN_SCALE: u16 = 3;

overloads! { call;
    "round"(x: f64, scale: i32) -> Numeric = parse(&format!("{x:e}"))?.round(scale)?;
    // Phoenix's TRUNC is another name for its FLOOR.
    "floor" | "trunc"(x: f64, scale: i32) -> Numeric = floor(&parse(&format!("{x:e}"))?, scale)?;
    "floor"(x: &Numeric, scale: i32) -> Numeric = floor(x, scale)?;
    "floor"(x: i64, scale: i32) -> Numeric = floor(&x.into(), scale)?;
    "ceil"(x: f64, scale: i32) -> Numeric = ceil(&parse(&format!("{x:e}"))?, scale)?;
    "ceil"(x: &Numeric, scale: i32) -> Numeric = ceil(x, scale)?;
    "ceil"(x: i64, scale: i32) -> Numeric = ceil(&x.into(), scale)?;

    "rand"() -> f64 [volatile, total] = fastrand::f64();
    "rand"(seed: i64) -> f64 [volatile, total] = {
        // Each call in a statement is bound to a function of its own.
        let place = std::ptr::from_ref::<Function>(call.function).addr();
        java_double(seed, call.session.count_draw(place, seed))
    };

    "to_number"(text: &str) -> Option<Numeric> = present(text).map(parse).transpose()?;
    // Phoenix takes a pattern here, and has no use for it.
    "to_number"(at: Timestamp, _pattern: Optional<&str>) -> Option<Numeric> [total] = millis(at);
    "to_number"(at: Instant, _pattern: Optional<&str>) -> Option<Numeric> [total] = millis(at.0);

    "to_char"(x: i64) -> String [total] = grouped(&x.to_string());
    "to_char"(x: &Numeric) -> String = grouped(&round_half_even(x)?);
    "to_char"(x: f64) -> String = match x.to_string() {
        shortest if shortest.contains('.') => grouped(&format!("{x:.0$}", SHOWN_SCALE.into())),
        whole => grouped(&parse(&whole)?.to_string()),
    };
}

/// A float comes here in the fewest digits that tell it from others, as it does in Java.
fn parse(text: &str) -> Result<Numeric> {
    match Type::Numeric(None).parse(text, &Style::default())? {
        Value::Numeric(number) => Ok(number),
        other => Err(SqlError::internal(format!("a numeric was read as {other:?}"))),
    }
}

fn floor(number: &Numeric, scale: i32) -> Result<Numeric> {
    let cut = number.trunc(scale);
    if cut > *number { cut.checked_sub(&unit(scale)?) } else { Ok(cut) }
}

fn ceil(number: &Numeric, scale: i32) -> Result<Numeric> {
    let cut = number.trunc(scale);
    if cut < *number { cut.checked_add(&unit(scale)?) } else { Ok(cut) }
}

/// One in the last place that the scale keeps.
fn unit(scale: i32) -> Result<Numeric> {
    parse(&format!("1e{}", -i64::from(scale)))
}

fn millis(at: Timestamp) -> Option<Numeric> {
    let since_2000 = at.micros().div_euclid(1000);
    at.is_finite().then(|| (since_2000 - Timestamp::UNIX_EPOCH.micros() / 1000).into())
}

fn round_half_even(number: &Numeric) -> Result<String> {
    if !number.is_finite() {
        return Ok(number.to_string());
    }
    let (size, scale) = (number.abs(), i32::from(SHOWN_SCALE));
    let cut = size.trunc(scale);
    let is_tie = size.checked_sub(&cut)? == Numeric::from_scaled(5, SHOWN_SCALE + 1);
    let stays = is_tie && cut.to_string().ends_with(['0', '2', '4', '6', '8']);
    let rounded = if stays { cut } else { size.round(scale)? };
    Ok(format!("{}{rounded}", if number.is_negative() { "-" } else { "" }))
}

/// With commas between the thousands, and no zeros at the end of the fraction.
fn grouped(number: &str) -> String {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut out = String::new();
    for (position, character) in whole.char_indices() {
        let follows_digit = out.ends_with(|last: char| last.is_ascii_digit());
        if follows_digit && (whole.len() - position).is_multiple_of(3) {
            out.push(',');
        }
        out.push(character);
    }
    match fraction.trim_end_matches('0') {
        "" => out,
        fraction => format!("{out}.{fraction}"),
    }
}

/// What `java.util.Random` gives as its next double, after so many earlier ones.
fn java_double(seed: i64, earlier: u64) -> f64 {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    const INCREMENT: u64 = 11;
    let apply =
        |(times, plus): (u64, u64), state: u64| state.wrapping_mul(times).wrapping_add(plus);
    // A double takes two steps. Those before it are taken in powers of two.
    let (mut state, mut leap) = (seed as u64 ^ MULTIPLIER, (MULTIPLIER, INCREMENT));
    for bit in 0..u64::BITS - earlier.leading_zeros() {
        leap = (leap.0.wrapping_mul(leap.0), apply(leap, leap.1));
        if earlier >> bit & 1 == 1 {
            state = apply(leap, state);
        }
    }
    let mut next = |bits: u32| {
        state = apply((MULTIPLIER, INCREMENT), state);
        state << 16 >> (u64::BITS - bits)
    };
    (next(26) << 27 | next(27)) as f64 / (1_u64 << 53) as f64
}
