//! Reads a child's output in bounded memory.

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::core::limits;

const LINE_BYTES: usize = limits::MIB;

async fn read_chunks(mut pipe: impl AsyncRead + Unpin, mut each: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 64 * 1024];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        each(&buffer[..length]);
        // A tool that never stops printing must not keep its own time limit from firing.
        tokio::task::yield_now().await;
    }
}

/// Keeps the output until it is over the limit for documents, and reads on so that the child is not blocked.
pub async fn read_document(pipe: impl AsyncRead + Unpin, kept: &mut Vec<u8>) {
    read_chunks(pipe, |chunk| {
        if kept.len() <= limits::DOCUMENT_BYTES {
            kept.extend_from_slice(chunk);
        }
    })
    .await;
}

/// Calls `each` with every line. A line is cut off at `LINE_BYTES`.
pub async fn read_lines(pipe: impl AsyncRead + Unpin, each: impl FnMut(&str)) {
    read_lines_up_to(pipe, LINE_BYTES, each).await;
}

/// The same for lines that may be as long as a document.
pub async fn read_long_lines(pipe: impl AsyncRead + Unpin, each: impl FnMut(&str)) {
    read_lines_up_to(pipe, limits::DOCUMENT_BYTES, each).await;
}

async fn read_lines_up_to(pipe: impl AsyncRead + Unpin, most_bytes: usize, mut each: impl FnMut(&str)) {
    let mut line = Vec::new();
    let mut flush = |line: &mut Vec<u8>| {
        each(String::from_utf8_lossy(line).trim_end_matches(['\n', '\r']));
        line.clear();
    };
    read_chunks(pipe, |chunk| {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(&piece[..piece.len().min(most_bytes - line.len())]);
            if piece.ends_with(b"\n") {
                flush(&mut line);
            }
        }
    })
    .await;
    if !line.is_empty() {
        flush(&mut line);
    }
}
