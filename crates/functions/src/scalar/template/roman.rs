//! Roman numerals, from 1 to 3999.

const SYMBOLS: [(i64, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];

/// The length of the longest numeral.
pub(super) const WIDTH: usize = 15;

pub(super) fn write(mut number: i64) -> Option<String> {
    (1..4000).contains(&number).then(|| {
        let mut numeral = String::new();
        for (worth, symbol) in SYMBOLS {
            numeral.push_str(&symbol.repeat((number / worth) as usize));
            number %= worth;
        }
        numeral
    })
}

/// Only the usual spelling of a number is read.
pub(super) fn read(numeral: &str) -> Option<i64> {
    let numeral = numeral.to_ascii_uppercase();
    let (mut rest, mut number) = (numeral.as_str(), 0);
    for (worth, symbol) in SYMBOLS {
        while let Some(shorter) = rest.strip_prefix(symbol) {
            (rest, number) = (shorter, number + worth);
        }
    }
    (write(number)? == numeral).then_some(number)
}
