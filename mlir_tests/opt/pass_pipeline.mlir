// RUN: amdaie-opt %s --pass-pipeline='builtin.module(cse)' | FileCheck %s --check-prefixes=OUTER,INNER
// RUN: amdaie-opt --cse < %s | FileCheck %s --check-prefixes=OUTER,INNER
// RUN: amdaie-opt %s --pass-pipeline='builtin.module(func.func(cse))' | FileCheck %s --check-prefixes=OUTER,INNER-KEPT
// RUN: amdaie-opt %s --pass-pipeline='builtin.module(builtin.module(func.func(cse)))' | FileCheck %s --check-prefixes=OUTER-KEPT,INNER
// RUN: amdaie-opt %s --cse --canonicalize --mlir-print-ir-after-all --mlir-timing -o %t 2>&1 | FileCheck %s --check-prefix=LOG

// OUTER:      return %a, %a
// OUTER-KEPT: return %a, %b
func.func @outer() -> (i32, i32) {
  %a = arith.constant 1 : i32
  %b = arith.constant 1 : i32
  return %a, %b : i32, i32
}

// INNER:      return %c, %c
// INNER-KEPT: return %c, %d
module {
  func.func @inner() -> (i32, i32) {
    %c = arith.constant 2 : i32
    %d = arith.constant 2 : i32
    return %c, %d : i32, i32
  }
}

// LOG: IR Dump After cse
// LOG: return %a, %a
// LOG: IR Dump After canonicalize
// LOG: Wall Time
// LOG: %) cse
// LOG: %) canonicalize
// LOG: %) Total
