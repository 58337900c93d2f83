//! `to_number`. Each of the template's places takes one character, and keeps it if it is a digit.

use bennu_types::{Fit, Numeric, NumericSize, Result, SqlError, SqlState, Type, Value};

use super::digits::Piece::{self, *};
use super::digits::Template;
use super::roman;

/// `None` for an empty template.
pub(super) fn read(text: &str, template: &str) -> Result<Option<Numeric>> {
    if template.is_empty() {
        return Ok(None);
    }
    let template = Template::parse(template)?;
    if template.is_scientific {
        let message = "\"EEEE\" not supported for input";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    let mut reader =
        Reader { template: &template, rest: text, sign: None, digits: String::new(), scale: None };
    for &piece in &template.pieces {
        if !reader.rest.is_empty() {
            reader.take(piece)?;
        }
    }
    let digits = reader.digits.trim_end_matches('.');
    let number: Numeric = format!("{}{digits}", reader.sign.unwrap_or(' ')).parse()?;
    if template.is_roman {
        return Ok(Some(number));
    }
    let scale = reader.scale.unwrap_or(0);
    let precision = template.whole + template.shifted + scale;
    let size = precision.try_into().ok().zip(scale.try_into().ok());
    let ty = Type::Numeric(size.map(|(precision, scale)| NumericSize { precision, scale }));
    ty.fit(Value::Numeric(number.clone()), Fit::Explicit)?;
    if !template.has_shift {
        return Ok(Some(number));
    }
    let factor = Numeric::from(10_i64).power(&(-(template.shifted as i64)).into())?;
    number.checked_mul(&factor).map(Some)
}

struct Reader<'a> {
    template: &'a Template,
    rest: &'a str,
    sign: Option<char>,
    digits: String,
    /// How many digits were read after the point, once that was.
    scale: Option<usize>,
}

impl Reader<'_> {
    fn next_if(&mut self, test: impl FnOnce(char) -> bool) -> Option<char> {
        let next = self.rest.chars().next().filter(|&next| test(next))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip_decoration(&mut self) {
        self.next_if(|next| !next.is_ascii_digit() && !".,+-".contains(next));
    }

    fn take(&mut self, piece: Piece) -> Result<()> {
        match piece {
            Nine | Zero | Point => self.place(piece),
            Group if !self.template.is_compact => _ = self.next_if(|next| next == ','),
            Currency => self.skip_decoration(),
            Ordinal(_) if !self.template.is_roman && !self.template.has_point => {
                self.skip_decoration();
                self.skip_decoration();
            }
            Minus | Plus | PlusOrMinus => {
                let fits = |next| (next == '-' && piece != Plus) || (next == '+' && piece != Minus);
                match self.next_if(fits) {
                    Some(sign) => self.sign = Some(sign),
                    None => self.skip_decoration(),
                }
            }
            Roman(_) => {
                let text = self.rest.trim_start();
                let is_symbol = |byte: &u8| b"IVXLCDM".contains(&byte.to_ascii_uppercase());
                let length = text.bytes().take(roman::WIDTH).take_while(is_symbol).count();
                let number = roman::read(&text[..length]).ok_or_else(|| {
                    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid Roman numeral")
                })?;
                self.digits.push_str(&number.to_string());
                self.rest = &text[length..];
            }
            Literal(_) => _ = self.next_if(|_| true),
            _ => {}
        }
        Ok(())
    }

    fn has_digits(&self) -> bool {
        !matches!(self.digits.as_str(), "" | ".")
    }

    fn place(&mut self, piece: Piece) {
        let template = self.template;
        let is_sign = |next| next == '-' || next == '+';
        self.next_if(|next| next == ' ');
        if self.sign.is_none() && piece != Point && !self.has_digits() {
            let sign = self.next_if(|next| is_sign(next) || (next == '<' && template.has_brackets));
            self.sign = sign.map(|sign| if sign == '+' { sign } else { '-' });
        }
        let Some(next) = self.next_if(|_| true) else { return };
        let is_kept = match (next, self.scale) {
            ('0'..='9', Some(scale)) if scale == template.fraction => return,
            ('0'..='9', _) => true,
            ('.', None) => template.has_point,
            _ => false,
        };
        if is_kept {
            self.digits.push(next);
            self.scale = if next == '.' { Some(0) } else { self.scale.map(|scale| scale + 1) };
        }
        if self.sign.is_none() && self.has_digits() {
            if template.has_sign && is_kept {
                self.sign = self.next_if(is_sign);
            } else if !is_kept && (template.has_plus || template.has_minus) {
                self.sign = Some(next).filter(|&next| is_sign(next));
            }
        }
    }
}
