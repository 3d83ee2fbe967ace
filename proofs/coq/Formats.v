(** The facts of [prover/logic/formats.py], each as a theorem of the same name. *)

From Coq Require Import Reals Lra Lia Psatz.
From Flocq Require Import Core Mult_error Double_rounding.
From Ulpine Require Import Definitions Formulas Rounding.

(** * Binades *)

Lemma binade_cases x : x = 0 /\ binade x = 0 \/ x <> 0 /\ binade x = bpow radix2 (mag radix2 x - 1).
Proof. unfold binade. both_sides; auto. Qed.

Lemma binade_of_power e : binade (bpow radix2 e) = bpow radix2 e.
Proof.
  pose proof (bpow_gt_0 radix2 e).
  destruct (binade_cases (bpow radix2 e)) as [[? _] | [_ ->]]; [lra |].
  now rewrite mag_bpow, Z.add_simpl_r.
Qed.

Lemma power_if_binade x : 0 < x -> binade x = x -> exists e, x = bpow radix2 e.
Proof.
  intros positive same. destruct (binade_cases x) as [[] | [_ power]]; [lra |].
  rewrite power in same. eauto.
Qed.

Theorem binades_are_ordered x y : binade x <= size y -> binade x <= binade y.
Proof.
  rewrite size_Rabs. destruct (binade_cases y) as [[-> ->] | [_ ->]]; [now rewrite Rabs_R0 |].
  destruct (binade_cases x) as [[_ ->] | [_ ->]]; intros below; [apply bpow_ge_0 |].
  apply mag_ge_bpow in below. apply bpow_le. lia.
Qed.

Theorem binades_are_floats x u a :
  is_f64 a ->
  let b := binade x in
  (binade u = u /\ bpow radix2 (-1074) <= b * u -> round64 (b * u) = b * u) /\
  (bpow radix2 (-1074) <= b /\ b < a -> b <= - successor (- a)).
Proof.
  intros Fa. cbv zeta. pose proof (bpow_gt_0 radix2 (-1074)).
  destruct (binade_cases x) as [[_ ->] | [_ ->]]; split; try lra.
  - intros [<-]. destruct (binade_cases u) as [[_ E] | [_ E]]; rewrite E in *; [lra |].
    rewrite <- bpow_plus in *. eauto using round64_exact, f64_power, le_bpow.
  - intros [large%le_bpow below]. apply (pred_ge_gt radix2 exponent64); auto.
    now apply f64_power.
Qed.

(** * Any binary format

    Its unit roundoff is [u], and its least positive number is twice [eta]. *)

Definition round_down (u eta : R) : R -> R :=
  round radix2 (FLT_exp (mag radix2 eta) (1 - mag radix2 u)) Zfloor.

Definition is_format u eta := 0 < u /\ u < 1 /\ binade u = u /\ 0 < eta /\ binade eta = eta.
Definition half_ulp u eta x := greater_of eta (binade x * u).

Lemma ulp_of_format emin p x :
  Prec_gt_0 p ->
  2 * half_ulp (bpow radix2 (- p)) (bpow radix2 (emin - 1)) x = ulp radix2 (FLT_exp emin p) x.
Proof.
  intros. unfold half_ulp. pose proof (bpow_gt_0 radix2 (emin - 1)).
  destruct (binade_cases x) as [[-> ->] | [? ->]].
  - rewrite ulp_FLT_0, greater_of_Rmax, Rmax_left, <- twice_a_power by (easy || lra). f_equal. lia.
  - rewrite ulp_neq_0, <- bpow_plus by easy. unfold greater_of, cexp, FLT_exp.
    both_sides; rewrite <- twice_a_power; f_equal.
    + apply le_bpow in H2. lia.
    + apply Rnot_le_lt, lt_bpow in H2. lia.
Qed.

