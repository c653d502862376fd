# shellcheck shell=bash
# Sourced by tests/install-deps: the profilers and other tools that stand between a program and the loader.

system_packages valgrind heaptrack

once nsight-compute conda nsight-compute=2025.3.1 --no-deps # it holds nsys too
once compute-sanitizer conda cuda-sanitizer-api=12.9.79 --no-deps
