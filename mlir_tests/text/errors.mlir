// RUN: amdaie-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{unknown op 'torch.aten.mm'}}
%0 = torch.aten.mm %a, %b

// -----

func.func @undefined() {
  // expected-error @+1 {{use of undefined value %nothing}}
  %0 = arith.addi %nothing, %nothing : i32
  return
}

// -----

func.func @used_too_early() {
  // expected-error @+1 {{operand #0 of 'arith.addi' does not dominate this use}}
  %0 = arith.addi %1, %1 : i32
  %1 = arith.constant 1 : i32
  return
}

// -----

func.func @fails_its_verifier(%a: memref<4xi32>, %b: memref<8xi32>) {
  // expected-error @+1 {{'memref.copy' op Expected source and destination to have the same shape}}
  memref.copy %a, %b : memref<4xi32> to memref<8xi32>
  return
}

// -----

func.func @too_few_bounds() {
  // expected-error @+1 {{needs one index induction variable for each bound}}
  scf.forall (%i, %j) in (2) {}
  return
}

// -----

// expected-error @+1 {{before closing string literal}}
module attributes {note = "a string that runs on and on and on and on and never ends} {}

// -----

// expected-error @+1 {{semi-affine}}
#square = affine_map<(i) -> (i * i)>
