(** What the words in [Source] mean. That module is translated from the Rust source.

    An f64 is a real number, and an operation rounds to 53 bits. The exponent has no limits, so
    nothing here speaks of underflow, overflow, infinities or NaN. *)

From Coq Require Import Reals List.
From Flocq Require Import Core.
Import ListNotations.
Open Scope R_scope.

Definition is_float : R -> Prop := generic_format radix2 (FLX_exp 53).
Definition rnd : R -> R := round radix2 (FLX_exp 53) ZnearestE.

(** Stands for whatever is outside the model. [Qed] hides its value from every proof. *)
Definition unspecified : R.
Proof. exact 0. Qed.

Definition clamp (x least most : R) : R := Rmax least (Rmin x most).
Definition copysign (x sign : R) : R := if Rlt_bool sign 0 then - Rabs x else Rabs x.

Definition table : Type := list (float radix2).

(** [Source] checks this against the loop, for each length that is used. *)
Fixpoint horner (x : R) (coefficients : table) : R :=
  match coefficients with
  | [] => 0
  | [last] => F2R last
  | first :: rest => rnd (horner x rest * x + F2R first)
  end.

(** * Three functions on bits, which are restated by hand

    Only [power_of_two] is checked against its source. *)

Definition power_of_two (exponent : R) : R :=
  if (Rle_bool (-1022) exponent && Rle_bool exponent 1023)%bool
  then bpow radix2 (Zfloor exponent)
  else unspecified.

(** The encoding of the float 3 * 2^51 + [integer]. *)
Definition last_bits (integer : R) : Z := 1075 * 2 ^ 52 + 2 ^ 51 + Zfloor integer.

(** k and m, where x = 2^k m and [least] <= m < 2 [least]. *)
Definition split_at (least x : R) : R * R :=
  let k := (mag radix2 (x / least) - 1)%Z in (IZR k, x * bpow radix2 (- k)).

(** * What is to be proved *)

Definition encloses (result : R * R) (exact : R) : Prop := Rabs (fst result - exact) <= snd result.
