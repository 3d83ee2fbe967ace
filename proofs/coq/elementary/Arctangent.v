(** atan x. *)

From Coq Require Import Machin.
From Ulpine Require Import Estimates.

Notation TAYLOR := arctangent_atan_coefficients.

Theorem atan_approximation : forall x, Rabs x <= 0.4143 ->
  exists a b, atan x = x - x ^ 3 * (polynomial TAYLOR (- (x * x)) + a) + x * b /\
    Rabs a <= 0.2 * u /\ Rabs b <= / 2 ^ 88.
Proof.
  approximate (terms 34 (fun n => 2 * n + 3)%Z) atan (fun x => - (x * x))
    (fun x A => x - x ^ 3 * A) x.
  - rewrite atan_0. ring.
  - match goal with |- Rabs ?s <= _ => replace s with (- x ^ 70 / (1 + x * x))
      by (unfold Rsqr; field; interval) end.
    interval.
Qed.

Theorem atan_evaluation x shifted : -0.1717 <= x <= 0.0001 -> Rabs (shifted - x) <= 0.52 * u ->
  exists e, horner shifted TAYLOR = polynomial TAYLOR x + e /\ Rabs e <= 0.39 * u.
Proof. intros. evaluate (-704)%Z 1%Z. Qed.

Lemma reduction x : is_float x -> exists a c s share,
  arctangent_reduce x = (a, c, s, share) /\ (a = Rabs x \/ a = FLAT /\ FLAT < Rabs x) /\
  is_float c /\ is_float s /\ is_float (c * a) /\ is_float (s * a) /\
    is_float (share * FRAC_PI_2) /\
  0 < c + s * a /\ Rabs ((c * a + - s) / (c + s * a)) <= 0.41422 /\
    (share = 0 \/ / 2 <= share <= 1) /\
  atan a = share * (PI / 2) + atan ((c * a + - s) / (c + s * a)).
Proof.
  intros. unfold arctangent_reduce. set (a := if Rlt_bool FLAT _ then _ else _). cbv zeta.
  assert (is_float a /\ 0 <= a /\ (a = Rabs x \/ a = FLAT /\ FLAT < Rabs x)) as (? & ? & ?).
  { unfold a. destruct (Rlt_bool_spec FLAT (Rabs x)); repeat split; try floats; auto.
    apply (power_is_float 200). }
  clearbody a. assert (is_float (0 * a) /\ is_float (1 * a)) as [? ?]
    by (rewrite Rmult_0_l, Rmult_1_l; floats).
  match goal with |- context [(a, if Rlt_bool ?far a then _ else _,
    if Rlt_bool ?near a then _ else _, _)] =>
    destruct (Rlt_bool_spec far a), (Rlt_bool_spec near a); try lra
  end.
  - exists a, 0, 1, 1. rewrite Rmult_0_r, (rnd_exact 0), (rnd_to 1) by (floats || lra).
    replace (_ / (0 + _)) with (- / a) by (field; lra).
    repeat split; try floats; try lra; [rewrite Rmult_1_l; floats | interval |].
    rewrite atan_opp, atan_inv; lra.
  - exists a, 1, 1, (1 / 2). rewrite !Rmult_1_r, !(rnd_exact (1 / 2)), (rnd_to (1 / 2))
      by (floats || lra).
    repeat split; try floats; try lra; [rewrite Rmult_comm; floats | |].
    + replace (_ / (1 + _)) with (1 - 2 / (1 + a)) by (field; lra). interval.
    + rewrite (atan_sub_correct a 1), atan_1; [| lra | split; interval | unfold atan_sub; split;
      interval].
      f_equal; [field | f_equal; unfold atan_sub; field; lra].
  - exists a, 1, 0, 0. rewrite Rmult_0_r, Rmult_1_r, !(rnd_exact 0), (rnd_to 0) by (floats || lra).
    replace (_ / (1 + _)) with a by field.
    repeat split; try floats; try lra; [rewrite Rmult_0_l; floats | interval].
Qed.

(** The middle of [atan], from the argument t of the polynomial to the estimate. *)
Lemma atan_kernel share t l e : is_float t -> is_float (share * FRAC_PI_2) ->
  Rabs t <= 0.41423 -> Rabs l <= u -> Rabs e <= / 2 ^ 94 -> share = 0 \/ / 2 <= share <= 1 ->
  forall factor, 1.77 * u <= factor <= 2 * u ->
  let square := rnd (t * t) in
  let cube := rnd (t * square) in
  let head := Wide_ordered_sum (rnd (share * FRAC_PI_2)) t in
  let low_parts := rnd (t * l * rnd (1 - square) + rnd (share * FRAC_PI_2_LOW + lo head)) in
  let tail := rnd (- cube * horner (- square) TAYLOR + low_parts) in
  estimates u (/ 2 ^ 84) (Estimate_new (hi head) tail (rnd (factor * Rabs cube)))
    (share * (PI / 2) + atan (t * (1 + (l + e)))).
