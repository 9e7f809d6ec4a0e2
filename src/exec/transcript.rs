//! A tool's lines, kept in bounded memory until they can go to the log in one piece.

use std::collections::VecDeque;

use crate::core::limits;
use crate::core::text::count;

/// Longer lines are shortened before they go to the log.
pub const LINE_CHARACTERS: usize = 4000;
/// A transcript keeps this much of its start, and as much of its end.
const KEPT_BYTES: usize = 2 * limits::MIB;

#[derive(Debug, Default)]
pub struct Transcript {
    start: Vec<String>,
    start_bytes: usize,
    end: VecDeque<String>,
    end_bytes: usize,
    /// The number of lines between the start and the end.
    dropped: usize,
}

impl Transcript {
    pub fn push(&mut self, line: String) {
        if self.start_bytes < KEPT_BYTES {
            self.start_bytes += size(&line);
            self.start.push(line);
            return;
        }
        self.end_bytes += size(&line);
        self.end.push_back(line);
        while self.end_bytes > KEPT_BYTES {
            self.end_bytes -= self.end.pop_front().as_deref().map_or(0, size);
            self.dropped += 1;
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        let gap = (self.dropped > 0).then(|| format!("… {} left out …", count(self.dropped, "line")));
        self.start.into_iter().chain(gap).chain(self.end).collect()
    }
}

/// The memory that a line takes, which is more than zero even for an empty line.
fn size(line: &str) -> usize {
    line.len() + 32
}
