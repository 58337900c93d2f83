//! From PostgreSQL's advanced regular expressions to the syntax of the `regex` crate.
//!
//! Every character is written out as a class of code points, so nothing in a pattern can take on a
//! meaning that only the crate gives it. A pattern with back references or lookaround, which the
//! crate lacks, is also given in pieces.

use bennu_types::{Result, SqlError, SqlState};
use regex::{Regex, RegexBuilder};

use crate::scalar::invalid_parameter;

const MAX_REPETITIONS: u32 = 255;
const BAD_ESCAPE: &str = "invalid escape \\ sequence";
const BAD_QUANTIFIER: &str = "quantifier operand invalid";
const OPEN_BRACKET: &str = "brackets [] not balanced";
const OPEN_PARENTHESIS: &str = "parentheses () not balanced";

const CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

pub(super) struct Translation {
    pub regex: String,
    /// The members of a class that holds every character that the pattern can match.
    pub alphabet: String,
    /// Which end of a match is wanted; `None` if the crate finds that one by itself.
    pub preference: Option<Preference>,
    /// Present if the crate cannot match the pattern, in which case `regex` is of no use.
    pub pieces: Option<Vec<Piece>>,
    pub ignores_case: bool,
}

/// Classes and constraints are in the crate's syntax.
pub(super) enum Piece {
    Class(String),
    Constraint(String),
    BackReference(usize),
    Open(Opening),
    Or,
    Close,
    Repeat { least: u32, most: Option<u32>, is_lazy: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Plain,
    Numbered(usize),
    Look { is_behind: bool, is_negated: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    Longest,
    Shortest,
}

pub(super) fn invalid(problem: &str) -> SqlError {
    let message = format!("invalid regular expression: {problem}");
    SqlError::new(SqlState::INVALID_REGULAR_EXPRESSION, message)
}

pub(super) fn too_complex(most: usize, what: &str) -> SqlError {
    invalid("regular expression is too complex").with_detail(format!("It may have {most} {what}."))
}

/// A translation is well formed, so only its size or depth can be refused.
pub(super) fn compile(regex: &str) -> Result<Regex> {
    const MAX_COMPILED_BYTES: usize = 10 << 20;
    const MAX_LEVELS: u32 = 250;
    let built =
        RegexBuilder::new(regex).size_limit(MAX_COMPILED_BYTES).nest_limit(MAX_LEVELS).build();
    built.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => too_complex(MAX_COMPILED_BYTES, "bytes once compiled"),
        _ => too_complex(MAX_LEVELS as usize, "levels of groups, alternatives and repetitions"),
    })
}

pub(super) fn translate(pattern: &str, flags: &str) -> Result<Translation> {
    let mut translator = Translator { rest: pattern, ..Translator::default() };
    if let Some(flag) = translator.set_options(&flags.replace('g', ""))? {
        return Err(invalid_parameter(format!("invalid regular expression option: \"{flag}\"")));
    }
    translator.prologue()?;
    while let Some(next) = translator.take() {
        translator.element(next)?;
    }
    if !translator.open_groups.is_empty() {
        return Err(invalid(OPEN_PARENTHESIS));
    }
    let Translator { regex, alphabet, preference, choices, pieces, ignores_case, .. } = translator;
    let is_irregular = pieces
        .iter()
        .any(|piece| matches!(piece, Piece::BackReference(_) | Piece::Open(Opening::Look { .. })));
    Ok(Translation {
        regex,
        alphabet,
        preference: preference.filter(|_| choices > 1).map(|it| it.0),
        pieces: is_irregular.then_some(pieces),
        ignores_case,
    })
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    ignores_case: bool,
    /// Whether `.` and negated classes refuse a newline.
    stops_at_newline: bool,
    anchors_at_newline: bool,
    skips_spaces: bool,
    is_literal: bool,

    regex: String,
    alphabet: String,
    pieces: Vec<Piece>,
    /// Each with where in `regex` it begins.
    open_groups: Vec<(Opening, usize)>,
    group_count: usize,
    /// How many of the open groups are lookaround.
    open_looks: usize,
    /// Where in `regex` the atom that a quantifier would repeat begins.
    operand: Option<usize>,
    /// With where in `regex` the part that states it begins.
    preference: Option<(Preference, usize)>,
    /// Counts a quantifier once and an alternative twice.
    choices: usize,
}