Proof.
  intros ? ? ? ? ? cases factor ?. cbv zeta. rewrite (rnd_exact (share * _)), ordered_sum_is_exact;
    try easy.
  2: { destruct cases as [-> |]; [left; ring | right; as_written]. }
  cbn [exactly hi lo]. start_kernel.
  destruct (as_a_sum (/ 2 ^ 108) (PI / 2) (FRAC_PI_2 + FRAC_PI_2_LOW)) as (cut & -> & ?);
    [interval with (i_prec 130) |].
  destruct (atan_approximation (t * (1 + (l + e)))) as (a & b & -> & ? & ?); [interval |].
  replace ((t * (1 + (l + e))) ^ 3) with (t * (t * t) * (1 + (l + e)) ^ 3) by ring.
  replace (t * (1 + (l + e)) * (t * (1 + (l + e)))) with (t * t * (1 + (l + e)) ^ 2) by ring.
  name (t * t) as w in 0 0.1716 by interval.
  rounding_of_the_tail as d3. rounding (t * rnd w) as d2. rounding w as d1.
  destruct (atan_evaluation (- (w * (1 + (l + e)) ^ 2)) (- (w * (1 + d1)))) as (p & -> & ?);
    [interval | bounded |].
  name (polynomial TAYLOR (- (w * (1 + (l + e)) ^ 2))) as A in 0.29 0.3334 by (spell_out; interval).
  roundings. exists (t * w * (l * (3 * A - 1) - A * (d1 + d2 + d3) - p + a)).
  split; [cancel t; cancel w; as_written |].
  destruct cases as [-> |].
  - repeat split; cancel t; [bounded | as_written ..].
  - repeat split; [bounded | bounded | as_written].
Qed.

Theorem atan_encloses x : is_float x -> x <> 0 -> encloses (arctangent_atan x) (atan x).
Proof.
  intros float ?. unfold arctangent_atan. rewrite Req_bool_false by easy.
  destruct (reduction x float)
    as (a & c & s & share & -> & cases & ? & ? & ? & ? & ? & positive & small & ? & is_atan).
  rewrite (rnd_exact (c * a)), (rnd_exact (s * a)), !sum_is_exact by floats.
  destruct (exact_parts (c * a + - s)) as (n & k & -> & numerator & _ & _ & ?); [floats |].
  destruct (exact_parts (c + s * a)) as (d & m & -> & denominator & _ & _ & ?); [floats |].
  rewrite numerator, denominator in *.
  assert (quotient :
    stands_for (n * (1 + k + 0) / (d * (1 + m + 0))) (Wide_div (wide n (n * k)) (wide d (d * m)))
    (k - m) 2.01 (/ 2 ^ 95))
    by (apply division; [intros ->; lra | interval ..]).
  rewrite !Rplus_0_r in quotient.
  apply renormalising in quotient as (t & l & e & parts & is_t & ? & ? & ?); [| interval].
  cbv zeta. rewrite parts. fields. rewrite is_t in *.
  assert (Rabs t <= 0.41423).
  { replace t with (t * (1 + (l + e)) / (1 + (l + e))) by (field; interval). revert small.
    generalize (t * (1 + (l + e))). intros. interval. }
  match goal with |- context [Estimate_rounded ?result] => assert (known :
    estimates u (/ 2 ^ 84) result (atan a)) end.
  { rewrite is_atan. apply atan_kernel; easy || lra. }
  apply (estimates_nearby _ _ _ _ (atan (Rabs x))) in known; try lra.
  - apply estimates_are_ready, rounded_encloses in known; try lra. destruct Estimate_rounded.
    apply (encloses_with_sign _ _ _ x) in known. rewrite (copysign_of_odd atan) in known;
      [easy | apply atan_opp |].
    rewrite <- atan_0. now apply Rlt_le, atan_increasing, Rabs_pos_lt.
  - destruct cases as [-> | [-> ?]]; [rewrite Rminus_diag_eq, Rabs_R0; [floats | easy] |].
    name (atan (Rabs x)) as y in (atan FLAT) (PI / 2)
      by (split; apply Rlt_le; [now apply atan_increasing | apply atan_bound]).
    apply Rminus_le. interval with (i_prec 120).
Qed.
