//! HBase's comparators, each a way to order stored bytes against a given operand.
//!
//! Invariant: a comparison reads `stored OP operand`. Bytes that a comparator cannot read fail it
//! under every operator.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, BigUint};
use regex::Regex;

use crate::display::Quoted;
use crate::{ParseError, java_regex};

/// How stored bytes must relate to a [`Comparator`]'s operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompareOp {
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `>=`
    GreaterOrEqual,
    /// `>`
    Greater,
}

impl CompareOp {
    pub(crate) const ALL: [CompareOp; 6] = [
        Self::Less,
        Self::LessOrEqual,
        Self::Equal,
        Self::NotEqual,
        Self::GreaterOrEqual,
        Self::Greater,
    ];

    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::GreaterOrEqual => ">=",
            Self::Greater => ">",
        }
    }

    pub(crate) fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::GreaterOrEqual => order.is_ge(),
            Self::Greater => order.is_gt(),
        }
    }
}

/// How [`Comparator::bits`] combines stored bytes with its mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BitOp {
    /// Bits set in both.
    And,
    /// Bits set in either.
    Or,
    /// Bits that differ.
    Xor,
}

/// An operand, and a way to compare stored bytes with it.
///
/// Those that only match or not (substring, regex, bits and null) are meant for `Equal` and
/// `NotEqual`. As in HBase, what does not match counts as less.
#[derive(Clone, Debug)]
pub struct Comparator(pub(crate) Operand);

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Binary(Vec<u8>),
    Prefix(Vec<u8>),
    Component { bytes: Vec<u8>, offset: usize },
    Long(i64),
    Decimal { unscaled: i128, scale: i32 },
    Bits(BitOp, Vec<u8>),
    Null,
    Substring { lower_case: String },
    Regex { source: String, ignores_case: bool, regex: Regex },
}

impl Comparator {
    /// `binary:` compares all the bytes, unsigned.
    pub fn binary(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Operand::Binary(bytes.into()))
    }

    /// `binaryprefix:` compares only as many leading bytes as `prefix` has.
    pub fn binary_prefix(prefix: impl Into<Vec<u8>>) -> Self {
        Self(Operand::Prefix(prefix.into()))
    }

    /// Compares as many bytes as `bytes` has, from `offset`. Too short a value fails.
    pub fn binary_component(bytes: impl Into<Vec<u8>>, offset: usize) -> Self {
        Self(Operand::Component { bytes: bytes.into(), offset })
    }

    /// Compares eight bytes as a signed big-endian integer. Any other length fails.
    pub fn long(number: i64) -> Self {
        Self(Operand::Long(number))
    }

    /// Compares with `unscaled` × 10<sup>−`scale`</sup> a decimal in HBase's form: four bytes of
    /// scale and then the unscaled number, both signed and big-endian. Too short a value fails.
    pub fn big_decimal(unscaled: i128, scale: i32) -> Self {
        Self(Operand::Decimal { unscaled, scale })
    }

    /// Matches bytes of the mask's length that leave a bit set when combined with it.
    pub fn bits(op: BitOp, mask: impl Into<Vec<u8>>) -> Self {
        Self(Operand::Bits(op, mask.into()))
    }

    /// Matches no stored bytes, as a NULL is not a cell. With `Equal`, a
    /// [`ColumnTest`](crate::ColumnTest) thus passes exactly the rows that lack its column.
    pub fn null() -> Self {
        Self(Operand::Null)
    }

    /// `substring:` matches text that contains `text`, in either case.
    pub fn substring(text: &str) -> Self {
        Self(Operand::Substring { lower_case: text.to_lowercase() })
    }

    /// `regexstring:` matches text in which a regular expression, in Java's syntax, is found.
    pub fn regex(pattern: &str) -> Result<Self, ParseError> {
        Self::compile(pattern, false)
    }

    /// `regexstringnocase:` is [`regex`](Self::regex) in either case.
    pub fn regex_ignoring_case(pattern: &str) -> Result<Self, ParseError> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, ignores_case: bool) -> Result<Self, ParseError> {
        let regex = java_regex::compile(pattern, ignores_case)?;
        Ok(Self(Operand::Regex { source: pattern.to_owned(), ignores_case, regex }))
    }

    fn order(&self, stored: &[u8]) -> Option<Ordering> {
        let matched = |is_match| if is_match { Ordering::Equal } else { Ordering::Less };
        Some(match &self.0 {
            Operand::Binary(bytes) => stored.cmp(bytes),
            Operand::Prefix(prefix) => stored[..stored.len().min(prefix.len())].cmp(prefix),
            Operand::Component { bytes, offset } => {
                stored.get(*offset..)?.get(..bytes.len())?.cmp(bytes)
            }
            Operand::Long(number) => i64::from_be_bytes(stored.try_into().ok()?).cmp(number),
            Operand::Decimal { unscaled, scale } => order_decimal(stored, *unscaled, *scale)?,
            Operand::Bits(op, mask) => {
                let leaves_a_bit = |(stored, mask): (&u8, &u8)| match op {
                    BitOp::And => stored & mask != 0,
                    BitOp::Or => stored | mask != 0,
                    BitOp::Xor => stored != mask,
                };
                matched(stored.len() == mask.len() && stored.iter().zip(mask).any(leaves_a_bit))
            }
            Operand::Null => matched(false),
            Operand::Substring { lower_case } => {
                matched(String::from_utf8_lossy(stored).to_lowercase().contains(lower_case))
            }
            Operand::Regex { regex, .. } => {
                matched(regex.is_match(&String::from_utf8_lossy(stored)))
            }
        })
    }
}

