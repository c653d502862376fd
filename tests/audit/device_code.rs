//! Device code, as the real compilers make it.

use crate::bench::Bench;

const DRIVER_575: &str = "$DEPS/driver-575/cuda-compat/libcuda.so.575.*";
const DRIVER_590: &str = "$DEPS/driver-590/cuda-compat/libcuda.so.590.*";

#[test]
fn nvccs_output_in_each_form() {
    let bench = Bench::new(
        "kernels; nvcc -fatbin src/k.cu -o plain.fatbin; nvcc -cubin -lineinfo src/k.cu -o lines.cubin
         nvcc -ptx -lineinfo src/k.cu -o lines.ptx; nvcc -cubin -G -arch=sm_100 src/k.cu -o sm100.cubin
         nvcc -fatbin -G --compress-mode=speed src/k.cu -o lz4.fatbin
         nvcc -fatbin -lineinfo -Xfatbin -compress-all --compress-mode=size src/k.cu -o zstd.fatbin",
    );
    bench.audit("plain.fatbin").finds(&["note no-debug-info"]).says("sm_90").says("-G");
    let with_lines = ["lines.cubin", "lines.ptx", "sm100.cubin", "lz4.fatbin", "zstd.fatbin"];
    for file in with_lines {
        bench.audit(file).finds(&[]).passes("no-debug-info").passes("source-missing");
    }
    bench.then("rm -r src");
    for file in with_lines {
        bench.audit(file).finds(&["warning source-missing"]).says("src/k.cu does not exist").says("directory DIR");
    }
    bench.then("mkdir p; cp lines.cubin p/; tar -czf p.tgz p; head -c 1000 lz4.fatbin >cut.fatbin");
    bench.audit("p.tgz").finds(&["note source-missing"]);
    bench.audit("cut.fatbin").finds(&[]).leaves_unchecked("damaged or cut short");
}

#[test]
fn run_judges_the_program_and_none_of_its_libraries() {
    let bench = Bench::new(
        "mkdir old; cd old; kernels; echo 'int main() { k<<<1, 1>>>(0); }' >>src/k.cu
         nvcc src/k.cu -o plain; nvcc -G src/k.cu -o debug; nvcc -shared -Xcompiler -fPIC src/k.cu -o ../libvendor.so
         cd ..; LINK='-Wl,--no-as-needed ./libvendor.so' opener user libcuda.so.1",
    );
    bench.run("-- old/plain").in_layer("code").finds(&["note no-debug-info"]);
    bench.run("-- old/debug").in_layer("code").finds(&[]).passes("no-debug-info").passes("source-missing");
    bench.run("-- ./user").in_layer("code").finds(&[]);
    bench.audit("libvendor.so").finds(&["note no-debug-info"]);
    bench.then("mv old new");
    bench
        .run("-- new/debug")
        .in_layer("code")
        .finds(&["warning source-missing"])
        .says("set substitute-path")
        .says("/new");
}

#[test]
fn nvrtcs_source_was_never_on_disk() {
    let bench = Bench::new(
        "cuda=$DEPS/cuda-12.9/targets/x86_64-linux
         cc $FIXTURES/nvrtc.c -o nvrtc -I$cuda/include -L$cuda/lib -lnvrtc -Wl,-rpath,$cuda/lib
         kernels; ./nvrtc jit.cu -arch=sm_90 >plain; ./nvrtc jit.cu -arch=sm_90 -G >debug
         ./nvrtc jit.cu -arch=sm_90 -lineinfo >lines; ./nvrtc $PWD/src/k.cu -arch=sm_90 -G >saved",
    );
    bench.audit("plain").finds(&["note no-debug-info"]);
    for file in ["debug", "lines"] {
        bench.audit(file).finds(&["warning source-missing"]).says("nvrtcCreateProgram").says("jit.cu");
    }
    bench.audit("saved").finds(&[]).passes("source-missing");
}

#[test]
fn clangs_output_in_each_form() {
    let bench = Bench::new(
        "kernels; gpu=--offload-arch=gfx90a; hipcc 15 $gpu -c -o plain.bundle; hipcc 15 $gpu -g -c -o debug.bundle
         hipcc 19 $gpu -g --offload-compress -c -o compressed.bundle
         hipcc 15 $gpu -gdwarf-4 -gz --no-gpu-bundle-output -c -o dwarf4.co
         echo 'kernel void k(global int *p) { *p = 1; }' >src/k.cl
         clang-15 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -g -c src/k.cl -o unlinked.o
         cat plain.bundle compressed.bundle >both; user program -lc; objcopy --add-section .hip_fatbin=both program
         test $(head -c4 compressed.bundle) = CCOB",
    );
    bench.audit("plain.bundle").finds(&["note no-debug-info"]).says("gfx90a").says("rocgdb");
    let with_lines = ["debug.bundle", "compressed.bundle", "dwarf4.co", "unlinked.o", "program"];
    for file in with_lines {
        bench.audit(file).finds(&[]).passes("no-debug-info").passes("source-missing");
    }
    bench.then("rm -r src");
    for file in with_lines {
        bench.audit(file).finds(&["warning source-missing"]).says("/src/k.");
    }
}

#[test]
fn code_is_compared_with_the_driver_and_the_debugger() {
    let bench = Bench::new(
        "kernels; nvcc -ptx -lineinfo src/k.cu -o 12.ptx; nvcc -cubin -lineinfo src/k.cu -o 12.cubin
         $DEPS/nvcc-tools-13.0/bin/ptxas -arch=sm_90 -lineinfo 12.ptx -o 13.cubin
         library libcuda.so.550.54 libcuda.so.1 'int cudbgIpcFlag; int cuInit(void) { return 0; }'
         mkdir -p root/proc/driver/nvidia
         echo 'NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu Jan 23' >root/proc/driver/nvidia/version",
    );
    bench
        .audit(&format!("13.cubin {DRIVER_575}"))
        .finds(&["error code-too-new"])
        .says("CUDA 13.0, which needs driver 580");
    bench.audit(&format!("13.cubin {DRIVER_590}")).finds(&[]).passes("code-too-new");
    bench.audit("--root root 13.cubin").finds(&["error code-too-new"]).says("570.86.15");
    bench.audit("13.cubin").finds(&[]).leaves_unchecked("no CUDA driver");
    bench.audit("12.cubin libcuda.so.550.54").finds(&[]).passes("code-too-new");
    bench.audit("12.ptx libcuda.so.550.54").finds(&["error code-too-new"]).says("only PTX of CUDA 12.9");
    bench
        .audit("13.cubin --debugger $DEPS/cuda-gdb-12.4/bin/cuda-gdb")
        .in_layer("code")
        .finds(&["warning code-too-new"]);
    bench.audit("12.cubin --debugger $DEPS/cuda-gdb-12.4/bin/cuda-gdb").in_layer("code").finds(&[]);
}

#[test]
fn amd_targets_are_compared_with_the_dbgapi() {
    let bench = Bench::new(
        "kernels; hipcc 19 --offload-arch=gfx1201 -g -c -o new; hipcc 19 --offload-arch=gfx1201,gfx90a -g -c -o both",
    );
    let dbgapi = "--debugger $DEPS/rocm-debian13/usr/lib/x86_64-linux-gnu/librocm-dbgapi.so.0";
    bench.audit(&format!("new {dbgapi}")).finds(&["warning code-too-new"]).says("gfx1201, which dbgapi 0.70.1");
    bench.audit(&format!("both {dbgapi}")).finds(&[]).passes("code-too-new");
}
