(** Cutting a number at a binary place. These are the facts of [prover/logic/cutting.py]. *)

From Coq Require Import Reals Lra Lia.
From Flocq Require Import Core.
From Ulpine Require Import Definitions.

Open Scope R_scope.

Definition cut (x unit : R) : R := floor (x / two_to unit) * two_to unit.

Definition are_in_order (low high : R) : Prop :=
  floor low = low /\ floor high = high /\ low <= high.

Definition is_multiple (x unit : R) : Prop := exists n, x = IZR n * two_to unit.

Lemma unit_is_positive unit : 0 < two_to unit.
Proof. apply exp_pos. Qed.

Lemma cut_is_a_multiple x unit : is_multiple (cut x unit) unit.
Proof. eexists. reflexivity. Qed.

Lemma cut_is_near x unit : cut x unit <= x < cut x unit + two_to unit.
Proof.
  pose proof (unit_is_positive unit). unfold cut, floor.
  assert (x = x / two_to unit * two_to unit) by (field; lra).
  pose proof (Zfloor_lb (x / two_to unit)). pose proof (Zfloor_ub (x / two_to unit)).
  split; nra.
Qed.

Lemma multiples_are_apart a b unit :
  is_multiple a unit -> is_multiple b unit -> a < b -> a + two_to unit <= b.
Proof.
  intros [m ->] [n ->] less. pose proof (unit_is_positive unit).
  assert (m < n)%Z by (apply lt_IZR; nra).
  assert (IZR m + 1 <= IZR n) by (rewrite <- plus_IZR; apply IZR_le; lia). nra.
Qed.

Lemma cut_is_the_greatest x y unit : is_multiple y unit -> y <= x -> y <= cut x unit.
Proof.
  intros multiple below. apply Rnot_lt_le. intros above.
  pose proof (multiples_are_apart _ _ _ (cut_is_a_multiple x unit) multiple above).
  pose proof (cut_is_near x unit). lra.
Qed.

Lemma coarse_multiples_are_fine x fine coarse :
  are_in_order fine coarse -> is_multiple x coarse -> is_multiple x fine.
Proof.
  intros (<- & <- & order) [n ->]. unfold floor in *. apply le_IZR in order.
  set (f := Zfloor fine) in *. set (c := Zfloor coarse) in *.
  exists (n * radix2 ^ (c - f))%Z. unfold two_to.
  rewrite mult_IZR, IZR_Zpower, <- !powerRZ_Rpower by (lia || lra).
  change 2 with (IZR radix2). rewrite <- !bpow_powerRZ, Rmult_assoc, <- bpow_plus.
  do 2 f_equal. lia.
Qed.

Theorem cutting_loses_less_than_a_unit x unit :
  cut x unit <= x /\ x < cut x unit + two_to unit /\ (0 <= x -> 0 <= cut x unit).
Proof.
  pose proof (cut_is_near x unit). repeat split; try lra.
  apply cut_is_the_greatest. exists 0%Z. ring.
Qed.

Theorem cutting_loses_whole_places x fine coarse :
  are_in_order fine coarse /\ cut x fine = x ->
  x - cut x coarse <= two_to coarse - two_to fine.
Proof.
  intros [order whole]. pose proof (cut_is_near x coarse).
  enough (x + two_to fine <= cut x coarse + two_to coarse) by lra.
  apply multiples_are_apart; [rewrite <- whole; apply cut_is_a_multiple | | lra].
  apply (coarse_multiples_are_fine _ _ _ order).
  exists (Zfloor (x / two_to coarse) + 1)%Z. rewrite plus_IZR. unfold cut, floor. ring.
Qed.

Theorem the_coarser_cut_counts x fine coarse :
  are_in_order fine coarse ->
  cut (cut x coarse) fine = cut x coarse /\ cut (cut x fine) coarse = cut x coarse.
Proof.
  intros order.
  pose proof (coarse_multiples_are_fine _ _ _ order (cut_is_a_multiple x coarse)).
  pose proof (cut_is_near x coarse). pose proof (cut_is_near x fine).
  pose proof (cut_is_near (cut x fine) coarse).
  split; apply Rle_antisym.
  - apply cut_is_near.
  - apply cut_is_the_greatest; [assumption | lra].
  - apply cut_is_the_greatest; [apply cut_is_a_multiple | lra].
  - apply cut_is_the_greatest; [apply cut_is_a_multiple |].
    apply cut_is_the_greatest; [assumption | lra].
Qed.

Theorem cutting_keeps_the_top_bit x unit top :
  are_in_order unit top /\ two_to top <= x -> two_to top <= cut x unit.
Proof.
  intros [order above]. apply cut_is_the_greatest; [| assumption].
  apply (coarse_multiples_are_fine _ _ _ order). exists 1%Z. ring.
Qed.

Theorem cutting_at_the_point_is_the_floor x : cut x 0 = floor x.
Proof.
  unfold cut, two_to. rewrite Rpower_O by lra. replace (x / 1) with x by field. ring.
Qed.
