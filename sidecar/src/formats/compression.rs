//! Decompression, as a stream or in one bounded piece.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::source::LARGEST_READ;

/// Four times what `xz -9` needs.
const LARGEST_XZ_DICTIONARY_KIB: u32 = 256 << 10;
const BUFFER: usize = 128 << 10;
/// How much of a file's start tells what it is.
pub const SNIFF: u64 = 512;

type Packed<'a> = Box<dyn BufRead + 'a>;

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

    /// Streams that follow one another are read as one: an `.apk` is three. Zeros after a stream are padding, as
    /// `dd conv=sync` and tape drives leave it.
    pub fn decoder<'a>(self, packed: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        Box::new(Streams { codec: self, current: Some(Stream::new(self, Box::new(packed))) })
    }

    /// The first `size` bytes that `packed` stands for.
    pub fn expand(self, packed: impl Read, size: u64) -> io::Result<Vec<u8>> {
        if size > LARGEST_READ {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut plain = Vec::with_capacity(size as usize);
        self.decoder(BufReader::new(packed)).take(size).read_to_end(&mut plain)?;
        if (plain.len() as u64) < size { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(plain) }
    }
}

/// A stream with its compression taken off, if it had any.
pub struct Unpacked<'a> {
    /// The first [`SNIFF`] bytes, which are still to be read.
    pub start: Vec<u8>,
    pub was_compressed: bool,
    stream: Box<dyn Read + 'a>,
}

impl<'a> Unpacked<'a> {
    pub fn of(stream: impl Read + 'a) -> io::Result<Self> {
        let outer = Self::sniff(Box::new(stream), false)?;
        let Some(codec) = Codec::of(&outer.start) else { return Ok(outer) };
        Self::sniff(codec.decoder(BufReader::with_capacity(BUFFER, outer)), true)
    }

    fn sniff(mut stream: Box<dyn Read + 'a>, was_compressed: bool) -> io::Result<Self> {
        let mut start = Vec::new();
        stream.by_ref().take(SNIFF).read_to_end(&mut start)?;
        let stream = Box::new(Cursor::new(start.clone()).chain(stream));
        Ok(Self { start, was_compressed, stream })
    }
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

struct Streams<'a> {
    codec: Codec,
    /// `None` after the last.
    current: Option<Stream<'a>>,
}

impl Read for Streams<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.current {
            let length = stream.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(mut rest) = self.current.take().map(Stream::into_rest) else { break };
            if has_more_than_padding(&mut rest)? {
                self.current = Some(Stream::new(self.codec, rest));
            }
        }
        Ok(0)
    }
}

/// Skips the zeros at the start.
fn has_more_than_padding(packed: &mut Packed) -> io::Result<bool> {
    loop {
        let bytes = packed.fill_buf()?;
        let available = bytes.len();
        let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
        packed.consume(zeros);
        if zeros < available || available == 0 {
            return Ok(available > 0);
        }
    }
}

/// One compressed stream, which reads no further than its own end.
enum Stream<'a> {
    Gzip(Box<flate2::bufread::GzDecoder<Packed<'a>>>),
    Zlib(Box<flate2::bufread::ZlibDecoder<Packed<'a>>>),
    Xz(Box<lzma_rust2::XzReader<Packed<'a>>>),
    Zstd(Box<ZstdFrame<'a>>),
    Bzip2(bzip2::bufread::BzDecoder<Packed<'a>>),
}

impl<'a> Stream<'a> {
    fn new(codec: Codec, packed: Packed<'a>) -> Self {
        match codec {
            Codec::Gzip => Self::Gzip(flate2::bufread::GzDecoder::new(packed).into()),
            Codec::Zlib => Self::Zlib(flate2::bufread::ZlibDecoder::new(packed).into()),
            Codec::Xz => Self::Xz(lzma_rust2::XzReader::new_mem_limit(packed, false, LARGEST_XZ_DICTIONARY_KIB).into()),
            Codec::Zstd => Self::Zstd(ZstdFrame { packed, frame: FrameDecoder::new(), has_begun: false }.into()),
            Codec::Bzip2 => Self::Bzip2(bzip2::bufread::BzDecoder::new(packed)),
        }
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(stream) => stream.read(buffer),
            Self::Zlib(stream) => stream.read(buffer),
            Self::Xz(stream) => stream.read(buffer),
            Self::Zstd(stream) => stream.read(buffer),
            Self::Bzip2(stream) => stream.read(buffer),
        }
    }

    fn into_rest(self) -> Packed<'a> {
        match self {
            Self::Gzip(stream) => stream.into_inner(),
            Self::Zlib(stream) => stream.into_inner(),
            Self::Xz(stream) => stream.into_inner(),
            Self::Zstd(stream) => stream.packed,
            Self::Bzip2(stream) => stream.into_inner(),
        }
    }
}

/// `ruzstd`'s own reader refuses the frames that are meant to be skipped, and cannot tell a cut from damage.
struct ZstdFrame<'a> {
    packed: Packed<'a>,
    frame: FrameDecoder,
    has_begun: bool,
}

impl ZstdFrame<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.has_begun {
            self.has_begun = true;
            self.read_header()?;
        }
        while self.frame.can_collect() == 0 && !self.frame.is_finished() {
            let decoded = self.frame.decode_blocks(&mut self.packed, BlockDecodingStrategy::UptoBlocks(1));
            decoded.map_err(|error| self.explain(error))?;
        }
        self.frame.read(buffer)
    }

    fn read_header(&mut self) -> io::Result<()> {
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
