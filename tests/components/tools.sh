# shellcheck shell=bash
# Sourced by tests/install-deps: the profilers and other tools that stand between a program and the loader.

