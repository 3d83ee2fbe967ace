(** The two errors of a polynomial: that of its evaluation, and its distance from a function. *)

From Coq Require Import List Psatz.
From Flocq Require Import Operations.
From Ulpine Require Export Bounds.
Import ListNotations.

Fixpoint polynomial (cs : table) (x : R) : R :=
  match cs with [] => 0 | c :: rest => polynomial rest x * x + F2R c end.

Fixpoint slope (cs : table) (x : R) : R :=
  match cs with [] => 0 | _ :: rest => slope rest x * x + polynomial rest x end.

Lemma slope_is_derivative cs x : is_derive (polynomial cs) x (slope cs x).
Proof.
  induction cs as [| c rest known]; simpl; auto_derive; try easy.
  - now exists (slope rest x).
  - rewrite <- (is_derive_unique _ _ _ known), !Rmult_1_l, Rmult_1_r. reflexivity.
Qed.

#[export] Instance polynomial_is_smooth cs : UnaryDiff (polynomial cs) :=
  {| UnaryDiff_f' := slope cs; UnaryDiff_H := slope_is_derivative cs |}.

(** Writes the polynomials in the goal with the operations that Interval knows. *)
Ltac spell_out :=
  repeat match goal with
  | |- context [?f ?cs _] =>
      lazymatch f with polynomial => idtac | slope => idtac end;
      is_const cs; let entries := eval hnf in cs in change cs with entries
  end;
  cbv [polynomial slope F2R Fnum Fexp].

(** * Evaluation

    Horner's rule is run on a ball of arguments, in exact arithmetic. That bounds each partial sum,
    and so the half ulp by which it is rounded. *)

Notation "a ⊕ b" := (@Fplus radix2 a b) (at level 50, left associativity).
Notation "a ⊗ b" := (@Fmult radix2 a b) (at level 40, left associativity).
Definition nothing := Float radix2 0 0.

Definition half_ulp (size : float radix2) :=
  Float radix2 1 (Zdigits radix2 (Fnum size) + Fexp size - 54).

Lemma half_ulp_bounds x size : Rabs x <= F2R size -> Rabs (rnd x - x) <= F2R (half_ulp size).
Proof.
  intros below. unfold half_ulp. rewrite F2R_bpow.
  apply rnd_error_below, (Rle_lt_trans _ _ _ below).
  rewrite bpow_plus. apply Rmult_lt_compat_r; [apply bpow_gt_0 |].
  rewrite <- IZR_Zpower by apply Zdigits_ge_0. apply IZR_lt.
  pose proof (Zdigits_correct radix2 (Fnum size)). lia.
Qed.

(** A ball that holds the computed value, and a bound on that value's error. *)
Fixpoint on_ball (cs : table) (centre reach : float radix2) :=
  match cs with
  | [] => (nothing, nothing, nothing)
  | [c] => (c, nothing, nothing)
  | c :: rest =>
      let '(middle, radius, error) := on_ball rest centre reach in
      let size := Fabs centre ⊕ reach in
      let sum := middle ⊗ centre ⊕ c in
      let spread := radius ⊗ size ⊕ Fabs middle ⊗ reach in
      let step := half_ulp (Fabs sum ⊕ spread) in
      (sum, spread ⊕ step, error ⊗ size ⊕ step)
  end.

Lemma product_is_bounded a b p q : Rabs a <= p -> Rabs b <= q -> Rabs (a * b) <= p * q.
Proof. intros. rewrite Rabs_mult. apply Rmult_le_compat; auto using Rabs_pos. Qed.

Lemma sum_is_bounded x a b p q : Rabs a <= p -> Rabs b <= q -> x = a + b -> Rabs x <= p + q.
Proof. intros ? ? ->. pose proof (Rabs_triang a b). lra. Qed.

Lemma on_ball_is_right cs centre reach x : Rabs (x - F2R centre) <= F2R reach ->
  let '(middle, radius, error) := on_ball cs centre reach in
  Rabs (horner x cs - F2R middle) <= F2R radius /\
    Rabs (horner x cs - polynomial cs x) <= F2R error.
Proof.
  intros near.
  assert (size : Rabs x <= Rabs (F2R centre) + F2R reach) by (split_Rabs; lra).
  induction cs as [| c [| next rest] known].
  1, 2: simpl; unfold nothing; rewrite F2R_0; clear; split_Rabs; lra.
  set (cs := next :: rest) in *. change (horner x (c :: cs)) with (rnd (horner x cs * x + F2R c)).
  change (polynomial (c :: cs) x) with (polynomial cs x * x + F2R c).
  cbn [on_ball]. unfold cs at 1. cbv iota.
  destruct (on_ball cs centre reach) as [[middle radius] error].
  destruct known as [inside accurate].
  set (sum := middle ⊗ centre ⊕ c). set (spread := radius ⊗ _ ⊕ _).
  set (y := horner x cs * x + F2R c).
  assert (before : Rabs (y - F2R sum) <= F2R spread).
  { unfold y, sum, spread. repeat rewrite ?F2R_plus, ?F2R_mult, ?F2R_abs.
    apply (sum_is_bounded _ _ _ _ _ (product_is_bounded _ _ _ _ inside size)
             (product_is_bounded _ _ _ _ (Rle_refl _) near)). ring. }
  assert (step : Rabs (rnd y - y) <= F2R (half_ulp (Fabs sum ⊕ spread))).
  { apply half_ulp_bounds. rewrite F2R_plus, F2R_abs.
    apply (sum_is_bounded _ _ _ _ _ (Rle_refl _) before). ring. }
  split; rewrite F2R_plus.
  - apply (sum_is_bounded _ _ _ _ _ before step). ring.
  - rewrite F2R_mult, F2R_plus, F2R_abs.
    apply (sum_is_bounded _ _ _ _ _ (product_is_bounded _ _ _ _ accurate size) step). unfold y.
    ring.
Qed.

Definition greater (a b : float radix2) := if (0 <=? Fnum (Fminus a b))%Z then a else b.

Lemma greater_is_greater a b : F2R a <= F2R (greater a b) /\ F2R b <= F2R (greater a b).
Proof.
  unfold greater. pose proof (F2R_minus a b).
  destruct (Z.leb_spec 0 (Fnum (Fminus a b))) as [?%F2R_ge_0 | ?%F2R_lt_0]; lra.
Qed.

(** The greatest error over the pieces of a ball that is halved [depth] times. *)
Fixpoint rounding_error (depth : nat) (cs : table) (centre reach : float radix2) :=
  match depth with
  | O => snd (on_ball cs centre reach)
  | S depth =>
      let half := reach ⊗ Float radix2 1 (-1) in
      greater (rounding_error depth cs (Fminus centre half) half)
              (rounding_error depth cs (centre ⊕ half) half)
  end.

Lemma rounding_error_is_right depth cs x : forall centre reach,
  Rabs (x - F2R centre) <= F2R reach ->
  Rabs (horner x cs - polynomial cs x) <= F2R (rounding_error depth cs centre reach).
Proof.
  induction depth as [| depth known]; intros centre reach near; cbn [rounding_error].
  - apply (on_ball_is_right cs) in near. destruct on_ball as [[? ?] ?]. apply near.
  - destruct (Rle_or_lt x (F2R centre));
      [eapply Rle_trans, (proj1 (greater_is_greater _ _))
        | eapply Rle_trans, (proj2 (greater_is_greater _ _))];
      apply known; rewrite ?F2R_minus, ?F2R_plus, F2R_mult, F2R_bpow; simpl; split_Rabs; lra.
Qed.

(** The arguments lie between [least] and [most] 4096ths. The one that is used may be shifted. *)
Lemma evaluation least most cs shift error x shifted :
  let worst := rounding_error 3 cs (Float radix2 (least + most) (-13))
    (Float radix2 (most - least) (-13)) in
  Rabs (shifted - x) <= shift -> 0 < shift ->
    IZR least / 4096 + shift <= x <= IZR most / 4096 - shift ->
  (forall t, IZR least / 4096 <= t <= IZR most / 4096 ->
    Rabs (slope cs t) <= (error - F2R worst) / shift) ->
  exists e, horner shifted cs = polynomial cs x + e /\ Rabs e <= error.
Proof.
  intros worst near positive inside gentle. apply as_a_sum. apply Rabs_le_inv in near as between.
  replace error with (F2R worst + (error - F2R worst) / shift * shift) by (field; lra).
  apply (sum_is_bounded _ (horner shifted cs - polynomial cs shifted)
    (polynomial cs shifted - polynomial cs x));
    [| | ring].
  - apply rounding_error_is_right, Rabs_le. unfold F2R. simpl. rewrite plus_IZR, minus_IZR. lra.
  - eapply Rle_trans; [apply (moves_gently _ (slope cs) (IZR least / 4096) (IZR most / 4096)) |];
      try lra.
    + intros t range. split; [apply slope_is_derivative | now apply gentle].
    + apply Rmult_le_compat_l, near. eapply Rle_trans, (gentle x); [apply Rabs_pos | lra].
Qed.

Ltac evaluate least most :=
  eapply (evaluation least most); [eassumption | lra | lra |];
  let t := fresh "t" in intros t ?;
  match goal with |- context [rounding_error ?depth ?cs ?centre ?reach] =>
    let worst := eval vm_compute in (let f :=
      rounding_error depth cs centre reach in (Fnum f, Fexp f)) in
    replace (F2R (rounding_error depth cs centre reach))
      with (F2R (Float radix2 (fst worst) (snd worst)))
      by (apply f_equal; vm_compute; reflexivity)
  end;
  cbv [fst snd]; spell_out; interval with (i_bisect t, i_autodiff t).

(** * Approximation

    A long Taylor polynomial with exact coefficients is within a negligible multiple of x of the
    function, since the slope of their difference is negligible. The table is compared with it. *)

(** 1/d0 + x/d1 + x^2/d2 + ... *)
Fixpoint series (divisors : list Z) (x : R) : R :=
  match divisors with [] => 0 | d :: rest => series rest x * x + / IZR d end.

(** n/d0 + (n + 1) x/d1 + (n + 2) x^2/d2 + ... *)
Fixpoint weighted (n : Z) (divisors : list Z) (x : R) : R :=
  match divisors with [] => 0 | d :: rest => weighted (Z.succ n) rest x * x + IZR n / IZR d end.

Lemma heavier divisors x :
  forall n, weighted (Z.succ n) divisors x = weighted n divisors x + series divisors x.
Proof.
  induction divisors as [| d rest known]; intros; cbn [weighted series]; rewrite 1?known, ?succ_IZR;
    unfold Rdiv; ring.
Qed.

Lemma slope_of_series divisors x : is_derive (series divisors) x (weighted 1 (tl divisors) x).
Proof.
  induction divisors as [| d rest known]; cbn [series tl]; auto_derive; try easy;
    [now eexists; apply known |].
  rewrite (heavier rest x 0 : weighted 1 rest x = _).
  change (fun x => series rest x) with (series rest). rewrite (is_derive_unique _ _ _ known).
  destruct rest; simpl; unfold Rdiv; ring.
Qed.

#[export] Instance series_is_smooth divisors : UnaryDiff (series divisors) :=
  {| UnaryDiff_f' := weighted 1 (tl divisors); UnaryDiff_H := slope_of_series divisors |}.

Ltac spell_out_series := cbv [series weighted tl Z.succ Z.add Pos.add Pos.succ].

Definition terms (count : nat) (divisor : Z -> Z) : list Z :=
  map (fun n => divisor (Z.of_nat n)) (seq 0 count).
Definition factorial (n : Z) : Z := fold_left Z.mul (terms (Z.to_nat n) Z.succ) 1%Z.

(** The difference is taken term by term, where little is lost. *)
Fixpoint gap (divisors : list Z) (cs : table) (x : R) : R :=
  match divisors, cs with
  | d :: divisors, c :: cs => gap divisors cs x * x + (/ IZR d - F2R c)
  | _, _ => series divisors x - polynomial cs x
  end.

Lemma series_by_gap divisors x : forall cs, series divisors x = polynomial cs x + gap divisors cs x.
Proof.
  induction divisors as [| d rest known]; intros [| c cs]; simpl; rewrite 1?(known cs); ring.
Qed.

Lemma approximation divisors (f argument : R -> R) (form : R -> R -> R) cs reach error :
  let miss x := f x - form x (series divisors (argument x)) in
  miss 0 = 0 ->
  (forall x, - reach <= x <= reach -> Rabs (gap divisors cs (argument x)) <= error) ->
  (forall x, - reach <= x <= reach -> exists s, is_derive miss x s /\ Rabs s <= / 2 ^ 88) ->
  forall x, Rabs x <= reach ->
  exists a b, f x = form x (polynomial cs (argument x) + a) + x * b /\ Rabs a <= error /\
    Rabs b <= / 2 ^ 88.
Proof.
  intros miss start close gentle x inside.
  destruct (as_a_multiple _ _ _ (grows_gently miss _ _ start gentle x inside)) as (b & rest & ?);
    [lra |].
  exists (gap divisors cs (argument x)), b. rewrite <- series_by_gap, <- rest.
  repeat split; [unfold miss; ring | now apply close, Rabs_le_inv | easy].
Qed.

(** Leaves [miss 0 = 0], and the bound on the slope of [miss] at [x]. *)
Ltac approximate divisors f argument form x :=
  let divisors := eval vm_compute in divisors in
  apply (approximation divisors f argument form); cbv beta;
  [ | intros x ?;
      match goal with |- context [gap _ ?cs] => let entries :=
        eval hnf in cs in change cs with entries end;
      cbv [gap series polynomial F2R Fnum Fexp]; interval with (i_prec 90, i_bisect x)
    | intros x ?; differentiate; spell_out_series ].
