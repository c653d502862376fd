use std::io::{self, Read, Write};

use proptest::prelude::*;

use super::rpm_header::Tag;
use super::{Error, Limits, Member, MemberKind, Unpacking, is_zip, read_stream, read_zip};
use crate::formats::compression::Unpacked;

const LIMITS: Limits = Limits { entries: 16, bytes: 1 << 16 };
const PATH: &str = "usr/lib/libx.so.1";
const DATA: &[u8] = b"the bytes of a library";
/// It holds that file too.
const APK_3: &[u8] = include_bytes!("../../../../fixtures/formats/apk-3/app-uncompressed.apk");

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

/// A file of ten bytes of which only "ab" at 2 and "c" at 7 are stored, in each version of the pax form.
fn sparse_tarballs() -> Vec<Vec<u8>> {
    let with_map = [format!("{:\0<512}", "2\n2\n2\n7\n1\n").as_bytes(), b"abc"].concat();
    let first = [("size", "10"), ("offset", "2"), ("numbytes", "2"), ("offset", "7"), ("numbytes", "1")];
    vec![
        sparse_tarball("holes", &first, b"abc"),
        sparse_tarball("made-up", &[("size", "10"), ("name", "holes"), ("map", "2,2,7,1")], b"abc"),
        sparse_tarball("made-up", &[("major", "1"), ("name", "holes"), ("realsize", "10")], &with_map),
    ]
}

fn sparse_tarball(name: &str, records: &[(&str, &str)], stored: &[u8]) -> Vec<u8> {
    let keys: Vec<_> = records.iter().map(|(key, _)| format!("GNU.sparse.{key}")).collect();
    let mut builder = ::tar::Builder::new(Vec::new());
    builder.append_pax_extensions(keys.iter().zip(records).map(|(key, it)| (key.as_str(), it.1.as_bytes()))).unwrap();
    let mut header = ::tar::Header::new_ustar();
    header.set_size(stored.len() as u64);
    builder.append_data(&mut header, name, stored).unwrap();
    builder.into_inner().unwrap()
}

/// Each tag with its type, its count and its bytes.
fn rpm_header(tags: &[(Tag, u32, u32, &[u8])]) -> Vec<u8> {
    let mut index = Vec::new();
    let mut data = Vec::new();
    for (tag, kind, count, bytes) in tags {
        index.extend([*tag as u32, *kind, data.len() as u32, *count].map(u32::to_be_bytes).concat());
        data.extend(*bytes);
    }
    let counts = [0, tags.len() as u32, data.len() as u32].map(u32::to_be_bytes).concat();
    [super::rpm_header::MAGIC, &counts, &index, &data].concat()
}

fn padded(mut bytes: Vec<u8>, alignment: usize) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
    bytes
}

fn cpio_entry(name: &str, data: &[u8]) -> Vec<u8> {
    let fields = [1, 0o100644, 0, 0, 2, 0, data.len(), 0, 0, 0, 0, name.len() + 1, 0].map(|it| format!("{it:08x}"));
    [padded(format!("070701{}{name}\0", fields.concat()).into(), 4), padded(data.into(), 4)].concat()
}

/// The file has a second name, "usr/lib/also". One RPM names them in its cpio archive, and one only in its header.
fn rpms() -> [Vec<u8>; 2] {
    let size = DATA.len() as u8;
    let header = rpm_header(&[
        (Tag::Name, 6, 1, b"x\0"),
        (Tag::ProvideNames, 8, 1, b"libx.so.1()(64bit)\0"),
        (Tag::DirNames, 8, 1, b"usr/lib/\0"),
        (Tag::BaseNames, 8, 2, b"also\0libx.so.1\0"),
        (Tag::DirIndexes, 4, 2, &[0; 8]),
        (Tag::FileModes, 3, 2, &[0x81, 0xA4, 0x81, 0xA4]),
        (Tag::FileInodes, 4, 2, &[0, 0, 0, 1, 0, 0, 0, 1]),
        (Tag::FileSizes, 4, 2, &[0, 0, 0, size, 0, 0, 0, size]),
    ]);
    let start = [padded(super::rpm::MAGIC.into(), 96), padded(rpm_header(&[(Tag::Name, 6, 1, b"x\0")]), 8), header];
    let named = [cpio_entry("usr/lib/also", b""), cpio_entry(PATH, DATA)].concat();
    let numbered = padded([&b"07070X00000000\0\0"[..], b"07070X00000001\0\0", DATA].concat(), 4);
    let trailer = cpio_entry("TRAILER!!!", b"");
    [[start.concat(), gzip(&[&named[..], &trailer].concat())].concat(), [start.concat(), numbered, trailer].concat()]
}

fn samples() -> Vec<Vec<u8>> {
    let conda = zip(&[("metadata.json", b"{}"), ("pkg-x.tar.zst", &zstd(&tarball()))]);
    let tarballs = [tarball(), gzip(&tarball()), zstd(&tarball())];
    [&tarballs[..], &[deb(&gzip(&tarball())), zip(&[(PATH, DATA)]), conda, APK_3.to_vec()], &rpms()].concat()
}

