(** Rounding to 53 bits: how far it errs, and where it is exact. *)

From Coq Require Import Reals Lra Lia Psatz.
From Flocq Require Import Core Relative Plus_error Mult_error Sterbenz Pff2Flocq.
From Ulpine Require Import Model.
Open Scope R_scope.

Notation u := (/ 2 ^ 53).

#[export] Instance precision_is_positive : Prec_gt_0 53 := eq_refl.

(** * Errors *)

Lemma u_is_half_an_ulp : / 2 * bpow radix2 (- (53) + 1) = u.
Proof. simpl. lra. Qed.

Lemma rnd_relative x : exists d, rnd x = x * (1 + d) /\ Rabs d <= u.
Proof.
  destruct (relative_error_N_FLX_ex radix2 53 eq_refl (fun n => negb (Z.even n)) x) as (d & ? & ?).
  exists d. now rewrite <- u_is_half_an_ulp.
Qed.

Lemma rnd_error x : Rabs (rnd x - x) <= u * Rabs x.
Proof. rewrite <- u_is_half_an_ulp. now apply relative_error_N_FLX. Qed.

Lemma rnd_error_by_result x : Rabs (rnd x - x) <= u * Rabs (rnd x).
Proof. rewrite <- u_is_half_an_ulp. now apply relative_error_N_FLX_round. Qed.

Lemma rnd_error_below x e : Rabs x < bpow radix2 e -> Rabs (rnd x - x) <= bpow radix2 (e - 54).
Proof.
  intros below. eapply Rle_trans; [apply error_le_half_ulp; auto with typeclass_instances |].
  destruct (Req_dec x 0) as [-> | nonzero].
  - rewrite ulp_FLX_0, Rmult_0_r by easy. apply bpow_ge_0.
  - rewrite ulp_neq_0 by easy. change (/ 2) with (bpow radix2 (-1)). rewrite <- bpow_plus.
    apply bpow_le. pose proof (mag_le_bpow _ _ _ nonzero below). unfold cexp, FLX_exp. lia.
Qed.

Lemma rnd_above x y : is_float x -> x <= y -> x <= rnd y.
Proof. apply round_ge_generic; auto with typeclass_instances. Qed.

Lemma rnd_is_nearest x y : is_float y -> Rabs (rnd x - x) <= Rabs (y - x).
Proof. apply round_N_pt. auto with typeclass_instances. Qed.

Lemma rnd_not_negative x : 0 <= x -> 0 <= rnd x.
Proof. apply rnd_above, generic_format_0. Qed.

Lemma rnd_opp x : rnd (- x) = - rnd x.
Proof. apply round_NE_opp. Qed.

Lemma size_of_rounded_product c x : Rabs (rnd (c * Rabs x)) = Rabs (rnd (c * x)).
Proof.
  unfold Rabs at 2. destruct Rcase_abs; [| easy].
  now rewrite <- Ropp_mult_distr_r, rnd_opp, Rabs_Ropp.
Qed.

(** * Floats *)

Lemma rnd_exact x : is_float x -> rnd x = x.
Proof. apply round_generic, valid_rnd_N. Qed.

Lemma rnd_to y x : x = y -> is_float y -> rnd x = y.
Proof. intros ->. apply rnd_exact. Qed.

Lemma rnd_is_float x : is_float (rnd x).
Proof. apply generic_format_round; auto with typeclass_instances. Qed.

Lemma opposite_is_float x : is_float x -> is_float (- x).
Proof. apply generic_format_opp. Qed.

Lemma size_is_float x : is_float x -> is_float (Rabs x).
Proof. apply generic_format_abs. Qed.

Lemma multiple_is_float m e : (Z.abs m < 2 ^ 53)%Z -> is_float (IZR m * bpow radix2 e).
Proof. intros. apply generic_format_FLX. now exists (Float radix2 m e). Qed.

Lemma integer_is_float m : (Z.abs m < 2 ^ 53)%Z -> is_float (IZR m).
Proof. intros. rewrite <- Rmult_1_r. now apply (multiple_is_float m 0). Qed.

Lemma fraction_is_float m n :
  (Z.abs m < 2 ^ 53)%Z -> n = (2 ^ Z.log2 n)%Z -> is_float (IZR m / IZR n).
Proof.
  intros short ->. rewrite (IZR_Zpower radix2) by apply Z.log2_nonneg.
  unfold Rdiv. rewrite <- bpow_opp. now apply multiple_is_float.
