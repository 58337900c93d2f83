//! Keeping passwords out of statements that are shown or logged.
//!
//! It goes by lexemes alone, since a statement that does not parse is logged too.

use std::borrow::Cow;

use crate::lexer::{Kind, Lexer};

const MASK: &str = "'********'";

/// In a statement about a role, masks all that follows the word that announces a password.
pub fn without_passwords(sql: &str) -> Cow<'_, str> {
    let (mut shown, mut copied) = (String::new(), 0);
    let (mut is_about_role, mut secret) = (false, None);
    let mut previous = "";
    for lexeme in Lexer::new(sql) {
        let Ok(lexeme) = lexeme else { break };
        let text = sql.get(lexeme.range.clone()).unwrap_or_default();
        let is_any =
            |text: &str, words: &[&str]| words.iter().any(|it| it.eq_ignore_ascii_case(text));
        if lexeme.kind == Kind::Punctuation && text == ";" {
            is_about_role = false;
            if let Some(start) = secret.take() {
                shown.extend([&sql[copied..start], " ", MASK]);
                copied = lexeme.range.start;
            }
        } else if is_any(text, &["role", "user", "group"]) && is_any(previous, &["create", "alter"])
        {
            is_about_role = true;
        } else if is_about_role && is_any(text, &["password", "identified"]) {
            secret.get_or_insert(lexeme.range.end);
        }
        previous = text;
    }
    match secret {
        Some(start) => Cow::Owned(format!("{shown}{} {MASK}", &sql[copied..start])),
        None if copied == 0 => Cow::Borrowed(sql),
        None => Cow::Owned(shown + &sql[copied..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked_however_they_are_written() {
        for written in
            ["'a;b'", "E'a\\'b'", "$$ab$$", "\"ab\"", "= ab", "'ab' LOGIN", "'ab", "/**/'a'\n'b'"]
        {
            let sql = format!("SELECT 1; ALTER USER u PASSWORD {written}");
            assert_eq!(without_passwords(&sql), "SELECT 1; ALTER USER u PASSWORD '********'");
        }
        assert_eq!(
            without_passwords("create role a password 'x'; SELECT password FROM t"),
            "create role a password '********'; SELECT password FROM t"
        );
    }
}
