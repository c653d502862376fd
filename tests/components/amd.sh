# shellcheck shell=bash
# Sourced by tests/install-deps: ROCm, and the emulated device.

once rocr-5.2.3 debian bookworm "libhsa-runtime64-1 libhsa-runtime-dev libhsakmt1 rocminfo"
once rocm-debian13 debian trixie "librocm-dbgapi0 libhsa-runtime64-1 libhsakmt1 libamd-comgr2"
once dbgapi-unstable debian sid "librocm-dbgapi0 amd-dbgapi-dev"
once rocr-6.3.3 conda rocr-runtime=6.3.3
