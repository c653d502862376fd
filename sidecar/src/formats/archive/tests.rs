use std::io::Write;

use proptest::prelude::*;

use super::*;

const LIMITS: Limits = Limits { entries: 16, bytes: 1 << 16 };
const PATH: &str = "usr/lib/libx.so.1";
const DATA: &[u8] = b"the bytes of a library";

fn tarball() -> Vec<u8> {
    let mut builder = ::tar::Builder::new(Vec::new());
    let mut header = ::tar::Header::new_gnu();
    header.set_size(DATA.len() as u64);
    builder.append_data(&mut header, PATH, DATA).unwrap();
    builder.into_inner().unwrap()
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// In two frames, with one between them that is to be skipped.
fn zstd(plain: &[u8]) -> Vec<u8> {
    let frame = |part| ruzstd::encoding::compress_to_vec(part, ruzstd::encoding::CompressionLevel::Fastest);
    [frame(&plain[..520]), b"\x50\x2A\x4D\x18\x02\0\0\0ab".to_vec(), frame(&plain[520..])].concat()
}

fn deb(data: &[u8]) -> Vec<u8> {
    let header = |name: &str, size: usize| format!("{name:<48}{size:<10}`\n").into_bytes();
    [b"!<arch>\n", &header("debian-binary", 4)[..], b"2.0\n", &header("data.tar.gz", data.len()), data].concat()
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ::zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for (name, data) in files {
        writer.start_file(*name, ::zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(data).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn samples() -> Vec<Vec<u8>> {
    let conda = zip(&[("metadata.json", b"{}"), ("pkg-x.tar.zst", &zstd(&tarball()))]);
    vec![tarball(), gzip(&tarball()), zstd(&tarball()), deb(&gzip(&tarball())), zip(&[(PATH, DATA)]), conda]
}

fn members(archive: &[u8]) -> Result<Vec<Member<Vec<u8>>>, Error> {
    let keep = |_: &str, _, data: &mut dyn Read| {
        let mut bytes = Vec::new();
        data.read_to_end(&mut bytes).map(|_| bytes)
    };
    read(&archive.to_vec(), LIMITS, &keep)
}

fn holds_the_file(members: &[Member<Vec<u8>>]) -> bool {
    members.contains(&Member { path: PATH.to_owned(), kind: MemberKind::File(DATA.to_vec()) })
}

#[test]
fn an_archive_cut_at_any_byte_is_refused_or_loses_nothing() {
    for sample in samples() {
        assert!(is_archive(&sample[..sample.len().min(SNIFF as usize)]));
        assert!(holds_the_file(&members(&sample).unwrap()));
        for length in 0..sample.len() {
            assert!(members(&sample[..length]).map_or(true, |members| holds_the_file(&members)), "{length}");
        }
    }
}

proptest! {
    #![proptest_config(crate::properties::config())]

    #[test]
    fn a_damaged_archive_stays_within_the_limits(bytes in prop::sample::select(samples()).prop_flat_map(crate::properties::damaged)) {
        let members = members(&bytes).unwrap_or_default();
        let size = |member: &Member<Vec<u8>>| if let MemberKind::File(data) = &member.kind { data.len() } else { 0 };
        prop_assert!(members.len() as u64 <= LIMITS.entries);
        prop_assert!(members.iter().map(size).sum::<usize>() as u64 <= LIMITS.bytes);
    }
}
