//! Matching for the patterns that the `regex` crate cannot take: those with lookaround or back
//! references.
//!
//! A pattern becomes a graph of steps, which is searched depth first. No state is entered twice, so
//! the work does not grow exponentially with the text, and a loop that matches nothing ends.

use std::ops::Range;

use bennu_types::Result;
use foldhash::HashSet;
use regex::Regex;
use smallvec::SmallVec;

use super::translate::{Opening, Piece, Preference, compile, invalid, too_complex};
use crate::Environment;
use crate::scalar::check_length;

const MAX_STEPS: usize = 100_000;
const MAX_DEPTH: usize = 100;
const STATES_BETWEEN_CHECKS: usize = 4096;

/// The last step of every graph.
const DONE: usize = 0;

/// Where each group begins and ends, by turns. Group 0 is the whole match.
type Bounds = SmallVec<[Option<usize>; 4]>;

enum Tree {
    /// A character that a test accepts.
    Character(usize),
    /// A place that a test accepts.
    Place(usize),
    Again(usize),
    Group(Opening, Vec<Vec<Tree>>),
    Repeat {
        operand: Box<Tree>,
        least: u32,
        most: Option<u32>,
        is_lazy: bool,
    },
}

#[derive(Clone, Copy)]
enum Action {
    Done,
    Character {
        test: usize,
        backwards: bool,
    },
    Place(usize),
    Again(usize),
    Mark(usize),
    Look {
        entry: usize,
        is_negated: bool,
    },
    /// Tries this step before the next.
    Fork(usize),
}

pub(super) struct Backtracker {
    /// Each action, with the step that follows it.
    steps: Vec<(Action, usize)>,
    entry: usize,
    tests: Vec<Regex>,
    group_count: usize,
    /// The groups that are referred back to.
    recalled: Vec<usize>,
    ignores_case: bool,
}

impl Backtracker {
    pub(super) fn new(pieces: &[Piece], ignores_case: bool) -> Result<Self> {
        let (steps, tests, recalled) = (vec![(Action::Done, DONE)], Vec::new(), Vec::new());
        let mut this = Self { steps, entry: DONE, tests, group_count: 0, recalled, ignores_case };
        let whole = Tree::Group(Opening::Numbered(0), this.branches(&mut pieces.iter(), 0)?);
        this.entry = this.link(&whole, DONE, false)?;
        Ok(this)
    }

    pub(super) fn group_count(&self) -> usize {
        self.group_count
    }

    /// The alternatives up to the end of the group that is open.
    fn branches(
        &mut self,
        pieces: &mut std::slice::Iter<Piece>,
        depth: usize,
    ) -> Result<Vec<Vec<Tree>>> {
        if depth > MAX_DEPTH {
            return Err(too_complex(MAX_DEPTH, "levels of groups"));
        }
        let (mut branches, mut branch) = (Vec::new(), Vec::new());
        while let Some(piece) = pieces.next() {
            let tree = match piece {
                Piece::Close => break,
                Piece::Or => {
                    branches.push(std::mem::take(&mut branch));
                    continue;
                }
                Piece::Class(class) => Tree::Character(self.test(class)?),
                Piece::Constraint(constraint) => Tree::Place(self.test(constraint)?),
                Piece::BackReference(group) => {
                    self.recalled.push(*group);
                    Tree::Again(*group)
                }
                Piece::Open(opening) => {
                    self.group_count += usize::from(matches!(opening, Opening::Numbered(_)));
                    Tree::Group(*opening, self.branches(pieces, depth + 1)?)
                }
                &Piece::Repeat { least, most, is_lazy } => {
                    let operand =
                        branch.pop().ok_or_else(|| invalid("quantifier operand invalid"))?;
                    Tree::Repeat { operand: Box::new(operand), least, most, is_lazy }
                }
            };
            branch.push(tree);
        }
        branches.push(branch);
        Ok(branches)
    }

