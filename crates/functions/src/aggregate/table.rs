//! The aggregates' names and types.

use std::collections::HashMap;
use std::sync::LazyLock;

use bennu_types::Type::{
    self, Bool, Bytea, Date, Float4, Float8, Int2, Int4, Int8, Interval, Text,
};

use super::regression::Statistic;
use crate::signature::Parameter::{Any, Common, CommonArray, Known, Of, SameArray};
use crate::signature::{Declared, Signature, signature};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Count,
    Sum,
    Average,
    Least,
    Greatest,
    AnyValue,
    And,
    Or,
    Xor,
    Concatenate,
    /// A variance, or its root.
    Spread {
        of_sample: bool,
        root: bool,
    },
    Regression(Statistic),
    /// An array, in SQL or JSON.
    Items,
    /// A JSON object.
    Members,
    Percentile {
        interpolates: bool,
    },
    Mode,
    /// The last of the values that lead in an order, or an array of them all.
    Leading {
        gives_all: bool,
    },
}

impl Operation {
    pub(super) fn is_ordered_set(self) -> bool {
        matches!(self, Operation::Percentile { .. } | Operation::Mode)
    }

    /// Whether a row counts although its first argument is NULL.
    pub(super) fn keeps_nulls(self) -> bool {
        matches!(self, Operation::Items | Operation::Members)
    }
}

pub(super) struct Overload {
    pub name: &'static str,
    pub operation: Operation,
    pub signature: Signature,
}

impl Declared for Overload {
    fn signature(&self) -> Signature {
        self.signature
    }
}

const NUMERIC: Type = Type::Numeric(None);

macro_rules! signatures {
    ($($($parameter:expr),* => $returns:expr;)*) => {
        &[$(Signature { parameters: &[$(Of($parameter)),*], returns: Of($returns) }),*]
    };
}

const COUNTS: &[Signature] = &[signature(&[], Of(Int8)), signature(&[Any], Of(Int8))];
const PICKS: &[Signature] = &[signature(&[Common], Common)];
const SUMS: &[Signature] = signatures! {
    Int2 => Int8; Int4 => Int8; Int8 => NUMERIC; NUMERIC => NUMERIC;
    Float4 => Float4; Float8 => Float8; Interval => Interval;
};
const STATISTICS: &[Signature] = signatures! {
    Int2 => NUMERIC; Int4 => NUMERIC; Int8 => NUMERIC; NUMERIC => NUMERIC;
    Float4 => Float8; Float8 => Float8;
};
const SPANS: &[Signature] = signatures! { Interval => Interval; };
const TRUTHS: &[Signature] = signatures! { Bool => Bool; };
const BITS: &[Signature] = signatures! { Int2 => Int2; Int4 => Int4; Int8 => Int8; };
const STRINGS: &[Signature] = signatures! { Text, Text => Text; Bytea, Bytea => Bytea; };
const EXTREMES: &[Signature] = signatures! {
    Int2 => Int2; Int4 => Int4; Int8 => Int8; Float4 => Float4; Float8 => Float8; NUMERIC => NUMERIC;
    Text => Text; Type::Char(None) => Type::Char(None); Bytea => Bytea;
    Date => Date; Type::Time(None) => Type::Time(None); Interval => Interval;
    Type::Timestamp(None) => Type::Timestamp(None);
    Type::TimestampTz(None) => Type::TimestampTz(None);
    Type::Oid => Type::Oid; Type::Record => Type::Record;
};
const ARRAYS: &[Signature] = &[signature(&[SameArray], CommonArray)];
const PAIRS: &[Signature] = signatures! { Float8, Float8 => Float8; };

const FRACTIONS: Type = Type::array_of(Float8);
/// The ordered value comes before the direct argument.
const CONTINUOUS: &[Signature] = signatures! {
    Float8, Float8 => Float8; Float8, FRACTIONS => FRACTIONS;
    Interval, Float8 => Interval; Interval, FRACTIONS => Type::array_of(Interval);
};
const DISCRETE: &[Signature] =
    &[signature(&[Common, Of(Float8)], Common), signature(&[Common, Of(FRACTIONS)], CommonArray)];

