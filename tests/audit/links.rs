//! `broken-link` and `split-copies`.

use crate::bench::Bench;

/// The findings for an `.apk` of the HSA runtime after `change` in its library folder.
fn after(change: &str) -> crate::bench::Report {
    Bench::new(&format!("CC=musl-gcc; hsa rocr/usr/lib; (cd rocr/usr/lib; {change}); apk rocr libdrm"))
        .audit("rocr.apk")
}

#[test]
fn a_chain_of_links_is_sound() {
    after("ln -s $HSA.1 $HSA; ln -s ../share/gone notes").finds(&[]).passes("broken-link").passes("split-copies");
}

#[test]
fn a_break_in_a_chain_is_one_finding() {
    after("ln -s $HSA.1 $HSA; rm $HSA.1.5.0")
        .finds(&["error broken-link"])
        .says("dangling link to libhsa-runtime64.so.1.5.0");
}

#[test]
fn links_in_a_loop() {
    after("ln -s $HSA.1 $HSA; ln -sf $HSA $HSA.1").finds(&["error broken-link"]).says("loop");
}

#[test]
fn a_link_to_an_empty_file() {
    after(": >$HSA.1.5.0").finds(&["error broken-link"]).says("empty file");
}

#[test]
fn a_missing_soname_link() {
    after("rm $HSA.1")
        .finds(&["error broken-link"])
        .says("ln -s libhsa-runtime64.so.1.5.0 /usr/lib/libhsa-runtime64.so.1");
    after("library plug-in.so libother.so.1 'int x;'").finds(&[]);
}

#[test]
fn a_copy_splits_and_a_hard_link_does_not() {
    after("cp $HSA.1 $HSA").finds(&["error split-copies"]).says("ln -sf libhsa-runtime64.so.1");
    after("ln $HSA.1.5.0 $HSA").finds(&[]).passes("split-copies");
    after("library libx.so.1 libx.so.1 'int x;'; library libx.so.2 libx.so.2 'int x;'; ln -s libx.so.2 libx.so")
        .finds(&[]);
}

#[test]
fn copies_in_two_folders_of_the_search_path_split() {
    let bench = Bench::new("hsa p/usr/lib; mkdir -p p/usr/local/lib; cp p/usr/lib/$HSA.1 p/usr/local/lib/$HSA");
    bench.audit("p").finds(&["error split-copies"]).says("/usr/local/lib/libhsa-runtime64.so");
    bench.then("mv p/usr/local p/private").audit("p").finds(&[]);
}

#[test]
fn a_dev_packages_link_is_for_its_dependency_to_complete() {
    let bench = Bench::new(
        "CC=musl-gcc; hsa rocr/usr/lib; apk rocr; mkdir -p empty/usr; apk empty
         mkdir -p dev/usr/lib; ln -s $HSA.1 dev/usr/lib/$HSA
         for name in good vague wrong; do cp -a dev $name-dev; done
         apk good-dev rocr=1.0-r0; apk vague-dev gpu-stack; apk wrong-dev empty",
    );
    bench.audit("good-dev.apk").finds(&[]).passes("broken-link");
    bench.audit("good-dev.apk rocr.apk").finds(&[]).passes("broken-link");
    bench.audit("vague-dev.apk").finds(&[]).leaves_unchecked("gpu-stack");
    bench.audit("wrong-dev.apk empty.apk").finds(&["error broken-link"]);
}

#[test]
fn every_kind_of_archive_gives_the_same_answer() {
    let bench = Bench::new(
        r#"hsa p/lib; cp p/lib/$HSA.1 p/lib/$HSA
        for suffix in tar tar.gz tar.xz tar.zst tar.bz2; do tar -C p -caf p.$suffix .; done
        for codec in none gzip xz zstd; do cp -a p deb-$codec; deb deb-$codec '' $codec; done
        mkdir p/info; echo '{"name": "rocr-runtime"}' >p/info/index.json; tar -C p -cjf conda.tar.bz2 info lib
        rm -r p/info p/lib/$HSA.1; mv p/lib/$HSA.1.5.0 p/lib/$HSA.1; wheel p manylinux_2_28_x86_64"#,
    );
    let tarballs = ["p.tar", "p.tar.gz", "p.tar.xz", "p.tar.zst", "p.tar.bz2", "conda.tar.bz2"];
    for archive in tarballs.into_iter().chain(["deb-none.deb", "deb-gzip.deb", "deb-xz.deb", "deb-zstd.deb"]) {
        bench.audit(archive).finds(&["error split-copies"]);
    }
    bench.audit("p.whl").finds(&["warning split-copies"]).says("/site-packages/lib/");
}
