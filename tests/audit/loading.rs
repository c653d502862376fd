//! What makes a loader refuse a file.

use crate::bench::Bench;

const TLS: &str = "'__thread int depth; int enter(void) { return ++depth; }'";

/// JuliaPackaging/Yggdrasil#3347.
#[test]
fn initial_exec_tls_in_what_musl_opens_is_predicted() {
    let bench = Bench::new(&format!(
        "CC=musl-gcc; library p/usr/lib/libtls.so.1 libtls.so.1 {TLS} -ftls-model=initial-exec
         library p/usr/lib/$HSA.1 $HSA.1 'int hsa_init(void) {{ return 0; }}' -Wl,--no-as-needed p/usr/lib/libtls.so.1
         opener p/usr/bin/app $HSA.1; apk p
         LD_LIBRARY_PATH=p/usr/lib p/usr/bin/app && exit 1 || true"
    ));
    for path in ["p", "p.apk"] {
        bench
            .audit(path)
            .finds(&["error load-failed"])
            .says("libtls.so.1 uses initial-exec TLS")
            .says("/usr/bin/app brings");
    }
    bench.audit("p/usr/lib/libtls.so.1").finds(&["warning load-failed"]);
    bench.then("CC=musl-gcc; user p/usr/bin/app p/usr/lib/libtls.so.1; LD_LIBRARY_PATH=p/usr/lib p/usr/bin/app");
    bench.audit("p").finds(&[]).passes("load-failed");
}

#[test]
fn other_tls_models_and_glibc_are_no_fault() {
    let bench = Bench::new(&format!(
        "library glibc.so glibc.so {TLS} -ftls-model=initial-exec; CC=musl-gcc; library musl.so musl.so {TLS}"
    ));
    bench.audit("glibc.so musl.so").finds(&[]).passes("load-failed");
}

/// easydiffusion/easydiffusion#1921.
#[test]
fn an_executable_stack_is_a_warning() {
    let bench = Bench::new(
        "library bad/libx.so libx.so 'int x;' -Wl,-z,execstack; wheel bad manylinux_2_28_x86_64
         library good.so good.so 'int x;'; compile program 'int main(void) { return 0; }' -Wl,-z,execstack",
    );
    bench.audit("bad.whl").finds(&["warning load-failed"]).says("executable stack").says("2.41");
    bench.audit("good.so program").finds(&[]).passes("load-failed");
}

#[test]
fn a_file_for_glibc_does_not_load_on_musl() {
    let bench = Bench::new(
        "library p/usr/lib/libx.so libx.so 'char *gnu_get_libc_version(void); char *f(void) { return gnu_get_libc_version(); }'
         for name in layered debian musl; do cp -a p $name; done
         apk p; apk layered gcompat; deb debian; wheel musl musllinux_1_2_x86_64; alpine root",
    );
    for arguments in ["p.apk", "musl.whl", "--root root p"] {
        bench.audit(arguments).finds(&["error load-failed"]).says("musl lacks: gnu_get_libc_version");
    }
    bench.audit("layered.apk").finds(&["warning load-failed"]);
    bench.audit("debian.deb p").finds(&[]);
}

#[test]
fn in_a_whole_system_a_needed_library_has_to_be_found() {
    let bench = Bench::new(
        "CC=musl-gcc; alpine root; hsa root/opt/gpu; user root/usr/bin/app root/opt/gpu/$HSA.1
         echo /opt/gpu >root/etc/ld.so.conf",
    );
    bench.audit("--root root").finds(&["error load-failed"]).says("musl reads /etc/ld-musl-x86_64.path");
    bench.audit("root/usr/bin/app").finds(&[]);
    bench.then("echo /lib:/opt/gpu >root/etc/ld-musl-x86_64.path").audit("--root root").finds(&[]);
}

#[test]
fn a_library_that_is_cut_short() {
    Bench::new("hsa p/usr/lib; truncate -s 3000 p/usr/lib/$HSA.1.5.0")
        .audit("p")
        .finds(&["error load-failed"])
        .says("cut short");
}

#[test]
fn a_library_too_large_to_keep_is_still_judged() {
    let bench = Bench::new(
        r#"library p/libx.so libx.so '#include <dlfcn.h>
            const char before[100 << 20] = {1}, name[] = "'$HSA'", after[100 << 20] = {1};
            void *f(void) { return dlopen(name, RTLD_NOW); }' -fno-toplevel-reorder"#,
    );
    bench.then("tar -C p -cf p.tar libx.so").audit("p.tar").finds(&["warning unversioned-name"]);
}
