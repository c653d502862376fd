//! `unversioned-name` and `dlopen-undeclared`, from each source of requests.

use crate::bench::Bench;

const ROCR: &str = "CC=musl-gcc; hsa rocr/usr/lib; apk rocr";

#[test]
fn each_source_of_a_request_is_named() {
    let bench = Bench::new(&format!(
        r#"{ROCR}
        opener string/usr/bin/app $HSA; apk string rocr
        noted note/usr/bin/app '[{{"soname":["'$HSA'"],"priority":"required"}}]'; apk note rocr
        compile $HSA 'int hsa_init(void) {{ return 0; }}' -shared
        user needed/usr/bin/app -L. -lhsa-runtime64; apk needed rocr"#
    ));
    bench.audit("string.apk rocr.apk").finds(&["warning unversioned-name"]).says("holds the string");
    bench.audit("note.apk rocr.apk").finds(&["error unversioned-name"]).says(".note.dlopen");
    bench.audit("needed.apk rocr.apk").finds(&["error unversioned-name"]).says("DT_NEEDED");
    bench.then("\"$GPUWHY\" audit string.apk rocr.apk && ! \"$GPUWHY\" audit --strict string.apk rocr.apk");
}

#[test]
fn a_recording_shows_a_name_that_no_string_does() {
    let bench = Bench::new(
        "compile app/usr/bin/app '#include <dlfcn.h>
            int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW); }'
         hsa lib; ln -s $HSA.1 lib/$HSA; deb app libhsa-runtime64-1
         LD_LIBRARY_PATH=lib \"$GPUWHY\" run --record run.json -- app/usr/bin/app $HSA",
    );
    bench.audit("app.deb").finds(&[]);
    bench.audit("app.deb run.json").finds(&["error unversioned-name"]).says("a recording shows");
    bench.audit("lib run.json").finds(&[]).holds("gaps", "is not among the audited files");
}

#[test]
fn strings_that_are_no_lone_request_are_no_fault() {
    let bench = Bench::new(
        r#"opener fallback $HSA $HSA.1
        opener format $HSA $HSA.%d
        opener message "cannot load $HSA" $HSA.1
        compile no-dlopen "const char *name = \"$HSA\"; int main(void) { return *name; }"
        noted alternatives '[{"soname":["'$HSA'.1","'$HSA'"]}]'
        opener fault $HSA"#,
    );
    bench.audit("fallback format message no-dlopen alternatives").finds(&[]).passes("unversioned-name");
    bench.audit("fault").finds(&["warning unversioned-name"]);
}

#[test]
fn a_file_without_sections_is_still_searched() {
    let bench = Bench::new("opener app $HSA; dd if=/dev/zero of=app bs=1 seek=40 count=8 conv=notrunc");
    bench.audit("app").finds(&["warning unversioned-name"]);
}

#[test]
fn a_file_for_another_processor_gets_its_own_search_path() {
    let bench = Bench::new(
        "CC=aarch64-linux-gnu-gcc; opener app/usr/bin/app $HSA.1; deb app
         hsa rocr/usr/lib/aarch64-linux-gnu; deb rocr",
    );
    bench.audit("app.deb rocr.deb").finds(&["warning dlopen-undeclared"]).says("Depends: rocr");
}

#[test]
fn an_undeclared_library_comes_with_the_lines_to_paste() {
    let bench = Bench::new(&format!(
        "{ROCR}; opener app/usr/bin/app $HSA.1; apk app
         for name in by-soname by-name through; do cp -a app $name; done
         apk by-soname so:$HSA.1; apk by-name 'rocr>=5'; apk through meta
         mkdir -p meta/usr; apk meta rocr"
    ));
    let report = bench.audit("app.apk rocr.apk");
    report.finds(&["warning dlopen-undeclared"]).says("so:libhsa-runtime64.so.1").says("the package rocr provides");
    report.says("Depends: libhsa-runtime64-1").says("Requires: libhsa-runtime64.so.1()(64bit)");
    for declared in ["by-soname.apk", "by-name.apk", "by-name.apk rocr.apk", "through.apk meta.apk rocr.apk"] {
        bench.audit(declared).finds(&[]).passes("dlopen-undeclared");
    }
    bench.audit("app").finds(&[]).leaves_unchecked("so:libhsa-runtime64.so.1");
    bench.audit("--depends zlib app").finds(&["warning dlopen-undeclared"]);
    bench.audit("--depends 'zlib so:libhsa-runtime64.so.1' app").finds(&[]).passes("dlopen-undeclared");
}

