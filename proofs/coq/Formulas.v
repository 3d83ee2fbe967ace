(** The solver's [size], [greater_of] and so on are the functions that Coq's library knows. *)

From Coq Require Import Reals Lra Classical.
From Flocq Require Import Core.
From Ulpine Require Import Definitions.

Lemma choose_cases (P : Prop) yes no : P /\ choose P yes no = yes \/ ~ P /\ choose P yes no = no.
Proof. unfold choose. destruct ClassicalDedekindReals.sig_not_dec; tauto. Qed.

(** Takes both sides of one [choose] in the goal. *)
Ltac both_sides :=
  match goal with
  | |- context [choose ?P ?yes ?no] => destruct (choose_cases P yes no) as [[? ->] | [? ->]]
  end.

Lemma size_Rabs x : size x = Rabs x.
Proof. unfold size. both_sides; split_Rabs; lra. Qed.

Lemma greater_of_Rmax a b : greater_of a b = Rmax a b.
Proof. unfold greater_of, Rmax. both_sides; destruct Rle_dec; lra. Qed.

Lemma lesser_of_Rmin a b : lesser_of a b = Rmin a b.
Proof. unfold lesser_of, Rmin. both_sides; destruct Rle_dec; lra. Qed.

Lemma within_Rabs x limit : within x limit <-> Rabs x <= limit.
Proof. split; [apply Rabs_le | apply Rabs_le_inv]. Qed.

Lemma nearest_integer_is_near x : exists n, nearest_integer x = IZR n /\ within (x - IZR n) (/ 2).
Proof.
  unfold nearest_integer, floor, within. change (bpow radix2 (-1)) with (/ 2).
  pose proof (Zfloor_lb (x + / 2)). pose proof (Zfloor_ub (x + / 2)).
  both_sides.
  - exists (Zfloor (x + / 2) - 1)%Z. rewrite minus_IZR. lra.
  - exists (Zfloor (x + / 2)). lra.
Qed.
