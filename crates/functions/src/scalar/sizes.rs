//! Numbers of bytes as people write them.

use bennu_types::{Numeric, Result, Type};

use super::invalid_parameter;
use crate::declare::overloads;

const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

overloads! { call;
    "pg_size_pretty"(bytes: i64) -> String = pretty(&bytes.into())?;
    "pg_size_pretty"(bytes: &Numeric) -> String = pretty(bytes)?;
    "pg_size_bytes"(size: &str) -> i64 = bytes(size)?;
}

fn bytes_in(unit: usize) -> Numeric {
    Numeric::from(1_i64 << (10 * unit))
}

/// In the first unit of which there are fewer than ten of the next.
fn pretty(bytes: &Numeric) -> Result<String> {
    let limit = Numeric::from(10 * 1024_i64);
    let (mut count, mut unit) = (bytes.clone(), 0);
    while count.abs() >= limit && unit + 1 < UNITS.len() {
        unit += 1;
        let halves = bytes.checked_add(bytes)?.div_trunc(&bytes_in(unit))?;
        count = halves.checked_add(&halves.signum())?.div_trunc(&2_i64.into())?;
    }
    Ok(format!("{count} {}", UNITS[unit]))
}

fn bytes(size: &str) -> Result<i64> {
    let invalid = || invalid_parameter(format!("invalid size: \"{size}\""));
    let number = size.trim_ascii().trim_end_matches(|last: char| last.is_ascii_alphabetic());
    let name = &size.trim_ascii()[number.len()..];
    let number: Numeric = number.parse().map_err(|_| invalid())?;
    let unit = match name {
        "" | "b" | "B" => Some(0),
        _ => UNITS.iter().position(|unit| unit.eq_ignore_ascii_case(name)),
    };
    let unit = unit.ok_or_else(|| {
        invalid().with_detail(format!("Invalid size unit: \"{name}\".")).with_hint(
            "Valid units are \"bytes\", \"B\", \"kB\", \"MB\", \"GB\", \"TB\", and \"PB\".",
        )
    })?;
    number.checked_mul(&bytes_in(unit))?.to_i64().ok_or_else(|| Type::Int8.out_of_range())
}
