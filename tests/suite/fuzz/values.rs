//! The types that the fuzzer uses, with the values on which key encodings and planners go wrong.

use fastrand::Rng;

pub struct Kind {
    pub name: &'static str,
    values: &'static [&'static str],
    /// Types whose values a column of this one may be compared with.
    rivals: &'static [&'static str],
    /// An immutable expression over the column `@`, and its type.
    pub expression: Option<(&'static str, &'static str)>,
    /// Whether equal values always print alike.
    pub is_lossless: bool,
}

const INTEGERS: &[&str] = &["int2", "int4", "int8", "numeric", "float8"];
const NUMBERS: &[&str] = &["int4", "int8", "numeric", "numeric(7,2)", "float4", "float8"];
const STRINGS: &[&str] = &["text", "varchar(4)", "char(3)"];
const INSTANTS: &[&str] = &["date", "timestamp", "timestamptz"];

#[rustfmt::skip]
pub const KINDS: &[Kind] = &[
    Kind { name: "bool", values: &["t", "f"], rivals: &[], expression: Some(("(NOT @)", "bool")), is_lossless: true },
    Kind { name: "int2", values: &["-32768", "-1", "0", "1", "2", "255", "256", "32767"],
        rivals: INTEGERS, expression: Some(("(@::int4 * 2)", "int4")), is_lossless: true },
    Kind { name: "int4", values: &["-2147483648", "-256", "-1", "0", "1", "2", "3", "255", "65536", "2147483647"],
        rivals: INTEGERS, expression: Some(("(@ % 3)", "int4")), is_lossless: true },
    Kind { name: "int8", values: &["-9223372036854775808", "-1", "0", "1", "2", "2147483648", "9007199254740992", "9007199254740993", "9223372036854775807"],
        rivals: INTEGERS, expression: Some(("(@ / 2)", "int8")), is_lossless: true },
    Kind { name: "float4", values: &["-Infinity", "-1.5", "-0", "0", "0.1", "1", "16777216", "Infinity", "NaN"],
        rivals: NUMBERS, expression: Some(("abs(@)", "float4")), is_lossless: false },
    Kind { name: "float8", values: &["-Infinity", "-1e300", "-0", "0", "5e-324", "0.1", "1", "2.5", "9007199254740992", "Infinity", "NaN"],
        rivals: NUMBERS, expression: Some(("(-@)", "float8")), is_lossless: false },
    Kind { name: "numeric", values: &["-Infinity", "-1e30", "-1.5", "0", "0.00", "0.001", "0.1", "1", "1.0", "1.005", "2.5", "32767.5", "9223372036854775807.5", "Infinity", "NaN"],
        rivals: NUMBERS, expression: Some(("(@ + 1)", "numeric")), is_lossless: false },
    Kind { name: "numeric(7,2)", values: &["-99999.99", "-1.5", "-0.01", "0", "0.1", "1", "1.01", "2.5", "99999.99", "NaN"],
        rivals: NUMBERS, expression: Some(("(@ * 2)", "numeric")), is_lossless: true },
    Kind { name: "text", values: &["", " ", "A", "a", "a ", "a\u{1}", "a%", "a_", "ab", "abcde", "b", "é", "\u{10ffff}"],
        rivals: STRINGS, expression: Some(("lower(@)", "text")), is_lossless: true },
    Kind { name: "varchar(4)", values: &["", "a", "a ", "ab", "abcd", "b", "é"],
        rivals: STRINGS, expression: Some(("length(@)", "int4")), is_lossless: true },
    Kind { name: "char(3)", values: &["", "a", "a\u{1}", "a b", "ab", "abc", "b", "é"],
        rivals: STRINGS, expression: Some(("upper(@)", "text")), is_lossless: true },
    Kind { name: "bytea", values: &["\\x", "\\x00", "\\x0000", "\\x0001", "\\x00ff", "\\x01", "\\x41", "\\x41ff", "\\xff", "\\xff00", "\\xffff"],
        rivals: &[], expression: Some(("length(@)", "int4")), is_lossless: true },
    Kind { name: "date", values: &["-infinity", "0001-01-01 BC", "1999-12-31", "2000-01-01", "2000-01-02", "2024-02-29", "2024-03-10", "infinity"],
        rivals: INSTANTS, expression: None, is_lossless: true },
    Kind { name: "timestamp", values: &["-infinity", "1999-12-31 23:59:59.999999", "2000-01-01", "2000-01-01 00:00:00.000001", "2024-02-29 12:00", "2024-03-10 02:30", "2024-03-10 03:00", "infinity"],
        rivals: INSTANTS, expression: Some(("(@::date)", "date")), is_lossless: true },
    Kind { name: "timestamptz", values: &["-infinity", "2000-01-01 00:00+01", "2000-01-01 00:00+00", "2024-02-29 12:00-05", "2024-03-10 05:00+00", "2024-03-10 07:15+00", "2024-03-10 07:30+00", "infinity"],
        rivals: INSTANTS, expression: None, is_lossless: true },
    Kind { name: "time", values: &["00:00", "00:00:00.000001", "12:00", "24:00"], rivals: &[], expression: None, is_lossless: true },
    Kind { name: "interval", values: &["-1 day", "0", "24 hours", "1 day", "30 days", "1 mon"], rivals: &[], expression: None, is_lossless: false },
    Kind { name: "uuid", values: &["00000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-0000000000ff", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
        rivals: &[], expression: None, is_lossless: true },
    Kind { name: "jsonb", values: &["[]", "null", "\"\"", "\"a\"", "-1", "1", "1.0", "false", "true", "[1]", "[[]]", "[0, 0]", "{}", "{\"aa\": 1}", "{\"b\": 1}", "{\"b\": 1.00}"],
        rivals: &[], expression: None, is_lossless: false },
    Kind { name: "int4[]", values: &["{}", "{-1}", "{0}", "[0:0]={0}", "{0,0}", "{0,NULL}", "{1}", "{256}", "{NULL}"],
        rivals: &[], expression: None, is_lossless: true },
    Kind { name: "text[]", values: &["{}", "{\"\"}", "{\"\",a}", "{a}", "{a,b}", "{a\u{1}}", "{ab}", "{NULL}"],
        rivals: &[], expression: None, is_lossless: true },
    Kind { name: "numeric[]", values: &["{}", "{1}", "{1.0}", "{1,2}", "{10}", "{NaN}"], rivals: &[], expression: None, is_lossless: false },
    Kind { name: "oid", values: &["0", "1", "256", "2147483648", "4294967295"], rivals: &[], expression: Some(("(@::int8)", "int8")), is_lossless: true },
    Kind { name: "name", values: &["", "a", "a ", "ab", "é"], rivals: &["text"], expression: None, is_lossless: true },
    Kind { name: "\"char\"", values: &["", "A", "a", "\\377"], rivals: &[], expression: None, is_lossless: true },
];

impl Kind {
    pub fn named(name: &str) -> &'static Kind {
        KINDS.iter().find(|kind| kind.name == name).unwrap()
    }

    pub fn is_string(&self) -> bool {
        STRINGS.contains(&self.name)
    }

    pub fn value(&self, rng: &mut Rng) -> &'static str {
        self.values[rng.usize(..self.values.len())]
    }

    /// Usually itself.
    pub fn rival(&'static self, rng: &mut Rng) -> &'static Kind {
        let rival =
            rng.choice(self.rivals).filter(|_| rng.u8(..3) == 0).map(|name| Kind::named(name));
        // These have no common type that holds all their values.
        let overflows = |rival: &&Kind| self.name == "float4" && rival.name == "numeric";
        rival.filter(|rival| !overflows(rival)).unwrap_or(self)
    }
}
