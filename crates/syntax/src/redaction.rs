//! Keeping passwords out of statements that are shown or logged.
//!
//! It goes by lexemes alone, since a statement that does not parse is logged too.

use std::borrow::Cow;

use crate::lexer::{Kind, Lexeme, Lexer};

const MASK: &str = "'********'";

/// The second words by which a definition is known to be of something other than a role.
const OTHER_OBJECTS: [&str; 7] =
    ["table", "view", "index", "unique", "local", "foreign", "sequence"];

fn is_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Also `PASSWD`, and the word inside a string, such as the body of a DO.
fn speaks_of_password(text: &str) -> bool {
    text.as_bytes().windows(5).any(|letters| letters.eq_ignore_ascii_case(b"passw"))
}

/// In a statement that may be about a role, masks all that follows the mention of a password.
pub fn without_passwords(sql: &str) -> Cow<'_, str> {
    let (mut shown, mut copied, mut read) = (String::new(), 0, 0);
    let (mut place, mut may_be_about_role, mut secret) = (0, false, None);
    for lexeme in Lexer::new(sql) {
        let Ok(Lexeme { kind, range }) = lexeme else {
            secret = secret.or(speaks_of_password(&sql[read..]).then_some(read));
            break;
        };
        let text = sql.get(range.clone()).unwrap_or_default();
        place += 1;
        if kind == Kind::Punctuation && text == ";" {
            (place, may_be_about_role) = (0, false);
            if let Some(start) = secret.take() {
                shown.extend([&sql[copied..start], " ", MASK]);
                copied = range.start;
            }
        } else if is_any(text, &["create", "alter"]) || (place == 1 && is_any(text, &["do"])) {
            (place, may_be_about_role) = (1, true);
        } else if place == 2 && is_any(text, &OTHER_OBJECTS) {
            may_be_about_role = false;
        } else if may_be_about_role && (speaks_of_password(text) || is_any(text, &["identified"])) {
            secret.get_or_insert(if kind == Kind::Word { range.end } else { read });
        }
        read = sql.ceil_char_boundary(range.end);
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
        for sql in [
            "DO $$ BEGIN CREATE ROLE d PASSWORD 'secret'; END $$",
            "ALTER ROLE \"\" PASSWORD 'secret'",
            "CREATE USR u PASSWD 'secret'",
            "CREATE USER u IDENTIFIED BY 'secret'",
        ] {
            assert!(!without_passwords(sql).contains("secret"), "{sql}");
        }
        let table = "CREATE TABLE t (password text DEFAULT 'none')";
        assert_eq!(without_passwords(table), table);
        assert_eq!(
            without_passwords("create role a password 'x'; SELECT password FROM t"),
            "create role a password '********'; SELECT password FROM t"
        );
    }
}
