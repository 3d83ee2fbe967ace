(** sin x and cos x, for an x that is not [HUGE]. *)

From Coq Require Import Psatz ZArith.
From Ulpine Require Import Estimates.

Notation SINE := trigonometric_sine_near_zero_coefficients.
Notation COSINE := trigonometric_cosine_near_zero_coefficients.

(** * The kernels *)

Theorem sine_approximation : forall x, Rabs x <= 0.7861 ->
  exists a b, sin x = x - x ^ 3 * (polynomial SINE (- (x * x)) + a) + x * b /\
    Rabs a <= 0.09 * u /\ Rabs b <= / 2 ^ 88.
Proof.
  approximate (terms 12 (fun n => factorial (2 * n + 3))) sin (fun x => - (x * x))
    (fun x S => x - x ^ 3 * S) x.
  - rewrite sin_0. ring.
  - interval with (i_taylor x, i_degree 26, i_prec 110).
Qed.

Theorem sine_evaluation x shifted : -0.618 <= x <= 0.0001 -> Rabs (shifted - x) <= 1.86 * u ->
  exists e, horner shifted SINE = polynomial SINE x + e /\ Rabs e <= 0.15 * u.
Proof. intros. evaluate (-2532)%Z 1%Z. Qed.

Theorem sine_kernel w : is_wide u w -> Rabs (hi w) <= 0.786 ->
  estimates u (/ 2 ^ 84) (trigonometric_sine_near_zero w) (sin (total w)).
Proof.
  intros (r & l & -> & ? & ? & ?)%wide_parts; [| lra]. unfold total. fields. intros.
  unfold trigonometric_sine_near_zero. start_kernel.
  destruct (sine_approximation (r + r * l)) as (a & b & -> & ? & ?); [interval |].
  replace ((r + r * l) ^ 3) with (r * (r * r) * (1 + l) ^ 3) by ring.
  replace ((r + r * l) * (r + r * l)) with (r * r * (1 + l) ^ 2) by ring.
  name (r * r) as w in 0 0.6178 by interval.
  rounding_of_the_tail as d3. rounding (r * rnd w) as d2. rounding w as d1.
  destruct (sine_evaluation (- (w * (1 + l) ^ 2)) (- (w * (1 + d1)))) as (e & -> & ?);
    [interval | bounded |].
  name (polynomial SINE (- (w * (1 + l) ^ 2))) as S in 0.161 0.1667 by (spell_out; interval).
  roundings. exists (r * w * (l * (3 * S - 1 / 2) - S * (d1 + d2 + d3) - e + a)).
  repeat split; cancel r; [cancel w; as_written | bounded | as_written ..].
Qed.

Theorem cosine_approximation : forall x, Rabs x <= 0.7861 ->
  exists a b, cos x = 1 - x * x / 2 + x ^ 4 * (polynomial COSINE (- (x * x)) + a) + x * b /\
    Rabs a <= 0.05 * u /\ Rabs b <= / 2 ^ 88.
Proof.
  approximate (terms 11 (fun n => factorial (2 * n + 4))) cos (fun x => - (x * x))
    (fun x C => 1 - x * x / 2 + x ^ 4 * C) x.
  - rewrite cos_0. lra.
  - interval with (i_taylor x, i_degree 25, i_prec 110).
Qed.

Theorem cosine_evaluation x shifted : -0.618 <= x <= 0.0001 -> Rabs (shifted - x) <= 1.86 * u ->
  exists e, horner shifted COSINE = polynomial COSINE x + e /\ Rabs e <= 0.04 * u.
Proof. intros. evaluate (-2532)%Z 1%Z. Qed.

Theorem cosine_kernel w : is_wide u w -> Rabs (hi w) <= 0.786 ->
  estimates u (/ 2 ^ 84) (trigonometric_cosine_near_zero w) (cos (total w)).
