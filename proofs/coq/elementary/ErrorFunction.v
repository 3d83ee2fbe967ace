(** erf x and erfc x, from their fitted polynomials. *)

From Coq Require Import Psatz.
From Ulpine Require Import Gauss Estimates Exponentials Fits.

Lemma scaled_estimates ratio negligible e y factor :
  estimates ratio negligible e y -> is_float (Estimate_error e) -> is_scale factor ->
  estimates ratio negligible (Estimate_scaled e factor) (y * factor).
Proof.
  destruct e as [[high low] error]. unfold estimates, is_wide, total, Estimate_scaled. fields.
  intros ((? & ? & ?) & ? & ?) ? ?. rewrite scaling_is_exact by easy. fields.
  rewrite rnd_exact by (rewrite <- (Rabs_pos_eq error), <- Rabs_mult; floats || lra).
  rewrite <- Rmult_plus_distr_r, <- Rmult_minus_distr_r, !Rabs_mult. pose proof (Rabs_pos factor).
  repeat split; floats || nra.
Qed.

Lemma complement_estimates e y :
  estimates (8 * u) (/ 2 ^ 81) e y /\ -1.01 <= y <= 0.43 \/ estimates (2.5 * u) (/ 2 ^ 83) e y /\
    -1 <= y <= 0.72 ->
  estimates (8 * u) (0.8 / 2 ^ 81) (Estimate_complement e) (1 - y).
Proof.
  intros cases.
  assert (exists h l q a b share, e = estimate (wide h (h * l)) (Rabs h * q) /\
    y = h * (1 + l + q * a + b) /\
    is_float h /\ - h = (- h + 1) * share /\ 0 <= q /\ Rabs a <= 1 /\ Rabs l <= 8 * u /\
      Rabs share <= 4 /\
    Rabs (share * l) <= 6.5 * u /\ Rabs (share * q) <= 210 * u /\ Rabs (share * b) <= 0.76 / 2 ^ 81)
    as (h & l & q & a & b & share & -> & -> & ? & is_share & ? & ? & ? & ? & ? & ? & ?).
  { destruct cases as [[known ?] | [known ?]];
      (apply estimate_parts in known as (h & l & q & a & b & -> & is_y & ? & _ & ? & ? & ? & ?);
        [| lra ..]);
      assert (is_h : h = y / (1 + l + q * a + b)) by (rewrite is_y; field; interval);
      exists h, l, q, a, b, (1 - 1 / (1 - h)); repeat split; try easy; try lra;
      (try field); rewrite is_h; interval. }
  clear cases. unfold Estimate_complement, Wide_neg. fields.
  replace (- (h * l)) with (- h * l) by ring.
  destruct (addition (- h) l 1 share) as (d & m & f & -> & sum & ? & ? & ? & ?);
    [floats | floats | easy .. |].
  destruct (same_size (- h + 1) (1 + share * l) d (1 + (share * l + m) + f)) as (z & is_d & ?).
  { rewrite <- sum, Rmult_plus_distr_l, <- Rmult_assoc, <- is_share. ring. }
  1, 2: set (low := share * l) in *; clearbody low; bounded.
  assert (is_h : h = - (d * (1 + z) * share)) by (rewrite <- is_d; lra).
  apply (estimate_from_parts ((1 + z) * Rabs (share * q))
    (f + (1 + z) * (share * q * a + share * b))
           (share * q * a) (Rabs (share * q) * 1)); try easy.
  - rewrite is_h, Rabs_Ropp, !Rabs_mult, (Rabs_pos_eq q), (Rabs_pos_eq (1 + z))
      by (easy || interval). ring.
  - transitivity (- h * (1 + l) + 1 - h * (q * a + b)); [ring | rewrite sum, is_h; ring].
  - apply product_is_bounded; lra.
  - apply Rmult_le_pos; [interval | floats].
  - set (low := share * l) in *. set (error := share * q) in *. set (rest := share * b) in *.
    clearbody low error rest.
    repeat split; bounded.
Qed.

Lemma product_estimates e y x : estimates u 0 e y -> is_float x ->
  estimates (2.5 * u) (/ 2 ^ 83)
    (estimate (Wide_mul (Estimate_value e) (Wide_from x)) (rnd (Estimate_error e * Rabs x)))
      (y * x).
