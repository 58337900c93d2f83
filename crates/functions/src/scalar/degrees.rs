//! Trigonometry in degrees, which is exact at the angles where the result is a half or a one.

use bennu_types::Result;

use super::math::within;
use crate::declare::overloads;

overloads! { call;
    "sind"(angle: f64) -> f64 = sine_and_cosine(angle)?.0;
    "cosd"(angle: f64) -> f64 = sine_and_cosine(angle)?.1;
    "tand"(angle: f64) -> f64 = sine_and_cosine(angle).map(|(sine, cosine)| ratio(sine, cosine))?;
    "cotd"(angle: f64) -> f64 = sine_and_cosine(angle).map(|(sine, cosine)| ratio(cosine, sine))?;
    "asind"(x: f64) -> f64 = arcsine(within(x, -1.0, 1.0)?.abs()).copysign(x);
    "acosd"(x: f64) -> f64 = match within(x, -1.0, 1.0)? {
        ..0.0 => 90.0 + arcsine(-x),
        ..=0.5 => 90.0 - arcsine(x),
        _ => arccosine_of_large(x),
    };
    "atand"(x: f64) -> f64 [total] = x.atan() / 1_f64.atan() * 45.0;
    "atan2d"(y: f64, x: f64) -> f64 [total] = y.atan2(x) / 1_f64.atan() * 45.0;
}

/// Up to 30 degrees.
fn sine_of_small(angle: f64) -> f64 {
    angle.to_radians().sin() / 30_f64.to_radians().sin() / 2.0
}

/// Up to 60 degrees.
fn cosine_of_small(angle: f64) -> f64 {
    1.0 - (1.0 - angle.to_radians().cos()) / (1.0 - 60_f64.to_radians().cos()) / 2.0
}

fn sine_and_cosine(angle: f64) -> Result<(f64, f64)> {
    let turned = within(angle, f64::MIN, f64::MAX)? % 360.0;
    let (sine_sign, half_turn) = match turned.abs() {
        wide if wide > 180.0 => (-turned.signum(), 360.0 - wide),
        narrow => (turned.signum(), narrow),
    };
    let (cosine_sign, acute) =
        if half_turn > 90.0 { (-1.0, 180.0 - half_turn) } else { (1.0, half_turn) };
    let sine = if acute <= 30.0 { sine_of_small(acute) } else { cosine_of_small(90.0 - acute) };
    let cosine = if acute <= 60.0 { cosine_of_small(acute) } else { sine_of_small(90.0 - acute) };
    Ok((sine_sign * sine, cosine_sign * cosine))
}

/// Never a negative zero.
fn ratio(dividend: f64, divisor: f64) -> f64 {
    dividend / divisor + 0.0
}

/// Of a number from 0 to 1.
fn arcsine(x: f64) -> f64 {
    if x <= 0.5 { x.asin() / 0.5_f64.asin() * 30.0 } else { 90.0 - arccosine_of_large(x) }
}

fn arccosine_of_large(x: f64) -> f64 {
    x.acos() / 0.5_f64.acos() * 60.0
}
