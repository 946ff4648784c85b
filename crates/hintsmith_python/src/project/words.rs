//! Searches the text of the project for whole words.

use std::hash::BuildHasher;

use memchr::memmem;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::{FileId, Project};
use crate::text::is_identifier_character;

/// Code has about one distinct word in 40 bytes, so few bits of a filter are set.
const TEXT_BYTES_PER_BIT: usize = 2;
const MIN_BIT_COUNT: usize = 64;

/// A Bloom filter of the ASCII words of one file, which lets a search skip most files.
pub(super) struct WordFilter(Box<[u64]>);

impl WordFilter {
    fn new(text: &str) -> Self {
        let bit_count = (text.len() / TEXT_BYTES_PER_BIT).max(MIN_BIT_COUNT).next_power_of_two();
        let mut filter = Self(vec![0; bit_count / 64].into());
        visit_word_hashes(text, |hash| {
            let (index, mask) = filter.locate_bit(hash);
            filter.0[index] |= mask;
        });
        filter
    }

    fn locate_bit(&self, hash: u64) -> (usize, u64) {
        ((hash >> 32) as usize & (self.0.len() - 1), 1 << (hash >> 58))
    }

    fn may_contain(&self, hash: u64) -> bool {
        let (index, mask) = self.locate_bit(hash);
        self.0[index] & mask != 0
    }
}

/// Calls `visit` with the hash of each maximal run of ASCII identifier characters in `text`.
fn visit_word_hashes(text: &str, mut visit: impl FnMut(u64)) {
    const IS_WORD_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    let words = text.as_bytes().split(|&byte| !IS_WORD_BYTE[usize::from(byte)]);
    for word in words.filter(|word| !word.is_empty()) {
        visit(FxBuildHasher.hash_one(word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }
}

impl Project {
    /// Those of `files` whose text has `words` other than as a part of a longer name.
    pub fn filter_by_word(
        &self,
        files: impl IntoIterator<Item = FileId>,
        words: &str,
    ) -> Vec<FileId> {
        let mut hashes = Vec::new();
        visit_word_hashes(words, |hash| hashes.push(hash));
        let is_match = |&file: &FileId| {
            let filter = self.get_word_filter(file);
            hashes.iter().all(|&hash| filter.may_contain(hash))
                && has_word(self.get_text(file), words)
        };
        files.into_iter().filter(is_match).collect()
    }

    /// The files that contain `word` as a whole word.
    pub fn find_files_with_word(&self, word: &str) -> Vec<FileId> {
        self.filter_by_word(self.iter_files(), word)
    }

    /// Builds the filters in parallel. Otherwise the first search builds them on one thread.
    pub fn index_words(&self) {
        (0..self.files.len() as u32).into_par_iter().for_each(|index| {
            self.get_word_filter(FileId(index));
        });
    }

    fn get_word_filter(&self, file: FileId) -> &WordFilter {
        self[file].words.get_or_init(|| WordFilter::new(self.get_text(file)))
    }
}

/// Whether `text` has `words` other than as a part of a longer name.
pub fn has_word(text: &str, words: &str) -> bool {
    split_around_word(text, words).next().is_some()
}

/// The text before and after each whole-word occurrence of `words`.
pub fn split_around_word<'a>(
    text: &'a str,
    words: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let offsets = memmem::find_iter(text.as_bytes(), words);
    let sides =
        offsets.filter_map(|offset| Some((text.get(..offset)?, text.get(offset + words.len()..)?)));
    sides.filter(move |(before, after)| {
        let joins_before =
            words.starts_with(is_identifier_character) && before.ends_with(is_identifier_character);
        let joins_after =
            words.ends_with(is_identifier_character) && after.starts_with(is_identifier_character);
        !joins_before && !joins_after
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_has_every_word_that_a_scan_finds() {
        let text = "def größe(self):\n\treturn self.name_2+x # é\nlast";
        let filter = WordFilter::new(text);
        for words in ["größe", "def größe", ".name_2", "\treturn", "x", "é", "last"] {
            assert!(has_word(text, words), "{words}");
            visit_word_hashes(words, |hash| assert!(filter.may_contain(hash), "{words}"));
        }
    }

    #[test]
    fn the_filter_excludes_most_absent_words() {
        let text: String =
            (0..1000).map(|index| format!("    self.name_{index} = None\n")).collect();
        let (filter, mut match_count) = (WordFilter::new(&text), 0);
        for index in 1000..2000 {
            let word = format!("name_{index}");
            visit_word_hashes(&word, |hash| match_count += usize::from(filter.may_contain(hash)));
        }
        assert!(match_count < 100, "{match_count}");
    }
}
