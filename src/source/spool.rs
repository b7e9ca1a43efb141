//! Copies of pipes and compressed files. A copy is private and has no name, so it cannot outlive us.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

use crate::engine::Progress;

pub fn head(file: &File) -> io::Result<Vec<u8>> {
    let mut head = vec![0; file.metadata()?.len().min(16) as usize];
    file.read_exact_at(&mut head, 0).map(|()| head)
}

pub fn copy(mut input: impl Read, progress: &Progress) -> Result<File> {
    let place = || {
        format!(
            "no room for a working copy in {} (set TMPDIR to use another folder)",
            std::env::temp_dir().display()
        )
    };
    let (mut file, mut chunk) = (tempfile::tempfile().with_context(place)?, Vec::new());
    while input.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
        progress.report(0, 0)?;
        file.write_all(&chunk).with_context(place)?;
        chunk.clear();
    }
    file.rewind()?;
    Ok(file)
}

pub fn decompressed(file: File, progress: &Progress) -> Result<File> {
    match head(&file)?[..] {
        [0x1f, 0x8b, ..] => {
            copy(flate2::bufread::MultiGzDecoder::new(BufReader::new(file)), progress)
                .context("gzip")
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => copy(zstd::Decoder::new(file)?, progress).context("zstd"),
        [0x04, 0x22, 0x4d, 0x18, ..] => {
            copy(lz4_flex::frame::FrameDecoder::new(BufReader::new(file)), progress).context("lz4")
        }
        _ => Ok(file),
    }
}
