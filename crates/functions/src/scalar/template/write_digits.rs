//! `to_char` of numbers.
//!
//! The number is rounded and written plainly first. Its characters are then dealt out to the
//! template's places, which are its digits and its point. What does not fit becomes `#`.

use bennu_types::{Numeric, Result, SqlError, SqlState};

use super::digits::Piece::{self, *};
use super::digits::Template;
use super::{ordinal_ending, roman};

/// Far more digits than anyone lays out, yet few enough to multiply and print at once.
const MAX_DIGITS: usize = 16_000;

#[derive(Clone, Copy)]
pub(super) enum Number<'a> {
    Exact(&'a Numeric),
    /// With the number of digits that its type can be trusted to.
    Float(f64, usize),
}

pub(super) fn power_of_ten(exponent: i64) -> Result<Numeric> {
    format!("1e{exponent}").parse()
}

pub(super) fn write(number: Number, template: &str) -> Result<String> {
    let mut template = Template::parse(template)?;
    if template.whole + template.fraction + template.shifted > MAX_DIGITS {
        let message = format!("a number's template may have at most {MAX_DIGITS} digits");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    if template.is_scientific {
        return scientific(number, &template);
    }
    template.whole += template.shifted;
    let text = match number {
        _ if template.is_roman => numeral(number)?,
        Number::Exact(number) => {
            let shifted = number.checked_mul(&power_of_ten(template.shifted as i64)?)?;
            shifted.round(template.fraction as i32)?.to_string()
        }
        Number::Float(number, trusted) => {
            let number = number * 10_f64.powi(template.shifted as i32);
            let plain = |places: usize| format!("{number:.places$}").replace("inf", "Infinity");
            let whole = plain(0).trim_start_matches('-').len();
            template.fraction = template.fraction.min(trusted.saturating_sub(whole));
            plain(template.fraction)
        }
    };
    Ok(Layout::new(&template, &text).write())
}

fn numeral(number: Number) -> Result<String> {
    let whole = match number {
        Number::Exact(number) => number.to_i64().unwrap_or(0),
        Number::Float(number, _) => number.round_ties_even() as i64,
    };
    Ok(roman::write(whole).unwrap_or_else(|| "#".repeat(roman::WIDTH)))
}

fn scientific(number: Number, template: &Template) -> Result<String> {
    let places = template.fraction;
    let (mantissa, exponent) = match number {
        Number::Float(number, _) if number.is_finite() => {
            let text = format!("{number:.places$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (mantissa.to_owned(), exponent.parse().unwrap_or(0))
        }
        Number::Exact(number) if number.is_finite() => {
            let text = number.abs().to_string();
            let point = text.find('.').unwrap_or(text.len()) as i64;
            let first = text.find(|digit| !matches!(digit, '0' | '.')).unwrap_or(0) as i64;
            let exponent = point - first - i64::from(first < point);
            let digits: String = text[first as usize..].replace('.', "");
            let kept = &digits[1..digits.len().min(places + 2)];
            let sign = if number.is_negative() { "-" } else { "" };
            let mantissa: Numeric = format!("{sign}{}.{kept}0", &digits[..1]).parse()?;
            (mantissa.round(places as i32)?.to_string(), exponent)
        }
        _ => return Ok(format!(" {}.{}", "#".repeat(template.whole), "#".repeat(places + 4))),
    };
    let space = if mantissa.starts_with('-') { "" } else { " " };
    Ok(format!("{space}{mantissa}e{exponent:+03}"))
}

struct Layout<'a> {
    template: &'a Template,
    /// The number without its sign.
    text: String,
    is_negative: bool,
    /// How many places come before the number's first digit.
    unused: usize,
    /// With `FM`, the index in `text` after which optional digits are dropped.
    last_needed: Option<usize>,
    has_brackets: bool,
    /// Whether the sign is still to be put before the first digit.
    owes_sign: bool,
    /// How many places there are up to that of a trailing sign or bracket.
    closing_place: usize,
    /// The next place, and the next index in `text`.
    place: usize,
    index: usize,
    follows_digit: bool,
    out: String,
}

impl<'a> Layout<'a> {
    fn new(template: &'a Template, signed: &str) -> Self {
        let is_negative = signed.starts_with('-');
        let mut text = signed.trim_start_matches('-').to_owned();
        let whole = text.find('.').unwrap_or(text.len());
        if whole > template.whole && !template.is_roman {
            text = format!("{}.{}", "#".repeat(template.whole), "#".repeat(template.fraction));
        }
        let unused = template.whole.saturating_sub(whole);
        let trims = template.is_compact && template.has_point && text.contains('.');
        let last_needed = trims.then(|| {
            let last_zero = template.through_last_zero.saturating_sub(unused).min(text.len() - 1);
            (text.trim_end_matches('0').len() - 1).max(last_zero)
        });
        let hides_plus = template.is_compact && !is_negative;
        let owes_sign =
            !template.has_minus && (template.has_plus || template.has_sign || !hides_plus);
        let places = template.whole + template.fraction + usize::from(template.has_point);
        Layout {
            template,
            text,
            is_negative,
            unused,
            last_needed,
            has_brackets: template.has_brackets && !hides_plus,
            owes_sign,
            closing_place: places.saturating_sub(usize::from(!owes_sign && unused == 0)),
            place: 0,
            index: 0,
            follows_digit: false,
            out: String::new(),
        }
    }

    fn sign(&self) -> char {
        if self.is_negative { '-' } else { '+' }
    }

    fn blank(&mut self) {
        if !self.template.is_compact {
            self.out.push(' ');
        }
    }

    fn write(mut self) -> String {
        let template = self.template;
        for &piece in &template.pieces {
            match piece {
                Nine | Zero | Point if template.is_roman => {}
                Nine | Zero | Point => {
                    if self.fill_place(piece).is_none() {
                        break;
                    }
                }
                Group if self.follows_digit => self.out.push(','),
                Minus if self.is_negative => self.out.push('-'),
                Plus if !self.is_negative => self.out.push('+'),
                Group | Minus | Plus => self.blank(),
                PlusOrMinus => self.out.push(self.sign()),
                Currency => self.out.push(' '),
                Roman(case) => {
                    let width = if template.is_compact { 0 } else { roman::WIDTH };
                    self.out.push_str(&format!("{:>width$}", case.apply(&self.text)));
                }
                Ordinal(case) => {
                    let is_count = self.text.bytes().all(|byte| byte.is_ascii_digit());
                    if is_count && !self.is_negative && !template.has_point {
                        self.out.push_str(&case.apply(ordinal_ending(&self.text)));
                    }
                }
                Literal(character) => self.out.push(character),
                Sign | Brackets | Shift | Exponent | Compact | Inert => {}
            }
        }
        self.out
    }

    /// `None` if the number has run out, as a float with fewer trusted digits than places does.
    fn fill_place(&mut self, piece: Piece) -> Option<()> {
        let template = self.template;
        let is_zero_filled = template.first_zero.is_some_and(|first| first <= self.place);
        let is_used = self.place >= self.unused;
        // The zero of 0.5 is left out, unless nothing else would be shown.
        let is_lone_zero = template.first_zero.is_none()
            && self.index == 0
            && self.text.starts_with('0')
            && template.fraction > 0;
        let ends_at_point = self.last_needed.is_some_and(|last| self.text.as_bytes()[last] == b'.');
        if self.owes_sign && (is_used || is_zero_filled) && (!is_lone_zero || ends_at_point) {
            self.open();
        }
        self.follows_digit = false;
        if is_used {
            let is_dropped =
                self.last_needed.is_some_and(|last| self.index > last) && piece != Zero;
            match self.text.as_bytes().get(self.index) {
                Some(b'.') => self.out.push('.'),
                _ if is_dropped => {}
                _ if is_lone_zero && ends_at_point => self.out.push('0'),
                _ if is_lone_zero => self.blank(),
                digit => {
                    self.out.push(char::from(*digit?));
                    self.follows_digit = true;
                }
            }
            self.index = self.text.len().min(self.index + 1);
        } else if is_zero_filled {
            self.out.push('0');
            self.follows_digit = true;
        } else {
            self.blank();
        }
        self.place += 1;
        if self.place == self.closing_place && self.last_needed != Some(self.index) {
            self.close();
        }
        Some(())
    }

    fn open(&mut self) {
        match (self.template.has_sign, self.is_negative) {
            (true, _) if !self.template.sign_leads() => return,
            (true, _) => self.out.push(self.sign()),
            (_, true) => self.out.push(if self.has_brackets { '<' } else { '-' }),
            (_, false) => self.blank(),
        }
        self.owes_sign = false;
    }

    fn close(&mut self) {
        if self.has_brackets && !self.owes_sign {
            self.out.push(if self.is_negative { '>' } else { ' ' });
        } else if self.template.has_sign && !self.template.sign_leads() {
            self.out.push(self.sign());
        }
    }
}