    fn test(&mut self, regex: &str) -> Result<usize> {
        if let Some(known) = self.tests.iter().position(|test| test.as_str() == regex) {
            return Ok(known);
        } else if self.tests.len() >= MAX_STEPS / 100 {
            return Err(too_complex(MAX_STEPS / 100, "different characters and classes"));
        }
        self.tests.push(compile(regex)?);
        Ok(self.tests.len() - 1)
    }

    fn add(&mut self, action: Action, next: usize) -> Result<usize> {
        self.steps.push((action, next));
        if self.steps.len() > MAX_STEPS {
            Err(too_complex(MAX_STEPS, "steps once compiled"))
        } else {
            Ok(self.steps.len() - 1)
        }
    }

    /// Adds the steps that match `tree` and go on to `next`, and returns the first.
    fn link(&mut self, tree: &Tree, next: usize, backwards: bool) -> Result<usize> {
        match tree {
            &Tree::Character(test) => self.add(Action::Character { test, backwards }, next),
            Tree::Place(test) => self.add(Action::Place(*test), next),
            Tree::Again(group) => self.add(Action::Again(*group), next),
            Tree::Group(Opening::Plain, branches) => self.either(branches, next, backwards),
            Tree::Group(Opening::Numbered(group), branches) => {
                let end = self.add(Action::Mark(2 * group + 1), next)?;
                let inside = self.either(branches, end, backwards)?;
                self.add(Action::Mark(2 * group), inside)
            }
            &Tree::Group(Opening::Look { is_behind, is_negated }, ref branches) => {
                let entry = self.either(branches, DONE, is_behind)?;
                self.add(Action::Look { entry, is_negated }, next)
            }
            Tree::Repeat { operand, least, most, is_lazy } => {
                let mut first = next;
                for _ in 0..most.map_or(1, |most| most - least) {
                    let fork = self.add(Action::Done, DONE)?;
                    let more =
                        self.link(operand, if most.is_some() { first } else { fork }, backwards)?;
                    let (sooner, later) = if *is_lazy { (next, more) } else { (more, next) };
                    (self.steps[fork], first) = ((Action::Fork(sooner), later), fork);
                }
                for _ in 0..*least {
                    let after = std::mem::replace(&mut first, DONE);
                    first = self.link(operand, after, backwards)?;
                    if first == after {
                        // The operand is empty, so further copies would add nothing.
                        break;
                    }
                }
                Ok(first)
            }
        }
    }

    fn either(&mut self, branches: &[Vec<Tree>], next: usize, backwards: bool) -> Result<usize> {
        let mut others = None;
        for branch in branches.iter().rev() {
            let mut link = |next, tree| self.link(tree, next, backwards);
            let first = match backwards {
                true => branch.iter().try_fold(next, &mut link)?,
                false => branch.iter().rev().try_fold(next, &mut link)?,
            };
            others = Some(others.map_or(Ok(first), |rest| self.add(Action::Fork(first), rest))?);
        }
        Ok(others.unwrap_or(next))
    }

    /// The groups of the first match that begins at or after a byte.
    pub(super) fn find(
        &self,
        text: &str,
        from: usize,
        preference: Option<Preference>,
        session: &dyn Environment,
    ) -> Result<Option<Vec<Option<Range<usize>>>>> {
        let mut search = Search::new(self, text, session);
        for start in (from..=text.len()).filter(|&start| text.is_char_boundary(start)) {
            if let Some(bounds) = search.run(self.entry, start, preference)? {
                let groups = bounds.as_chunks().0.iter();
                return Ok(Some(groups.map(|&[start, end]| Some(start?..end?)).collect()));
            }
            // A state that failed fails from any start, but one with recalled groups seldom recurs.
            if !self.recalled.is_empty() {
                search.entered = HashSet::default();
            }
        }
        Ok(None)
    }
}

struct Search<'a> {
    pattern: &'a Backtracker,
    text: &'a str,
    session: &'a dyn Environment,
    /// The forks that were reached, each with its place in the text and the recalled groups.
    entered: HashSet<(usize, usize, Bounds)>,
}

