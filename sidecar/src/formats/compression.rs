//! Decompression, as a stream or in one bounded piece.

use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::source::LARGEST_READ;

/// Four times what `xz -9` needs.
const LARGEST_XZ_DICTIONARY_KIB: u32 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zlib,
    Xz,
    Zstd,
    Bzip2,
}

impl Codec {
    /// The codec of the stream that begins with `start`.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Streams that follow one another are read as one: an `.apk` is three.
    pub fn decoder<'a>(self, packed: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        let packed: Box<dyn BufRead + 'a> = Box::new(packed);
        match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, LARGEST_XZ_DICTIONARY_KIB)),
            Self::Zstd => Box::new(ZstdFrames { packed, frame: FrameDecoder::new() }),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        }
    }

    /// The first `size` bytes that `packed` stands for.
    pub fn expand(self, packed: impl Read, size: u64) -> io::Result<Vec<u8>> {
        if size > LARGEST_READ {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut plain = Vec::new();
        self.decoder(BufReader::new(packed)).take(size).read_to_end(&mut plain)?;
        if (plain.len() as u64) < size { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(plain) }
    }
}

/// `ruzstd`'s own reader stops after one frame, and parallel compressors write many.
struct ZstdFrames<R> {
    packed: R,
    frame: FrameDecoder,
}

impl<R: BufRead> ZstdFrames<R> {
    fn start_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.packed) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                io::copy(&mut self.packed.by_ref().take(length.into()), &mut io::sink()).map(drop)
            }
            started => started.map_err(|error| self.explain(error)),
        }
    }

    fn explain(&mut self, error: FrameDecoderError) -> io::Error {
        match self.packed.fill_buf() {
            Ok([]) => io::ErrorKind::UnexpectedEof.into(),
            _ => io::Error::new(io::ErrorKind::InvalidData, error.to_string()),
        }
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let decoded = self.frame.decode_blocks(&mut self.packed, BlockDecodingStrategy::UptoBlocks(1));
                decoded.map_err(|error| self.explain(error))?;
            } else if self.packed.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.start_frame()?;
            }
        }
        self.frame.read(buffer)
    }
}
