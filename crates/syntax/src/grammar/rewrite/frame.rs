//! The respellings that the frame of a window needs.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Rewriter;
use crate::grammar::words::{is_any_word, is_word};
use crate::{Exclusion, Marker};

const EXCLUSIONS: [(&[&str], Option<Exclusion>); 4] = [
    (&["current", "row"], Some(Exclusion::CurrentRow)),
    (&["group"], Some(Exclusion::Group)),
    (&["ties"], Some(Exclusion::Ties)),
    (&["no", "others"], None),
];

impl Rewriter<'_> {
    /// Brackets the strings that begin a frame's offsets, which `sqlparser` takes for whole intervals.
    pub(super) fn frame_strings(&mut self, units: usize) {
        let token = |index: usize| self.input.get(index);
        let is_other_frame =
            |&index: &usize| is_any_word(token(index), &["rows", "range", "groups"]);
        let clause: Vec<_> =
            self.outside_brackets(units + 1).take_while(|index| !is_other_frame(index)).collect();
        let end = clause
            .iter()
            .rfind(|&&index| is_any_word(token(index), &["preceding", "following"]))
            .copied();
        for index in clause.into_iter().take_while(|&index| Some(index) < end) {
            let (string, previous) = (self.input.get(index), self.input.get(index - 1));
            if matches!(string, Token::SingleQuotedString(_))
                && (index == units + 1 || is_any_word(previous, &["between", "and"]))
            {
                self.plan(index..index + 1, vec![Token::LParen, string.clone(), Token::RParen]);
            }
        }
    }

    /// Moves an EXCLUDE from after the frame to the end of the window's ORDER BY, as a marker.
    pub(super) fn frame_exclusion(&mut self, exclude: usize) {
        let Some(&(words, exclusion)) = EXCLUSIONS.iter().find(|(words, _)| {
            self.words_at(exclude + 1, words)
                && *self.input.get(exclude + 1 + words.len()) == Token::RParen
        }) else {
            return;
        };
        self.replace(exclude..exclude + 1 + words.len(), &[]);
        let output = &mut self.output;
        let mut depth = 0_usize;
        let window = (0..output.tokens.len()).rev().map_while(|index| {
            match output.get(index) {
                Token::RParen => depth += 1,
                Token::LParen => depth = depth.checked_sub(1)?,
                _ => {}
            }
            Some((depth == 0).then_some(index))
        });
        let mut window = window.flatten();
        let units = window.find(|&at| is_any_word(output.get(at), &["rows", "range", "groups"]));
        let has_order = window.any(|at| is_word(output.get(at), "order"));
        let (Some(units), Some(exclusion)) = (units, exclusion) else { return };
        let lead = match has_order {
            true => vec![Token::Comma],
            false => ["ORDER", "BY"].map(Token::make_keyword).to_vec(),
        };
        for token in lead.into_iter().chain([Marker::Exclude(exclusion).token()]).rev() {
            output.tokens.insert(units, TokenWithSpan { token, span: output.tokens[units].span });
            output.ranges.insert(units, output.ranges[units].clone());
        }
    }
}
