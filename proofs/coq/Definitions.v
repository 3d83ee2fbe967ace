(** What the words in the solver's facts mean. *)

From Coq Require Import Reals.
From Flocq Require Import Core.
From Coquelicot Require Import Hierarchy RInt.

Open Scope R_scope.

(** * Formulas, as [prover/logic/terms.py] builds them *)

(** The solver's [if], for any condition. *)
Definition choose (condition : Prop) (yes no : R) : R :=
  if ClassicalDedekindReals.sig_not_dec condition then yes else no.

Definition size (x : R) : R := choose (0 <= x) x (- x).
Definition within (x limit : R) : Prop := - limit <= x <= limit.
Definition greater_of (a b : R) : R := choose (b <= a) a b.
Definition lesser_of (a b : R) : R := choose (a <= b) a b.
Definition floor (x : R) : R := IZR (Zfloor x).

Definition nearest_integer (x : R) : R :=
  let up := floor (x + bpow radix2 (-1)) in
  choose (up - x = bpow radix2 (-1) /\ floor (up / 2) * 2 <> up) (up - 1) up.

(** * Formats

    They have subnormal numbers, and no upper limit on the exponent. Overflow is a comparison of
    the rounded value with the greatest float, as it is in IEEE 754. *)

Definition exponent64 : Z -> Z := FLT_exp (-1074) 53.
Definition exponent32 : Z -> Z := FLT_exp (-149) 24.

Definition is_f64 : R -> Prop := generic_format radix2 exponent64.
Definition is_f32 : R -> Prop := generic_format radix2 exponent32.

Definition round64 : R -> R := round radix2 exponent64 ZnearestE.
Definition round32 : R -> R := round radix2 exponent32 ZnearestE.

(** The next f64 above an f64. *)
Definition successor : R -> R := succ radix2 exponent64.

(** The greatest power of two that is at most |x|, and 0 at 0. *)
Definition binade (x : R) : R := choose (x = 0) 0 (bpow radix2 (mag radix2 x - 1)).

(** * Elementary functions

    Coq's library has [exp], [ln], [tanh], [atan], [sin] and [cos]. The solver knows a constant as
    a function that ignores its argument. *)

Definition half_pi (_ : R) : R := PI / 2.
Definition bell_peak (_ : R) : R := 2 / sqrt PI.

Definition two_to (x : R) : R := Rpower 2 x.

Definition erf (x : R) : R := 2 / sqrt PI * RInt (fun t => exp (- (t * t))) 0 x.
