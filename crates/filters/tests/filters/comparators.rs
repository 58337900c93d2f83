//! Each comparator on bytes that it matches, does not match, and cannot read.

use bennu_filters::CompareOp::{Equal, Greater, Less, NotEqual};
use bennu_filters::{BitOp, Comparator, CompareOp, Filter, Options};

use crate::support::{cell, run};

fn holds(stored: impl Into<Vec<u8>>, op: CompareOp, comparator: Comparator) -> bool {
    let rows = [("row".into(), vec![cell("f", "x", 1, stored)])];
    !run(&rows, &Filter::value(op, comparator), Options::default()).cells.is_empty()
}

#[test]
fn bytes_and_text() {
    assert!(holds("é", Greater, Comparator::binary("z")));
    assert!(holds("abc", Equal, Comparator::binary_prefix("ab")));
    assert!(holds("a", Less, Comparator::binary_prefix("ab")));
    assert!(holds("abcd", Equal, Comparator::binary_component("bc", 1)));
    assert!(!holds("ab", NotEqual, Comparator::binary_component("bc", 1)));
    assert!(!holds("ab", NotEqual, Comparator::binary_component("bc", usize::MAX)));
    assert!(holds("CAFÉ noir", Equal, Comparator::substring("Fé")));
    assert!(holds("", NotEqual, Comparator::null()));
    assert!(holds([0b110], Equal, Comparator::bits(BitOp::And, [0b010])));
    assert!(holds([0b101], NotEqual, Comparator::bits(BitOp::And, [0b010])));
    assert!(holds([0], NotEqual, Comparator::bits(BitOp::Or, [0])));
    assert!(holds([7], NotEqual, Comparator::bits(BitOp::Xor, [7])));
    assert!(holds([1, 1], NotEqual, Comparator::bits(BitOp::Or, [1])));
}

#[test]
fn numbers() {
    assert!(holds((-5i64).to_be_bytes(), Less, Comparator::long(3)));
    assert!(!holds("short", NotEqual, Comparator::long(3)));
    let decimal =
        |unscaled: i16, scale: i32| [&scale.to_be_bytes()[..], &unscaled.to_be_bytes()].concat();
    assert!(holds(decimal(150, 2), Equal, Comparator::big_decimal(15, 1)));
    assert!(holds(decimal(-2, 0), Less, Comparator::big_decimal(-15, 1)));
    assert!(holds(decimal(0, 7), Equal, Comparator::big_decimal(0, 1)));
    assert!(holds(decimal(1, i32::MIN), Greater, Comparator::big_decimal(i128::MAX, 0)));
    assert!(holds(decimal(1, i32::MAX), Less, Comparator::big_decimal(1, 30)));
    assert!(!holds([0; 4], NotEqual, Comparator::big_decimal(1, 0)));
}

#[test]
fn regular_expressions_mean_what_java_means() {
    for (pattern, matching, other) in [
        ("b.c", "ab\ncd", "abc"),
        ("^..$", "上海", "上"),
        ("a$", "a\n", "a\nb"),
        ("(?m)a$", "a\nb", "ab"),
        (r"^\d$", "3", "٣"),
        (r"^[\w-.]+$", "a-b.c", "é"),
        (r"^[^\S]$", " ", "\u{a0}"),
        (r"\Qa.b\E+", "a.bb", "axb"),
        (r"\<a\>", "<a>", "a"),
        (r"^\p{Alpha}\P{Digit}\p{IsHan}\p{Lu}", "ab上É", "éb上É"),
        (r"\0101\x42\u0043\x{44}+\cA", "ABCDD\x01", "ABCD"),
        ("^[[:alpha:]]$", ":", "b"),
        ("^[]~~a-c&&[^b]]{2}$", "]~", "bb"),
        ("^(?<twice>a+?){2}(?i:b)", "aaB", "ab"),
    ] {
        let regex = Comparator::regex(pattern).unwrap();
        assert!(holds(matching, Equal, regex.clone()), "{pattern}");
        assert!(holds(other, NotEqual, regex), "{pattern}");
    }
    assert!(holds(*b"\xffAB", Equal, Comparator::regex_ignoring_case("^.ab").unwrap()));
}

#[test]
fn what_needs_backtracking_is_refused_by_name() {
    for (pattern, name) in [
        ("a(?=b)", "lookahead"),
        ("(?<!a)b", "lookbehind"),
        (r"(a)\1", "backreference"),
        ("a*+", "possessive"),
        ("a{2}+", "possessive"),
        ("(?>a)", "atomic"),
        ("(?U)a", "flag U"),
        (r"\G", r"\G"),
    ] {
        assert!(Comparator::regex(pattern).unwrap_err().message.contains(name), "{pattern}");
    }
}
