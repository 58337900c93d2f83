//! Seeded values of every type, with many edge cases and many pairs that are equal.

use bennu_types::{Date, Fit, Interval, MICROS_PER_DAY, Numeric, NumericSize, Style, Time};
use bennu_types::{Field, Jsonb, KeyPart, NullsOrder, SortOrder, Timestamp, Type, Uuid, Value};
use fastrand::Rng;

/// `count` times the `EFFORT` in the environment.
pub fn rounds(count: usize) -> usize {
    count * std::env::var("EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

pub fn numeric(precision: u16, scale: i16) -> Type {
    Type::Numeric(Some(NumericSize { precision, scale }))
}

/// Every type that a column can have, with modifiers on both sides of each change of form.
pub fn column_types() -> Vec<Type> {
    let sizes = [(4, 2), (5, 0), (9, 9), (10, 2), (15, 4), (18, 0), (19, 3), (38, 10), (39, 2)];
    let plain = Type::ALL.into_iter().filter(|ty| ty.is_storable());
    let elements = [Type::Int4, Type::Float8, Type::Text, Type::Char(Some(3)), Type::Bytea];
    let more = [Type::Numeric(None), numeric(4, 2), Type::Interval, Type::Jsonb, Type::Json];
    plain
        .chain(elements.into_iter().chain(more).map(Type::array_of))
        .chain(sizes.map(|(precision, scale)| numeric(precision, scale)))
        .chain([numeric(3, -2), numeric(2, 5), Type::Varchar(Some(3)), Type::Char(Some(3))])
        .chain(
            [Type::interval("day to hour", None), Type::interval("", Some(2))]
                .into_iter()
                .flatten(),
        )
        .chain([Type::Time(Some(1)), Type::Timestamp(Some(0)), Type::TimestampTz(Some(3))])
        .collect()
}

pub fn key_parts(ty: Type) -> impl Iterator<Item = KeyPart> {
    [SortOrder::Ascending, SortOrder::Descending].into_iter().flat_map(move |order| {
        [None, Some(NullsOrder::First), Some(NullsOrder::Last)].map(|nulls| KeyPart {
            ty,
            order,
            nulls,
        })
    })
}

/// Values of the type, none of them NULL.
pub fn values(rng: &mut Rng, ty: Type, count: usize) -> Vec<Value> {
    let candidates = std::iter::repeat_with(|| ty.fit(unfitted(rng, ty)?, Fit::Explicit).ok());
    candidates.flatten().take(count).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn integer(rng: &mut Rng, bits: u32) -> i64 {
    let greatest = i64::MAX >> (64 - bits);
    match rng.u8(..4) {
        0 => pick(rng, &[greatest, greatest - 1, -greatest, -greatest - 1]),
        1 => rng.i64(-2..=2),
        _ => rng.i64(..) >> rng.u32(64 - bits..64),
    }
}

fn float(rng: &mut Rng) -> f64 {
    match rng.u8(..4) {
        0 => pick(rng, &[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324]),
        1 => f64::from_bits(rng.u64(..)),
        _ => integer(rng, 40) as f64 / pick(rng, &[1.0, 2.0, 100.0, 1e9]),
    }
}

fn number(rng: &mut Rng) -> Numeric {
    let lengths = [1, 1, 2, 4, 9, 15, 18, 19, 38, 39, 60];
    let (length, alphabet) = (pick(rng, &lengths), pick(rng, &["9", "01", "0123456789"]));
    let digits: String = (0..length).map(|_| char::from(pick(rng, alphabet.as_bytes()))).collect();
    let (sign, zeros) = (pick(rng, &["", "-"]), pick(rng, &["", "", ".0", ".000"]));
    let exponent = pick(rng, &[0, 0, 0, -1, -2, -2, -3, -4, -5, -9, -10, 2, 300, -300]);
    match rng.u8(..12) {
        0 => pick(rng, &["NaN", "Infinity", "-Infinity"]).parse().unwrap(),
        1 => Numeric::from_scaled(pick(rng, &[i128::MIN, i128::MAX]), rng.u16(..3)),
        _ => format!("{sign}{digits}{zeros}e{exponent}").parse().unwrap(),
    }
}

fn timestamp(rng: &mut Rng) -> Option<Timestamp> {
    let ends = ["4714-11-24 BC", "294276-12-31", "294276-12-31 23:59:59.999999"];
    match rng.u8(..8) {
        0 => match Type::Timestamp(None).parse(pick(rng, &ends), &Style::default()) {
            Ok(Value::Timestamp(end)) => Some(end),
            other => panic!("{other:?}"),
        },
        1 | 2 => Timestamp::from_raw(rng.i64(-2..=2) * MICROS_PER_DAY),
        _ => Timestamp::from_raw(integer(rng, 64)),
    }
}

fn nullable(rng: &mut Rng, ty: Type) -> Value {
    if rng.u8(..4) == 0 { Value::Null } else { values(rng, ty, 1).remove(0) }
}

fn tree(rng: &mut Rng, depth: u8) -> Jsonb {
    let text = |rng: &mut Rng| pick(rng, &["", "a", "b", "aa", "\u{1}", "é\"\\\n"]).into();
    let length = if depth == 1 && rng.u8(..50) == 0 { rng.usize(253..258) } else { rng.usize(..3) };
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => Jsonb::Null,
        1 => Jsonb::Bool(rng.bool()),
        2 => Some(number(rng)).filter(Numeric::is_finite).map_or(Jsonb::Null, Jsonb::Number),
        3 => Jsonb::String(text(rng)),
        4 | 5 => Jsonb::Array((0..length).map(|_| tree(rng, depth - 1)).collect()),
        _ => Jsonb::Object((0..length).map(|_| (text(rng), tree(rng, depth - 1))).collect()),
    }
}

fn unfitted(rng: &mut Rng, ty: Type) -> Option<Value> {
    let length = pick(rng, &[0, 1, 1, 2, 2, 3, 5, if ty.is_array() { 9 } else { 80 }]);
    Some(match ty {
        Type::Bool => Value::Bool(rng.bool()),
        Type::Int2 => Value::integer(ty, integer(rng, 16))?,
        Type::Int4 => Value::integer(ty, integer(rng, 32))?,
        Type::Int8 => Value::Int8(integer(rng, 64)),
        Type::Float4 => Value::float4(float(rng) as f32),
        Type::Float8 => Value::float8(float(rng)),
        Type::Numeric(_) => Value::Numeric(number(rng)),
        Type::Unknown | Type::Void | Type::Text | Type::Varchar(_) | Type::Char(_) => {
            let alphabet = ['\u{1}', '\u{2}', '\t', ' ', ' ', 'a', 'b', 'é', char::MAX];
            Value::Text((0..length).map(|_| pick(rng, &alphabet)).collect())
        }
        Type::Bytea => {
            Value::Bytes((0..length).map(|_| pick(rng, b"\0\x01\x02\\a\xfe\xff")).collect())
        }
        Type::Date if rng.bool() => Value::Date(timestamp(rng)?.date()),
        Type::Date => Value::Date(Date::from_raw(integer(rng, 32) as i32)?),
        Type::Time(_) if rng.u8(..16) == 0 => Value::Time(Time::from_micros(MICROS_PER_DAY)?),
        Type::Time(_) => Value::Time(Time::from_micros(integer(rng, 38))?),
        Type::Timestamp(_) => Value::Timestamp(timestamp(rng)?),
        Type::TimestampTz(_) => Value::TimestampTz(timestamp(rng)?),
        Type::Interval | Type::LimitedInterval(_) => Value::Interval(match rng.u8(..8) {
            0 => pick(rng, &[Interval::INFINITY, Interval::NEG_INFINITY]),
            1..4 => Interval {
                months: rng.i32(-1..=1),
                days: pick(rng, &[0, 1, 30, -30]),
                micros: rng.i64(-1..=1) * MICROS_PER_DAY,
            },
            _ => Interval {
                months: integer(rng, 32) as i32,
                days: integer(rng, 32) as i32,
                // The least has no text form that can be read back.
                micros: integer(rng, 64).max(-i64::MAX),
            },
        }),
        Type::Uuid => Value::Uuid(Uuid::from_u128(rng.u128(..) >> pick(rng, &[0, 64, 127]))),
        Type::Name | Type::NodeTree => unfitted(rng, Type::Text)?,
        Type::AclItem => Value::text(pick(rng, &["=r/a", "a=arw/a", "b=U*/a"])),
        Type::Json => Value::Json(tree(rng, 3).to_string().into()),
        Type::Jsonb => Value::jsonb(tree(rng, 3)).ok()?,
        Type::Oid | Type::Xid => Value::Oid(integer(rng, 32) as u32),
        Type::InternalChar => Value::InternalChar(rng.u8(..)),
        Type::Reg(kind) => Value::reg(kind, rng.u32(..4), pick(rng, &["a", "b.c"])),
        Type::Int2Vector | Type::OidVector => Value::vector(ty, values(rng, ty.scalar(), length)),
        Type::Array(element) => {
            let items = (0..length).map(|_| nullable(rng, element.ty())).collect();
            Value::array_from(element.ty(), pick(rng, &[1, 1, 1, 0, -5]), items).ok()?
        }
        Type::Record => {
            let types = [Type::Bool, Type::Char(None), Type::Jsonb, Type::TEXT_ARRAY];
            let fields = types.map(|ty| Field { name: ty.internal_name().into(), ty });
            Value::record(fields.into(), types.map(|ty| nullable(rng, ty)).into()).ok()?
        }
    })
}