(** Such a pair is one of Flocq's formats. *)
Lemma in_flocq u eta :
  is_format u eta ->
  exists emin p, Prec_gt_0 p /\ u = bpow radix2 (- p) /\ eta = bpow radix2 (emin - 1) /\
    (forall x, round_down u eta x = round radix2 (FLT_exp emin p) Zfloor x) /\
    (forall x, 2 * half_ulp u eta x = ulp radix2 (FLT_exp emin p) x).
Proof.
  intros (? & small & ? & ? & ?).
  destruct (power_if_binade u) as [m ->], (power_if_binade eta) as [e ->]; auto.
  apply (lt_bpow radix2 m 0) in small.
  assert (Prec_gt_0 (- m)) by (unfold Prec_gt_0; lia).
  exists (e + 1)%Z, (- m)%Z. rewrite Z.opp_involutive, Z.add_simpl_r. repeat split; auto; intros.
  - unfold round_down. rewrite !mag_bpow. do 2 f_equal. lia.
  - now rewrite <- ulp_of_format, Z.opp_involutive, Z.add_simpl_r.
Qed.

Ltac open_format format :=
  destruct (in_flocq _ _ format) as (emin & p & positive & u_is & eta_is & down_is & ulp_is);
  fold (half_ulp) in *; rewrite ?down_is in *.

Theorem neighbours_surround u eta x :
  let below := round_down u eta x in
  is_format u eta -> below <= x /\ (0 <= x -> 0 <= below) /\ round_down u eta (- below) = - below.
Proof.
  cbv zeta. intros format. open_format format. repeat split.
  - apply round_DN_pt; routine.
  - apply round_ge_generic; routine. apply generic_format_0.
  - apply round_generic, generic_format_opp, generic_format_round; routine.
Qed.

Theorem neighbours_are_an_ulp_apart u eta x :
  is_format u eta -> - round_down u eta (- x) - round_down u eta x <= 2 * half_ulp u eta x.
Proof.
  intros format. open_format format. rewrite ulp_is, round_DN_opp.
  pose proof (ulp_ge_0 radix2 (FLT_exp emin p) x).
  destruct (generic_format_EM radix2 (FLT_exp emin p) x).
  - rewrite !round_generic by routine. lra.
  - rewrite round_UP_DN_ulp by easy. lra.
Qed.

Theorem neighbours_pass_no_number u eta x y :
  let number := round_down u eta y in
  is_format u eta ->
  (number <= x -> number <= round_down u eta x) /\
  (x <= number -> - round_down u eta (- x) <= number).
Proof.
  cbv zeta. intros format. open_format format. rewrite round_DN_opp, Ropp_involutive.
  split; [apply round_ge_generic | apply round_le_generic]; routine;
    apply generic_format_round; routine.
Qed.

Theorem numbers_are_an_ulp_apart u eta x y :
  let first := round_down u eta x in
  is_format u eta /\ 0 <= first /\ first < round_down u eta y ->
  first + 2 * half_ulp u eta first <= round_down u eta y.
Proof.
  cbv zeta. intros (format & ? & ?). open_format format. rewrite ulp_is, <- succ_eq_pos by easy.
  apply succ_le_lt; routine; apply generic_format_round; routine.
Qed.

Theorem powers_of_two_are_numbers u eta x :
  is_format u eta /\ binade x = size x /\ 2 * eta <= size x ->
  round_down u eta x = x /\ - round_down u eta (- x) = x.
Proof.
  rewrite size_Rabs. intros (format & power & large). open_format format.
  enough (generic_format radix2 (FLT_exp emin p) x).
  { rewrite round_DN_opp, Ropp_involutive. split; apply round_generic; routine. }
  destruct (binade_cases x) as [[-> _] | [_ E]]; [apply generic_format_0 |].
  rewrite <- power, E, eta_is, <- twice_a_power in large. apply le_bpow in large.
  apply generic_format_abs_inv. rewrite <- power, E. apply generic_format_FLT_bpow; routine.
Qed.

Theorem scaling_keeps_the_digits u eta a scale v :
  is_format u eta /\ round_down u eta a = a /\ (scale <> 0 /\ binade scale = size scale) /\
  (v = a * scale /\ 1 <= size scale \/ (v = a * scale \/ v * scale = a) /\ eta <= size v * u) ->
  round_down u eta v = v /\ - round_down u eta (- v) = v.
Proof.
  rewrite !size_Rabs. intros (format & number & (nonzero & power) & scaled). open_format format.
  enough (generic_format radix2 (FLT_exp emin p) v).
  { rewrite round_DN_opp, Ropp_involutive. split; apply round_generic; routine. }
  assert (Fa : generic_format radix2 (FLT_exp emin p) (Rabs a)).
  { apply generic_format_abs. rewrite <- number. apply generic_format_round; routine. }
  destruct (power_if_binade (Rabs scale)) as [e scale_is]; [now apply Rabs_pos_lt | |].
  { rewrite <- power.
    destruct (binade_cases scale) as [[] | [_ ->]]; now auto using binade_of_power. }
  apply generic_format_abs_inv. destruct scaled as [[-> large] | [scaled normal]].
  { rewrite Rabs_mult, scale_is in *. apply (le_bpow radix2 0) in large.
    now apply mult_bpow_pos_exact_FLT. }
  assert (exists k, Rabs v = Rabs a * bpow radix2 k) as [k v_is].
  { destruct scaled as [-> | <-]; rewrite Rabs_mult, scale_is; [now exists e | exists (- e)%Z].
    now rewrite Rmult_assoc, <- bpow_plus, Z.add_opp_diag_r, Rmult_1_r. }
  apply generic_format_FLT_FLX.
  - rewrite Rabs_Rabsolu. apply Rmult_le_reg_r with u; [rewrite u_is; apply bpow_gt_0 |].
    rewrite u_is, eta_is, <- bpow_plus in *.
    now replace (emin + p - 1 + - p)%Z with (emin - 1)%Z by lia.
  - rewrite v_is. now apply mult_bpow_exact_FLX, generic_format_FLX_FLT with emin.
Qed.

Theorem f64_is_a_format a :
  is_f64 a ->
  let eta := bpow radix2 (-1074) / 2 in
  is_format (bpow radix2 (-53)) eta /\ round_down (bpow radix2 (-53)) eta a = a.
Proof.
  intros Fa. cbv zeta. replace (bpow radix2 (-1074) / 2) with (bpow radix2 (-1075))
    by (rewrite (twice_a_power (-1075) : bpow radix2 (-1074) = _); lra).
  repeat split; auto using bpow_gt_0, binade_of_power.
  - now apply (bpow_lt radix2 (-53) 0).
  - unfold round_down. rewrite !mag_bpow. apply (round_generic radix2 exponent64); routine.
Qed.

Theorem ulps_are_counted_exactly u eta a count :
  is_f64 a ->
  let ulp := 2 * half_ulp u eta a in
  let below := round_down u eta a in
  is_format u eta /\ eta < 1 /\ count * ulp = a ->
  round64 count = count /\ within (count * u) 1 /\ floor count * ulp = below /\
  round64 below = below.
Proof.
  cbv zeta. intros Fa (format & small & counted). open_format format. rewrite ulp_is in *.
  assert (f64_below : is_f64 (round radix2 (FLT_exp emin p) Zfloor a))
    by (apply generic_round_generic; routine).
  rewrite (round64_exact _ f64_below), within_Rabs.
  destruct (Req_dec a 0) as [-> | nonzero].
  { rewrite ulp_FLT_0 in * by easy. pose proof (bpow_gt_0 radix2 emin).
    assert (count = 0) as -> by nra. unfold floor.
    rewrite round_0, (Zfloor_IZR 0), !Rmult_0_l, Rabs_R0, round64_exact
      by (routine; apply f64_zero).
    repeat split; lra. }
  rewrite ulp_neq_0 in * by easy.
  assert (count = scaled_mantissa radix2 (FLT_exp emin p) a) as ->.
  { apply Rmult_eq_reg_r with (bpow radix2 (cexp radix2 (FLT_exp emin p) a)).
    - now rewrite scaled_mantissa_mult_bpow.
    - apply Rgt_not_eq, bpow_gt_0. }
  rewrite eta_is in small. apply (lt_bpow radix2 _ 0) in small. unfold Prec_gt_0 in positive.
  repeat split; unfold scaled_mantissa, cexp, FLT_exp.
  - apply round64_exact. destruct (Z_le_gt_dec (mag radix2 a - p) 0).
    + apply (mult_bpow_pos_exact_FLT radix2 (-1074) 53); routine.
    + apply (mult_bpow_exact_FLT radix2 (-1074) 53); routine.
  - rewrite u_is, Rmult_assoc, <- bpow_plus, Rabs_mult, (Rabs_pos_eq (bpow _ _)) by apply bpow_ge_0.
    eapply Rle_trans; [apply Rmult_le_compat_r, Rlt_le, (bpow_mag_gt radix2); apply bpow_ge_0 |].
    rewrite <- bpow_plus. apply (bpow_le radix2 _ 0). lia.
Qed.

(** * Rounding to f32, directly and by way of f64 *)

Theorem f32_errs_by_half_an_ulp x :
  let r := round32 x in
  within (r - x) (half_ulp (bpow radix2 (-24)) (bpow radix2 (-150)) r) /\
  round64 r = r /\ binade (bpow radix2 (-24)) = bpow radix2 (-24).
Proof.
  cbv zeta. assert (Fr : is_f32 (round32 x)) by (apply generic_format_round; routine).
  split; [| split; [| apply binade_of_power]].
  - rewrite within_Rabs. pose proof (ulp_of_format (-149) 24 (round32 x) _) as ulp_is.
    eapply Rle_trans; [apply (error_le_half_ulp_round radix2 (FLT_exp (-149) 24)); routine |].
    fold exponent32 round32 in *. rewrite <- ulp_is. simpl Z.opp. simpl Z.sub. lra.
  - apply round64_exact. revert Fr. apply generic_inclusion_mag.
    unfold exponent32, exponent64, FLT_exp. lia.
Qed.

Theorem f32s_are_not_tiny a : round32 a = a /\ a <> 0 -> bpow radix2 (-149) <= size a.
Proof. intros []. rewrite size_Rabs. auto using f32_is_not_tiny, f32_if_kept. Qed.

Lemma f32_in_flocq a : round32 a = a -> FLT_format radix2 (-149) 24 a.
Proof. intros. apply FLT_format_generic, f32_if_kept; routine. Qed.

Theorem f32_hides_the_rounding_of_sums a b :
  round32 a = a /\ round32 b = b ->
  round32 (round64 (a + b)) = round32 (a + b) /\ round32 (round64 (a - b)) = round32 (a - b).
Proof.
  intros []. split; [apply round_round_plus_FLT | apply round_round_minus_FLT]; routine;
    now apply f32_in_flocq.
Qed.

Theorem f32_hides_the_rounding_of_quotients a b q :
  (round32 a = a /\ round32 b = b) /\ b <> 0 /\ q * b = a -> round32 (round64 q) = round32 q.
Proof.
  intros ([] & ? & ?). replace q with (a / b) by (subst a; now field).
  apply round_round_div_FLT; routine; [now exists 1%Z | now apply f32_in_flocq ..].
Qed.

Theorem f32_hides_the_rounding_of_roots a s :
  round32 a = a /\ 0 <= s /\ s * s = a -> round32 (round64 s) = round32 s.
Proof.
  intros (? & ? & ?). rewrite <- (sqrt_lem_1 a s) by nra.
  apply round_round_sqrt_FLT; routine. now apply f32_in_flocq.
Qed.