/// What follows a backslash, or stands between brackets.
enum Member {
    Character(char),
    Class(String),
}

impl Translator<'_> {
    fn take(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip(&mut self, expected: &str) -> bool {
        self.rest.strip_prefix(expected).map(|rest| self.rest = rest).is_some()
    }

    /// A number of up to so many digits; it saturates.
    fn number(&mut self, radix: u32, most_digits: usize) -> Option<u32> {
        let count = self.rest.chars().take(most_digits).take_while(|it| it.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        (count > 0).then(|| u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    /// Gives the first letter that is no option.
    fn set_options(&mut self, letters: &str) -> Result<Option<char>> {
        for letter in letters.chars() {
            match letter {
                'c' | 'i' => self.ignores_case = letter == 'i',
                't' | 'x' => self.skips_spaces = letter == 'x',
                'm' | 'n' | 'p' | 's' | 'w' => {
                    self.stops_at_newline = matches!(letter, 'm' | 'n' | 'p');
                    self.anchors_at_newline = matches!(letter, 'm' | 'n' | 'w');
                }
                'q' => self.is_literal = true,
                'b' | 'e' => {
                    return Err(SqlError::unsupported(format!(
                        "regular expression option \"{letter}\""
                    )));
                }
                _ => return Ok(Some(letter)),
            }
        }
        Ok(None)
    }

    /// The director and the embedded options with which a pattern may begin.
    fn prologue(&mut self) -> Result<()> {
        self.is_literal = self.is_literal || self.skip("***=");
        if self.is_literal {
            return Ok(());
        }
        self.skip("***:");
        let options = self.rest.strip_prefix("(?");
        if let Some(options) =
            options.filter(|it| it.starts_with(|c: char| c.is_ascii_alphabetic()))
        {
            match options.split_once(')') {
                Some((letters, rest)) if self.set_options(letters)?.is_none() => self.rest = rest,
                _ => return Err(invalid("invalid embedded option")),
            }
        }
        Ok(())
    }

    fn element(&mut self, next: char) -> Result<()> {
        let by_line = self.anchors_at_newline;
        match next {
            _ if self.is_literal => self.atom(Member::Character(next)),
            ' ' | '\t'..='\r' if self.skips_spaces => {}
            '#' if self.skips_spaces => self.skip_past('\n'),
            '(' if self.skip("?#") => self.skip_past(')'),
            '(' => self.open_group(),
            ')' => self.close_group()?,
            '|' => {
                self.choices += 2;
                self.prefer(Preference::Longest, self.open_groups.last().map_or(0, |it| it.1));
                self.push(Piece::Or, "|");
            }
            '*' => self.quantify(0, None, false)?,
            '+' => self.quantify(1, None, false)?,
            '?' => self.quantify(0, Some(1), false)?,
            '{' if self.rest.starts_with(|c: char| c.is_ascii_digit()) => self.bound()?,
            '^' => self.constraint(if by_line { "(?m:^)" } else { r"\A" }),
            '$' => self.constraint(if by_line { "(?m:$)" } else { r"\z" }),
            '.' => self.atom(self.all_but("")),
            '[' if self.skip("[:<:]]") => self.constraint(r"(?-u:\b{start})"),
            '[' if self.skip("[:>:]]") => self.constraint(r"(?-u:\b{end})"),
            '[' => self.bracket().map(|class| self.atom(class))?,
            '\\' if self.skip("A") => self.constraint(r"\A"),
            '\\' if self.skip("Z") => self.constraint(r"\z"),
            '\\' if self.skip("m") => self.constraint(r"(?-u:\b{start})"),
            '\\' if self.skip("M") => self.constraint(r"(?-u:\b{end})"),
            '\\' if self.skip("y") => self.constraint(r"(?-u:\b)"),
            '\\' if self.skip("Y") => self.constraint(r"(?-u:\B)"),
            '\\' => match self.back_reference()? {
                Some(group) => {
                    self.operand = Some(self.regex.len());
                    self.regex.push_str("(?:)");
                    self.pieces.push(Piece::BackReference(group));
                }
                None => self.escape().map(|member| self.atom(member))?,
            },
            _ => self.atom(Member::Character(next)),
        }
        Ok(())
    }

    /// The first part with a preference decides, and a part overrules those inside it.
    fn prefer(&mut self, preference: Preference, start: usize) {
        if self.open_looks == 0 && self.preference.is_none_or(|(_, earlier)| start <= earlier) {
            self.preference = Some((preference, start));
        }
    }

    fn skip_past(&mut self, end: char) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn constraint(&mut self, regex: &str) {
        self.push(Piece::Constraint(regex.to_owned()), regex);
    }

    /// Adds a piece that cannot be repeated.
    fn push(&mut self, piece: Piece, regex: &str) {
        self.pieces.push(piece);
        self.regex.push_str(regex);
        self.operand = None;
    }

    fn atom(&mut self, member: Member) {
        let members = self.spell(member);
        self.operand = Some(self.regex.len());
        self.regex.extend(["[", &members, "]"]);
        self.pieces.push(Piece::Class(format!("[{members}]")));
        self.alphabet.push_str(&members);
    }

    fn spell(&self, member: Member) -> String {
        match member {
            Member::Character(character) => self.range(character, character),
            Member::Class(members) => members,
        }
    }

    /// The members for a range and, where case is ignored, for the other case of its letters.
    fn range(&self, low: char, high: char) -> String {
        let mut members = format!(r"\x{{{:x}}}-\x{{{:x}}}", low as u32, high as u32);
        if self.ignores_case {
            for letter in (low..=high.min('z')).filter(char::is_ascii_alphabetic) {
                members.extend([letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]);
            }
        }
        members
    }

    fn all_but(&self, members: &str) -> Member {
        // Text never holds a NUL, which here keeps the class from being empty.
        let newline = if self.stops_at_newline { r"\n" } else { "" };
        Member::Class(format!(r"[^\x00{newline}{members}]"))
    }

    /// Brackets within lookaround capture nothing.
    fn open_group(&mut self) {
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.skip(opening));
        let opening = if let Some(look) = look {
            self.open_looks += 1;
            Opening::Look { is_behind: look.contains('<'), is_negated: look.contains('!') }
        } else if self.skip("?:") || self.open_looks > 0 {
            Opening::Plain
        } else {
            self.group_count += 1;
            Opening::Numbered(self.group_count)
        };
        self.open_groups.push((opening, self.regex.len()));
        self.push(Piece::Open(opening), if opening == Opening::Plain { "(?:" } else { "(" });
    }

    fn close_group(&mut self) -> Result<()> {
        let (opening, start) = self.open_groups.pop().ok_or_else(|| invalid(OPEN_PARENTHESIS))?;
        self.push(Piece::Close, ")");
        match opening {
            Opening::Look { .. } => self.open_looks -= 1,
            _ => self.operand = Some(start),
        }
        Ok(())
    }

    /// Several digits that name no group are left to be read as a character in octal.
    fn back_reference(&mut self) -> Result<Option<usize>> {
        let digits = self.rest;
        let group = if digits.starts_with('0') {
            0
        } else {
            self.number(10, usize::MAX).unwrap_or(0) as usize
        };
        if group == 0 || group > self.group_count.max(9) {
            self.rest = digits;
            return Ok(None);
        }
        let is_open = self.open_groups.iter().any(|open| open.0 == Opening::Numbered(group));
        if group > self.group_count || is_open || self.open_looks > 0 {
            return Err(invalid("invalid backreference number"));
        }
        Ok(Some(group))
    }

    fn bound(&mut self) -> Result<()> {
        let least = self.number(10, usize::MAX).unwrap_or(0);
        let is_range = self.skip(",");
        let most = if is_range { self.number(10, usize::MAX) } else { Some(least) };
        if self.rest.is_empty() {
            return Err(invalid("braces {} not balanced"));
        }
        if !self.skip("}") || !(least..=MAX_REPETITIONS).contains(&most.unwrap_or(least)) {
            return Err(invalid("invalid repetition count(s)"));
        }
        self.quantify(least, most, !is_range)
    }

    /// A quantifier of one count states no preference.
    fn quantify(&mut self, least: u32, most: Option<u32>, is_fixed: bool) -> Result<()> {
        let operand = self.operand.take().ok_or_else(|| invalid(BAD_QUANTIFIER))?;
        let is_lazy = self.skip("?");
        if !is_fixed {
            self.choices += 1;
            self.prefer(if is_lazy { Preference::Shortest } else { Preference::Longest }, operand);
        }
        self.pieces.push(Piece::Repeat { least, most, is_lazy });
        if is_lazy && !is_fixed && (least, most) == (1, Some(1)) {
            // This repeats nothing, and is written only to make what it follows lazy.
            self.regex.insert_str(operand, "(?U:");
            self.regex.push(')');
        } else {
            let most = most.map(|most| most.to_string()).unwrap_or_default();
            self.regex += &format!("{{{least},{most}}}{}", if is_lazy { "?" } else { "" });
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Member> {
        let class = |members: &str| Ok(Member::Class(members.to_owned()));
        let before = self.rest.len();
        let code = match self.take().ok_or_else(|| invalid(BAD_ESCAPE))? {
            'd' => return class("[:digit:]"),
            'D' => return class("[:^digit:]"),
            's' => return class("[:space:]"),
            'S' => return class("[:^space:]"),
            'w' => return class("[:word:]"),
            'W' => return class("[:^word:]"),
            first @ '1'..='7' => {
                let low = self.number(8, if first <= '3' { 2 } else { 1 });
                let shift = 3 * (before - self.rest.len() - 1);
                low.zip(first.to_digit(8)).map(|(low, high)| (high << shift) + low)
            }
            '0' => self.number(8, 2).or(Some(0)),
            'a' => Some(0x07),
            'b' => Some(0x08),
            't' => Some(0x09),
            'n' => Some(0x0a),
            'v' => Some(0x0b),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            'e' => Some(0x1b),
            'B' => Some('\\' as u32),
            'c' => self.take().map(|letter| letter as u32 & 0x1f),
            'x' => self.number(16, usize::MAX),
            'u' => self.number(16, 4).filter(|_| before - self.rest.len() == 5),
            'U' => self.number(16, 8).filter(|_| before - self.rest.len() == 9),
            other => (!other.is_ascii_alphanumeric()).then_some(other as u32),
        };
        code.and_then(char::from_u32).map(Member::Character).ok_or_else(|| invalid(BAD_ESCAPE))
    }

    fn bracket(&mut self) -> Result<Member> {
        let is_negated = self.skip("^");
        let mut members = String::new();
        while members.is_empty() || !self.skip("]") {
            let first = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.skip("-");
            members += &match (first, is_range.then(|| self.member()).transpose()?) {
                (only, None) => self.spell(only),
                (Member::Character(low), Some(Member::Character(high))) if low <= high => {
                    self.range(low, high)
                }
                _ => return Err(invalid("invalid character range")),
            };
        }
        Ok(if is_negated { self.all_but(&members) } else { Member::Class(members) })
    }

    fn member(&mut self) -> Result<Member> {
        match self.take().ok_or_else(|| invalid(OPEN_BRACKET))? {
            '\\' => self.escape(),
            '[' if self.skip(":") => {
                let (name, rest) =
                    self.rest.split_once(":]").ok_or_else(|| invalid(OPEN_BRACKET))?;
                self.rest = rest;
                match name {
                    "lower" | "upper" if self.ignores_case => Ok(Member::Class("[:alpha:]".into())),
                    _ if CLASSES.contains(&name) => Ok(Member::Class(format!("[:{name}:]"))),
                    _ => Err(invalid("invalid character class")),
                }
            }
            '[' if self.rest.starts_with(['.', '=']) => {
                Err(SqlError::unsupported("a collating element in a regular expression"))
            }
            character => Ok(Member::Character(character)),
        }
    }
}
