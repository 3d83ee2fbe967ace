(** ln x and ln (1 + x). *)

From Coq Require Import Psatz ZArith.
From Ulpine Require Import Estimates.

Notation TAYLOR := logarithm_ln_of_parts_coefficients.

(** * The kernel *)

Theorem ln_approximation : forall x, Rabs x <= 0.3432 ->
  exists a b, ln ((2 + x) / (2 - x)) = x + x ^ 3 * (polynomial TAYLOR (x * x) + a) + x * b /\
    Rabs a <= 0.095 * u /\ Rabs b <= / 2 ^ 88.
Proof.
  approximate (terms 17 (fun n => (2 * n + 3) * 4 ^ (n + 1))%Z) (fun x => ln ((2 + x) / (2 - x)))
    (fun x => x * x) (fun x Q => x + x ^ 3 * Q) x.
  - replace ((2 + 0) / (2 - 0)) with 1 by field. rewrite ln_1. ring.
  - match goal with |- Rabs ?s <= _ => replace s with ((x / 2) ^ 36 / (1 - x * x / 4))
      by (field; plainly) end.
    interval.
Qed.

Theorem ln_evaluation x shifted : -0.0001 <= x <= 0.1178 -> Rabs (shifted - x) <= 1.13 * u ->
  exists e, horner shifted TAYLOR = polynomial TAYLOR x + e /\ Rabs e <= 0.08 * u.
Proof. intros. evaluate (-1)%Z 483%Z. Qed.

Lemma argument f : is_wide u f -> -0.2929 <= total f <= 0.41422 ->
  exists t l e, Wide_div f (Wide_add (Wide_scaled f (1 / 2)) 1) = wide t (t * l) /\
    1 + total f = (2 + t * (1 + (l + e))) / (2 - t * (1 + (l + e))) /\
    is_float t /\ Rabs t <= 0.34319 /\ Rabs l <= 4.28 * u /\ Rabs e <= / 2 ^ 95.
