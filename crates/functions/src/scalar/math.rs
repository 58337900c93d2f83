//! Mathematical functions.

use std::f64::consts::{LN_2, PI};

use bennu_types::{Numeric, Result, SqlError, SqlState, Type};

use super::arithmetic::{checked_float, float_product, float_quotient, in_range};
use super::invalid_parameter;
use crate::Environment;
use crate::declare::{Optional, overloads};

/// The factorial of the next number has more digits than a numeric holds.
const MAX_FACTORIAL: i64 = 32_177;

/// Beyond this, the standard library's inverse hyperbolic functions overflow on the way.
const HUGE: f64 = 1e150;

overloads! { call;
    "ceil" | "ceiling"(x: f64) -> f64 [total] = x.ceil();
    "ceil" | "ceiling"(x: &Numeric) -> Numeric = x.ceil()?;
    "floor"(x: f64) -> f64 [total] = x.floor();
    "floor"(x: &Numeric) -> Numeric = x.floor()?;
    "round"(x: f64) -> f64 [total] = x.round_ties_even();
    "round"(x: &Numeric) -> Numeric = x.round(0)?;
    "round"(x: &Numeric, scale: i32) -> Numeric = x.round(scale)?;
    "trunc"(x: f64) -> f64 [total] = x.trunc();
    "trunc"(x: &Numeric) -> Numeric [total] = x.trunc(0);
    "trunc"(x: &Numeric, scale: i32) -> Numeric [total] = x.trunc(scale);
    "sign"(x: f64) -> f64 [total] = f64::from(i8::from(x > 0.0) - i8::from(x < 0.0));
    "sign"(x: &Numeric) -> Numeric [total] = x.signum();
    "scale"(x: &Numeric) -> Option<i32> [total] = x.scale().map(i32::from);
    "min_scale"(x: &Numeric) -> Option<i32> [total] = x.trim_scale().scale().map(i32::from);
    "trim_scale"(x: &Numeric) -> Numeric [total] = x.trim_scale();

    "div"(a: &Numeric, b: &Numeric) -> Numeric = a.div_trunc(b)?;
    "gcd"(a: i32, b: i32) -> i32 = in_range(gcd(a.into(), b.into()).try_into().ok())?;
    "gcd"(a: i64, b: i64) -> i64 = in_range(gcd(a, b).try_into().ok())?;
    "gcd"(a: &Numeric, b: &Numeric) -> Numeric = numeric_gcd(a, b, call.session)?;
    "lcm"(a: i32, b: i32) -> i32 = in_range(lcm(a.into(), b.into()).try_into().ok())?;
    "lcm"(a: i64, b: i64) -> i64 = in_range(lcm(a, b).try_into().ok())?;
    "lcm"(a: &Numeric, b: &Numeric) -> Numeric = numeric_lcm(a, b, call.session)?;
    "factorial"(n: i64) -> Numeric = factorial(n, call.session)?;

    "^" | "power" | "pow"(base: f64, exponent: f64) -> f64 = power(base, exponent)?;
    "^" | "power" | "pow"(base: &Numeric, exponent: &Numeric) -> Numeric = base.power(exponent)?;
    "|/" | "sqrt"(x: f64) -> f64 = square_root(x)?;
    "sqrt"(x: &Numeric) -> Numeric = x.sqrt()?;
    "||/" | "cbrt"(x: f64) -> f64 [total] = x.cbrt();
    "exp"(x: f64) -> f64 = checked_float(x.exp(), x.is_infinite(), x.is_infinite())?;
    "exp"(x: &Numeric) -> Numeric = x.exp()?;
    "ln"(x: f64) -> f64 = positive(x)?.ln();
    "ln"(x: &Numeric) -> Numeric = x.ln()?;
    "log" | "log10"(x: f64) -> f64 = positive(x)?.log10();
    "log" | "log10"(x: &Numeric) -> Numeric = x.log(&Numeric::from(10_i64))?;
    "log"(base: &Numeric, x: &Numeric) -> Numeric = x.log(base)?;

    "pi"() -> f64 [total] = PI;
    "degrees"(x: f64) -> f64 = float_quotient(x, PI / 180.0)?;
    "radians"(x: f64) -> f64 = float_product(x, PI / 180.0)?;
    "sin"(x: f64) -> f64 = within(x, f64::MIN, f64::MAX)?.sin();
    "cos"(x: f64) -> f64 = within(x, f64::MIN, f64::MAX)?.cos();
    "tan"(x: f64) -> f64 = within(x, f64::MIN, f64::MAX)?.tan();
    "cot"(x: f64) -> f64 = within(x, f64::MIN, f64::MAX)?.tan().recip();
    "asin"(x: f64) -> f64 = within(x, -1.0, 1.0)?.asin();
    "acos"(x: f64) -> f64 = within(x, -1.0, 1.0)?.acos();
    "atan"(x: f64) -> f64 [total] = x.atan();
    "atan2"(y: f64, x: f64) -> f64 [total] = y.atan2(x);
    "sinh"(x: f64) -> f64 [total] = x.sinh();
    "cosh"(x: f64) -> f64 [total] = x.cosh();
    "tanh"(x: f64) -> f64 [total] = x.tanh();
    "asinh"(x: f64) -> f64 [total] =
        if x.abs() > HUGE { ln_of_twice(x.abs()).copysign(x) } else { x.asinh() };
    "acosh"(x: f64) -> f64 = if x > HUGE { ln_of_twice(x) } else { within(x, 1.0, HUGE)?.acosh() };
    "atanh"(x: f64) -> f64 = within(x, -1.0, 1.0)?.atanh();

    "width_bucket"(x: f64, first: f64, last: f64, count: i32) -> i32 =
        float_bucket(x, first, last, count)?;
    "width_bucket"(x: &Numeric, first: &Numeric, last: &Numeric, count: i32) -> i32 =
        numeric_bucket(x, first, last, count)?;

    "random"() -> f64 [volatile, total] = fastrand::f64();
    "random"(low: i32, high: i32) -> i32 [volatile] = random(low.into(), high.into())? as i32;
    "random"(low: i64, high: i64) -> i64 [volatile] = random(low, high)?;
    "random"(low: &Numeric, high: &Numeric) -> Numeric [volatile] = random_numeric(low, high)?;
    "random_normal"(mean: Optional<f64>, deviation: Optional<f64>) -> f64 [volatile, total] = {
        // The method of Box and Muller.
        let radius = (-2.0 * (1.0 - fastrand::f64()).ln()).sqrt();
        mean.or(0.0) + deviation.or(1.0) * radius * (2.0 * PI * fastrand::f64()).sin()
    };
}