Proof.
  intros (r & l & -> & ? & ? & ?)%wide_parts; [| lra]. unfold total. fields. intros.
  unfold trigonometric_cosine_near_zero, Wide_add. rewrite product_is_exact by easy. unfold exactly.
  rewrite scaling_is_exact by floats. fields. rewrite sum_is_exact by floats. unfold exactly.
  fields. start_kernel.
  destruct (cosine_approximation (r + r * l)) as (a & b & -> & ? & ?); [interval |].
  replace ((r + r * l) ^ 4) with (r * r * (r * r) * (1 + l) ^ 4) by ring.
  replace ((r + r * l) * (r + r * l)) with (r * r * (1 + l) ^ 2) by ring.
  replace (- r * (r * l)) with (- (r * r) * l) by ring.
  name (r * r) as w in 0 0.6178 by interval.
  rounding_of_the_tail as d3. rounding (rnd w * rnd w) as d2. rounding w as d1.
  destruct (cosine_evaluation (- (w * (1 + l) ^ 2)) (- (w * (1 + d1)))) as (e & -> & ?);
    [interval | bounded |].
  name (polynomial COSINE (- (w * (1 + l) ^ 2))) as C in 0.04 0.0417 by (spell_out; interval).
  roundings. exists (w * w * (C * (2 * d1 + d2 + d3 - 4 * l) + e - a)).
  repeat split; [cancel_factor w (w * w); as_written | bounded | bounded | as_written].
Qed.

(** * The reduction *)

Lemma two_scales (f : R -> R -> R) x y c d : f x y = x * f 1 0 + y * f 0 1 ->
  Rabs (f 1 0) <= c -> Rabs (f 0 1) <= d -> Rabs (f x y) <= Rabs x * c + Rabs y * d.
Proof.
  intros. eapply sum_is_bounded; [.. | eassumption]; now apply product_is_bounded; [lra |].
Qed.

Ltac linear_in x y :=
  match goal with |- Rabs ?z <= _ =>
    match eval pattern x, y in z with ?f _ _ => apply (two_scales f x y);
      [field | bounded | bounded] end
  end.

(** The angle is x, up to whole turns. Half of its error is to spare. *)
Definition is_reduced (angle : Angle) (x : R) : Prop :=
  let '(Build_Angle turns (Build_Estimate rest error)) := angle in
  exists k, (turns mod 4 = k mod 4)%Z /\ is_wide u rest /\ Rabs (hi rest) <= 0.786 /\ 0 <= error /\
    Rabs (total rest - (x - IZR k * (PI / 2))) <= error / 2 + / 2 ^ 100 * Rabs (hi rest).

Lemma first_step x : is_float x -> Rabs x < HUGE ->
  exists k, estimate_nearest_integer (rnd (x * FRAC_2_PI)) = IZR k /\ Rabs (IZR k) <= 2 ^ 30 /\
    is_float (- IZR k * FRAC_PI_2 + x) /\ Rabs (- IZR k * FRAC_PI_2 + x) <= 0.7855.
Proof.
  intros float ?%Rabs_lt_inv. destruct (as_a_sum (/ 2 ^ 22) (rnd (x * FRAC_2_PI)) (x * FRAC_2_PI))
    as (e & -> & ?%Rabs_le_inv); [assert (- HUGE <= x <= HUGE) by lra; roundings; bounded |].
  destruct (nearest_integer_is_near (x * FRAC_2_PI + e)) as (k & -> & ?%Rabs_le_inv);
    [apply Rabs_le; lra |].
  exists k. repeat split; try (apply Rabs_le; lra).
  apply (reduction_is_float (-53)); try floats; simpl; [| split_Rabs; lra ..].
  intros nonzero%integer_is_not_small. split_Rabs; lra.
Qed.

