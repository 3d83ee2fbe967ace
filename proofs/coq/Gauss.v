(** The Gaussian integral, as far as is needed to keep [erf] between -1 and 1.

    The square of the area under the bell from 0 to x, plus a positive remainder, has derivative 0.
    At 0 that sum is the arctangent of 1. *)

From Coq Require Import Reals Lra Psatz.
From Coquelicot Require Import Coquelicot.

Open Scope R_scope.

Definition bell (t : R) : R := exp (- (t * t)).
Definition area (x : R) : R := RInt bell 0 x.

Definition damped (x t : R) : R := exp (- (x * x * (1 + t * t))) / (1 + t * t).
Definition remainder (x : R) : R := RInt (damped x) 0 1.

Lemma continuous_if_derivable (f : R -> R) x : ex_derive f x -> continuous f x.
Proof. apply (ex_derive_continuous f). Qed.

Lemma integrable_if_derivable (f : R -> R) a b : (forall x, ex_derive f x) -> ex_RInt f a b.
Proof. intros. apply (ex_RInt_continuous f). auto using continuous_if_derivable. Qed.

Lemma bell_is_integrable a b : ex_RInt bell a b.
Proof. apply integrable_if_derivable. intros. unfold bell. now auto_derive. Qed.

Lemma damped_is_integrable x : ex_RInt (damped x) 0 1.
Proof. apply integrable_if_derivable. intros. unfold damped. auto_derive. nra. Qed.

Lemma slope_of_area x : is_derive area x (bell x).
Proof.
  apply (is_derive_RInt bell area 0).
  - apply filter_forall. intros. apply (RInt_correct bell), bell_is_integrable.
  - apply continuous_if_derivable. unfold bell. now auto_derive.
Qed.

Lemma slope_of_damped x t : is_derive (fun x => damped x t) x (-2 * bell x * (x * bell (x * t))).
Proof.
  unfold damped, bell. auto_derive; [easy |].
  replace (- (x * x * (1 + t * t))) with (- (x * x) + - (x * t * (x * t))) by ring.
  rewrite exp_plus. field. nra.
Qed.

Lemma slope_of_damped_is_continuous x t :
  continuity_2d_pt (fun x t => -2 * bell x * (x * bell (x * t))) x t.
Proof.
  assert (forall y, continuity_pt bell y) by (intros; unfold bell; reg).
  repeat first
    [ apply continuity_2d_pt_const | apply continuity_2d_pt_id1 | apply continuity_2d_pt_id2
    | apply continuity_2d_pt_mult | apply (continuity_1d_2d_pt_comp bell); [easy |] ].
Qed.

Lemma area_by_stretching x : is_RInt (fun t => x * bell (x * t)) 0 1 (area x).
Proof.
  apply (is_RInt_ext (fun t => x * bell (x * t + 0))); [intros; now rewrite Rplus_0_r |].
  apply (is_RInt_comp_lin bell). rewrite Rmult_0_r, Rmult_1_r, !Rplus_0_r.
  apply (RInt_correct bell), bell_is_integrable.
Qed.

Lemma slope_of_remainder x : is_derive remainder x (-2 * bell x * area x).
Proof.
  pose proof (fun x t => eq_sym (is_derive_unique _ _ _ (slope_of_damped x t))) as slope.
  replace (-2 * bell x * area x) with (RInt (fun t => Derive (fun x => damped x t) x) 0 1).
  - apply (is_derive_RInt_param damped).
    + apply filter_forall. intros. eexists. apply slope_of_damped.
    + intros. apply (continuity_2d_pt_ext _ _ _ _ slope), slope_of_damped_is_continuous.
    + apply filter_forall, damped_is_integrable.
  - apply is_RInt_unique, (is_RInt_ext _ _ _ _ _ (fun t _ => slope x t)).
    apply (is_RInt_scal (fun t => x * bell (x * t))), area_by_stretching.
Qed.

Lemma remainder_at_zero : remainder 0 = PI / 4.
Proof.
  replace (PI / 4) with (atan 1 - atan 0) by (rewrite atan_1, atan_0; ring).
  apply is_RInt_unique, (is_RInt_derive atan); intros t _; unfold damped.
  - auto_derive; [easy |]. rewrite !Rmult_0_l, Ropp_0, exp_0. field. nra.
  - apply continuous_if_derivable. auto_derive. nra.
Qed.

Lemma area_and_remainder x : area x * area x + remainder x = PI / 4.
Proof.
  destruct (MVT_abs (fun x => area x * area x + remainder x) (fun _ => 0) 0 x) as (_ & same & _).
  - intros c _. replace 0 with (bell c * area c + area c * bell c + -2 * bell c * area c) by ring.
    apply derivable_pt_lim_plus; [apply derivable_pt_lim_mult |];
      apply is_derive_Reals; auto using slope_of_area, slope_of_remainder.
  - assert (start : area 0 = 0) by apply (RInt_point 0 bell).
    rewrite start, remainder_at_zero, Rabs_R0, !Rmult_0_l in same. apply Rabs_eq_0 in same. lra.
Qed.

Lemma area_is_bounded x : - (sqrt PI / 2) <= area x <= sqrt PI / 2.
Proof.
  assert (0 <= remainder x).
  { apply RInt_ge_0; [lra | apply damped_is_integrable |]. intros t _.
    apply Rlt_le, Rdiv_lt_0_compat; [apply exp_pos | nra]. }
  pose proof (area_and_remainder x).
  pose proof (sqrt_pos PI). pose proof (sqrt_sqrt PI (Rlt_le _ _ PI_RGT_0)). nra.
Qed.