fn members(archive: &[u8]) -> Result<Vec<Member<Vec<u8>>>, Error> {
    let keep = |_: &str, _, data: &mut dyn Read| {
        let mut bytes = Vec::new();
        data.read_to_end(&mut bytes).map(|_| bytes)
    };
    let unpacking = Unpacking::new(LIMITS, &keep);
    if is_zip(archive) {
        read_zip(&archive.to_vec(), &unpacking)
    } else {
        read_stream(Unpacked::of(archive)?, &unpacking)
    }
}

fn holds_the_file(members: &[Member<Vec<u8>>]) -> bool {
    members.contains(&Member { path: PATH.to_owned(), kind: MemberKind::File(DATA.to_vec()) })
}

#[test]
fn an_archive_cut_at_any_byte_is_refused_or_loses_nothing() {
    for sample in samples() {
        assert!(holds_the_file(&members(&sample).unwrap()));
        for length in 0..sample.len() {
            assert!(members(&sample[..length]).map_or(true, |members| holds_the_file(&members)), "{length}");
        }
    }
}

#[test]
fn a_zip_file_that_is_cut_after_one_inside_it_is_not_taken_for_that_one() {
    let stored = ::zip::write::SimpleFileOptions::default().compression_method(::zip::CompressionMethod::Stored);
    let mut writer = ::zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    writer.start_file("inner.zip", stored).unwrap();
    writer.write_all(&zip(&[(PATH, DATA)])).unwrap();
    let outer = writer.finish().unwrap().into_inner();
    assert_eq!(members(&outer).unwrap()[0].path, "inner.zip");
    assert!(matches!(members(&outer[..outer.len() - 30]), Err(Error::Truncated)));
}

#[test]
fn the_end_of_a_zip_file_is_found_after_four_bytes_or_before_megabytes_of_zeros() {
    let empty = zip(&[]);
    assert!(matches!(members(&[super::zip::MAGIC, &empty].concat()), Err(Error::Truncated)));
    assert!(holds_the_file(&members(&padded(zip(&[(PATH, DATA)]), 4 << 20)).unwrap()));
}

#[test]
fn a_zip_member_that_cannot_be_trusted_or_read_is_named() {
    let sample = zip(&[(PATH, DATA)]);
    let entry = memchr::memmem::rfind(&sample, b"PK\x01\x02").unwrap();
    // The offsets of the flags, the method, the checksum and the size in the directory's entry.
    for (field, words) in [(8, "is encrypted"), (10, "by method"), (16, "another checksum"), (24, "another size")] {
        let mut changed = sample.clone();
        changed[entry + field] ^= 1;
        let error = members(&changed).unwrap_err().to_string();
        assert!(error.contains(PATH) && error.contains(words), "{error}");
    }
}

#[test]
fn padding_changes_nothing_and_garbage_after_a_stream_is_damage() {
    for sample in samples() {
        assert_eq!(members(&padded(sample.clone(), 10240)).unwrap(), members(&sample).unwrap());
    }
    assert!(members(&[&gzip(&tarball())[..], b"\0\0and then some words"].concat()).is_err());
}

#[test]
fn a_sparse_file_gets_its_name_and_its_holes_back() {
    for sample in sparse_tarballs() {
        let file = Member { path: "holes".to_owned(), kind: MemberKind::File(b"\0\0ab\0\0\0c\0\0".to_vec()) };
        assert_eq!(members(&sample).unwrap(), [file]);
    }
    let huge = sparse_tarball("huge", &[("size", "99999999")], b"");
    assert!(matches!(members(&huge), Err(Error::TooLarge(_))));
}

#[test]
fn the_other_names_of_a_file_in_an_rpm_are_hard_links() {
    for sample in rpms() {
        let link = Member { path: "usr/lib/also".to_owned(), kind: MemberKind::HardLink(PATH.to_owned()) };
        assert_eq!(members(&sample).unwrap().last(), Some(&link));
    }
}

proptest! {
    #![proptest_config(crate::properties::config())]

    #[test]
    fn a_damaged_archive_stays_within_the_limits(
        bytes in prop::sample::select([samples(), sparse_tarballs()].concat()).prop_flat_map(crate::properties::damaged),
    ) {
        let members = members(&bytes).unwrap_or_default();
        if let Some(Member { kind: MemberKind::File(header), .. }) = members.first() {
            let package = crate::formats::package_metadata::rpm(header).unwrap_or_default();
            prop_assert!(package.provides.len() <= header.len());
        }
        let size = |member: &Member<Vec<u8>>| if let MemberKind::File(data) = &member.kind { data.len() } else { 0 };
        prop_assert!(members.len() as u64 <= LIMITS.entries + 1);
        prop_assert!(members.iter().map(size).sum::<usize>() as u64 <= LIMITS.bytes + bytes.len() as u64);
    }
}