Proof.
  intros (h & l & q & a & b & -> & -> & ? & ? & ? & ? & ? & ?)%estimate_parts ?; try lra. fields.
  replace (Wide_from x) with (wide x (x * 0)) by now rewrite Rmult_0_r.
  destruct (multiplication h l x 0) as (p & m & f & -> & product & ? & ? & ? & ?); [plainly .. |].
  destruct (same_size (h * x) (1 + l) p (1 + (l + 0 + m) + f)) as (z & is_p & ?);
    [lra | bounded .. |].
  next_rounding as d.
  apply (estimate_from_parts (q * ((1 + z) * (1 + d))) (f + (1 + z) * (q * a + b)) (q * a) (q * 1));
    try easy.
  - transitivity (Rabs (h * x) * q * (1 + d)); [rewrite Rabs_mult; ring |].
    rewrite is_p, Rabs_mult, (Rabs_pos_eq (1 + z)) by interval. ring.
  - transitivity (h * (1 + l) * (x * (1 + 0)) + h * x * (q * a + b));
      [ring | rewrite product, is_p; ring].
  - apply product_is_bounded; [rewrite Rabs_pos_eq |]; lra.
  - apply Rmult_le_pos; [lra | interval].
  - repeat split; bounded.
Qed.

(** The end of [Tail_beyond]. *)
Lemma tail_product_estimates a b y z v : estimates u (/ 2 ^ 83) a y -> estimates u 0 b z -> 0 < y ->
  0 < z -> 0 < v ->
  is_float (v - rnd v) ->
  estimates (8 * u) (/ 2 ^ 82)
    (estimate (Wide_div (Wide_mul (Estimate_value a) (Estimate_value b)) (exactly v))
       (rnd (rnd (Estimate_error a * high_of b + rnd (Estimate_error b * high_of a)) * rnd
         (1 / hi (exactly v)))))
    (y * z / v).
Proof.
  intros (g & k & p & a1 & b1 & -> & -> & ? & _ & ? & ? & ? & ?)%estimate_parts; try lra.
  intros (h & l & q & a2 & b2 & -> & -> & ? & _ & ? & ? & ? & ?)%estimate_parts; try lra.
  intros first second third (d & j & -> & -> & _ & _ & ?)%exact_parts. fields.
  assert (factor : forall x r, 0 < r -> 0 < x * r -> 0 < x) by (clear; intros; nra).
  apply factor in first, second, third; try interval.
  rewrite (Rabs_pos_eq g), (Rabs_pos_eq h) by lra.
  destruct (multiplication g k h l) as (w & m & e & -> & product & _ & _ & ? & ?); [plainly .. |].
  destruct (division w (k + l + m) e d j 0) as (t & n & f & -> & quotient & ? & ? & ? & ?);
    [plainly .. |].
  rewrite <- product, Rplus_0_r in quotient. set (ratio := k + l + m - j + n) in *.
  assert (Rabs ratio <= 6.1 * u) by (unfold ratio; interval). clearbody ratio.
  destruct (same_size (g * h / d) ((1 + k) * (1 + l)) t ((1 + ratio + f) * (1 + j)))
    as (s & is_t & ?); [| bounded .. |].
  { rewrite <- (Rmult_assoc t), <- quotient. field. plainly. }
  assert (0 < t) by (apply (factor t (1 + s)); [interval | rewrite <- is_t; apply Rdiv_lt_0_compat;
    [apply Rmult_lt_0_compat |]; easy]).
  rounding (h * q * g) as d1. rounding (1 / d) as d3. next_rounding as d2. next_rounding as d4.
  pose (miss := (p * a1 + b1) * (1 + l + q * a2 + b2) + (q * a2 + b2) * (1 + k)).
  destruct (as_a_sum (40 * u) ((1 + s) / (1 + j)) 1) as (r & is_r & ?);
    [interval with (i_prec 80) |].
  apply (estimate_from_parts ((p + q * (1 + d1)) * ((1 + s) * (1 + d2) * (1 + d3) * (1 + d4)))
    (f + (1 + r) * miss)
           (p * a1 + q * a2) (p * 1 + q * 1)); try easy.
  - rewrite Rabs_pos_eq by lra.
    replace t with (g * h / d / (1 + s)) by (rewrite is_t; field; interval). field. plainly.
  - transitivity (t * (1 + ratio + f) + t * (1 + s) / (1 + j) * miss);
      [| rewrite <- is_r; field; interval].
    rewrite <- quotient, <- is_t. unfold miss. field. plainly.
  - eapply sum_is_bounded; [.. | reflexivity]; (apply product_is_bounded; [rewrite Rabs_pos_eq |];
      lra).
  - apply Rmult_le_pos; [apply Rplus_le_le_0_compat, Rmult_le_pos |]; plainly.
  - unfold miss. repeat split; [interval | interval | bounded ..].
