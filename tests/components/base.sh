# shellcheck shell=bash
# Sourced by tests/install-deps: compilers, C libraries, Python, Julia and CUDA.

system_packages build-essential musl musl-tools gdb shellcheck python3-venv debian-archive-keyring \
    libhsa-runtime64-1 libhsa-runtime-dev rocminfo openmpi-bin libopenmpi-dev clang-15 clang-tools-15 lld-15 \
    clang-tools-19 lld-19 xz-utils zstd bzip2 \
    qemu-user gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross

once python venv numpy==2.2.6 scipy==1.15.3 pytest==8.3.5 jsonschema==4.23.0 ruff==0.11.13 mypy==1.16.0
once driver-575 conda cuda-compat-impl=575.57.08 --no-deps
once driver-590 conda cuda-compat-impl=590.48.01 --no-deps
once cuda-gdb-12.4 conda cuda-gdb=12.4.127
once cuda-gdb-13.1 conda cuda-gdb=13.1.115
once cuda-12.9 conda "cuda-version=12.9 cuda-nvcc-impl cuda-nvcc-tools cuda-nvrtc-dev cuda-driver-dev cuda-cudart-dev"
once nvcc-tools-13.0 conda cuda-nvcc-tools=13.0.88 --no-deps
once julia conda julia=1.12
once glibc-2.17 conda sysroot_linux-64=2.17 --no-deps
once gcc-runtime conda "libgcc=14.2.0 libstdcxx=14.2.0" --no-deps # these run on glibc 2.17
once rust-aarch64 conda "rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0" --no-deps