Proof.
  intros (h & k & -> & ? & ? & ?)%wide_parts; [| lra]. unfold total. fields.
  replace (h + h * k) with (h * (1 + k)) by ring. remember (h * (1 + k)) as f eqn:is_f. intros ?.
  assert (-0.293 <= h <= 0.4143)
    by (replace h with (f / (1 + k)) by (rewrite is_f; field; interval); interval).
  rewrite scaling_is_exact by floats. replace (h * k * (1 / 2)) with (h * (1 / 2) * k) by ring.
  assert (exists q, h * (1 / 2) = (h * (1 / 2) + 1) * q /\ -0.18 <= q <= 0.18) as (q & ? & ?).
  { exists (1 - 2 / (h + 2)). split; [field |]; interval. }
  destruct (addition (h * (1 / 2)) k 1 q) as (d & m & e & -> & sum & _ & _ & ? & ?);
    [floats | floats | plainly .. |].
  replace (h * (1 / 2) * (1 + k)) with (f / 2) in sum by lra.
  destruct (division h k 0 d (q * k + m) e) as (t & n & e' & -> & quotient & ? & _ & ? & ?);
    [intros ->; lra | plainly .. |].
  rewrite Rplus_0_r, <- is_f, <- sum, (Rplus_assoc 1) in quotient.
  exists t, (k - (q * k + m) + n), e'.
  rewrite <- quotient. repeat split; try easy; [field; lra | | interval].
  replace t with ((2 - 4 / (f + 2)) / (1 + (k - (q * k + m) + n + e'))); [interval |].
  replace (2 - 4 / (f + 2)) with (f / (f / 2 + 1)) by (field; lra). rewrite quotient. field.
  interval.
Qed.

Theorem ln_kernel k f : (Z.abs k < 2 ^ 53)%Z -> is_wide u f -> -0.2929 <= total f <= 0.41422 ->
  estimates u (/ 2 ^ 84) (logarithm_ln_of_parts (IZR k) f) (IZR k * ln 2 + ln (1 + total f)).
Proof.
  intros ?%integer_is_float parts range. unfold logarithm_ln_of_parts.
  destruct (argument f parts range) as (t & l & e & -> & -> & ? & ? & ? & ?). clear parts range.
  assert (cases : IZR k = 0 \/ 1 <= Rabs (IZR k)).
  { destruct (Z.eq_dec k 0) as [-> | ?%integer_is_not_small]; [auto | right; split_Rabs; lra]. }
  rewrite product_is_exact by floats. cbn [exactly hi lo]. rewrite ordered_sum_is_exact; try floats.
  2: { destruct cases as [-> | large]; [left; apply rnd_to; [ring | floats] | right].
       roundings. rewrite Rmult_assoc, Rabs_mult. revert large. generalize (Rabs (IZR k)). intros.
       as_written. }
  cbn [exactly hi lo]. start_kernel.
  destruct (as_a_sum (/ 2 ^ 107) (ln 2) (LN_2 + LN_2_LOW)) as (cut & -> & ?);
    [interval with (i_prec 130) |].
  destruct (ln_approximation (t * (1 + (l + e)))) as (a & b & -> & ? & ?); [interval |].
  replace ((t * (1 + (l + e))) ^ 3) with (t * (t * t) * (1 + (l + e)) ^ 3) by ring.
  replace (t * (1 + (l + e)) * (t * (1 + (l + e)))) with (t * t * (1 + (l + e)) ^ 2) by ring.
  name (t * t) as w in 0 0.11778 by interval.
  rounding_of_the_tail as d3. rounding (t * rnd w) as d2. rounding w as d1.
  destruct (ln_evaluation (w * (1 + (l + e)) ^ 2) (w * (1 + d1))) as (p & -> & ?);
    [interval | bounded |].
  name (polynomial TAYLOR (w * (1 + (l + e)) ^ 2)) as Q in 0.08 0.0849 by (spell_out; interval).
  roundings. exists (t * w * (Q * (d1 + d2 + d3 - 3 * l) + p - a)).
  split; [cancel t; cancel w; as_written |]. revert cases. generalize (IZR k).
  intros doublings [-> | ?].
  - repeat split; cancel t; [bounded | as_written ..].
  - destruct (as_a_multiple 0.35 t doublings) as (s & -> & ?); [lra .. |].
    repeat split; cancel doublings; [bounded | bounded | as_written].
Qed.

(** * The functions *)

Lemma split_parts least x : 0.707106 <= least <= 0.707107 -> is_float x ->
  bpow radix2 (-1100) <= x <= bpow radix2 1100 ->
  exists k m, split_at least x = (IZR k, m) /\ x = m * bpow radix2 k /\ is_float m /\
    0.707106 <= m < 1.414214 /\ (-1101 <= k <= 1101)%Z.
Proof.
  intros ? ? range. unfold split_at. pose proof (bpow_gt_0 radix2 (-1100)).
  assert (positive : 0 < x / least) by (apply Rdiv_lt_0_compat; lra).
  destruct (mag radix2 (x / least)) as [e bounds]. cbn [mag_val]. specialize (bounds ltac:(lra)).
  rewrite Rabs_pos_eq in bounds by lra. replace e with (e - 1 + 1)%Z in bounds at 2 by ring.
  revert bounds. generalize (e - 1)%Z. intros k bounds. rewrite bpow_plus in bounds.
  change (bpow radix2 1) with 2 in bounds.
  pose proof (bpow_gt_0 radix2 k). exists k, (x * bpow radix2 (- k)). split; [easy |].
  assert (is_x : x = x * bpow radix2 (- k) * bpow radix2 k) by (rewrite bpow_opp; field; lra).
  do 2 (split; [floats |]). assert (x = x / least * least) by (field; lra).
  assert (0.707106 * bpow radix2 k <= x < 1.414214 * bpow radix2 k) by nra. split; [nra |].
  split; apply (le_bpow radix2); [change (-1101)%Z with (-1100 + -1)%Z
    | change 1101%Z with (1100 + 1)%Z];
    rewrite bpow_plus; [change (bpow radix2 (-1)) with (/ 2) | change (bpow radix2 1) with 2]; lra.
Qed.

Lemma fraction_is_exact m : is_float m -> 0.707106 <= m < 1.414214 -> is_float (m - 1).
Proof. intros. apply close_difference_is_float; floats || lra. Qed.

Lemma ln_of_parts m k : 0 < m -> ln (m * bpow radix2 k) = IZR k * ln 2 + ln m.
Proof. intros. rewrite ln_mult, bpow_exp, ln_exp by auto using bpow_gt_0. apply Rplus_comm. Qed.

Theorem ln_encloses x : is_float x -> bpow radix2 (-1074) <= x <= bpow radix2 1024 -> x <> 1 ->
  encloses (logarithm_ln x) (ln x).
Proof.
  intros ? ? ?. unfold logarithm_ln, logarithm_special_or. pose proof (bpow_gt_0 radix2 (-1074)).
  rewrite (Req_bool_false x 1), (Rlt_bool_true 0 x) by lra.
  set (shift := if Rlt_bool _ _ then _ else _). cbv zeta.
  assert (exists s, shift = IZR s /\ (0 <= s <= 52)%Z) as (s & -> & ?)
    by (unfold shift; destruct Rlt_bool; now eexists).
  rewrite power_of_integer, (rnd_exact (x * _)) by (floats || lia).
  match goal with |- context [split_at ?least ?y] => destruct (split_parts least y)
    as (k & m & -> & parts & ? & ? & ?) end;
    [lra | floats | |].
  { split; [apply Rle_trans with (bpow radix2 (-1074) * bpow radix2 s)
      | apply Rle_trans with (bpow radix2 1024 * bpow radix2 s)];
      try (apply Rmult_le_compat_r; [floats | lra]); rewrite <- bpow_plus; apply bpow_le; lia. }
  rewrite <- minus_IZR, (rnd_exact (IZR _)), (rnd_exact (m - 1))
    by (floats || now apply fraction_is_exact).
  assert (known := ln_kernel (k - s) (Wide_from (m - 1))). unfold total in known.
  cbn [Wide_from hi lo] in known.
  apply (f_equal ln) in parts. rewrite !ln_of_parts in parts by lra.
  replace (1 + (m - 1 + 0)) with m in known by ring.
  replace (_ + ln m) with (ln x) in known by (rewrite minus_IZR; lra).
  apply estimates_are_ready, rounded_encloses in known; try lra; try lia.
  - now destruct Estimate_rounded.
  - now apply plain_is_wide, fraction_is_exact.
Qed.

Lemma floats_keep_from_one m : is_float m -> / 2 <= m -> m = 1 \/ m <= 1 - u \/ 1 + 2 * u <= m.
Proof.
  intros float ?. destruct (Rlt_or_le m 1).
  - destruct (large_float_is_multiple m (-53) float) as [n ->]; [simpl; split_Rabs; lra |].
    destruct (Z_lt_le_dec n 9007199254740992) as [?%Z.lt_le_pred%IZR_le | ?%IZR_le]; simpl in *;
      lra.
  - destruct (large_float_is_multiple m (-52) float) as [n ->]; [simpl; split_Rabs; lra |].
    destruct (Z_lt_le_dec 4503599627370496 n) as [?%Zlt_le_succ%IZR_le | ?%IZR_le]; simpl in *; lra.
Qed.

(** The low part of 1 + x, as a share of 2^k. It is [m * l], and [used] is what the code takes for
    it. *)
Lemma low_part low m k l : (-200 <= k)%Z -> 0.707106 <= m < 1.414214 ->
  is_float low -> Rabs low <= 1 -> low = m * bpow radix2 k * l -> Rabs l <= u ->
  let used := rnd (low * power_of_two (- clamp (IZR k) (-200) 200)) in
  used = m * l \/ (200 < k)%Z /\ Rabs used <= / 2 ^ 200 /\ Rabs (m * l) <= / 2 ^ 200.
Proof.
  intros least ? ? ? is_low ?. apply IZR_le in least as ?. pose proof (bpow_gt_0 radix2 k).
  assert (share : m * l = low * bpow radix2 (- k)) by (rewrite is_low, bpow_opp; field; lra).
  destruct (clamp_cases (IZR k) (-200) 200) as [[-> [_ ?%le_IZR]] | [? | [-> ?%lt_IZR]]]; try lra;
    cbv zeta; rewrite <- opp_IZR, power_of_integer, rnd_exact, share by (floats || lia);
      [now left | right].
  split; [easy |]. rewrite <- (Rmult_1_l (/ 2 ^ 200)). replace (/ 2 ^ 200) with (bpow radix2 (-200))
    by (simpl; lra).
  split; apply product_is_bounded; try easy; rewrite Rabs_pos_eq by floats; apply bpow_le; lia.
Qed.

Theorem ln_1p_encloses x : is_float x -> -1 + u <= x <= bpow radix2 1024 -> x <> 0 ->
  encloses (logarithm_ln_1p x) (ln (1 + x)).
Proof.
  intros float ? ?. unfold logarithm_ln_1p, logarithm_special_or.
  rewrite (Req_bool_false x), sum_is_exact by floats.
  assert (nearest : Rabs (lo (exactly (1 + x))) <= 1).
  { simpl. rewrite Rabs_minus_sym. eapply Rle_trans; [apply rnd_is_nearest, float |].
    split_Rabs; lra. }
  destruct (exact_parts (1 + x)) as (h & l & parts & sum & ? & ? & ?); [floats |].
  rewrite parts in *. clear parts.
  cbn [hi lo] in *. cbv zeta. fields.
  assert (range : / 2 ^ 54 <= h <= bpow radix2 1100).
  { replace h with ((1 + x) / (1 + l)) by (rewrite sum; field; interval).
    interval with (i_prec 80). }
  match goal with |- context [split_at ?least ?y] => destruct (split_parts least y)
    as (k & m & -> & is_h & ? & ? & ?) end;
    [lra | easy | split; [interval with (i_prec 80) | lra] |].
  assert (-200 <= k)%Z by (apply (le_bpow radix2); pose proof (bpow_gt_0 radix2 k);
    simpl (bpow _ (-200)); nra).
  assert (cases :=
    low_part (h * l) m k l ltac:(easy) ltac:(easy) ltac:(easy) nearest ltac:(now rewrite is_h)
    ltac:(easy)).
  cbv zeta in cases. set (used := rnd (h * l * _)) in *.
  assert (is_float used) by apply rnd_is_float. clearbody used.
  assert (small : Rabs used <= m * u).
  { destruct cases as [-> | (_ & ? & _)]; [apply product_is_bounded; [split_Rabs |] |]; lra. }
  assert (is_float (m - 1)) by now apply fraction_is_exact.
  rewrite (Rlt_bool_true 0 h), (rnd_exact (m - 1)), ordered_sum_is_exact; try easy; try lra.
  2: { pose proof (floats_keep_from_one m ltac:(easy) ltac:(lra)) as apart.
       unfold Rabs at 2. destruct Rcase_abs; lra. }
  assert (known := ln_kernel k (exactly (m - 1 + used)) ltac:(lia) ltac:(apply exactly_is_wide;
    floats)).
  rewrite total_is_exact in known. replace (1 + (m - 1 + used)) with (m + used) in known by ring.
  specialize (known ltac:(apply Rabs_le_inv in small; lra)).
  apply (estimates_nearby _ _ _ _ (ln (1 + x))) in known; try lra.
  - apply estimates_are_ready, rounded_encloses in known; try lra. destruct Estimate_rounded.
    apply (encloses_with_sign _ _ _ x) in known. rewrite (copysign_of_same_sign (ln _)) in known;
      [easy |].
    pose proof (ln_increasing (1 + x) 1). pose proof (ln_increasing 1 (1 + x)). rewrite ln_1 in *.
    lra.
  - replace (1 + x) with ((m + m * l) * bpow radix2 k) by (rewrite sum, is_h; ring).
    rewrite ln_of_parts by interval.
    destruct cases as [-> | (?%IZR_lt & ? & ?)];
      [rewrite Rminus_diag_eq, Rabs_R0; [floats | easy] |].
    apply Rle_trans with (2 * Rabs (m + used - (m + m * l))).
    + replace (_ - _) with (ln (m + used) - ln (m + m * l)) by ring.
      apply (moves_gently ln Rinv 0.7 1.5); [| interval ..]. intros t ?.
      split; [auto_derive; lra | interval].
    + replace (m + used - _) with (used - m * l) by ring. set (share := m * l) in *.
    set (doublings := IZR k) in *.
      clearbody share doublings. assert (200 <= doublings) by lra. as_written.
Qed.