Qed.

Lemma power_is_float e : is_float (bpow radix2 e).
Proof. rewrite <- Rmult_1_l. now apply multiple_is_float. Qed.

(** A factor that keeps every product exact. *)
Definition is_scale (factor : R) : Prop := forall x, is_float x -> is_float (x * factor).

Lemma power_is_scale e : is_scale (bpow radix2 e).
Proof. intros x. apply mult_bpow_exact_FLX. Qed.

Lemma signed_power_is_scale e factor : Rabs factor = bpow radix2 e -> is_scale factor.
Proof.
  intros size x float%(power_is_scale e). apply generic_format_abs_inv.
  rewrite Rabs_mult, size, <- (Rabs_pos_eq _ (bpow_ge_0 radix2 e)), <- Rabs_mult.
  now apply size_is_float.
Qed.

Lemma scaled_is_float x factor : is_scale factor -> is_float x -> is_float (x * factor).
Proof. auto. Qed.

Lemma error_of_sum_is_float a b : is_float a -> is_float b -> is_float (a + b - rnd (a + b)).
Proof.
  intros. rewrite <- Ropp_minus_distr. apply opposite_is_float, plus_error;
    auto with typeclass_instances.
Qed.

Lemma error_of_product_is_float a b : is_float a -> is_float b -> is_float (a * b - rnd (a * b)).
Proof.
  intros. rewrite <- Ropp_minus_distr.
  apply opposite_is_float, mult_error_FLX; auto with typeclass_instances.
Qed.

Lemma close_difference_is_float a b : is_float a -> is_float b -> b / 2 <= a <= 2 * b ->
  is_float (a - b).
Proof. apply sterbenz; auto with typeclass_instances. Qed.

Create HintDb floats.
#[export] Hint Resolve rnd_is_float opposite_is_float size_is_float power_is_float power_is_scale
  scaled_is_float error_of_sum_is_float error_of_product_is_float
  rnd_not_negative Rabs_pos Rle_0_sqr Rmult_le_pos Rplus_le_le_0_compat bpow_ge_0 : floats.
#[export] Hint Extern 0 (is_float (IZR _)) => apply integer_is_float; lia : floats.
#[export] Hint Extern 0 (is_float (IZR _ / IZR _)) => now apply fraction_is_float : floats.
#[export] Hint Extern 0 (0 <= _ * _) => apply Rle_0_sqr : floats.
#[export] Hint Extern 0 (0 <= _) => lra : floats.
#[export] Hint Extern 1 (is_scale _) =>
  solve [ apply (signed_power_is_scale 0); simpl; split_Rabs; lra
        | apply (signed_power_is_scale (-1)); simpl; split_Rabs; lra ] : floats.

Ltac floats := solve [auto 8 with floats].

(** * Multiples of a power of two *)

Lemma large_float_is_multiple x e :
  is_float x -> bpow radix2 (e + 52) <= Rabs x -> exists m, x = IZR m * bpow radix2 e.
Proof.
  intros float large. apply (ex_shift radix2 (FLX_exp 53)); [easy |].
  pose proof (mag_ge_bpow radix2 x (e + 53)) as order.
  replace (e + 53 - 1)%Z with (e + 52)%Z in order by ring.
  specialize (order large). unfold cexp, FLX_exp. lia.
Qed.

Lemma integer_is_not_small k : k <> 0%Z -> IZR k <= -1 \/ 1 <= IZR k.
Proof. intros. destruct (Z_lt_le_dec k 0); [left | right]; apply IZR_le; lia. Qed.

