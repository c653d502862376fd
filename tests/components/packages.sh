# shellcheck shell=bash
# Sourced by tests/install-deps: real packages to audit.

once wheels wheels nvidia-cuda-runtime-cu12==12.4.127 nvidia-cuda-cupti-cu12==12.4.127
once rocr-6.3.3-archive conda_archive rocr-runtime=6.3.3
