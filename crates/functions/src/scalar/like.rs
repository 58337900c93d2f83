/// How the texts that begin with a pattern's prefix relate to those that match the pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrefixMatch {
    /// The pattern has no wildcard: only the prefix itself matches.
    Exact,
    /// Every text that begins with the prefix matches.
    Any,
    /// Texts that begin with the prefix must still be tested.
    Some,
}

/// The text with which every match of a LIKE pattern begins. It may be empty.
pub fn like_prefix(pattern: &str) -> (String, PrefixMatch) {
    todo!()
}
