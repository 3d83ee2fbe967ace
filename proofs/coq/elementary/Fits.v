(** The polynomials that were fitted to erf and erfc keep within the errors in [constants.rs]. *)

From Coq Require Import List Psatz.
From Coquelicot Require Import RInt.
From Ulpine Require Import Gauss Estimates.
From Ulpine Require Definitions.
Import ListNotations.

Notation erf := Definitions.erf.
Definition erfc (x : R) : R := 1 - erf x.

#[local] Instance area_is_smooth : UnaryDiff area :=
  {| UnaryDiff_f' := bell; UnaryDiff_H := slope_of_area |}.

Lemma erf_by_area x : erf x = 2 / sqrt PI * area x.
Proof. reflexivity. Qed.

Lemma area_at_zero : area 0 = 0.
Proof. apply (RInt_point 0 bell). Qed.

Lemma erf_is_odd x : erf (- x) = - erf x.
Proof.
  assert (same : Rabs (area (- x) + area x) <= 0 * Rabs x).
  { apply (grows_gently (fun x => area (- x) + area x) (Rabs x));
      [rewrite Ropp_0, area_at_zero; ring | | lra].
    intros t _. exists 0. rewrite Rabs_R0. split; [auto_derive; [easy |] | lra].
    unfold bell. rewrite Rmult_opp_opp. ring. }
  rewrite !erf_by_area. replace (area (- x)) with (- area x) by (split_Rabs; lra). ring.
Qed.

Lemma erf_is_not_negative x : 0 <= x -> 0 <= erf x.
Proof.
  intros. apply Rmult_le_pos; [interval |]. apply RInt_ge_0; [easy | apply bell_is_integrable |].
  intros. apply Rlt_le, exp_pos.
Qed.

(** * Fitted polynomials *)

(** The low part of the constant term, and then the other coefficients. *)
Ltac rest_of fit :=
  match eval hnf in fit with Build_Fit (wide _ (IZR ?m / IZR ?n)) ?coefficients _ =>
    let e := eval vm_compute in (- Z.log2 n)%Z in exact (Float radix2 m e :: coefficients)
  end.

Definition NEAR_ZERO : table := ltac:(rest_of ERF_NEAR_ZERO).
Definition TAIL : table := ltac:(rest_of ERFC_TAIL).

Lemma fit_estimates fit low x y :
  let high := hi (Fit_constant fit) in
  let rest := horner x (low :: Fit_coefficients fit) in
  F2R low = lo (Fit_constant fit) -> Fit_coefficients fit <> [] -> is_float high ->
    0 <= Fit_error fit <= u ->
  1 <= high -> Rabs rest <= / 2 -> Rabs (high + rest - y) <= Fit_error fit ->
  estimates u 0 (Fit_at fit x) y.
Proof.
  intros high rest. unfold Fit_at. intros <- ? ? ? ? ? ?. fold high.
  replace (rnd _) with rest by (unfold rest; now destruct (Fit_coefficients fit)).
  apply new_estimate; rewrite ?(Rabs_pos_eq high); try lra; [easy |].
  unfold rest. destruct (Fit_coefficients fit); [easy | apply rnd_is_float].
Qed.

Ltac use_fit fit rest :=
  match eval hnf in rest with ?low :: _ =>
    apply (fit_estimates fit low); change (low :: Fit_coefficients fit) with rest;
    cbn [fit Fit_constant Fit_error Fit_coefficients hi lo];
    [unfold F2R; simpl; lra | discriminate | floats | lra | lra | |]
  end.

(** * Near 0 *)

Definition DIVISORS := Eval vm_compute in terms 18 (fun n => factorial n * (2 * n + 1))%Z.

Lemma erf_by_series x : Rabs x <= TAIL_START ->
  exists b, erf x = (2 / sqrt PI * series DIVISORS (- (x * x)) + b) * x /\ Rabs b <= / 2 ^ 64.
Proof.
  intros. set (miss x := area x - x * series DIVISORS (- (x * x))).
  destruct (as_a_multiple (/ 2 ^ 65) (miss x) x) as (b & rest & ?); [| lra |].
  - apply (grows_gently miss TAIL_START); unfold miss; [rewrite area_at_zero; ring | | easy].
    intros t ?. set (w := - (t * t)).
    exists (exp w - series DIVISORS w - 2 * w * weighted 1 (tl DIVISORS) w).
    split; [generalize DIVISORS; intros; auto_derive; [easy | unfold bell, w; ring] |].
    assert (-0.5626 <= w <= 0.0001) by (unfold w; interval). clearbody w. unfold DIVISORS.
    spell_out_series.
    interval with (i_taylor w, i_degree 18, i_prec 90).
  - exists (2 / sqrt PI * b). split; [| interval]. rewrite erf_by_area. unfold miss in rest.
    replace (area x) with (x * series DIVISORS (- (x * x)) + x * b) by lra. ring.
Qed.

Theorem erf_approximation w : 0 <= w <= 0.5625 ->
  Rabs (hi (Fit_constant ERF_NEAR_ZERO) + polynomial NEAR_ZERO w - 2 / sqrt PI * series DIVISORS
    (- w)) <= 0.115 * u.
Proof.
  intros. cbn [ERF_NEAR_ZERO Fit_constant hi]. unfold DIVISORS. spell_out. spell_out_series.
  interval with (i_bisect w, i_taylor w, i_degree 12, i_prec 80).
Qed.

Theorem erf_evaluation w : 0 <= w <= 0.5625 ->
  exists e, horner (rnd w) NEAR_ZERO = polynomial NEAR_ZERO w + e /\ Rabs e <= 0.433 * u.
Proof.
  intros. destruct (Rlt_or_le w (/ 2)).
  - assert (Rabs (rnd w - w) <= u / 4)
      by (eapply Rle_trans; [apply (rnd_error_below w (-1)), Rabs_lt |]; simpl; lra).
    evaluate (-1)%Z 2049%Z.
  - assert (Rabs (rnd w - w) <= u / 2)
      by (eapply Rle_trans; [apply (rnd_error_below w 0), Rabs_lt |]; simpl; lra).
    evaluate 2047%Z 2305%Z.
Qed.

Theorem erf_kernel x : Rabs x <= TAIL_START ->
  exists ratio, erf x = ratio * x /\ estimates u 0 (Fit_at ERF_NEAR_ZERO (rnd (x * x))) ratio.
Proof.
  intros small. destruct (erf_by_series x small) as (b & -> & ?%Rabs_le_inv). eexists.
  split; [reflexivity |].
  name (x * x) as w in 0 0.5625 by (apply Rabs_le_inv in small; nra).
  pose proof (Rabs_le_inv _ _ (erf_approximation w ltac:(easy))) as near.
  cbn [ERF_NEAR_ZERO Fit_constant hi] in near.
  destruct (erf_evaluation w) as (e & computed & ?%Rabs_le_inv); [easy |].
  use_fit ERF_NEAR_ZERO NEAR_ZERO; rewrite computed;
    [clear near; spell_out; interval | apply Rabs_le; lra].
Qed.

Lemma erf_near_zero_is_small x : Rabs x <= TAIL_START -> Rabs (erf x) <= 0.72.
Proof.
  intros small. destruct (erf_by_series x small) as (b & -> & ?). unfold DIVISORS. spell_out_series.
  interval with (i_bisect x).
Qed.

(** * The tail

    Interval does not know erf. But G(x) = e^(x^2) (sqrt PI / 2 - area x) solves G' = 2 x G - 1, and
    a function that nearly solves that equation is close to G. [WITNESS] is such a function: a
    polynomial in t = (x - 4) / (x + 4) that solves it at 30 nodes of Chebyshev's in [-0.69, 0.77].
    *)

Definition WITNESS : table := Eval cbv [map] in map (fun m => Float radix2 m (-80))
  [ 146778836782722854699832; -277561002822770696860130; 234332460942829704404928;
    -175982968730311066707650; 116741253637161072250171; -67612616371441553827104;
    33533264932926633621310; -13760780450286841071125; 4350095847879499627199;
    -856170572375397733546; -23315132299154528567; 84621197184562255819;
    -24166126884455553535; -2038992213995316808; 3154672708219242352; -438201349109346515;
    -304252770719672377; 103722205530890518; 27054490562954582; -17221279506405254;
    -2496425017198801; 2704851505048157; 285543702431618; -431569252480986; -46967755467925;
    70293340852537; 9038424571976; -10888173849742; -1191813278251; 1189003655975 ]%Z.

Definition ratio_of (x : R) : R := (x - 4) / (x + 4).

Lemma range_of_ratio x : 0.75 <= x <= 30 -> -0.6843 <= ratio_of x <= 0.765.
Proof.
  intros. replace (ratio_of x) with (1 - 8 / (x + 4)) by (unfold ratio_of; field; lra). interval.
Qed.

Lemma witness_nearly_solves t : -0.6843 <= t <= 0.765 ->
  Rabs (slope WITNESS t * (1 - t) ^ 3 / 8 - 8 * (1 + t) * polynomial WITNESS t + (1 - t)) <=
    / 2 ^ 73.
Proof. intros. spell_out. interval with (i_bisect t, i_taylor t, i_degree 23, i_prec 90). Qed.

Lemma area_beyond x : 0 <= x -> 0 <= sqrt PI / 2 - area x <= 2 * bell x.
Proof.
  intros. pose proof (area_is_bounded x). pose proof (area_and_remainder x).
  assert (0 <= area x)
    by (apply RInt_ge_0; [easy | apply bell_is_integrable | intros; apply Rlt_le, exp_pos]).
  assert (remainder x <= bell x).
  { apply (Rle_trans _ _ _ (Rle_abs _)). replace (bell x) with ((1 - 0) * bell x) by ring.
    apply abs_RInt_le_const; [lra | apply damped_is_integrable |]. intros t _. unfold damped, bell.
    pose proof (exp_pos (- (x * x * (1 + t * t)))).
    assert (exp (- (x * x * (1 + t * t))) <= exp (- (x * x))) by (apply exp_le; nra).
    rewrite Rabs_pos_eq by (apply Rle_mult_inv_pos; nra). apply Rcomplements.Rle_div_l; nra. }
  assert (1 <= sqrt PI) by interval. pose proof (sqrt_sqrt PI ltac:(interval)). nra.
Qed.

Lemma erfc_by_witness x : 0.75 <= x <= 27.5 ->
  exists b, erfc x = 2 / sqrt PI * bell x * (polynomial WITNESS (ratio_of x) + b) /\
    Rabs b <= / 2 ^ 65.
Proof.
  intros. assert (0 < bell x) by apply exp_pos.
  set (miss x := sqrt PI / 2 - area x - bell x * polynomial WITNESS (ratio_of x)).
  set (residual t :=
    slope WITNESS t * (1 - t) ^ 3 / 8 - 8 * (1 + t) * polynomial WITNESS t + (1 - t)).
  assert (steady : Rabs (miss x - miss 30) <= bell x * (/ 2 ^ 73 * 4.25) * Rabs (x - 30)).
  { apply (moves_gently miss (fun y => bell y * (residual (ratio_of y) * - ((y + 4) / 8))) x 30);
      try lra.
    intros y ?. split.
    - unfold miss, residual, ratio_of, bell. generalize WITNESS. intros. auto_derive; [lra |].
      unfold bell, Rminus, Rdiv. field. lra.
    - apply product_is_bounded;
        [rewrite Rabs_pos_eq; [apply exp_le; nra | apply Rlt_le, exp_pos] |].
      apply product_is_bounded; [apply witness_nearly_solves, range_of_ratio | apply Rabs_le];
        lra. }
  assert (far : Rabs (miss 30) <= bell x * / 2 ^ 70).
  { unfold miss. name (sqrt PI / 2 - area 30) as rest in 0 (2 * exp (- (30 * 30)))
      by (apply area_beyond; lra).
    unfold bell, ratio_of. spell_out. apply Rminus_le. interval with (i_prec 30). }
  destruct (as_a_multiple (/ 2 ^ 65) (miss x) (bell x)) as (b & rest & ?); [| lra |].
  - pose proof (Rabs_triang_inv (miss x) (miss 30)). rewrite (Rabs_left (x - 30)) in steady by lra.
    rewrite (Rabs_pos_eq (bell x)); nra.
  - exists b. split; [| easy]. rewrite Rmult_assoc, Rmult_plus_distr_l, <- rest.
    unfold erfc, miss. rewrite erf_by_area. field. interval.
Qed.

Theorem erfc_approximation t : -0.6843 <= t <= 0.7461 ->
  Rabs (hi (Fit_constant ERFC_TAIL) + polynomial TAIL t - 2 / sqrt PI *
    ((9 + 7 * t) / (1 - t)) * polynomial WITNESS t)
    <= 0.19 * u.
Proof.
  intros. cbn [ERFC_TAIL Fit_constant hi]. spell_out.
  interval with (i_bisect t, i_taylor t, i_degree 15, i_prec 80).
Qed.

Theorem erfc_evaluation x : 0.75 <= x <= 27.5 ->
  exists e, horner (rnd (rnd (x - 4) / rnd (x + 4))) TAIL = polynomial TAIL (ratio_of x) + e /\
    Rabs e <= 0.665 * u.
Proof.
  intros. assert (is_ratio : ratio_of x = 1 - 8 / (x + 4)) by (unfold ratio_of; field; lra).
  destruct (Rlt_or_le x 4).
  - assert (0.75 <= x <= 4) by lra.
    assert (-0.6843 <= ratio_of x <= 0.0001) by (rewrite is_ratio; interval).
    assert (Rabs (rnd (rnd (x - 4) / rnd (x + 4)) - ratio_of x) <= 1.5 * u);
      [| evaluate (-2803)%Z 1%Z].
    destruct (as_a_sum _ _ _ (rnd_error_below (x - 4) 2 ltac:(apply Rabs_lt; simpl; lra)))
      as (e1 & -> & ?).
    destruct (as_a_sum _ _ _ (rnd_error_below (x + 4) 3 ltac:(apply Rabs_lt; simpl; lra)))
      as (e2 & -> & ?).
    destruct (as_a_sum _ _ _ (rnd_error_below ((x - 4 + e1) / (x + 4 + e2)) 0 ltac:(interval)))
      as (e3 & -> & ?).
    simpl Z.sub in *. replace (_ - ratio_of x) with ((e1 - ratio_of x * e2) / (x + 4 + e2) + e3)
      by (unfold ratio_of; field; plainly). interval.
  - assert (4 <= x <= 27.5) by lra.
    assert (-0.0001 <= ratio_of x <= 0.7461) by (rewrite is_ratio; interval).
    assert (Rabs (rnd (rnd (x - 4) / rnd (x + 4)) - ratio_of x) <= 2.25 * u);
      [| evaluate (-1)%Z 3057%Z].
    rounding (x - 4) as d1. rounding (x + 4) as d2. next_rounding as d3.
    replace (_ - ratio_of x) with (ratio_of x * (d1 + d3 + d1 * d3 - d2) / (1 + d2))
      by (unfold ratio_of; field; plainly).
    interval.
Qed.

Theorem erfc_kernel x : 0.75 <= x <= 27.5 ->
  exists y, erfc x = bell x * y / (2 * x + 1) /\ 0.9 <= y <= 1.5 /\
    estimates u 0 (Fit_at ERFC_TAIL (rnd (rnd (x - 4) / rnd (x + 4)))) y.
Proof.
  intros range. destruct (erfc_by_witness x range) as (b & -> & ?).
  destruct (erfc_evaluation x range) as (e & computed & ?%Rabs_le_inv). set (t := ratio_of x) in *.
  assert (inside : -0.6843 <= t <= 0.7461)
    by (replace t with (1 - 8 / (x + 4)) by (unfold t, ratio_of; field; lra); interval).
  pose proof (Rabs_le_inv _ _ (erfc_approximation t inside)) as near.
  cbn [ERFC_TAIL Fit_constant hi] in near.
  replace ((9 + 7 * t) / (1 - t)) with (2 * x + 1) in near by (unfold t, ratio_of; field; lra).
  clearbody t.
  assert (-0.25 <= polynomial TAIL t <= 0.25) by (spell_out; interval).
  assert (- (0.02 * u) <= 2 / sqrt PI * (2 * x + 1) * b <= 0.02 * u) by interval.
  exists (2 / sqrt PI * (2 * x + 1) * polynomial WITNESS t + 2 / sqrt PI * (2 * x + 1) * b).
  split; [field; plainly |]. split; [lra |]. use_fit ERFC_TAIL TAIL; rewrite computed;
    apply Rabs_le; lra.
Qed.