#[test]
fn the_driver_and_a_packages_own_libraries_need_no_declaring() {
    let bench = Bench::new("opener app/usr/bin/a libcuda.so.1; opener app/usr/bin/b $HSA.1; hsa app/usr/lib; deb app");
    bench.audit("app.deb").finds(&[]).passes("dlopen-undeclared");
}

#[test]
fn a_note_can_require_any_library() {
    let bench = Bench::new(
        r#"noted app/usr/bin/app '[{"soname":["libzstd.so.1"],"priority":"required"},{"soname":["liblz4.so.1"]}]'
        cp -a app good; deb app; deb good libzstd1; noted bad '[{'"#,
    );
    bench.audit("app.deb").finds(&["error dlopen-undeclared"]).says("Depends: libzstd1");
    bench.audit("good.deb").finds(&[]);
    bench.audit("bad").holds("gaps", ".note.dlopen that is not valid");
}

#[test]
fn an_apkindex_names_the_provider() {
    let bench = Bench::new(
        r"CC=musl-gcc; opener app/usr/bin/app $HSA.1; cp -a app good; apk app; apk good gpu-stack
        printf 'C:Q1=\nP:gpu-stack\nV:6-r0\np:so:%s.1=1.5.0\n\n' $HSA >APKINDEX; echo x >DESCRIPTION
        tar -czf APKINDEX.tar.gz DESCRIPTION APKINDEX",
    );
    for index in ["APKINDEX", "APKINDEX.tar.gz"] {
        bench
            .audit(&format!("app.apk {index}"))
            .finds(&["warning dlopen-undeclared"])
            .says("the package gpu-stack provides");
        bench.audit(&format!("good.apk {index}")).finds(&[]);
    }
}

#[test]
fn an_alpine_root_gives_each_package_finding() {
    let bench = Bench::new(
        r"CC=musl-gcc; alpine root; hsa root/usr/lib; opener root/usr/bin/app $HSA.1
        printf 'P:rocr\np:so:%s.1=1\nF:usr/lib\nR:%s.1\nR:%s.1.5.0\n\n' $HSA $HSA $HSA >>root/lib/apk/db/installed
        printf 'P:app\nD:rocr\nF:usr/bin\nR:app\n\n' >>root/lib/apk/db/installed",
    );
    bench.audit("--root root").finds(&[]).passes("dlopen-undeclared").passes("load-failed");
    bench.then("sed -i /^D:rocr/d root/lib/apk/db/installed; CC=musl-gcc; opener root/usr/bin/app $HSA; tar -C root -czf root.tgz .");
    for root in ["--root root", "root", "root.tgz", "--root root root/usr/bin/app"] {
        bench
            .audit(root)
            .finds(&["warning unversioned-name", "warning dlopen-undeclared"])
            .says("the package rocr provides");
    }
    bench.then(
        "rm root/usr/bin/app; cp root/usr/lib/$HSA.1 root/usr/lib/$HSA; ln -s gone root/usr/lib/libamdhip64.so.6",
    );
    bench.audit("--root root").finds(&["error broken-link", "error split-copies"]);
}

#[test]
fn a_dpkg_database_names_the_provider_through_a_merged_usr() {
    let bench = Bench::new(
        r"hsa root/usr/lib; ln -s usr/lib root/lib; mkdir -p root/var/lib/dpkg/info
        printf 'Package: gpu-stack\nStatus: install ok installed\n' >root/var/lib/dpkg/status
        printf '/.\n/lib/%s.1\n/lib/%s.1.5.0\n' $HSA $HSA >root/var/lib/dpkg/info/gpu-stack:amd64.list
        opener app/usr/bin/app $HSA.1; deb app
        mkdir -p links/lib; ln -s $HSA.1 links/lib/$HSA; deb links",
    );
    bench.audit("--root root app.deb").finds(&["warning dlopen-undeclared"]).says("Depends: gpu-stack");
    bench.audit("--root root links.deb").finds(&[]).passes("broken-link");
}
