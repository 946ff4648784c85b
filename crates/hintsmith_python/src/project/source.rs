//! A Python file's bytes as text, and back.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;

/// Of a Python or settings file.
pub const MAX_FILE_BYTES: u64 = 5_000_000;
pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Python's rule: a comment in one of the first two lines declares the encoding.
static CODING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\A(?:[ \t\f]*(?:#[^\n]*)?\r?\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
        .expect("the pattern is valid")
});

#[derive(Debug)]
pub struct Source {
    /// Without the byte-order mark, and with the file's own line ends.
    pub text: String,
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
}

impl Source {
    /// The error is the reason for skipping the file.
    pub fn read_file(path: &Path) -> Result<Self, String> {
        let describe_error = |error| {
            // The walk replaces invalid UTF-8, so no file has the name that it reports.
            if path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER) && !path.exists() {
                return "its path is not valid UTF-8".to_owned();
            }
            format!("it cannot be read: {error}")
        };
        if path.metadata().map_err(describe_error)?.len() > MAX_FILE_BYTES {
            return Err("it is over 5 MB".into());
        }
        Self::from_bytes(&std::fs::read(path).map_err(describe_error)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let body = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let encoding = detect_encoding(body)?;
        let text = encoding
            .decode_without_bom_handling_and_without_replacement(body)
            .filter(|text| encoding == UTF_8 || *encoding.encode(text).0 == *body)
            .ok_or_else(|| format!("it is not valid {}", encoding.name()))?;
        // Python ends a line there, but git, GitHub and tree-sitter do not.
        if memchr::memchr_iter(b'\r', body).any(|offset| body.get(offset + 1) != Some(&b'\n')) {
            return Err("it ends a line with a carriage return alone".into());
        }
        Ok(Self {
            text: text.into_owned(),
            encoding,
            has_byte_order_mark: body.len() < bytes.len(),
        })
    }

    pub fn can_encode(&self, text: &str) -> bool {
        text.is_ascii() || !self.encoding.encode(text).2
    }

    /// `text` as this file would store it.
    pub fn encode_text(&self, text: &str) -> Vec<u8> {
        let bom = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { &[] };
        [bom, &self.encoding.encode(text).0].concat()
    }

    /// Whether the file stores these lines as the UTF-8 of their text, as a suggestion would.
    pub fn is_plain_utf8(&self, lines: Range<usize>) -> bool {
        !(self.has_byte_order_mark && lines.start == 0)
            && (self.encoding == UTF_8 || self.text[lines].is_ascii())
    }
}

/// The text of any file, for a search of ASCII words. `None` if it exceeds `MAX_FILE_BYTES`.
pub(super) fn read_lossy_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|metadata| metadata.len() <= MAX_FILE_BYTES)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

fn detect_encoding(bytes: &[u8]) -> Result<&'static Encoding, String> {
    let Some(captures) = CODING.captures(bytes) else { return Ok(UTF_8) };
    let label = String::from_utf8_lossy(&captures[1]).to_lowercase();
    // Python spells the same names with other separators, and has a few of its own.
    let normalized = match label.replace('_', "-").as_str() {
        name if name.starts_with("utf-8") => "utf-8".into(),
        "cp932" => "shift_jis".into(),
        "cp936" => "gbk".into(),
        "cp949" => "euc-kr".into(),
        "cp950" => "big5".into(),
        name => name.to_owned(),
    };
    [normalized.clone(), normalized.replace('-', "")]
        .iter()
        .find_map(|name| Encoding::for_label(name.as_bytes()))
        .ok_or_else(|| format!("it declares the unknown encoding {label}"))
}