fn order_decimal(stored: &[u8], unscaled: i128, scale: i32) -> Option<Ordering> {
    let (stored_scale, digits) = stored.split_first_chunk().filter(|(_, rest)| !rest.is_empty())?;
    let stored_scale = i32::from_be_bytes(*stored_scale);
    let (stored, operand) = (BigInt::from_signed_bytes_be(digits), BigInt::from(unscaled));
    if stored.sign() != operand.sign() || unscaled == 0 {
        return Some(stored.sign().cmp(&operand.sign()));
    }
    let shift = scale.abs_diff(stored_scale);
    let order = if stored_scale < scale {
        order_shifted(stored.magnitude(), shift, operand.magnitude())
    } else {
        order_shifted(operand.magnitude(), shift, stored.magnitude()).reverse()
    };
    Some(if unscaled < 0 { order.reverse() } else { order })
}

/// Orders `left` × 10^`shift` against `right`, neither being zero.
fn order_shifted(left: &BigUint, shift: u32, right: &BigUint) -> Ordering {
    // A digit is over three bits, so a wild scale is settled without raising ten to it.
    if 3 * u64::from(shift) > right.bits() {
        return Ordering::Greater;
    }
    (left * BigUint::from(10u8).pow(shift)).cmp(right)
}

#[derive(Clone, Debug)]
pub(crate) struct Comparison {
    pub op: CompareOp,
    pub comparator: Comparator,
}

impl Comparison {
    pub fn holds(&self, stored: &[u8]) -> bool {
        self.comparator.order(stored).is_some_and(|order| self.op.accepts(order))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, ", self.op.symbol())?;
        let mut text = |kind: &str, bytes: &[u8]| Quoted(&[kind.as_bytes(), bytes].concat()).fmt(f);
        match &self.comparator.0 {
            Operand::Binary(bytes) => text("binary:", bytes),
            Operand::Prefix(prefix) => text("binaryprefix:", prefix),
            Operand::Substring { lower_case } => text("substring:", lower_case.as_bytes()),
            Operand::Regex { source, ignores_case, .. } => {
                let kind = if *ignores_case { "regexstringnocase:" } else { "regexstring:" };
                text(kind, source.as_bytes())
            }
            Operand::Component { bytes, offset } => write!(f, "<{} at {offset}>", Quoted(bytes)),
            Operand::Long(number) => write!(f, "<long {number}>"),
            Operand::Decimal { unscaled, scale } => {
                write!(f, "<decimal {unscaled}e{}>", -i64::from(*scale))
            }
            Operand::Bits(op, mask) => write!(f, "<bits {op:?} {}>", Quoted(mask)),
            Operand::Null => f.write_str("<null>"),
        }
    }
}