Theorem reduction x : is_float x -> Rabs x < HUGE -> is_reduced (Angle_of x) x.
Proof.
  intros float small. unfold Angle_of. rewrite Rle_bool_false by easy. cbn [andb].
  destruct (first_step x float small) as (k & -> & many & ? & ?).
  assert (is_float (IZR k)) by (apply integer_is_float, lt_IZR; rewrite abs_IZR; simpl; lra).
  rewrite product_is_exact, (rnd_exact (_ + x)) by floats. cbn [exactly hi lo].
  rewrite (sum_is_exact (_ + x)) by floats. cbn [exactly hi lo]. rewrite sum_is_exact by floats.
  exists k. split; [unfold last_bits; rewrite Zfloor_IZR; Z.div_mod_to_equations; lia |].
  split; [apply exactly_is_wide; floats |]. rewrite total_is_exact. cbn [exactly hi].
  set (error := if Req_bool _ _ then _ else _).
  assert (0 <= error /\ Rabs (IZR k) * / 2 ^ 156 <= error / 2).
  { unfold error. destruct (Req_bool_spec (IZR k) 0) as [-> |]; rewrite ?Rabs_R0; lra. }
  clearbody error. clear float small. set (turns := IZR k) in *. clearbody turns.
  destruct (as_a_sum (/ 2 ^ 162) (PI / 2) (FRAC_PI_2 + FRAC_PI_2_LOW + FRAC_PI_2_LOWER))
    as (cut & -> & ?);
    [interval with (i_prec 200) |].
  rounding (- turns * FRAC_PI_2_LOW) as d. set (first := - turns * FRAC_PI_2 + x) in *.
  remember (first + _) as head eqn:is_head.
  assert (Rabs head <= 0.7856) by (rewrite is_head; interval).
  replace x with (head + turns * FRAC_PI_2 + turns * FRAC_PI_2_LOW * (1 + d))
    by (unfold first in *; lra).
  clear is_head. do 3 (let d := fresh "d" in next_rounding as d).
  match goal with |- context [Rabs (?sum - ?exact)] =>
    assert (Rabs (sum - exact) <= Rabs head * / 2 ^ 104 + Rabs turns * / 2 ^ 157)
      by linear_in head turns;
    assert (Rabs (head - sum) <= Rabs head * / 2 ^ 104 + Rabs turns * / 2 ^ 100)
      by linear_in head turns;
    assert (Rabs sum <= 0.7857) by bounded; set (rest := sum) in *
  end.
  pose proof (Rabs_triang_inv head rest). pose proof (Rabs_pos turns). pose proof (Rabs_pos head).
  assert (Rabs rest <= 2 * Rabs (rnd rest)) by (pose proof (rnd_error rest) as near; clear - near;
    split_Rabs; lra).
  clearbody rest. repeat split; [roundings; interval | easy | lra].
Qed.

(** * The functions *)

Lemma with_the_reductions_error e y error z :
  estimates u (/ 2 ^ 84) e y -> 0 <= error -> Rabs (y - z) <= error / 2 + / 2 ^ 99 * Rabs y ->
  forall sign, Rabs sign = 1 ->
  is_ready (Estimate_scaled (estimate (Estimate_value e) (rnd (Estimate_error e + error))) sign)
    (z * sign).
Proof.
  intros known ? ? sign size. pose proof (size_of_estimate _ _ _ _ known).
  destruct e as [[high low] own], known as ((? & ? & ?) & ? & ?). unfold total in *.
  cbn [hi lo Estimate_value Estimate_error] in *. unfold Estimate_scaled. fields.
  pose proof (signed_power_is_scale 0 sign size). rewrite scaling_is_exact by easy.
  unfold is_ready, is_wide, total. fields. rewrite <- Rmult_plus_distr_r, <- Rmult_minus_distr_r.
  rewrite !Rabs_mult, size, !Rmult_1_r, (rnd_exact (rnd _)) by floats.
  pose proof (rnd_at_least (own + error)). pose proof (R_dist_tri (high + low) z y).
  pose proof (Rabs_pos high).
  unfold R_dist in *. repeat split; floats || lra.
Qed.

Lemma sine_by_quadrant x k : sin (x + IZR k * (PI / 2)) = sin (x + IZR (k mod 4) * (PI / 2)).
Proof.
  rewrite (Z_div_mod_eq_full k 4) at 1. rewrite plus_IZR, mult_IZR.
  replace (x + _) with (x + IZR (k mod 4) * (PI / 2) + 2 * (IZR (k / 4) * PI)) at 1 by field.
  rewrite sin_plus, sin_2a, cos_2a_sin, (sin_eq_0_1 (IZR (k / 4) * PI)) by eauto. ring.
Qed.

Lemma sine_and_cosine_move_gently a b : Rabs (sin a - sin b) <= 1 * Rabs (a - b) /\
  Rabs (cos a - cos b) <= 1 * Rabs (a - b).
Proof.
  split; [apply (moves_gently sin cos (Rmin a b) (Rmax a b))
    | apply (moves_gently cos (fun x => - sin x) (Rmin a b) (Rmax a b))];
    auto using Rmin_l, Rmin_r, Rmax_l, Rmax_r; intros x _; (split; [auto_derive; [easy | ring] |]);
    rewrite ?Rabs_Ropp; apply Rabs_le; auto using SIN_bound, COS_bound.