impl<'a> Search<'a> {
    fn new(pattern: &'a Backtracker, text: &'a str, session: &'a dyn Environment) -> Self {
        Search { pattern, text, session, entered: HashSet::default() }
    }

    /// The preferred match that begins at `start`, or without a preference the first one found.
    fn run(
        &mut self,
        entry: usize,
        start: usize,
        preference: Option<Preference>,
    ) -> Result<Option<Bounds>> {
        self.session.check_interrupt()?;
        let unset = Bounds::from_elem(None, 2 * (self.pattern.group_count + 1));
        let (mut pending, mut best) = (vec![(entry, start, unset)], None::<Bounds>);
        while let Some((step, at, mut bounds)) = pending.pop() {
            let (action, next) = self.pattern.steps[step];
            let reached = match action {
                Action::Done => {
                    let is_better = |best: &Bounds| match preference {
                        Some(Preference::Shortest) => bounds[1] < best[1],
                        _ => bounds[1] > best[1],
                    };
                    if best.as_ref().is_none_or(is_better) {
                        best = Some(bounds);
                    }
                    if preference.is_none() {
                        break;
                    }
                    continue;
                }
                Action::Fork(sooner) => {
                    if self.enter(step, at, &bounds)? {
                        pending.extend([(next, at, bounds.clone()), (sooner, at, bounds)]);
                    }
                    continue;
                }
                Action::Mark(bound) => {
                    bounds[bound] = Some(at);
                    Some(at)
                }
                Action::Character { test, backwards } => self.character(test, at, backwards),
                Action::Place(test) => self.is_place(test, at).then_some(at),
                Action::Again(group) => self.again(&bounds, group, at),
                Action::Look { entry, is_negated } => {
                    let mut inner = Search::new(self.pattern, self.text, self.session);
                    (inner.run(entry, at, None)?.is_some() != is_negated).then_some(at)
                }
            };
            pending.extend(reached.map(|at| (next, at, bounds)));
        }
        Ok(best)
    }

    /// Whether the state is new.
    fn enter(&mut self, step: usize, at: usize, bounds: &Bounds) -> Result<bool> {
        if self.entered.len() % STATES_BETWEEN_CHECKS == 1 {
            self.session.check_interrupt()?;
            let kept = bounds.len() + 2 * self.pattern.recalled.len();
            check_length(self.entered.len() * (kept + 4) * size_of::<Option<usize>>())?;
        }
        let recalled = self.pattern.recalled.iter().flat_map(|group| &bounds[2 * group..][..2]);
        Ok(self.entered.insert((step, at, recalled.copied().collect())))
    }

    fn before(&self, at: usize) -> usize {
        at - self.text[..at].chars().next_back().map_or(0, char::len_utf8)
    }

    fn after(&self, at: usize) -> usize {
        at + self.text[at..].chars().next().map_or(0, char::len_utf8)
    }

    fn character(&self, test: usize, at: usize, backwards: bool) -> Option<usize> {
        let other = if backwards { self.before(at) } else { self.after(at) };
        let character = &self.text[at.min(other)..at.max(other)];
        self.pattern.tests[test].is_match(character).then_some(other)
    }

    /// A constraint sees one character to each side.
    fn is_place(&self, test: usize, at: usize) -> bool {
        let start = self.before(at);
        let found = self.pattern.tests[test].find_at(&self.text[start..self.after(at)], at - start);
        found.is_some_and(|found| found.start() == at - start)
    }

    fn again(&self, bounds: &Bounds, group: usize, at: usize) -> Option<usize> {
        let earlier = self.text.get(bounds[2 * group]?..bounds[2 * group + 1]?)?;
        let here = self.text.get(at..at + earlier.len())?;
        let is_same =
            here == earlier || self.pattern.ignores_case && here.eq_ignore_ascii_case(earlier);
        is_same.then_some(at + earlier.len())
    }
}
