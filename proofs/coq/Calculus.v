(** The facts of [prover/logic/calculus.py], each as a theorem of the same name. *)

From Coq Require Import Reals Lra Psatz Machin.
From Coquelicot Require Import Coquelicot.
From Flocq Require Import Core.
From Ulpine Require Import Definitions Formulas Gauss Waves.

Notation HALF_PI := (half_pi 0).
Notation BELL_PEAK := (bell_peak 0).

Definition keeps_from_zero (a b least : R) : Prop :=
  least = 0 \/ 0 < least /\ (least <= a /\ least <= b \/ a <= - least /\ b <= - least).

Definition rises (f : R -> R) (a b : R) : Prop :=
  (a <= b -> f a <= f b) /\ (b <= a -> f b <= f a).

(** * Constants *)

(** Eighteen terms of a series of Machin's kind. *)
Lemma digits_of_pi : 3.14159265358979323 < PI < 3.14159265358979325.
Proof.
  pose proof (PI_2_3_7_ineq 8) as series.
  cbn [sum_f_R0 Nat.mul Nat.add] in series. unfold tg_alt, PI_2_3_7_tg, Ratan_seq in series.
  rewrite !INR_IZR_INZ in series. cbn - [pow] in series. lra.
Qed.

Lemma digits_of_root_of_pi : 1.77245385090551602 < sqrt PI < 1.77245385090551604.
Proof.
  pose proof digits_of_pi. pose proof (sqrt_pos PI).
  assert (sqrt PI * sqrt PI = PI) by (apply sqrt_sqrt; lra). nra.
Qed.

Lemma peak_times_root : BELL_PEAK * sqrt PI = 2.
Proof. pose proof digits_of_root_of_pi. unfold bell_peak. field. lra. Qed.

Lemma peak_is_positive : 0 < BELL_PEAK.
Proof. pose proof digits_of_root_of_pi. pose proof peak_times_root. nra. Qed.

(** The first terms of the series of ln ((1 + t) / (1 - t)). *)
Fixpoint ln_series (terms : nat) (t : R) : R :=
  match terms with
  | O => 0
  | S n => ln_series n t + 2 * t * (t * t) ^ n / (2 * INR n + 1)
  end.

Lemma slope_of_ln_series n t :
  0 <= t < 1 -> is_derive (ln_series n) t (2 * (1 - (t * t) ^ n) / (1 - t * t)).
Proof.
  intros range. induction n as [| n earlier]; cbn [ln_series].
  - auto_derive; [easy |]. field. nra.
  - pose proof (pos_INR n). auto_derive; [now eexists; apply earlier |].
    rewrite (is_derive_unique (fun x : R => ln_series n x) _ _ earlier).
    destruct n; cbn [Init.Nat.pred pow]; [cbn [INR] |]; field; nra.
Qed.

Lemma rest_of_ln_series n : 0 <= ln 2 - ln_series n (/ 3) <= (/ 9) ^ n.
Proof.
  destruct (MVT_cor2 (fun t => ln ((1 + t) / (1 - t)) - ln_series n t)
    (fun t => 2 / (1 - t * t) * (t * t) ^ n) 0 (/ 3)) as (t & rest & range); [lra | |].
  - intros t range. assert (slope := slope_of_ln_series n t ltac:(lra)).
    apply is_derive_Reals. auto_derive.
    + repeat split; [lra | apply Rdiv_lt_0_compat; lra | eexists; apply slope].
    + rewrite (is_derive_unique (fun x : R => ln_series n x) _ _ slope). field. nra.
  - assert (start : ln_series n 0 = 0) by (clear; induction n; cbn [ln_series]; lra).
    replace ((1 + / 3) / (1 - / 3)) with 2 in rest by field.
    replace ((1 + 0) / (1 - 0)) with 1 in rest by field. rewrite start, ln_1 in rest.
    assert (0 <= (t * t) ^ n <= (/ 9) ^ n) by (split; [apply pow_le | apply pow_incr]; nra).
    assert (0 <= 2 / (1 - t * t) <= 3) by (split; [apply Rle_div_r | apply Rle_div_l]; nra).
    nra.
Qed.

Lemma digits_of_ln_2 : 0.693147180559945308 < ln 2 < 0.693147180559945311.
Proof.
  pose proof (rest_of_ln_series 19) as series.
  cbn [ln_series] in series. rewrite !INR_IZR_INZ in series. cbn - [pow] in series. lra.
Qed.

Theorem constants_are_near :
  7074237752028439 * bpow radix2 (-52) < HALF_PI < 7074237752028441 * bpow radix2 (-52) /\
  1270441999115995 * bpow radix2 (-50) < BELL_PEAK < 2540883998231991 * bpow radix2 (-51).
Proof.
  pose proof digits_of_pi. pose proof digits_of_root_of_pi. pose proof peak_times_root.
  unfold half_pi. simpl bpow. split; [lra | nra].
Qed.

(** * Derivatives, and what the mean value theorem makes of them *)

Lemma tanh_by_exp x : tanh x = (1 - exp (-2 * x)) / (1 + exp (-2 * x)).
Proof.
  replace (-2 * x) with (- x + - x) by ring. unfold tanh, sinh, cosh. rewrite exp_plus, exp_Ropp.
  pose proof (exp_pos x). field. nra.
Qed.

(** The slope of [tanh] at x, in terms of e = exp (-2 |x|). *)
Definition tanh_slope (e : R) : R := 4 * e / ((1 + e) * (1 + e)).

Lemma slope_of_tanh x : is_derive tanh x (tanh_slope (exp (-2 * Rabs x))).
Proof.
  apply (is_derive_ext _ _ _ _ (fun x => eq_sym (tanh_by_exp x))).
  pose proof (exp_pos (-2 * x)). auto_derive; [lra |]. unfold tanh_slope. split_Rabs.
  - replace (-2 * - x) with (- (-2 * x)) by ring. rewrite exp_Ropp. field. lra.
  - field. lra.
Qed.

Lemma tanh_slope_is_positive e : 0 < e -> 0 < tanh_slope e.
Proof. intros. apply Rdiv_lt_0_compat; nra. Qed.

Lemma tanh_slope_rises d e : 0 < d <= e -> e <= 1 -> tanh_slope d <= tanh_slope e.
Proof.
  intros. apply Rminus_le_0.
  replace (tanh_slope e - tanh_slope d) with (4 * (e - d) * (1 - d * e) / ((1 + d) * (1 + e)) ^ 2)
    by (unfold tanh_slope; field; lra).
  apply Rdiv_le_0_compat; [apply Rmult_le_pos | apply pow_lt]; nra.
Qed.

Lemma slope_of_erf x : is_derive erf x (BELL_PEAK * bell x).
Proof. apply (is_derive_scal area), slope_of_area. Qed.

Lemma erf_slope_is_positive x : 0 < BELL_PEAK * bell x.
Proof. apply Rmult_lt_0_compat; [apply peak_is_positive | apply exp_pos]. Qed.

Lemma rises_if_strictly (f : R -> R) a b : (forall a b, a < b -> f a < f b) -> rises f a b.
Proof. intros strictly. split; intros [?%strictly | ->]; lra. Qed.

Lemma rises_by_slope (f f' : R -> R) a b :
  (forall x, is_derive f x (f' x)) -> (forall x, 0 < f' x) -> rises f a b.
Proof.
  intros slope positive. apply rises_if_strictly. intros x y order.
  destruct (MVT_cor2 f f' x y order) as (c & ? & _); [intros; now apply is_derive_Reals |].
  specialize (positive c). nra.
Qed.

Lemma moves_little (f f' : R -> R) a b least slope :
  (forall x, is_derive f x (f' x)) ->
  keeps_from_zero a b least ->
  (forall x, 0 <= least <= Rabs x -> Rabs (f' x) <= slope) ->
  within (f a - f b) (slope * size (a - b)).
Proof.
  intros derivative away gentle. rewrite within_Rabs, size_Rabs.
  destruct (MVT_abs f f' b a) as (c & -> & between); [intros; now apply is_derive_Reals |].
  apply Rmult_le_compat_r, gentle; [apply Rabs_pos |].
  unfold keeps_from_zero, Rmin, Rmax in *. destruct Rle_dec; split_Rabs; lra.
Qed.

(** * Ranges and monotonicity *)

Lemma range_of_tanh x : within (tanh x) 1.
Proof.
  rewrite tanh_by_exp. pose proof (exp_pos (-2 * x)).
  split; [apply Rle_div_r | apply Rle_div_l]; lra.
Qed.

Lemma range_of_erf x : within (erf x) 1.
Proof.
  change (-1 <= BELL_PEAK * area x <= 1).
  pose proof (area_is_bounded x). pose proof peak_times_root. pose proof peak_is_positive. nra.
Qed.

Lemma range_of_atan x : within (atan x) HALF_PI.
Proof. pose proof (atan_bound x). unfold within, half_pi. lra. Qed.

Theorem functions_keep_their_ranges x :
  0 < exp x /\ within (tanh x) 1 /\ within (erf x) 1 /\ within (atan x) HALF_PI /\
  within (sin x) 1 /\ within (cos x) 1.
Proof.
  exact (conj (exp_pos x) (conj (range_of_tanh x) (conj (range_of_erf x)
    (conj (range_of_atan x) (conj (SIN_bound x) (COS_bound x)))))).
Qed.

Theorem exp_rises a b : rises exp a b.
Proof. apply rises_if_strictly, exp_increasing. Qed.

Theorem ln_rises a b : 0 < a /\ 0 < b -> rises ln a b.
Proof. split; now apply ln_le. Qed.

Theorem tanh_rises a b : rises tanh a b.
Proof.
  apply (rises_by_slope _ _ _ _ slope_of_tanh). intros. apply tanh_slope_is_positive, exp_pos.
Qed.

Theorem erf_rises a b : rises erf a b.
Proof. apply (rises_by_slope _ _ _ _ slope_of_erf erf_slope_is_positive). Qed.

Theorem atan_rises a b : rises atan a b.
Proof. apply rises_if_strictly, atan_increasing. Qed.

(** * How far a function moves when its argument does *)

Lemma fall_of_exp a b : b <= a -> 0 <= exp a - exp b <= exp a * Rmin (a - b) 1.
Proof.
  intros order. pose proof (exp_le _ _ order). pose proof (exp_pos b).
  assert (exp b = exp a * exp (b - a)) by (rewrite <- exp_plus; f_equal; ring).
  pose proof (exp_ineq1_le (b - a)). apply Rmin_case; nra.
Qed.

Theorem exp_moves_little a b greatest distance :
  exp (greater_of a b) <= greatest /\ lesser_of (size (a - b)) 1 <= distance ->
  within (exp a - exp b) (greatest * distance).
Proof.
  rewrite greater_of_Rmax, lesser_of_Rmin, size_Rabs, within_Rabs. intros [? ?].
  apply Rle_trans with (exp (Rmax a b) * Rmin (Rabs (a - b)) 1).
  - destruct (Rle_or_lt b a) as [order | order%Rlt_le]; pose proof (fall_of_exp _ _ order).
    + rewrite Rmax_left, !Rabs_pos_eq; lra.
    + rewrite Rmax_right, !Rabs_left1, !Ropp_minus_distr; lra.
  - apply Rmult_le_compat; auto using Rlt_le, exp_pos. apply Rmin_glb; [apply Rabs_pos | lra].
Qed.

Theorem ln_moves_little a b least ratio :
  0 < least /\ least <= a /\ least <= b /\ within (a - b) (ratio * least) ->
  within (ln a - ln b) (ln (1 + ratio)).
Proof.
  unfold within. intros premise. assert (0 <= ratio) by nra.
  assert (ln a <= ln (b * (1 + ratio)) /\ ln b <= ln (a * (1 + ratio))) as bounds
    by (split; apply ln_le; nra).
  rewrite !ln_mult in bounds; lra.
Qed.

Theorem tanh_moves_little a b least e slope :
  keeps_from_zero a b least /\ lesser_of (exp (-2 * least)) 1 <= e /\ e <= 1 /\
  4 * e <= slope * ((1 + e) * (1 + e)) ->
  within (tanh a - tanh b) (slope * size (a - b)).
Proof.
  rewrite lesser_of_Rmin. intros (away & above & ? & ?).
  apply (moves_little _ _ _ _ _ _ slope_of_tanh away). intros x far.
  assert (0 < exp (-2 * Rabs x) <= e).
  { split; [apply exp_pos |]. apply Rle_trans with (2 := above), Rmin_glb.
    - apply exp_le. lra.
    - rewrite <- exp_0. apply exp_le. lra. }
  rewrite Rabs_pos_eq by now apply Rlt_le, tanh_slope_is_positive.
  apply Rle_trans with (tanh_slope e); [now apply tanh_slope_rises | apply Rle_div_l; nra].
Qed.

Theorem erf_moves_little a b least slope :
  keeps_from_zero a b least /\ BELL_PEAK * exp (- (least * least)) <= slope ->
  within (erf a - erf b) (slope * size (a - b)).
Proof.
  intros [away steep]. apply (moves_little _ _ _ _ _ _ slope_of_erf away). intros x far.
  rewrite Rabs_pos_eq by apply Rlt_le, erf_slope_is_positive.
  apply Rle_trans with (2 := steep), Rmult_le_compat_l; [apply Rlt_le, peak_is_positive |].
  apply exp_le. split_Rabs; nra.
Qed.

Theorem atan_moves_little a b least slope :
  keeps_from_zero a b least /\ 1 <= slope * (1 + least * least) ->
  within (atan a - atan b) (slope * size (a - b)).
Proof.
  intros [away steep]. apply (moves_little _ _ _ _ _ _ is_derive_atan away). intros x far.
  assert (0 <= least * least <= x²) by (unfold Rsqr; split_Rabs; nra).
  assert (0 < slope) by nra.
  rewrite Rabs_pos_eq by (apply Rlt_le, Rinv_0_lt_compat; lra).
  rewrite <- (Rmult_1_l (/ _)). apply Rle_div_l; nra.
Qed.

Theorem waves_move_little a b :
  within (sin a - sin b) (size (a - b)) /\ within (cos a - cos b) (size (a - b)).
Proof.
  assert (away : keeps_from_zero a b 0) by now left.
  rewrite <- (Rmult_1_l (size _)). split.
  - apply (moves_little _ _ _ _ _ _ is_derive_sin away). intros. apply Rabs_le, COS_bound.
  - apply (moves_little _ _ _ _ _ _ is_derive_cos away). intros.
    rewrite Rabs_Ropp. apply Rabs_le, SIN_bound.
Qed.

(** * Sine and cosine over less than half a period *)

Theorem sine_is_odd x : sin (- x) = - sin x.
Proof. apply sin_neg. Qed.

Theorem waves_turn_once low high x :
  low <= x /\ x <= high /\ high - low <= 3 ->
  turns_once sin cos low high x /\ turns_once cos (fun x => - sin x) low high x.
Proof. split; apply wave_turns_once; auto using sine_is_a_wave, cosine_is_a_wave; lra. Qed.

Theorem waves_move_with_their_slopes low high a b slope :
  low <= a <= high /\ low <= b <= high /\ high - low <= 3 ->
  is_steepest_at_an_end sin cos low high a b slope /\
  is_steepest_at_an_end cos (fun x => - sin x) low high a b slope.
Proof.
  split; apply wave_is_steepest_at_an_end; auto using sine_is_a_wave, cosine_is_a_wave; lra.
Qed.

(** * Powers of two *)

Lemma two_to_is_positive a : 0 < two_to a.
Proof. apply exp_pos. Qed.

Lemma two_to_rises a b : a <= b -> two_to a <= two_to b.
Proof. apply Rle_Rpower. lra. Qed.

Lemma two_to_zero : two_to 0 = 1.
Proof. apply Rpower_O. lra. Qed.

Lemma two_to_doubles a : two_to (a + 1) = 2 * two_to a.
Proof. unfold two_to. rewrite Rpower_plus, Rpower_1; lra. Qed.

Theorem powers_of_two_multiply a b : two_to (a + b) = two_to a * two_to b.
Proof. apply Rpower_plus. Qed.

Theorem powers_of_two_rise a b :
  0 < two_to a /\
  (a <= b -> two_to a <= two_to b) /\
  (a + 1 <= b -> 2 * two_to a <= two_to b) /\
  (b <= a + 1 -> two_to b <= 2 * two_to a).
Proof. rewrite <- two_to_doubles. auto 6 using two_to_is_positive, two_to_rises. Qed.

Theorem exp_splits_off_doublings x k :
  exp x = exp (x - k * ln 2) * two_to k /\
  within (ln 2 - 6243314768165359 * bpow radix2 (-53)) (bpow radix2 (-55)).
Proof.
  split.
  - unfold two_to, Rpower. rewrite <- exp_plus. f_equal. ring.
  - pose proof digits_of_ln_2. unfold within. simpl bpow. lra.
Qed.

Theorem exp_outgrows_powers_of_two x :
  (0 <= x -> two_to x <= exp x) /\ (2 <= x -> two_to x <= exp x - 1).
Proof.
  pose proof digits_of_ln_2. split; intros large; [apply exp_le; nra |].
  assert (4 <= two_to x).
  { replace 4 with (two_to (0 + 1 + 1)) by (rewrite !two_to_doubles, two_to_zero; ring).
    apply two_to_rises. lra. }
  rewrite (proj1 (exp_splits_off_doublings x x)).
  assert (1.5 <= exp (x - x * ln 2)) by (pose proof (exp_ineq1_le (x - x * ln 2)); nra). nra.
Qed.

Theorem ln_1p_grows_slowly x e :
  0 <= x ->
  0 <= ln (1 + x) /\ ln (1 + x) <= x /\ (0 <= e /\ x <= two_to e -> ln (1 + x) <= e + 1).
Proof.
  intros positive. repeat split.
  - rewrite <- ln_1. apply ln_le; lra.
  - rewrite <- ln_exp. apply ln_le, exp_ineq1_le. lra.
  - intros [large below]. rewrite <- ln_exp. apply ln_le; [lra |].
    apply Rle_trans with (two_to (e + 1)); [| apply exp_outgrows_powers_of_two; lra].
    apply two_to_rises in large. rewrite two_to_zero, two_to_doubles in *. lra.
Qed.
