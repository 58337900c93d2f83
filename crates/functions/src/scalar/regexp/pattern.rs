//! A compiled regular expression, which finds the match that PostgreSQL finds.
//!
//! Both agree on where the first match begins. But the `regex` crate ends it where the first
//! alternative that succeeds does, and PostgreSQL as late as possible (or as early, if the first
//! quantifier is lazy). So where a pattern leaves room for a difference, other ends are tried.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use bennu_types::Result;
use regex::{Captures, Regex};

use super::backtrack::Backtracker;
use super::translate::{Preference, Translation, compile, translate};
use crate::Environment;
use crate::scalar::check_pattern;

/// How many compiled patterns a thread keeps.
const CACHED_PATTERNS: usize = 32;

thread_local! {
    /// The most recently used comes first.
    static CACHE: RefCell<Vec<Rc<Pattern>>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Pattern {
    source: (String, String),
    translation: Translation,
    matcher: Matcher,
    probes: OnceCell<Result<Probes>>,
}

enum Matcher {
    Regular(Regex),
    Backtracking(Backtracker),
}

/// What tests whether a match may end at a given place.
struct Probes {
    /// The pattern at the very end of the text.
    at_end: Regex,
    /// The pattern before the last character, which lets `$` and word boundaries see what follows.
    before_last: Regex,
    /// A run of the characters that a match can contain.
    reach: Regex,
}

pub(super) struct Match<'a> {
    pub whole: Range<usize>,
    groups: Groups<'a>,
}

enum Groups<'a> {
    Captured(Captures<'a>),
    Listed(Vec<Option<Range<usize>>>),
}

impl Match<'_> {
    pub(super) fn group(&self, number: usize) -> Option<Range<usize>> {
        match &self.groups {
            _ if number == 0 => Some(self.whole.clone()),
            Groups::Captured(groups) => groups.get(number).map(|group| group.range()),
            Groups::Listed(groups) => groups.get(number)?.clone(),
        }
    }
}

impl Pattern {
    pub(super) fn cached(pattern: &str, flags: &str) -> Result<Rc<Pattern>> {
        CACHE.with_borrow_mut(|cache| {
            match cache.iter().position(|it| it.source.0 == pattern && it.source.1 == flags) {
                Some(position) => cache[..=position].rotate_right(1),
                None => {
                    let translation = translate(check_pattern(pattern)?, flags)?;
                    let matcher = match &translation.pieces {
                        None => Matcher::Regular(compile(&translation.regex)?),
                        Some(pieces) => Matcher::Backtracking(Backtracker::new(
                            pieces,
                            translation.ignores_case,
                        )?),
                    };
                    let source = (pattern.to_owned(), flags.to_owned());
                    cache.truncate(CACHED_PATTERNS - 1);
                    cache.insert(
                        0,
                        Rc::new(Pattern { source, translation, matcher, probes: OnceCell::new() }),
                    );
                }
            }
            Ok(Rc::clone(&cache[0]))
        })
    }

    pub(super) fn is_match(&self, text: &str, session: &dyn Environment) -> Result<bool> {
        match &self.matcher {
            Matcher::Regular(regex) => Ok(regex.is_match(text)),
            Matcher::Backtracking(matcher) => Ok(matcher.find(text, 0, None, session)?.is_some()),
        }
    }

    pub(super) fn group_count(&self) -> usize {
        match &self.matcher {
            Matcher::Regular(regex) => regex.captures_len() - 1,
            Matcher::Backtracking(matcher) => matcher.group_count(),
        }
    }

    /// The first match that begins at or after a byte.
    pub(super) fn find<'a>(
        &self,
        text: &'a str,
        from: usize,
        session: &dyn Environment,
    ) -> Result<Option<Match<'a>>> {
        session.check_interrupt()?;
        let regex = match &self.matcher {
            Matcher::Regular(regex) => regex,
            Matcher::Backtracking(matcher) => {
                let found = matcher.find(text, from, self.translation.preference, session)?;
                let listed = |groups: Vec<Option<_>>| {
                    Some(Match { whole: groups.first()?.clone()?, groups: Groups::Listed(groups) })
                };
                return Ok(found.and_then(listed));
            }
        };
        let Some(groups) = regex.captures_at(text, from) else { return Ok(None) };
        let first = Match { whole: groups.get_match().range(), groups: Groups::Captured(groups) };
        let Some(preference) = self.translation.preference else { return Ok(Some(first)) };
        let probes = self.probes()?;
        let Range { start, end } = first.whole;
        let better_ends: &mut dyn Iterator<Item = usize> = match preference {
            Preference::Shortest => &mut (start..end),
            Preference::Longest => {
                let reach = probes.reach.find(&text[end..]).map_or(0, |run| run.len());
                &mut (end + 1..=end + reach).rev()
            }
        };
        for end in better_ends.filter(|&end| text.is_char_boundary(end)) {
            session.check_interrupt()?;
            let groups = match text[end..].chars().next() {
                None => probes.at_end.captures_at(text, start),
                Some(next) => probes.before_last.captures_at(&text[..end + next.len_utf8()], start),
            };
            if let Some(groups) = groups.filter(|groups| groups.get_match().start() == start) {
                return Ok(Some(Match { whole: start..end, groups: Groups::Captured(groups) }));
            }
        }
        Ok(Some(first))
    }

    fn probes(&self) -> Result<&Probes> {
        let Translation { regex, alphabet, .. } = &self.translation;
        let probes = self.probes.get_or_init(|| {
            Ok(Probes {
                at_end: compile(&format!(r"(?:{regex})\z"))?,
                before_last: compile(&format!(r"(?:{regex})(?s:.)\z"))?,
                reach: compile(&format!(r"\A[\x00{alphabet}]*"))?,
            })
        });
        probes.as_ref().map_err(Clone::clone)
    }
}
