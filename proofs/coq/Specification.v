(** The specification's theorems about rounding and quantizing.

    They are about the definitions that the specification gives, which are also Flocq's. *)

From Coq Require Import Reals Lra Lia.
From Flocq Require Import Core.

Open Scope R_scope.

(** Of the three properties in 8.2.3, the theorems need only this one. *)
Definition is_nearest (to_integer : R -> Z) : Prop :=
  forall x, Rabs (IZR (to_integer x) - x) <= / 2.

(** The choice settles ties, so this covers ties to even and ties away from zero. *)
Theorem spec_8_2_3_nearest_rules_keep_their_contract choice :
  Valid_rnd (Znearest choice) /\ is_nearest (Znearest choice).
Proof. split; [apply valid_rnd_N|]. intro x. rewrite Rabs_minus_sym. apply Znearest_half. Qed.

Lemma half_a_step to_integer x step :
  is_nearest to_integer -> 0 < step -> Rabs (IZR (to_integer (x / step)) * step - x) <= step / 2.
Proof.
  intros nearest positive. specialize (nearest (x / step)). apply Rabs_le_inv in nearest.
  assert (x / step * step = x) by (field; lra). apply Rabs_le. nra.
Qed.

Theorem spec_8_2_5_nearest_rounding_errs_by_half_an_ulp radix exponent to_integer x :
  is_nearest to_integer ->
  Rabs (round radix exponent to_integer x - x) <= ulp radix exponent x / 2.
Proof.
  intro nearest. unfold round, F2R, scaled_mantissa; simpl. destruct (Req_dec x 0) as [->|nonzero].
  - rewrite Rmult_0_l. specialize (nearest 0). apply Rabs_le_inv in nearest.
    assert (-1 < to_integer 0%R < 1)%Z by (split; apply lt_IZR; lra).
    replace (to_integer 0) with 0%Z by lia. pose proof (ulp_ge_0 radix exponent 0).
    apply Rabs_le. lra.
  - rewrite ulp_neq_0, bpow_opp by exact nonzero.
    apply half_a_step; [exact nearest | apply bpow_gt_0].
Qed.

(** 8.2.6. *)
Record quantizer := { scale : R; zero_point : Z; least_code : Z; greatest_code : Z }.

Definition raw_code (q : quantizer) (to_integer : R -> Z) (x : R) : Z :=
  (to_integer (x / scale q)%R + zero_point q)%Z.
Definition quantize q to_integer x : Z :=
  Z.max (least_code q) (Z.min (greatest_code q) (raw_code q to_integer x)).
Definition dequantize (q : quantizer) (code : Z) : R := IZR (code - zero_point q) * scale q.

Theorem spec_8_2_7_an_unclipped_value_comes_back_within_half_the_scale q to_integer x :
  is_nearest to_integer -> 0 < scale q ->
  (least_code q <= raw_code q to_integer x <= greatest_code q)%Z ->
  Rabs (dequantize q (quantize q to_integer x) - x) <= scale q / 2.
Proof.
  unfold dequantize, quantize, raw_code. intros nearest positive unclipped.
  replace (_ - zero_point q)%Z with (to_integer (x / scale q)) by lia.
  apply half_a_step; assumption.
Qed.

Example an_unclipped_value :
  let q := Build_quantizer 1 0 (-128) 127 in
  0 < scale q /\ (least_code q <= raw_code q ZnearestE 3 <= greatest_code q)%Z.
Proof.
  unfold raw_code; simpl. rewrite (Znearest_imp _ _ 3) by (apply Rabs_lt; lra). split; [lra | lia].
Qed.

(** FP32 is this rounding of the real numbers (8.2.8). *)
Theorem spec_8_2_9_fp32_rounding_errs_by_half_an_ulp x :
  let exponent := FLT_exp (-149) 24 in
  Rabs (round radix2 exponent ZnearestE x - x) <= ulp radix2 exponent x / 2.
Proof.
  apply spec_8_2_5_nearest_rounding_errs_by_half_an_ulp.
  apply spec_8_2_3_nearest_rules_keep_their_contract.
Qed.
