//! Rewrites Java's regular expressions for the `regex` crate, whose matching takes linear time.
//!
//! The two syntaxes mostly agree. Where they do not, a construct is rewritten to mean what Java
//! means or is refused by name, since the crate would read several of them as something else.

use std::str::Chars;

use regex::{Regex, RegexBuilder};

use crate::ParseError;

const MAX_PATTERN_BYTES: usize = 32 << 10;
/// Bounds a compiled pattern, and again the cache that matching builds.
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Java's `$` and `\Z` also match before a line break that ends the text.
const FINAL_BREAK: &str = r"(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])\z";
const VERTICAL_SPACE: &str = r"\n-\r\x{85}\x{2028}\x{2029}";
const HORIZONTAL_SPACE: &str =
    r"\x20\t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

/// An error's position is that of the pattern's start.
pub(crate) fn compile(pattern: &str, ignores_case: bool) -> Result<Regex, ParseError> {
    let too_large = || ParseError::too_complex("the regular expression is too large", 0);
    let invalid = |why: &str| ParseError::new(format!("invalid regular expression: {why}"), 0);
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_large());
    }
    let mut rewriter = Rewriter { rest: pattern.chars(), output: String::new() };
    rewriter.pattern().map_err(|why| invalid(&why))?;
    RegexBuilder::new(&rewriter.output)
        .dot_matches_new_line(true)
        .case_insensitive(ignores_case)
        .nest_limit(64)
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|error| match error {
            // The lines before the last quote the rewritten pattern, which the user never wrote.
            regex::Error::Syntax(report) => {
                invalid(report.lines().last().unwrap_or_default().trim_start_matches("error: "))
            }
            _ => too_large(),
        })
}

struct Rewriter<'a> {
    rest: Chars<'a>,
    output: String,
}

impl<'a> Rewriter<'a> {
    fn pattern(&mut self) -> Result<(), String> {
        while let Some(next) = self.rest.next() {
            match next {
                '\\' => self.escape()?,
                '[' => self.class()?,
                '(' => self.group()?,
                '$' => self.output += &format!("(?:$|{FINAL_BREAK})"),
                '*' | '+' | '?' | '{' => self.quantifier(next)?,
                other => self.output.push(other),
            }
        }
        Ok(())
    }

    fn quantifier(&mut self, first: char) -> Result<(), String> {
        self.output.push(first);
        if first == '{' {
            let counts = self.until("}").ok_or("unclosed counted repetition")?;
            self.output += &format!("{counts}}}");
        }
        if self.eat("+") { Err(unsupported("a possessive quantifier")) } else { Ok(()) }
    }

    fn group(&mut self) -> Result<(), String> {
        self.output.push('(');
        if !self.eat("?") {
            return Ok(());
        }
        self.output.push('?');
        if self.eat("=") || self.eat("!") {
            return Err(unsupported("lookahead"));
        } else if self.eat("<=") || self.eat("<!") {
            return Err(unsupported("lookbehind"));
        } else if self.eat(">") {
            return Err(unsupported("an atomic group"));
        }
        let mut is_negated = false;
        let flags = self.rest.clone().take_while(|&c| c.is_ascii_alphabetic() || c == '-');
        for flag in flags {
            is_negated |= flag == '-';
            if !("imsx-".contains(flag) || flag == 'u' && !is_negated) {
                return Err(unsupported(&format!("the flag {flag}")));
            }
        }
        Ok(())
    }

    fn class(&mut self) -> Result<(), String> {
        let mut depth = 1;
        self.open_class();
        while depth > 0 {
            match self.rest.next().ok_or("unclosed character class")? {
                '\\' => self.escape()?,
                '[' => {
                    depth += 1;
                    self.open_class();
                }
                ']' => {
                    depth -= 1;
                    self.output.push(']');
                }
                // The crate would read `[:alpha:]`, `~~` and `--` as syntax.
                plain @ (':' | '~') => self.literal(plain.into()),
                '-' if self.output.ends_with('-') => self.literal('-'.into()),
                other => self.output.push(other),
            }
        }
        Ok(())
    }

    fn open_class(&mut self) {
        self.output.push('[');
        if self.eat("^") {
            self.output.push('^');
        }
        if self.eat("]") {
            self.literal(']'.into());
        }
    }

    fn escape(&mut self) -> Result<(), String> {
        let letter = self.rest.next().ok_or("a backslash ends the pattern")?;
        let not = if letter.is_ascii_uppercase() { "^" } else { "" };
        match letter {
            'd' | 'D' => self.output += &format!("[{not}0-9]"),
            'w' | 'W' => self.output += &format!("[{not}0-9A-Za-z_]"),
            's' | 'S' => self.output += &format!(r"[{not}\x20\t-\r]"),
            'h' | 'H' => self.output += &format!("[{not}{HORIZONTAL_SPACE}]"),
            'v' | 'V' => self.output += &format!("[{not}{VERTICAL_SPACE}]"),
            'R' => self.output += &format!(r"(?:\r\n|[{VERTICAL_SPACE}])"),
            'Z' => self.output += &format!(r"(?:\z|{FINAL_BREAK})"),
            'p' | 'P' if self.eat("{") => {
                let name = self.until("}").ok_or("unclosed property name")?;
                self.output += &if POSIX_CLASSES.contains(&name) {
                    format!("[{not}[:{}:]]", name.to_lowercase())
                } else {
                    format!(r"\{letter}{{{}}}", name.strip_prefix("Is").unwrap_or(name))
                };
            }
            'x' if self.eat("{") => {
                let digits = self.until("}").ok_or("unclosed hexadecimal escape")?;
                self.output += &format!(r"\x{{{digits}}}");
            }
            'a' | 'f' | 'n' | 'r' | 't' | 'u' | 'x' | 'p' | 'P' | 'b' | 'B' | 'A' | 'z' => {
                self.output.extend(['\\', letter]);
            }
            'e' => self.literal(0x1B),
            'c' => {
                let control = self.rest.next().ok_or(r"\c ends the pattern")?;
                self.literal(u32::from(control) ^ 0x40);
            }
            '0' => self.octal()?,
            'Q' => {
                let quoted = self.until(r"\E");
                let quoted = quoted.unwrap_or_else(|| self.take_rest());
                quoted.chars().for_each(|plain| self.literal(plain.into()));
            }
            '1'..='9' | 'k' => return Err(unsupported("a backreference")),
            _ if letter.is_ascii_alphabetic() => return Err(unsupported(&format!(r"\{letter}"))),
            plain => self.literal(plain.into()),
        }
        Ok(())
    }

    /// Up to three digits, for as long as they make a byte.
    fn octal(&mut self) -> Result<(), String> {
        let mut code = None;
        for digit in self.rest.clone().take(3).map_while(|c| c.to_digit(8)) {
            let longer = code.unwrap_or(0) * 8 + digit;
            if longer <= 0xFF {
                code = Some(longer);
                self.rest.next();
            }
        }
        self.literal(code.ok_or(r"\0 needs octal digits")?);
        Ok(())
    }

    fn literal(&mut self, code: u32) {
        self.output += &format!(r"\x{{{code:X}}}");
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.as_str().strip_prefix(text).map(|rest| self.rest = rest.chars()).is_some()
    }

    /// Moves past the next `end`, and gives what came before it.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.as_str().split_once(end)?;
        self.rest = after.chars();
        Some(before)
    }

    fn take_rest(&mut self) -> &'a str {
        std::mem::replace(&mut self.rest, "".chars()).as_str()
    }
}

fn unsupported(what: &str) -> String {
    format!("{what} is not supported")
}