Qed.

Theorem tail_estimates x : is_float x -> TAIL_START <= Rabs x <= TAIL_END ->
  exists k, Tail_exponent (Tail_beyond x) = IZR k /\ (-2000 <= k <= -1)%Z /\
    0 <= erfc (Rabs x) * bpow radix2 (- k) <= 0.86 /\
    estimates (8 * u) (/ 2 ^ 82) (Tail_mantissa (Tail_beyond x))
      (erfc (Rabs x) * bpow radix2 (- k)).
Proof.
  intros float%size_is_float. unfold Tail_beyond. intros range. rewrite clamp_inside by lra.
  revert float range. generalize (Rabs x). clear. intros x ? ?. cbv zeta.
  cbn [Tail_exponent Tail_mantissa].
  assert (is_float (2 * x)) by (rewrite Rmult_comm; now apply (power_is_scale 1)).
  rewrite product_is_exact, (rnd_exact (2 * x)), ordered_sum_is_exact
    by (floats || (right; as_written)).
  destruct (exact_parts (x * x)) as (h & l & -> & square & ? & ? & ?); [floats |].
  assert (0.56 <= h <= 757)
    by (replace h with (x * x / (1 + l)) by (rewrite square; field; interval); interval).
  destruct (mantissa_estimates (Wide_neg (wide h (h * l))))
    as (k & -> & reduced%Rabs_le_inv & gaussian);
    unfold is_wide, total in *; cbn [Wide_neg hi lo] in *; [repeat split; try floats;
      rewrite !Rabs_Ropp, Rmult_comm; apply product_is_bounded; lra | interval |].
  destruct (erfc_kernel x) as (y & -> & ? & fitted); [lra |].
  replace (exp _) with (bell x) in gaussian by (unfold bell; f_equal; lra).
  assert (size : 0.7 <= bell x * bpow radix2 (- k) <= 1.42).
  { unfold bell. rewrite bpow_exp, <- exp_plus, opp_IZR, square. change (IZR radix2) with 2.
    replace (_ + _ * ln 2) with (- IZR k * LN_2 + - h - h * l + IZR k * (LN_2 - ln 2)) by ring.
    assert (-2000 <= IZR k <= 0) by lra. revert reduced. generalize (- IZR k * LN_2 + - h). intros.
    interval. }
  exists k. split; [easy |].
  split; [split; [apply le_IZR | apply Z.lt_le_pred with (m := 0%Z), lt_IZR]; lra |].
  replace (bell x * y / _ * _) with (bell x * bpow radix2 (- k) * y / (2 * x + 1)) by (field; lra).
  split.
  - revert size. generalize (bell x * bpow radix2 (- k)). intros. interval.
  - apply tail_product_estimates; easy || lra || floats.
Qed.

Lemma far_estimates x : is_float x -> TAIL_START <= Rabs x <= TAIL_END ->
  estimates (8 * u) (/ 2 ^ 81) (error_function_erf_given_tail x (Tail_beyond x)) (erf x) /\
    erf (Rabs x) <= 1.