Qed.

Theorem sine_of_an_angle angle x : is_reduced angle x -> is_ready (Angle_sine angle) (sin x).
Proof.
  destruct angle as [turns [rest error]]. intros (k & quadrant & parts & small & ? & near).
  replace x with (x - IZR k * (PI / 2) + IZR k * (PI / 2)) by ring. rewrite sine_by_quadrant.
  revert near. generalize (x - IZR k * (PI / 2)). intros r near.
  destruct (sine_and_cosine_move_gently (total rest) r).
  assert (Rabs (hi rest) <= 2 * Rabs (sin (total rest)) /\
    Rabs (hi rest) <= 2 * Rabs (cos (total rest))) as [? ?].
  { apply wide_parts in parts as (h & l & -> & _ & _ & ?); [| lra]. unfold total. cbn [hi lo] in *.
    split; [| as_written].
    destruct (as_a_multiple 0.3 (sin (h + h * l) - (h + h * l)) (h + h * l)) as (q & ? & ?);
      [| lra |].
    - apply (grows_gently (fun x => sin x - x) 0.79); [rewrite sin_0; ring | | interval].
      intros t ?. differentiate. interval.
    - replace (sin _) with ((h + h * l) * (1 + q)) by lra. cancel h. as_written. }
  pose proof (with_the_reductions_error _ _ error (sin r)
    (sine_kernel rest parts small) ltac:(easy) ltac:(lra)) as sine.
  pose proof (with_the_reductions_error _ _ error (cos r)
    (cosine_kernel rest parts small) ltac:(easy) ltac:(lra)) as cosine.
  unfold Angle_sine. cbn [Angle_quarter_turns Angle_rest]. fields.
  change 1%Z with (Z.land (Z.ones 2) 1) at 1 2.
  change (Z.land turns 2) with (Z.land turns (Z.land (Z.ones 2) 2)).
  rewrite !Z.land_assoc, Z.land_ones by easy. change (2 ^ 2)%Z with 4%Z. rewrite quadrant.
  assert (k mod 4 = 0 \/ k mod 4 = 1 \/ k mod 4 = 2 \/ k mod 4 = 3)%Z as [-> | [-> | [-> | ->]]]
    by (pose proof (Z.mod_pos_bound k 4); lia);
    cbn [Z.land Z.eqb Pos.land Z.of_N Pos.Ndouble Pos.eqb]; rewrite sin_plus.
  - rewrite Rmult_0_l, sin_0, cos_0, Rmult_0_r, Rplus_0_r. apply sine, Rabs_R1.
  - rewrite Rmult_1_l, sin_PI2, cos_PI2, Rmult_0_r, Rplus_0_l. apply cosine, Rabs_R1.
  - replace (2 * (PI / 2)) with PI by field. rewrite sin_PI, cos_PI, Rmult_0_r, Rplus_0_r.
    apply sine, Rabs_m1.
  - rewrite sin_3PI2, cos_3PI2, Rmult_0_r, Rplus_0_l. apply cosine, Rabs_m1.
Qed.

Theorem sin_encloses x : is_float x -> 0 < Rabs x < HUGE -> encloses (trigonometric_sin x) (sin x).
Proof.
  intros float [? small].
  pose proof (rounded_encloses _ _ (sine_of_an_angle _ _ (reduction x float small))).
  unfold trigonometric_sin. destruct Estimate_rounded.
  now rewrite Req_bool_false by (split_Rabs; lra).
Qed.

Theorem cos_encloses x : is_float x -> 0 < Rabs x < HUGE -> encloses (trigonometric_cos x) (cos x).
Proof.
  intros float [? small]. unfold trigonometric_cos.
  rewrite Req_bool_false, finish_changes_nothing, cos_sin by (split_Rabs; lra).
  apply rounded_encloses, sine_of_an_angle. generalize (reduction x float small).
  destruct Angle_of as [turns [rest error]]. intros (k & ? & ?). exists (k + 1)%Z.
  cbn [Angle_quarter_turns].
  split; [Z.div_mod_to_equations; lia |]. rewrite plus_IZR.
  now replace (PI / 2 + x - _) with (x - IZR k * (PI / 2)) by ring.
Qed.
