# shellcheck shell=bash
# Sourced by tests/install-deps: a real framework that falls back to the processor, without its CUDA libraries.

once onnxruntime venv onnxruntime-gpu==1.23.2 numpy==2.2.6 nvidia-ml-py==13.580.82