(** The first step of Cody and Waite's reduction. *)
Lemma reduction_is_float e x k period :
  is_float x -> is_float period ->
  (k <> 0%Z -> bpow radix2 (e + 52) <= Rabs x) -> bpow radix2 (e + 52) <= Rabs period ->
  Rabs (- IZR k * period + x) < bpow radix2 53 * bpow radix2 e ->
  is_float (- IZR k * period + x).
Proof.
  intros x_float period_float x_large period_large.
  destruct (Z.eq_dec k 0) as [-> | nonzero]; [now replace (- 0 * period + x) with x by ring |].
  destruct (large_float_is_multiple x e) as [m ->]; auto.
  destruct (large_float_is_multiple period e) as [n ->]; auto.
  replace (- IZR k * _ + _) with (IZR (m - k * n) * bpow radix2 e)
    by (rewrite minus_IZR, mult_IZR; ring).
  rewrite Rabs_mult, (Rabs_pos_eq _ (bpow_ge_0 _ _)), <- abs_IZR.
  intros small%Rmult_lt_reg_r; [| apply bpow_gt_0]. now apply multiple_is_float, lt_IZR.
Qed.

Lemma adding_a_shift_rounds_to_an_integer shift x :
  bpow radix2 52 <= x + IZR shift < bpow radix2 53 ->
  exists k, rnd (x + IZR shift) - IZR shift = IZR k /\ Rabs (x - IZR k) <= / 2.
Proof.
  intros range. exists (ZnearestE (x + IZR shift) - shift)%Z. rewrite minus_IZR. split.
  - unfold rnd, round, scaled_mantissa, cexp, F2R. rewrite (mag_unique_pos _ _ 53) by easy.
    simpl. now rewrite !Rmult_1_r.
  - replace (x - _) with (x + IZR shift - IZR (ZnearestE (x + IZR shift))) by ring.
    apply Znearest_half.
Qed.

(** * Sums without error

    Flocq proves these for formats with a least exponent. On sums, such a format rounds as this one
    does. *)

Section WithLeastExponent.
  Variable least : Z.
  Definition fits : R -> Prop := generic_format radix2 (FLT_exp least 53).
  Notation rounded := (round radix2 (FLT_exp least 53) ZnearestE).

  Lemma sum_rounds_alike a b : fits a -> fits b -> rnd (a + b) = rounded (a + b).
  Proof.
    intros. destruct (Rle_or_lt (Rabs (a + b)) (bpow radix2 (53 + least))) as [small | large].
    - apply FLT_format_plus_small in small; try easy.
      rewrite round_generic by auto with typeclass_instances.
      eapply rnd_exact, generic_format_FLX_FLT, small.
    - symmetry. apply round_FLT_FLX. eapply Rle_trans, Rlt_le, large. apply bpow_le. lia.
  Qed.

  Lemma difference_rounds_alike a b : fits a -> fits b -> rnd (a - b) = rounded (a - b).
  Proof. intros. apply sum_rounds_alike; [| apply generic_format_opp]; easy. Qed.

  Lemma rounded_fits x : fits (rounded x).
  Proof. apply generic_format_round; auto with typeclass_instances. Qed.
End WithLeastExponent.

Lemma some_exponent_is_least a b :
  is_float a -> is_float b -> exists least, (least <= 0)%Z /\ fits least a /\ fits least b.
Proof.
  intros [f -> ?]%FLX_format_generic [g -> ?]%FLX_format_generic; try easy.
  exists (Z.min 0 (Z.min (Fexp f) (Fexp g))).
  split; [lia | split; apply generic_format_FLT; [exists f | exists g]; try easy; lia].
Qed.

Lemma ties_are_symmetric n : negb (Z.even n) = negb (negb (Z.even (- (n + 1)))).
Proof. rewrite Z.even_opp, Z.even_add. now destruct (Z.even n). Qed.

Ltac round_alike least :=
  repeat match goal with
  | |- context [rnd (?a + ?b)] => rewrite (sum_rounds_alike least a b) by auto using rounded_fits
  | |- context [rnd (?a - ?b)] =>
      rewrite (difference_rounds_alike least a b) by auto using rounded_fits
  end.

Lemma knuths_sum a b : is_float a -> is_float b ->
  let high := rnd (a + b) in
  let kept := rnd (high - a) in
  high + rnd (rnd (a - rnd (high - kept)) + rnd (b - kept)) = a + b.
Proof.
  intros A B. destruct (some_exponent_is_least a b A B) as (least & ? & ? & ?).
  cbv zeta. round_alike least. apply TwoSum_correct; try easy. apply ties_are_symmetric.
Qed.

Lemma dekkers_sum a b : is_float a -> is_float b -> Rabs b <= Rabs a ->
  rnd (a + b) + rnd (b - rnd (rnd (a + b) - a)) = a + b.
Proof.
  intros A B ?. destruct (some_exponent_is_least a b A B) as (least & ? & ? & ?).
  unfold Rminus at 1. rewrite <- rnd_opp, Ropp_minus_distr. round_alike least.
  apply Fast2Sum_correct; try easy. apply ties_are_symmetric.
Qed.

#[global] Opaque rnd is_float.