fn ln_of_twice(number: f64) -> f64 {
    number.ln() + LN_2
}

fn gcd(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn lcm(a: i64, b: i64) -> u128 {
    u128::from(a.unsigned_abs() / gcd(a, b).max(1)) * u128::from(b.unsigned_abs())
}

fn numeric_gcd(a: &Numeric, b: &Numeric, session: &dyn Environment) -> Result<Numeric> {
    let (Some(a_scale), Some(b_scale)) = (a.scale(), b.scale()) else { return Ok(Numeric::NAN) };
    let (mut a, mut b) = (a.abs(), b.abs());
    while !b.is_zero() {
        session.check_interrupt()?;
        let remainder = a.checked_rem(&b)?;
        (a, b) = (b, remainder);
    }
    a.round(a_scale.max(b_scale).into())
}

fn numeric_lcm(a: &Numeric, b: &Numeric, session: &dyn Environment) -> Result<Numeric> {
    let divisor = numeric_gcd(a, b, session)?;
    match divisor.scale() {
        Some(scale) if !divisor.is_zero() => {
            a.div_trunc(&divisor)?.checked_mul(b)?.abs().round(scale.into())
        }
        _ => Ok(divisor),
    }
}

fn factorial(number: i64, session: &dyn Environment) -> Result<Numeric> {
    if number < 0 {
        let message = "factorial of a negative number is undefined";
        return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    }
    if number > MAX_FACTORIAL {
        return Err(Type::Numeric(None).out_of_range());
    }
    (2..=number).try_fold(Numeric::from(1_i64), |product, factor| {
        session.check_interrupt()?;
        product.checked_mul(&factor.into())
    })
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    let problem = if base == 0.0 && exponent < 0.0 {
        "zero raised to a negative power is undefined"
    } else if base < 0.0 && exponent.floor() < exponent {
        "a negative number raised to a non-integer power yields a complex result"
    } else {
        let unbounded = base.is_infinite() || exponent.is_infinite();
        return checked_float(base.powf(exponent), unbounded, unbounded || base == 0.0);
    };
    Err(SqlError::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, problem))
}

