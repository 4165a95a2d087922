//! Cuts the client's bytes into lines, in bounded memory.

use serde_json::Value;

/// The longest line that a client may send.
pub(crate) const MAX_LINE_BYTES: usize = 4 << 20;

pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong { id: Value },
}

#[derive(Default)]
pub(crate) struct Lines {
    partial: Vec<u8>,
    /// Takes over from `partial` once the line is known to be too long.
    overflow: Option<IdFinder>,
}

impl Lines {
    /// Returns the lines that `bytes` completes, leaving out blank ones.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let content = piece.strip_suffix(b"\n");
            self.extend(content.unwrap_or(piece));
            if content.is_some() {
                lines.extend(self.finish());
            }
        }
        lines
    }

    /// Ends the line in progress.
    pub(crate) fn finish(&mut self) -> Option<Line> {
        if let Some(finder) = self.overflow.take() {
            return Some(Line::TooLong { id: finder.id() });
        }
        let mut line = std::mem::take(&mut self.partial);
        if line.starts_with("\u{feff}".as_bytes()) {
            line.drain(..3);
        }
        (!line.trim_ascii().is_empty()).then_some(Line::Whole(line))
    }

    fn extend(&mut self, bytes: &[u8]) {
        if self.overflow.is_none() && self.partial.len() + bytes.len() <= MAX_LINE_BYTES {
            return self.partial.extend_from_slice(bytes);
        }
        let finder = self.overflow.get_or_insert_default();
        finder.feed(&std::mem::take(&mut self.partial));
        finder.feed(bytes);
    }
}

/// Finds the `id` of a message that can't be parsed or held.
///
/// An error without the id would leave the client waiting on its request. The id can come last,
/// as it does from the TypeScript SDK, so the whole line is scanned.
#[derive(Default)]
pub(crate) struct IdFinder {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the top-level member that is being read.
    member: Vec<u8>,
    id: Value,
}

impl IdFinder {
    const MAX_MEMBER_BYTES: usize = 256;

    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if depth_before == 1 && !self.in_string && matches!(byte, b',' | b'}') {
                self.end_member();
            } else if depth_before > 0 && self.member.len() < Self::MAX_MEMBER_BYTES {
                self.member.push(byte);
            }
        }
    }

    /// The id, or null if there was none or the brackets never closed.
    pub(crate) fn id(self) -> Value {
        if self.depth == 0 { self.id } else { Value::Null }
    }

    fn end_member(&mut self) {
        let value = self.member.trim_ascii().strip_prefix(b"\"id\"");
        let value = value.and_then(|rest| rest.trim_ascii().strip_prefix(b":"));
        let value = value.and_then(|value| serde_json::from_slice(value).ok());
        if let Some(id) = value.filter(crate::message::is_id) {
            self.id = id;
        }
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_top_level_id_is_found() {
        for (line, id) in [
            (r#"{"id":1,"params":{"id":2}}"#, json!(1)),
            (r#"{"params":{"id":2,"a":"\"},\"id\":3"}, "id" : "x,y"}"#, json!("x,y")),
            (r#"{"params":{"id":2}}"#, json!(null)),
            (r#"[{"id":1}]"#, json!(null)),
            (r#"{"id":1,"params":"#, json!(null)),
        ] {
            let mut finder = IdFinder::default();
            line.as_bytes().chunks(3).for_each(|chunk| finder.feed(chunk));
            assert_eq!(finder.id(), id, "{line}");
        }
    }

    #[test]
    fn the_limit_is_exact() {
        let mut lines = Lines::default();
        lines.feed(&vec![b'x'; MAX_LINE_BYTES]);
        assert!(matches!(lines.feed(b"\n")[..], [Line::Whole(_)]));
        lines.feed(&vec![b'x'; MAX_LINE_BYTES]);
        assert!(matches!(lines.feed(b"x\n \r\n{}\n")[..], [Line::TooLong { .. }, Line::Whole(_)]));
    }
}
