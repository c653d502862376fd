//! The vendors' and distributions' own packages.

use crate::bench::Bench;

const RUNTIME: &str = "$DEPS/rocr-5.2.3/debs/libhsa-runtime64-1_*.deb";
const DEV: &str = "$DEPS/rocr-5.2.3/debs/libhsa-runtime-dev_*.deb";

#[test]
fn debians_rocr_is_sound_with_and_without_its_dev_package() {
    let bench = Bench::new("");
    bench.audit("$DEPS/rocr-5.2.3/debs/*.deb").finds(&[]).passes("unversioned-name").passes("dlopen-undeclared");
    for part in [RUNTIME, DEV] {
        assert_eq!(bench.audit(part).finds(&[]).passes("broken-link").0["verdict"], "ok");
    }
}

#[test]
fn conda_forges_rocr_is_sound() {
    Bench::new("").audit("$DEPS/rocr-6.3.3-archive/*.conda").finds(&[]).passes("broken-link").passes("split-copies");
}

#[test]
fn nvidias_wheels_are_sound_without_a_driver() {
    Bench::new("").audit("$DEPS/wheels/*.whl").finds(&[]).passes("unversioned-name").passes("dlopen-undeclared");
}

#[test]
fn a_deb_that_opens_the_unversioned_name_is_caught() {
    let bench = Bench::new(
        "opener app/usr/bin/app $HSA; cp -a app with-dev; deb app libhsa-runtime64-1; deb with-dev libhsa-runtime-dev",
    );
    let report = bench.audit(&format!("app.deb {RUNTIME}"));
    report.finds(&["warning unversioned-name"]).says("the package libhsa-runtime64-1 provides libhsa-runtime64.so.1");
    assert_eq!(report.0["findings"][0]["layer"], "package");
    bench.audit(&format!("app.deb {RUNTIME} {DEV}")).says("only the package libhsa-runtime-dev has");
    bench.audit(&format!("with-dev.deb {RUNTIME} {DEV}")).finds(&[]);
    bench.audit("with-dev.deb").finds(&[]);
}

#[test]
fn a_dbgapi_is_compared_with_the_runtime_beside_it() {
    let (bench, dbgapi) = (Bench::new(""), "$DEPS/rocm-debian13/debs/librocm-dbgapi0_*.deb");
    let own_runtime = "$DEPS/rocm-debian13/debs/libhsa-runtime64-1_*.deb";
    bench.audit(&format!("{dbgapi} {RUNTIME}")).finds(&["error debugger-version-mismatch"]).says("r_version 7");
    bench.audit(&format!("{dbgapi} {own_runtime}")).finds(&[]).passes("debugger-version-mismatch");
    let named = "--debugger $DEPS/rocm-debian13/usr/lib/x86_64-linux-gnu/librocm-dbgapi.so.0";
    bench.audit(&format!("{named} {RUNTIME}")).finds(&["error debugger-version-mismatch"]);
}

#[test]
fn nvidias_stub_is_a_fault_only_where_a_search_reaches_it() {
    let bench = Bench::new(
        "mkdir -p p/opt/app/stubs; cp $DEPS/cuda-12.9/targets/x86_64-linux/lib/stubs/libcuda.so p/opt/app/stubs/
         user p/opt/app/app p/opt/app/stubs/libcuda.so",
    );
    bench.audit("p").finds(&[]).passes("stub-loaded");
    bench.then("user p/opt/app/app p/opt/app/stubs/libcuda.so -Wl,-rpath,'$ORIGIN/stubs'");
    bench.audit("p").finds(&["warning stub-loaded"]);
    bench.then("ln -s libcuda.so p/opt/app/stubs/libcuda.so.1");
    for path in ["p", "p/opt/app/app"] {
        bench.audit(path).finds(&["error stub-loaded"]).says("take $ORIGIN/stubs out of");
    }
    bench.then("mkdir -p q/etc/ld.so.conf.d; cp -a p/opt q/; rm q/opt/app/app; echo /opt/app/stubs >q/etc/ld.so.conf.d/app.conf");
    bench.audit("q").finds(&["error stub-loaded"]).says("app.conf");
}