fn square_root(number: f64) -> Result<f64> {
    if number < 0.0 {
        let message = "cannot take square root of a negative number";
        return Err(SqlError::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message));
    }
    Ok(number.sqrt())
}

/// The argument of a logarithm.
fn positive(number: f64) -> Result<f64> {
    if number <= 0.0 {
        let what = if number == 0.0 { "zero" } else { "a negative number" };
        let message = format!("cannot take logarithm of {what}");
        return Err(SqlError::new(SqlState::INVALID_ARGUMENT_FOR_LOGARITHM, message));
    }
    Ok(number)
}

/// NaN passes.
pub(super) fn within(number: f64, low: f64, high: f64) -> Result<f64> {
    if number < low || number > high {
        return Err(SqlError::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range"));
    }
    Ok(number)
}

fn random(low: i64, high: i64) -> Result<i64> {
    if low > high {
        return Err(crossed_bounds());
    }
    Ok(fastrand::i64(low..=high))
}

fn crossed_bounds() -> SqlError {
    invalid_parameter("lower bound must be less than or equal to upper bound")
}

/// With as many decimal places as the finer bound has.
fn random_numeric(low: &Numeric, high: &Numeric) -> Result<Numeric> {
    let scale = |bound: &Numeric, which| {
        let problem = if bound.is_nan() { "NaN" } else { "infinity" };
        bound.scale().ok_or_else(|| invalid_parameter(format!("{which} bound cannot be {problem}")))
    };
    let scale = scale(low, "lower")?.max(scale(high, "upper")?);
    match (low.to_scaled(scale), high.to_scaled(scale)) {
        _ if low > high => Err(crossed_bounds()),
        (Some(low), Some(high)) => Ok(Numeric::from_scaled(fastrand::i128(low..=high), scale)),
        _ => Err(SqlError::unsupported("a random numeric of more than 38 digits")),
    }
}

fn float_bucket(x: f64, first: f64, last: f64, count: i32) -> Result<i32> {
    let any_nan = x.is_nan() || first.is_nan() || last.is_nan();
    check_buckets(count, any_nan, first.is_infinite() || last.is_infinite())?;
    // Halves, where the whole width would overflow.
    let unit = if (last - first).is_infinite() { 0.5 } else { 1.0 };
    let share = (x * unit - first * unit) / (last * unit - first * unit);
    bucket(x, first, last, count, || Ok((f64::from(count) * share) as i64))
}

fn numeric_bucket(x: &Numeric, first: &Numeric, last: &Numeric, count: i32) -> Result<i32> {
    let any_nan = x.is_nan() || first.is_nan() || last.is_nan();
    check_buckets(count, any_nan, first.is_infinite() || last.is_infinite())?;
    bucket(x, first, last, count, || {
        let scaled = x.checked_sub(first)?.checked_mul(&i64::from(count).into())?;
        in_range(scaled.div_trunc(&last.checked_sub(first)?)?.to_i64())
    })
}

fn check_buckets(count: i32, any_nan: bool, unbounded: bool) -> Result<()> {
    Err(bad_buckets(match () {
        () if count <= 0 => "count must be greater than zero",
        () if any_nan => "operand, lower bound, and upper bound cannot be NaN",
        () if unbounded => "lower and upper bounds must be finite",
        () => return Ok(()),
    }))
}

/// `passed` counts the whole buckets before a value that lies between the bounds.
fn bucket<T: PartialOrd>(
    x: T,
    first: T,
    last: T,
    count: i32,
    passed: impl FnOnce() -> Result<i64>,
) -> Result<i32> {
    let (before, beyond) =
        if first < last { (x < first, x >= last) } else { (x > first, x <= last) };
    match () {
        () if first == last => Err(bad_buckets("lower bound cannot equal upper bound")),
        () if before => Ok(0),
        () if beyond => in_range(count.checked_add(1)),
        () => Ok((passed()? + 1).min(count.into()) as i32),
    }
}

fn bad_buckets(message: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, message)
}
