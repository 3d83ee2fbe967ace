(** (1 + u)^n, the most that n roundings can multiply a number by. *)

From Coq Require Import Reals Lra.

Open Scope R_scope.

Definition growth (u n : R) : R := exp (n * ln (1 + u)).

Theorem growth_starts_at_one u n :
  0 <= u -> growth u 0 = 1 /\ growth u 1 = 1 + u /\ growth 0 n = 1.
Proof.
  intro. unfold growth.
  rewrite Rplus_0_r, ln_1, Rmult_0_l, Rmult_0_r, Rmult_1_l, exp_0, exp_ln; lra.
Qed.

Theorem growths_multiply u m n : growth u (m + n) = growth u m * growth u n.
Proof. unfold growth. rewrite <- exp_plus. f_equal. ring. Qed.

Lemma rate_is_not_negative u : 0 <= u -> 0 <= ln (1 + u).
Proof.
  intros [positive | <-]; [left; rewrite <- ln_1 at 1; apply ln_increasing; lra|].
  rewrite Rplus_0_r, ln_1. lra.
Qed.

Lemma exp_lies_above_its_tangent x y : exp x * (1 + (y - x)) <= exp y.
Proof.
  replace y with (x + (y - x)) at 2 by ring. rewrite exp_plus.
  apply Rmult_le_compat_l; [left; apply exp_pos | apply exp_ineq1_le].
Qed.

Theorem growth_rises u m n :
  0 <= u /\ 0 <= m /\ m <= n -> 1 <= growth u m /\ growth u m <= growth u n.
Proof.
  intros (unit & least & ordered). apply rate_is_not_negative in unit. unfold growth.
  pose proof (exp_ineq1_le (m * ln (1 + u))).
  pose proof (exp_lies_above_its_tangent (m * ln (1 + u)) (n * ln (1 + u))).
  assert (0 <= m * ln (1 + u) <= n * ln (1 + u)) by nra. nra.
Qed.

Theorem growth_lies_below_its_chord u m n :
  0 <= m /\ m <= n -> (growth u m - 1) * n <= (growth u n - 1) * m.
Proof.
  intros (least & ordered). unfold growth. set (rate := ln (1 + u)).
  pose proof (Rmult_le_compat_l m _ _ least (exp_lies_above_its_tangent (m * rate) (n * rate))).
  assert (gap : 0 <= n - m) by lra.
  pose proof (Rmult_le_compat_l _ _ _ gap (exp_lies_above_its_tangent (m * rate) 0)) as at_zero.
  rewrite exp_0 in at_zero. lra.
Qed.

Lemma growth_is_a_power u n : 0 <= u -> growth u (INR n) = (1 + u) ^ n.
Proof. intro. apply (Rpower_pow n (1 + u)). lra. Qed.
