//! The patterns of FuzzyRowFilter, and where the next key that fits one can be.
//!
//! As in HBase, a key shorter than a pattern fits if the bytes that it has do.

use bennu_kv::Span;

/// Each fixed byte at a pattern's start costs a span, and these few narrow a scan enough.
const MAX_SPAN_BYTES: usize = 16;

/// A byte for each position of a key, or `None` where any will do.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(pub Vec<Option<u8>>);

impl Pattern {
    pub fn fits(&self, key: &[u8]) -> bool {
        self.first_misfit(key).is_none()
    }

    /// The least key that fits and is no less than `key`.
    pub fn next_fit(&self, key: &[u8]) -> Option<Vec<u8>> {
        let Some((misfit, wanted)) = self.first_misfit(key) else { return Some(key.to_vec()) };
        if key[misfit] < wanted {
            return Some([&key[..misfit], &[wanted]].concat());
        }
        let carry = (0..misfit).rfind(|&at| self.0[at].is_none() && key[at] < u8::MAX)?;
        Some([&key[..carry], &[key[carry] + 1]].concat())
    }

    /// Spans that hold every key that fits.
    pub fn spans(&self) -> Vec<Span> {
        let fixed: Vec<u8> = self.0.iter().take(MAX_SPAN_BYTES).map_while(|&byte| byte).collect();
        let mut spans: Vec<_> =
            (0..fixed.len()).map(|length| Span::only(fixed[..length].to_vec())).collect();
        spans.push(Span::prefix(fixed));
        spans
    }

    fn first_misfit(&self, key: &[u8]) -> Option<(usize, u8)> {
        let mut pairs = self.0.iter().zip(key).enumerate();
        pairs.find_map(|(at, (wanted, &byte))| Some((at, wanted.filter(|&wanted| wanted != byte)?)))
    }
}
