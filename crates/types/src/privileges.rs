//! Sets of privileges, and the text of an `aclitem`, with PostgreSQL's names and letters.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use serde::{Deserialize, Serialize};

/// The catalog stores the bits, which follow the order of [`KNOWN`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Privileges(u16);

const KNOWN: [(char, &str); 15] = [
    ('a', "INSERT"),
    ('r', "SELECT"),
    ('w', "UPDATE"),
    ('d', "DELETE"),
    ('D', "TRUNCATE"),
    ('x', "REFERENCES"),
    ('t', "TRIGGER"),
    ('X', "EXECUTE"),
    ('U', "USAGE"),
    ('C', "CREATE"),
    ('T', "TEMPORARY"),
    ('c', "CONNECT"),
    ('s', "SET"),
    ('A', "ALTER SYSTEM"),
    ('m', "MAINTAIN"),
];

impl Privileges {
    pub const NONE: Self = Self(0);
    pub const INSERT: Self = Self::of_letters("a");
    pub const SELECT: Self = Self::of_letters("r");
    pub const UPDATE: Self = Self::of_letters("w");
    pub const DELETE: Self = Self::of_letters("d");
    pub const TRUNCATE: Self = Self::of_letters("D");
    pub const REFERENCES: Self = Self::of_letters("x");
    pub const USAGE: Self = Self::of_letters("U");
    pub const CREATE: Self = Self::of_letters("C");
    pub const TEMPORARY: Self = Self::of_letters("T");
    pub const CONNECT: Self = Self::of_letters("c");
    pub const MAINTAIN: Self = Self::of_letters("m");

    pub const ALL_OF_TABLE: Self = Self::of_letters("arwdDxtm");
    pub const ALL_OF_COLUMN: Self = Self::of_letters("arwx");
    pub const ALL_OF_SEQUENCE: Self = Self::of_letters("rwU");
    pub const ALL_OF_SCHEMA: Self = Self::of_letters("UC");
    pub const ALL_OF_DATABASE: Self = Self::of_letters("CTc");

    /// Passes over anything that is not a privilege's letter.
    pub const fn of_letters(letters: &str) -> Self {
        let (letters, mut bits, mut pair) = (letters.as_bytes(), 0, 0);
        while pair < letters.len() * KNOWN.len() {
            let bit = pair % KNOWN.len();
            bits |= ((KNOWN[bit].0 as u8 == letters[pair / KNOWN.len()]) as u16) << bit;
            pair += 1;
        }
        Self(bits)
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("temp") { "temporary" } else { name };
        KNOWN.iter().position(|own| own.1.eq_ignore_ascii_case(name)).map(|bit| Self(1 << bit))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Each single privilege, with its letter and its name.
    pub fn each(self) -> impl Iterator<Item = (Self, char, &'static str)> {
        let all = (0..).zip(KNOWN).map(|(bit, (letter, name))| (Self(1 << bit), letter, name));
        all.filter(move |own| self.contains(own.0))
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Privileges {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Privileges {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Privileges {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// What `grantee=letters/grantor` says. An empty grantee is PUBLIC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AclItem {
    pub grantee: String,
    pub grantor: String,
    pub privileges: Privileges,
    pub grantable: Privileges,
}

impl AclItem {
    /// An item that names no grantor is the first superuser's.
    pub fn parse(text: &str) -> Option<Self> {
        let (grantee, rest) = read_role(text)?;
        let (letters, rest) =
            rest.strip_prefix('=').map(|it| it.split_once('/').unwrap_or((it, "postgres")))?;
        let (grantor, rest) = read_role(rest)?;
        let (mut privileges, mut grantable, mut last) = Default::default();
        for letter in letters.chars() {
            if letter == '*' {
                grantable |= last;
            } else {
                last = Privileges(1 << KNOWN.iter().position(|own| own.0 == letter)?);
                privileges |= last;
            }
        }
        let is_whole = rest.is_empty() && !grantor.is_empty();
        is_whole.then_some(Self { grantee, grantor, privileges, grantable })
    }
}

impl fmt::Display for AclItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = |name: &str| match name.chars().all(|c| c.is_ascii() && is_plain(c)) {
            true => name.to_owned(),
            false => format!("\"{}\"", name.replace('"', "\"\"")),
        };
        write!(f, "{}=", role(&self.grantee))?;
        for (privilege, letter, _) in self.privileges.each() {
            write!(f, "{letter}{}", if self.grantable.contains(privilege) { "*" } else { "" })?;
        }
        write!(f, "/{}", role(&self.grantor))
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

/// A name, perhaps in quotes, and what follows it.
fn read_role(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) = text.split_at(text.find(|c| !is_plain(c)).unwrap_or(text.len()));
        return Some((name.to_owned(), rest));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(after) = after.strip_prefix('"') else { return Some((name, after)) };
        name.push('"');
        rest = after;
    }
}
