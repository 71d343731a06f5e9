#!/usr/bin/env bash
# Set everything up, then compile an example, run it, and compare the result with the CPU's.
source "$(dirname "$0")/setup.sh"

mkdir -p build
amdaie-compile examples/linear_relu.mlir --target "${1:-npu1}" -o build/linear_relu.vmfb
amdaie-run examples/linear_relu.mlir --target "${1:-npu1}" --check