const AGGREGATES: &[(&str, Operation, &[Signature])] = &[
    ("count", Operation::Count, COUNTS),
    ("sum", Operation::Sum, SUMS),
    ("avg", Operation::Average, STATISTICS),
    ("avg", Operation::Average, SPANS),
    ("min", Operation::Least, EXTREMES),
    ("max", Operation::Greatest, EXTREMES),
    ("any_value", Operation::AnyValue, PICKS),
    ("bool_and", Operation::Least, TRUTHS),
    ("every", Operation::Least, TRUTHS),
    ("bool_or", Operation::Greatest, TRUTHS),
    ("bit_and", Operation::And, BITS),
    ("bit_or", Operation::Or, BITS),
    ("bit_xor", Operation::Xor, BITS),
    ("string_agg", Operation::Concatenate, STRINGS),
    ("variance", Operation::Spread { of_sample: true, root: false }, STATISTICS),
    ("var_samp", Operation::Spread { of_sample: true, root: false }, STATISTICS),
    ("var_pop", Operation::Spread { of_sample: false, root: false }, STATISTICS),
    ("stddev", Operation::Spread { of_sample: true, root: true }, STATISTICS),
    ("stddev_samp", Operation::Spread { of_sample: true, root: true }, STATISTICS),
    ("stddev_pop", Operation::Spread { of_sample: false, root: true }, STATISTICS),
    ("min", Operation::Least, ARRAYS),
    ("max", Operation::Greatest, ARRAYS),
    ("corr", Operation::Regression(Statistic::Correlation), PAIRS),
    ("covar_pop", Operation::Regression(Statistic::Covariance { of_sample: false }), PAIRS),
    ("covar_samp", Operation::Regression(Statistic::Covariance { of_sample: true }), PAIRS),
    ("regr_avgx", Operation::Regression(Statistic::MeanOfX), PAIRS),
    ("regr_avgy", Operation::Regression(Statistic::MeanOfY), PAIRS),
    (
        "regr_count",
        Operation::Regression(Statistic::Count),
        signatures! { Float8, Float8 => Int8; },
    ),
    ("regr_intercept", Operation::Regression(Statistic::Intercept), PAIRS),
    ("regr_r2", Operation::Regression(Statistic::Determination), PAIRS),
    ("regr_slope", Operation::Regression(Statistic::Slope), PAIRS),
    ("regr_sxx", Operation::Regression(Statistic::SquaresOfX), PAIRS),
    ("regr_sxy", Operation::Regression(Statistic::Products), PAIRS),
    ("regr_syy", Operation::Regression(Statistic::SquaresOfY), PAIRS),
    ("array_agg", Operation::Items, &[signature(&[Common], CommonArray)]),
    ("json_agg", Operation::Items, &[signature(&[Known], Of(Type::Json))]),
    ("jsonb_agg", Operation::Items, &[signature(&[Known], Of(Type::Jsonb))]),
    ("json_object_agg", Operation::Members, &[signature(&[Any, Any], Of(Type::Json))]),
    ("jsonb_object_agg", Operation::Members, &[signature(&[Any, Any], Of(Type::Jsonb))]),
    ("percentile_cont", Operation::Percentile { interpolates: true }, CONTINUOUS),
    ("percentile_disc", Operation::Percentile { interpolates: false }, DISCRETE),
    ("mode", Operation::Mode, PICKS),
];

pub(super) static OVERLOADS: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut by_name: HashMap<&str, Vec<Overload>> = HashMap::new();
    for &(name, operation, signatures) in AGGREGATES {
        let overloads = signatures.iter().map(|&signature| Overload { name, operation, signature });
        by_name.entry(name).or_default().extend(overloads);
    }
    by_name
});

pub(super) fn overloads(name: &str) -> impl Iterator<Item = &'static Overload> + use<> {
    OVERLOADS.get(name).into_iter().flatten()
}
