(** The facts of [prover/logic/rounding.py], each as a theorem of the same name. *)

From Coq Require Import Reals Lra Lia Psatz.
From Flocq Require Import Core Operations Relative Sterbenz Plus_error Mult_error.
From Flocq Require BinarySingleNaN Pff2Flocq.
From Ulpine Require Import Definitions Formulas.

Notation power_of_two := (bpow radix2).
Notation U := (power_of_two (-53)).
Notation MAX := (9007199254740991 * power_of_two 971).
Notation MIN_NORMAL := (power_of_two (-1022)).
Notation MIN_POSITIVE := (power_of_two (-1074)).
Notation EXACT_RESIDUALS := (power_of_two (-968)).

#[export] Instance precision64 : Prec_gt_0 53 := eq_refl.
#[export] Instance precision48 : Prec_gt_0 48 := eq_refl.
#[export] Instance precision32 : Prec_gt_0 24 := eq_refl.
#[export] Instance valid64 : Valid_exp exponent64 := FLT_exp_valid _ _.
#[export] Instance valid32 : Valid_exp exponent32 := FLT_exp_valid _ _.
#[export] Instance monotone64 : Monotone_exp exponent64 := FLT_exp_monotone _ _.

(** Supplies Flocq's conditions on the format, and those that are at hand. *)
Ltac routine := auto with typeclass_instances zarith.

Lemma U_value : U = / 9007199254740992.
Proof. reflexivity. Qed.

Lemma twice_a_power e : power_of_two (e + 1) = 2 * power_of_two e.
Proof. apply bpow_plus_1. Qed.

(** * Which numbers are f64s *)

Lemma f64_zero : is_f64 0.
Proof. apply generic_format_0. Qed.

Lemma f64_opp a : is_f64 a -> is_f64 (- a).
Proof. apply generic_format_opp. Qed.

Lemma f64_power e : (-1074 <= e)%Z -> is_f64 (power_of_two e).
Proof. apply generic_format_FLT_bpow; routine. Qed.

Lemma f64_max : is_f64 MAX.
Proof. apply generic_format_FLT. now exists (Float radix2 9007199254740991 971). Qed.

Lemma f64_rounded x : is_f64 (round64 x).
Proof. apply generic_format_round; routine. Qed.

Lemma f64_double a : is_f64 a -> is_f64 (2 * a).
Proof. intros. rewrite Rmult_comm. apply (mult_bpow_pos_exact_FLT radix2 _ _ a 1); routine. Qed.

Lemma f64_half a : is_f64 a -> 2 * MIN_NORMAL <= Rabs a -> is_f64 (a / 2).
Proof.
  rewrite <- twice_a_power. intros Fa large%(mag_ge_bpow radix2 a (-1020)).
  apply (mult_bpow_exact_FLT radix2 _ _ a (-1)); routine.
Qed.

Lemma f64_small_sum a b : is_f64 a -> is_f64 b -> Rabs (a + b) <= 2 * MIN_NORMAL -> is_f64 (a + b).
Proof. rewrite <- twice_a_power. apply (FLT_format_plus_small radix2 (-1074) 53); routine. Qed.

Lemma f64_near_difference a b : is_f64 a -> is_f64 b -> b / 2 <= a <= 2 * b -> is_f64 (a - b).
Proof. apply sterbenz; routine. Qed.

(** * The definitions are those of IEEE 754

    Flocq proves that each operation of binary64 gives the exact result, rounded as below, unless
    that is 2^1024 or more in size. The solver compares it with [MAX] instead. *)

Example round64_is_that_of_binary64 :
  round64 =
  round radix2 (SpecFloat.fexp 53 1024) (BinarySingleNaN.round_mode BinarySingleNaN.mode_NE).
Proof. reflexivity. Qed.

Example overflow_is_that_of_binary64 x :
  within (round64 x) MAX <-> Rabs (round64 x) < power_of_two 1024.
Proof.
  assert (last : MAX = pred radix2 exponent64 (power_of_two 1024)).
  { rewrite pred_bpow. change (exponent64 1024) with 971%Z.
    rewrite (bpow_plus radix2 53 971 : power_of_two 1024 = _).
    change (power_of_two 53) with 9007199254740992. lra. }
  rewrite within_Rabs, last. split; intros range.
  - apply Rle_lt_trans with (1 := range), pred_lt_id, Rgt_not_eq, bpow_gt_0.
  - apply pred_ge_gt; routine; [apply generic_format_abs, f64_rounded | now apply f64_power].
Qed.

(** * Order and error *)

Lemma round64_exact a : is_f64 a -> round64 a = a.
Proof. apply round_generic; routine. Qed.

Lemma round64_below x f : is_f64 f -> x <= f -> round64 x <= f.
Proof. apply round_le_generic; routine. Qed.

Lemma round64_above x f : is_f64 f -> f <= x -> f <= round64 x.
Proof. apply round_ge_generic; routine. Qed.

Lemma round64_within x f : is_f64 f -> within x f -> within (round64 x) f.
Proof. rewrite !within_Rabs. apply abs_round_le_generic; routine. Qed.

Lemma relative_error x :
  MIN_NORMAL <= Rabs x ->
  Rabs (round64 x - x) <= U * Rabs x /\ Rabs (round64 x - x) <= U * Rabs (round64 x).
Proof.
  replace U with (/ 2 * power_of_two (- (53) + 1)) by (simpl; lra).
  split; [apply relative_error_N_FLT | apply relative_error_N_FLT_round]; routine.
Qed.

Lemma ulp_of_small x : Rabs x < 2 * MIN_NORMAL -> ulp radix2 exponent64 x = MIN_POSITIVE.
Proof. rewrite <- twice_a_power. apply (ulp_FLT_small radix2 (-1074) 53). Qed.

Lemma absolute_error x : Rabs x < 2 * MIN_NORMAL -> Rabs (round64 x - x) <= MIN_POSITIVE / 2.
Proof.
  intros small. rewrite <- (ulp_of_small x small). unfold Rdiv. rewrite Rmult_comm.
  apply error_le_half_ulp; routine.
Qed.

Theorem rounding_errs_little x :
  let r := round64 x in
  (MIN_NORMAL <= x -> MIN_NORMAL <= r /\ within (r - x) (U * x) /\ within (r - x) (U * r)) /\
  (x <= - MIN_NORMAL ->
    r <= - MIN_NORMAL /\ within (r - x) (- U * x) /\ within (r - x) (- U * r)) /\
  (within x MIN_NORMAL -> within r MIN_NORMAL /\ within (r - x) (MIN_POSITIVE / 2)) /\
  (0 <= x -> 0 <= r) /\
  (x <= 0 -> r <= 0) /\
  (within x MAX -> within r MAX).
Proof.
  cbv zeta. pose proof (bpow_gt_0 radix2 (-1022)).
  assert (normal : is_f64 MIN_NORMAL) by now apply f64_power.
  pose proof (relative_error x) as relative.
  refine (conj _ (conj _ (conj _ (conj _ (conj _ _))))); intros range.
  - pose proof (round64_above _ _ normal range).
    rewrite (Rabs_pos_eq x), (Rabs_pos_eq (round64 x)) in relative by lra.
    rewrite !within_Rabs. tauto.
  - pose proof (round64_below _ _ (f64_opp _ normal) range).
    rewrite (Rabs_left x), (Rabs_left (round64 x)) in relative by lra.
    rewrite !within_Rabs. lra.
  - split; [now apply round64_within |].
    rewrite within_Rabs in *. apply absolute_error. lra.
  - now apply round64_above, range; apply f64_zero.
  - now apply round64_below, range; apply f64_zero.
  - now apply round64_within, range; apply f64_max.
Qed.

Lemma rounding_is_odd x : round64 (- x) = - round64 x.
Proof. apply round_NE_opp. Qed.

Theorem rounding_passes_no_float x f :
  is_f64 f -> (x <= f -> round64 x <= f) /\ (f <= x -> f <= round64 x).
Proof. auto using round64_below, round64_above. Qed.

(** * Exact operations *)

Lemma f64_is_not_tiny a : is_f64 a -> a = 0 \/ MIN_POSITIVE <= Rabs a.
Proof.
  intros Fa. destruct (Req_dec a 0); [now left | right].
  apply (generic_format_ge_bpow radix2 exponent64).
  - intros. apply Z.le_max_r.
  - now apply Rabs_pos_lt.
  - now apply generic_format_abs.
Qed.

Theorem floats_are_apart a b : is_f64 a -> is_f64 b -> a = b \/ MIN_POSITIVE <= size (a - b).
Proof.
  intros Fa Fb%f64_opp. rewrite size_Rabs.
  assert (0 < MIN_POSITIVE <= MIN_NORMAL) by (split; [apply bpow_gt_0 | now apply bpow_le]).
  destruct (Rle_or_lt (Rabs (a - b)) (2 * MIN_NORMAL)) as [small |]; [| lra].
  destruct (f64_is_not_tiny (a - b) (f64_small_sum _ _ Fa Fb small)); lra.
Qed.

Theorem small_sums_are_exact a b :
  is_f64 a -> is_f64 b -> within (a + b) (2 * MIN_NORMAL) -> round64 (a + b) = a + b.
Proof. rewrite within_Rabs. auto using round64_exact, f64_small_sum. Qed.

Theorem doubling_is_exact a : is_f64 a -> round64 (2 * a) = 2 * a.
Proof. auto using round64_exact, f64_double. Qed.

Theorem two_sum_is_exact a b :
  is_f64 a -> is_f64 b ->
  let total := round64 (a + b) in
  let kept := round64 (total - a) in
  total + round64 (round64 (a - round64 (total - kept)) + round64 (b - kept)) = a + b.
Proof.
  apply Pff2Flocq.TwoSum_correct; routine.
  intros n. rewrite Z.even_opp, Z.even_add. now destruct (Z.even n).
Qed.

Lemma f64_kept_part a b : is_f64 a -> is_f64 b -> - a <= b <= a -> is_f64 (round64 (a + b) - a).
Proof.
  intros Fa Fb order. pose proof (f64_rounded (a + b)) as Fr.
  assert (0 <= round64 (a + b)) by (apply round64_above; [apply f64_zero | lra]).
  assert (round64 (a + b) <= 2 * a) by (apply round64_below; [now apply f64_double | lra]).
  destruct (Rle_or_lt a (2 * MIN_NORMAL)); [| destruct (Rle_or_lt b (- a / 2))].
  - apply f64_small_sum; auto using f64_opp. apply Rabs_le. lra.
  - rewrite round64_exact; [now replace (a + b - a) with b by ring |].
    replace (a + b) with (a - - b) by ring. apply f64_near_difference; auto using f64_opp. lra.
  - apply f64_near_difference; auto. split; auto.
    apply round64_above; [apply f64_half; auto; split_Rabs |]; lra.
Qed.

Theorem fast_two_sum_is_exact a b :
  is_f64 a -> is_f64 b -> size b <= size a ->
  round64 (round64 (a + b) - a) = round64 (a + b) - a.
Proof.
  rewrite !size_Rabs. intros Fa Fb order. apply round64_exact.
  destruct (Rle_or_lt 0 a).
  - apply f64_kept_part; auto. split_Rabs; lra.
  - replace (round64 (a + b) - a) with (- (round64 (- a + - b) - - a))
      by (rewrite <- Ropp_plus_distr, rounding_is_odd; ring).
    apply f64_opp, f64_kept_part; auto using f64_opp. split_Rabs; lra.
Qed.

Lemma f64_residual a b :
  is_f64 a -> is_f64 b -> power_of_two (-969) <= Rabs (a * b) -> is_f64 (a * b - round64 (a * b)).
Proof. intros. rewrite <- Ropp_minus_distr. apply f64_opp, mult_error_FLT; routine. Qed.

Theorem residual_of_product_is_exact a b :
  is_f64 a -> is_f64 b ->
  let residual := a * b - round64 (a * b) in
  EXACT_RESIDUALS <= size (round64 (a * b)) -> round64 residual = residual.
Proof.
  cbv zeta. rewrite size_Rabs. intros Fa Fb large. apply round64_exact, f64_residual; auto.
  apply Rnot_lt_le. intros small%Rlt_le%within_Rabs.
  apply round64_within, within_Rabs in small; [| now apply f64_power].
  assert (power_of_two (-969) < EXACT_RESIDUALS) by now apply bpow_lt. lra.
Qed.

(** Every f64 is a whole multiple of the least one, and so is a sum of them. *)
Lemma f64_small_sum_of_three a b c :
  is_f64 a -> is_f64 b -> is_f64 c -> Rabs (a + b + c) <= 2 * MIN_NORMAL -> is_f64 (a + b + c).
Proof.
  assert (multiple : forall x, is_f64 x -> exists m, x = IZR m * MIN_POSITIVE).
  { intros x Fx. apply (ex_shift radix2 exponent64); [easy | apply Z.le_max_r]. }
  rewrite <- twice_a_power. intros [i ->]%multiple [j ->]%multiple [k ->]%multiple small.
  apply generic_format_FLT_FIX, generic_format_FIX; routine.
  exists (Float radix2 (i + j + k) (-1074)); [| easy].
  unfold F2R, Fnum, Fexp. rewrite !plus_IZR. ring.
Qed.

Theorem residuals_do_not_vanish a b c :
  is_f64 a -> is_f64 b -> is_f64 c ->
  EXACT_RESIDUALS <= size c /\ round64 (a * b - c) = 0 -> a * b - c = 0.
Proof.
  rewrite size_Rabs. intros Fa Fb Fc [large vanishes].
  pose proof (bpow_gt_0 radix2 (-1022)).
  assert (MIN_NORMAL <= power_of_two (-969)) by now apply bpow_le.
  assert (EXACT_RESIDUALS = 2 * power_of_two (-969)) by now rewrite <- twice_a_power.
  assert (small : Rabs (a * b - c) < MIN_NORMAL).
  { apply Rnot_le_lt. intros normal. destruct (relative_error _ normal) as [_ error].
    rewrite vanishes, Rabs_R0, Rminus_0_l, Rabs_Ropp in error. lra. }
  rewrite <- vanishes. symmetry. apply round64_exact.
  assert (parts : a * b - c = round64 (a * b) + (a * b - round64 (a * b)) + - c) by ring.
  rewrite parts. apply f64_small_sum_of_three; auto using f64_rounded, f64_opp.
  - apply f64_residual; auto. split_Rabs; lra.
  - rewrite <- parts. lra.
Qed.

(** * Binades and neighbours *)

Theorem rounding_errs_by_half_an_ulp x :
  within (round64 x - x) (greater_of (MIN_POSITIVE / 2) (binade (round64 x) * U)).
Proof.
  rewrite within_Rabs, greater_of_Rmax. set (r := round64 x).
  apply Rle_trans with (/ 2 * ulp radix2 exponent64 r); [apply error_le_half_ulp_round; routine |].
  pose proof (bpow_gt_0 radix2 (-1022)). apply Rmax_Rle.
  destruct (Rlt_or_le (Rabs r) (2 * MIN_NORMAL)) as [small | large].
  - left. rewrite ulp_of_small; lra.
  - right. assert (r <> 0) by (split_Rabs; lra). unfold binade. both_sides; [easy |].
    assert (MIN_NORMAL <= Rabs r) by lra.
    rewrite ulp_neq_0, (cexp_FLT_FLX radix2 (-1074) 53) by easy.
    change (/ 2) with (power_of_two (-1)). rewrite <- !bpow_plus.
    apply bpow_le. unfold cexp, FLX_exp. lia.
Qed.

Theorem binades_are_near x :
  let b := binade x in
  b <= size x /\
  (size x < 2 * b \/ x = 0 /\ b = 0) /\
  (power_of_two (-1021) <= b -> round64 (b * U) = b * U).
Proof.
  cbv zeta. rewrite size_Rabs. unfold binade. both_sides; repeat split.
  - apply Rabs_pos.
  - now right.
  - rewrite Rmult_0_l. auto using round64_exact, f64_zero.
  - now apply bpow_mag_le.
  - left. rewrite <- twice_a_power, Z.sub_add. apply bpow_mag_gt.
  - intros large%le_bpow. rewrite <- bpow_plus. apply round64_exact, f64_power. lia.
Qed.

Lemma successor_is_above a : a < successor a.
Proof.
  unfold successor. destruct (Req_dec a 0) as [-> |]; [| now apply succ_gt_id].
  rewrite succ_0. unfold exponent64. rewrite ulp_FLT_0; routine. apply bpow_gt_0.
Qed.

Lemma below_successor_of_rounded x : x < successor (round64 x).
Proof.
  apply Rnot_le_lt. intros beyond%round64_above.
  - pose proof (successor_is_above (round64 x)). lra.
  - apply generic_format_succ, f64_rounded; routine.
Qed.

Theorem rounding_stays_between_neighbours x :
  - successor (- round64 x) < x < successor (round64 x).
Proof.
  pose proof (below_successor_of_rounded x). pose proof (below_successor_of_rounded (- x)).
  rewrite <- rounding_is_odd. lra.
Qed.

Theorem successors_are_next a :
  is_f64 a ->
  let after := successor a in
  a < after /\
  (a < 0 -> after <= 0) /\
  (a < MAX -> after <= MAX) /\
  after - a <= greater_of MIN_POSITIVE (2 * U * size a).
Proof.
  intros Fa. cbv zeta. repeat split.
  - apply successor_is_above.
  - apply succ_le_lt, f64_zero; routine.
  - apply succ_le_lt, f64_max; routine.
  - assert (successor a <= a + ulp radix2 exponent64 a) by (apply succ_le_plus_ulp; routine).
    pose proof (bpow_gt_0 radix2 (-1022)).
    rewrite greater_of_Rmax, size_Rabs. apply Rmax_Rle.
    destruct (Rlt_or_le (Rabs a) MIN_NORMAL) as [small | large]; [left | right].
    + rewrite <- (ulp_of_small a); lra.
    + assert (ulp radix2 exponent64 a <= Rabs a * (2 * U)); [| lra].
      rewrite <- twice_a_power. now apply (ulp_FLT_le radix2 (-1074) 53).
Qed.

Lemma relative_gap x y : is_f64 x -> is_f64 y -> 0 <= x < y -> U * y <= y - x.
Proof.
  intros Fx Fy [[positive | <-] order]; [| rewrite U_value; lra].
  apply (succ_le_lt radix2 exponent64) in order; routine. rewrite succ_eq_pos in order by lra.
  assert (x + ulp radix2 exponent64 x <= power_of_two (mag radix2 x)).
  { apply id_p_ulp_le_bpow; auto. apply Rabs_lt_inv, bpow_mag_gt. }
  assert (power_of_two (mag radix2 x) * U <= ulp radix2 exponent64 x).
  { rewrite ulp_neq_0, <- bpow_plus by lra. apply bpow_le, Z.le_max_l. }
  rewrite U_value in *. lra.
Qed.

Theorem successors_are_apart a :
  is_f64 a -> greater_of MIN_POSITIVE (U * size a) <= successor a - a.
Proof.
  intros Fa. assert (Fs : is_f64 (successor a)) by (apply generic_format_succ; routine).
  destruct (successors_are_next a Fa) as (above & keeps_its_sign & _).
  rewrite greater_of_Rmax. apply Rmax_lub.
  - pose proof (floats_are_apart _ _ Fs Fa). rewrite size_Rabs in *. split_Rabs; lra.
  - pose proof (relative_gap _ _ Fa Fs).
    pose proof (relative_gap _ _ (f64_opp _ Fs) (f64_opp _ Fa)).
    rewrite size_Rabs, U_value in *. split_Rabs; lra.
Qed.

(** * Integers *)

Lemma f64_near_integer a n : is_f64 a -> -1 < a - IZR n < 1 -> is_f64 (IZR n).
Proof.
  intros Fa near.
  assert (integer : forall rnd, Valid_rnd rnd -> is_f64 (IZR (rnd a))).
  { intros. rewrite <- round_FIX_IZR. apply generic_round_generic; routine. }
  destruct (Rle_or_lt (IZR n) a).
  - rewrite <- (Zfloor_imp n a) by (rewrite plus_IZR; lra). routine.
  - rewrite <- (Zceil_imp n a) by (rewrite minus_IZR; lra). routine.
Qed.

Theorem integers_beside_floats_are_floats a :
  is_f64 a -> round64 (floor a) = floor a /\ round64 (nearest_integer a) = nearest_integer a.
Proof.
  intros Fa. destruct (nearest_integer_is_near a) as (n & -> & ? & ?).
  pose proof (Zfloor_lb a). pose proof (Zfloor_ub a).
  split; apply round64_exact, (f64_near_integer a); auto; lra.
Qed.

Theorem distance_to_an_integer_is_exact a :
  is_f64 a -> round64 (a - nearest_integer a) = a - nearest_integer a.
Proof.
  intros Fa. destruct (nearest_integer_is_near a) as (n & -> & ? & ?). apply round64_exact.
  assert (is_f64 (IZR n)) by (apply (f64_near_integer a); auto; lra).
  assert (n <= -1 \/ n = 0 \/ 1 <= n)%Z as [?%IZR_le | [-> | ?%IZR_le]] by lia.
  - replace (a - IZR n) with (- (- a - - IZR n)) by ring.
    apply f64_opp, f64_near_difference; auto using f64_opp. lra.
  - now rewrite Rminus_0_r.
  - apply f64_near_difference; auto. lra.
Qed.

Lemma two_to_an_integer e : two_to (IZR e) = power_of_two e.
Proof. symmetry. apply bpow_exp. Qed.

Lemma f64_short m e :
  Rabs (IZR m) <= power_of_two 53 -> (-1074 <= e)%Z -> is_f64 (IZR m * power_of_two e).
Proof.
  intros short high. apply (generic_inclusion_mag radix2 (FLT_exp e 53)).
  { unfold exponent64, FLT_exp. lia. }
  apply generic_format_FLT_FIX, generic_format_FIX; [routine | | now exists (Float radix2 m e)].
  pose proof (bpow_gt_0 radix2 e).
  rewrite bpow_plus, Rabs_mult, (Rabs_pos_eq (power_of_two e)); nra.
Qed.

Theorem short_numbers_are_floats d k :
  floor d = d /\ floor k = k /\ within d (power_of_two 53) /\ -1074 <= k ->
  round64 (d * two_to k) = d * two_to k.
Proof.
  unfold floor. generalize (Zfloor d) (Zfloor k). intros m e (<- & <- & ?%within_Rabs & ?%le_IZR).
  rewrite two_to_an_integer. now apply round64_exact, f64_short.
Qed.

(** * Operations on f32s, carried out in f64

    A product of two f32s has 48 bits, and two numbers of 48 bits are too far apart for one
    rounding to f64 to lie between them. *)

Definition has_48_bits : R -> Prop := generic_format radix2 (FLX_exp 48).

Lemma f32_if_kept a : round32 a = a -> is_f32 a.
Proof. intros <-. apply generic_format_round; routine. Qed.

Lemma f32_is_not_tiny a : is_f32 a -> a <> 0 -> power_of_two (-149) <= Rabs a.
Proof.
  intros. apply (generic_format_ge_bpow radix2 exponent32).
  - intros. apply Z.le_max_r.
  - now apply Rabs_pos_lt.
  - now apply generic_format_abs.
Qed.

Lemma product_of_f32s a b : is_f32 a -> is_f32 b -> FLT_format radix2 (-298) 48 (a * b).
Proof.
  intros [[m e] -> short_m low_e]%FLT_format_generic [[n f] -> short_n low_f]%FLT_format_generic;
    routine.
  exists (Float radix2 (m * n) (e + f)); [now rewrite <- F2R_mult | | ]; simpl in *; nia.
Qed.

Lemma product_has_48_bits a b : is_f32 a -> is_f32 b -> has_48_bits (a * b).
Proof.
  intros. now apply (generic_format_FLX_FLT _ (-298)), generic_format_FLT, product_of_f32s.
Qed.

Lemma f32_has_48_bits a : is_f32 a -> has_48_bits a.
Proof.
  intros. rewrite <- Rmult_1_r. apply product_has_48_bits, generic_format_FLT_1; routine.
Qed.

Lemma gap_of_48_bits x y : has_48_bits x -> has_48_bits y -> 0 <= x < y -> x + 32 * U * x <= y.
Proof.
  intros Fx Fy [positive order].
  apply (succ_le_lt radix2 (FLX_exp 48)) in order; routine. rewrite succ_eq_pos in order by easy.
  pose proof (ulp_FLX_ge radix2 48 x) as gap. rewrite Rabs_pos_eq in gap by easy.
  simpl bpow in *. lra.
Qed.

Lemma equal_if_near x y : has_48_bits x -> has_48_bits y -> Rabs (x - y) <= 4 * U * Rabs y -> x = y.
Proof.
  intros Fx%generic_format_abs Fy%generic_format_abs.
  pose proof (gap_of_48_bits _ _ Fx Fy). pose proof (gap_of_48_bits _ _ Fy Fx).
  rewrite U_value in *. split_Rabs; lra.
Qed.

Theorem f32_shows_the_rounding_of_products a b :
  round32 a = a /\ round32 b = b -> round64 (a * b) = a * b.
Proof.
  intros [Fa%f32_if_kept Fb%f32_if_kept]. destruct (product_of_f32s a b Fa Fb) as [f].
  apply round64_exact, generic_format_FLT. exists f; [easy | simpl in * |]; lia.
Qed.

Theorem f32_shows_the_rounding_of_quotients a b q :
  let r := round64 q in
  (round32 a = a /\ round32 b = b /\ round32 r = r) /\
  (within a (power_of_two 128) /\ within b (power_of_two 128)) /\ b <> 0 /\ q * b = a ->
  r = q.
Proof.
  cbv zeta.
  intros ((Fa%f32_if_kept & Fb%f32_if_kept & Fr%f32_if_kept) & (_ & top%within_Rabs) & ? & <-).
  destruct (Req_dec q 0) as [-> |]; [apply round64_exact, f64_zero |].
  pose proof (Rabs_pos q). pose proof (Rabs_pos b).
  assert (normal : MIN_NORMAL <= Rabs q).
  { apply f32_is_not_tiny in Fa; [rewrite Rabs_mult in Fa | nra].
    assert (MIN_NORMAL * power_of_two 128 < power_of_two (-149))
      by now rewrite <- bpow_plus; apply bpow_lt.
    nra. }
  apply Rmult_eq_reg_r with b; [| easy].
  apply equal_if_near; auto using product_has_48_bits, f32_has_48_bits.
  destruct (relative_error q normal) as [error _].
  rewrite <- Rmult_minus_distr_r, !Rabs_mult, U_value in *. nra.
Qed.

Theorem f32_shows_the_rounding_of_roots a s :
  let r := round64 s in round32 a = a /\ round32 r = r /\ 0 <= s /\ s * s = a -> r = s.
Proof.
  cbv zeta. intros (Fa%f32_if_kept & Fr%f32_if_kept & positive & <-).
  destruct (Req_dec s 0) as [-> |]; [apply round64_exact, f64_zero |].
  assert (normal : MIN_NORMAL <= s).
  { apply f32_is_not_tiny in Fa; [rewrite Rabs_pos_eq in Fa |]; [| nra | nra].
    assert (MIN_NORMAL * MIN_NORMAL < power_of_two (-149))
      by now rewrite <- bpow_plus; apply bpow_lt.
    pose proof (bpow_gt_0 radix2 (-1022)). nra. }
  destruct (proj1 (rounding_errs_little s) normal) as (_ & error & _).
  unfold within in error. rewrite U_value in error.
  assert (round64 s * round64 s = s * s); [| nra].
  apply equal_if_near; auto using product_has_48_bits, f32_has_48_bits.
  rewrite U_value, (Rabs_pos_eq (s * s)) by nra. apply Rabs_le. nra.
Qed.
