//! The templates for numbers, and which of their patterns go together.

use bennu_types::{Result, SqlError, SqlState};

use super::{Case, take_literal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Piece {
    /// `9`: a digit that may be left out.
    Nine,
    /// `0`: a digit that is always shown.
    Zero,
    Point,
    Group,
    Currency,
    /// `S`: a sign next to the digits.
    Sign,
    /// `MI`, `PL` and `SG`: a sign in this very place.
    Minus,
    Plus,
    PlusOrMinus,
    Brackets,
    Roman(Case),
    Ordinal(Case),
    Shift,
    Exponent,
    Compact,
    /// Accepted for Oracle's sake, and without effect.
    Inert,
    Literal(char),
}

use Piece::*;

const PATTERNS: [(&str, Piece); 20] = [
    ("9", Nine),
    ("0", Zero),
    (".", Point),
    (",", Group),
    ("B", Inert),
    ("C", Inert),
    ("D", Point),
    ("EEEE", Exponent),
    ("FM", Compact),
    ("G", Group),
    ("L", Currency),
    ("MI", Minus),
    ("PL", Plus),
    ("PR", Brackets),
    ("RN", Roman(Case::Upper)),
    ("SG", PlusOrMinus),
    ("SP", Inert),
    ("S", Sign),
    ("TH", Ordinal(Case::Upper)),
    ("V", Shift),
];

#[derive(Default)]
pub(super) struct Template {
    pub pieces: Vec<Piece>,
    /// The numbers of digits before the point, after it, and after `V`.
    pub whole: usize,
    pub fraction: usize,
    pub shifted: usize,
    /// The place of the first `0` before the point.
    pub first_zero: Option<usize>,
    /// The number of digits up to the last `0`.
    pub through_last_zero: usize,
    /// The number of digits before an `S` that stands before any point.
    pub digits_before_sign: Option<usize>,
    pub has_point: bool,
    pub has_sign: bool,
    pub has_minus: bool,
    pub has_plus: bool,
    pub has_brackets: bool,
    pub has_shift: bool,
    pub is_roman: bool,
    pub is_scientific: bool,
    pub is_compact: bool,
}

fn refuse(is_wrong: bool, message: &str) -> Result<()> {
    if is_wrong { Err(SqlError::new(SqlState::SYNTAX_ERROR, message)) } else { Ok(()) }
}

impl Template {
    pub(super) fn parse(mut text: &str) -> Result<Template> {
        let mut template = Template::default();
        while !text.is_empty() {
            let found = PATTERNS
                .iter()
                .find_map(|&(name, piece)| Some((name.len(), piece, Case::of_prefix(text, name)?)));
            let Some((length, piece, case)) = found else {
                text = take_literal(text, |character, _| template.pieces.push(Literal(character)));
                continue;
            };
            text = &text[length..];
            template.add(match piece {
                Roman(_) => Roman(case),
                Ordinal(_) => Ordinal(case),
                other => other,
            })?;
        }
        Ok(template)
    }

    fn marks_sign(&self) -> bool {
        self.has_sign || self.has_minus || self.has_plus || self.has_brackets
    }

    fn add(&mut self, piece: Piece) -> Result<()> {
        const SHIFT_AND_POINT: &str = "cannot use \"V\" and decimal point together";
        refuse(self.is_scientific && piece != Exponent, "\"EEEE\" must be the last pattern used")?;
        match piece {
            Nine => {
                refuse(self.has_brackets, "\"9\" must be ahead of \"PR\"")?;
                *if self.has_shift { &mut self.shifted } else { self.digits() } += 1;
            }
            Zero => {
                refuse(self.has_brackets, "\"0\" must be ahead of \"PR\"")?;
                if !self.has_point {
                    self.first_zero.get_or_insert(self.whole);
                }
                *self.digits() += 1;
                self.through_last_zero = self.whole + self.fraction;
            }
            Point => {
                refuse(self.has_point, "multiple decimal points")?;
                refuse(self.has_shift, SHIFT_AND_POINT)?;
                self.has_point = true;
            }
            Shift => {
                refuse(self.has_point, SHIFT_AND_POINT)?;
                self.has_shift = true;
            }
            Sign => {
                refuse(self.has_sign, "cannot use \"S\" twice")?;
                let message = "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together";
                refuse(self.marks_sign(), message)?;
                self.digits_before_sign = (!self.has_point).then_some(self.whole);
                self.has_sign = true;
            }
            Minus | Plus | PlusOrMinus => {
                let name = PATTERNS.iter().find(|it| it.1 == piece).map_or("", |it| it.0);
                refuse(self.has_sign, &format!("cannot use \"S\" and \"{name}\" together"))?;
                self.has_minus |= piece != Plus;
                self.has_plus |= piece != Minus;
            }
            Brackets => {
                let message = "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together";
                refuse(self.has_sign || self.has_minus || self.has_plus, message)?;
                self.has_brackets = true;
            }
            Roman(_) => {
                refuse(self.is_roman, "cannot use \"RN\" twice")?;
                self.is_roman = true;
            }
            Exponent => {
                refuse(self.is_scientific, "cannot use \"EEEE\" twice")?;
                let clashes =
                    self.marks_sign() || self.is_compact || self.is_roman || self.has_shift;
                let detail = "\"EEEE\" may only be used together with digit and decimal point \
                              patterns.";
                refuse(clashes, "\"EEEE\" is incompatible with other formats")
                    .map_err(|error| error.with_detail(detail))?;
                self.is_scientific = true;
            }
            Compact => self.is_compact = true,
            Group | Currency | Ordinal(_) | Inert | Literal(_) => {}
        }
        self.pieces.push(piece);
        let shapes_digits =
            self.marks_sign() || self.has_point || self.has_shift || self.first_zero.is_some();
        refuse(self.is_roman && shapes_digits, "\"RN\" is incompatible with other formats")
            .map_err(|error| error.with_detail("\"RN\" may only be used together with \"FM\"."))
    }

    fn digits(&mut self) -> &mut usize {
        if self.has_point { &mut self.fraction } else { &mut self.whole }
    }

    /// Whether `S` stands before the digits, and not after them.
    pub(super) fn sign_leads(&self) -> bool {
        self.digits_before_sign.is_some_and(|count| count != self.whole)
    }
}