Proof.
  intros float range. unfold error_function_erf_given_tail.
  rewrite (Rlt_bool_false (Rabs x)) by lra.
  destruct (tail_estimates x float range) as (k & -> & ? & size & known).
  replace (clamp _ _ _) with (IZR (Z.max k (-200))).
  2: { pose proof (clamp_cases (IZR k) (-200) 0). pose proof (IZR_le k 0 ltac:(lia)).
       destruct (Z.max_spec k (-200)) as [[?%IZR_lt ->] | [?%IZR_le ->]]; lra. }
  rewrite power_of_integer by lia. set (mantissa := erfc _ * _) in *.
  assert (is_erf : erf (Rabs x) = 1 - mantissa * bpow radix2 k)
    by (unfold mantissa, erfc; rewrite power_cancels; ring).
  clearbody mantissa. pose proof (bpow_gt_0 radix2 k). split; [| nra].
  replace (erf x) with (erf (Rabs x) * copysign 1 x).
  2: { unfold copysign. rewrite Rabs_R1. destruct (Rlt_bool_spec x 0);
         [rewrite Rabs_left, erf_is_odd | rewrite Rabs_pos_eq]; lra. }
  apply scaled_estimates; [| apply rnd_is_float | unfold copysign; rewrite Rabs_R1;
    destruct Rlt_bool; floats].
  apply (scaled_estimates _ _ _ _ (bpow radix2 (Z.max k (-200)))) in known;
    [| apply rnd_is_float | floats].
  assert (0 < bpow radix2 (Z.max k (-200)) <= / 2)
    by (split; [apply bpow_gt_0 | apply (bpow_le radix2 _ (-1)); lia]).
  eapply estimates_loosely; [eapply estimates_nearby; [apply complement_estimates; left; split | ..]
    | ..].
  - eapply estimates_loosely; [exact known | lra].
  - nra.
  - rewrite is_erf. destruct (Z.max_spec k (-200)) as [[? ->] | [_ ->]];
      [| rewrite Rminus_diag_eq, Rabs_R0; [floats | easy]].
    name (bpow radix2 k) as power in 0 (bpow radix2 (-200))
      by (split; [floats | apply bpow_le; lia]).
    apply Rminus_le. interval with (i_prec 120).
  - lra.
  - lra.
  - lra.
Qed.

Lemma near_estimates x tail : is_float x -> Rabs x < TAIL_START ->
  estimates (2.5 * u) (/ 2 ^ 83) (error_function_erf_given_tail x tail) (erf x).
Proof.
  intros. unfold error_function_erf_given_tail. rewrite (Rlt_bool_true (Rabs x)) by easy.
  destruct (erf_kernel x) as (ratio & -> & ?); [lra | now apply product_estimates].
Qed.

Theorem erf_encloses x : is_float x -> 0 < Rabs x <= TAIL_END ->
  encloses (error_function_erf x) (erf x).
Proof.
  intros float ?. unfold error_function_erf. rewrite Req_bool_false by (split_Rabs; lra).
  assert (known : is_ready (error_function_erf_given_tail x (Tail_beyond x)) (erf x)).
  { destruct (Rlt_or_le (Rabs x) TAIL_START);
      [eapply estimates_are_ready; [apply near_estimates | ..] | eapply estimates_are_ready;
        [apply far_estimates | ..]];
      easy || lra. }
  apply rounded_encloses in known. destruct Estimate_rounded.
  apply (encloses_with_sign _ _ _ x) in known. rewrite (copysign_of_same_sign (erf x)) in known;
    [easy |].
  pose proof (erf_is_not_negative x). pose proof (erf_is_not_negative (- x)).
  rewrite erf_is_odd in *. lra.
Qed.

Theorem erfc_encloses x : is_float x -> 0 < Rabs x <= TAIL_END ->
  encloses (error_function_erfc x) (erfc x).
Proof.
  intros float range. unfold error_function_erfc. cbv zeta.
  rewrite Req_bool_false, finish_changes_nothing by (split_Rabs; lra).
  destruct (Rle_bool_spec TAIL_START x).
  - destruct (tail_estimates x float) as (k & -> & ? & _ & known); [split_Rabs; lra |].
    rewrite Rabs_pos_eq in known by lra.
    rewrite <- (power_cancels (erfc x) k). apply scaled_rounding_encloses; [| lia].
    apply (estimates_are_ready _ _ _ _ known); lra.
  - eapply rounded_encloses, estimates_are_ready; [apply complement_estimates | lra ..].
    destruct (Rlt_or_le (Rabs x) TAIL_START); [right | left].
    + split; [now apply near_estimates |].
    pose proof (Rabs_le_inv _ _ (erf_near_zero_is_small x ltac:(lra))). lra.
    + destruct (far_estimates x float) as [? bound]; [lra |]. split; [easy |].
    assert (x < 0) by (split_Rabs; lra).
      pose proof (erf_is_not_negative (- x)). rewrite Rabs_left, erf_is_odd in * by easy. lra.
Qed.
