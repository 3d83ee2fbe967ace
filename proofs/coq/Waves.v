(** Sine and cosine over less than half a period, in which each changes its sign at most once. *)

From Coq Require Import Reals Lra Psatz.
From Ulpine Require Import Definitions Formulas.

(** [f] is a sine with some phase, and [g] is its slope. *)
Definition is_wave (f g : R -> R) : Prop :=
  (forall x, derivable_pt_lim f x (g x)) /\
  (forall x h, f (x + h) = f x * cos h + g x * sin h /\ g (x + h) = g x * cos h - f x * sin h).

Lemma sine_is_a_wave : is_wave sin cos.
Proof. split; auto using derivable_pt_lim_sin, sin_plus, cos_plus. Qed.

Lemma cosine_is_a_wave : is_wave cos (fun x => - sin x).
Proof. split; [apply derivable_pt_lim_cos |]. intros. rewrite sin_plus, cos_plus. lra. Qed.

Lemma opposite_is_a_wave {f g} : is_wave f g -> is_wave (fun x => - f x) (fun x => - g x).
Proof.
  intros [slope shift]. split; intros x; [apply derivable_pt_lim_opp, slope |].
  intros h. specialize (shift x h). lra.
Qed.

Lemma slope_is_a_wave {f g} : is_wave f g -> is_wave g (fun x => - f x).
Proof.
  intros [slope shift]. split; intros x; [| intros h; specialize (shift x h); lra].
  assert (ahead : forall x, f (x + PI / 2) = g x /\ g (x + PI / 2) = - f x).
  { intros y. specialize (shift y (PI / 2)). rewrite cos_PI2, sin_PI2 in shift. lra. }
  apply (derivable_pt_lim_ext (comp f (id + fct_cte (PI / 2))%F)); [intros; apply ahead |].
  replace (- f x) with (g (x + PI / 2) * (1 + 0)) by (specialize (ahead x); lra).
  apply derivable_pt_lim_comp; [| apply slope].
  apply derivable_pt_lim_plus; [apply derivable_pt_lim_id | apply derivable_pt_lim_const].
Qed.

Lemma mean_slope {f g} a b :
  is_wave f g -> a < b -> exists c, f b - f a = g c * (b - a) /\ a < c < b.
Proof. intros [slope _] order. now apply MVT_cor2. Qed.

(** The value at x is a sum of those at the ends, with positive weights. *)
Lemma stays_positive {f g} low high x :
  is_wave f g -> low <= x <= high -> high - low <= 3 -> 0 < f low -> 0 < f high -> 0 < f x.
Proof.
  intros [_ shift] [[above | <-] [below | ->]] short ? ?; try easy.
  assert (positive : forall h, 0 < h <= 3 -> 0 < sin h).
  { intros. pose proof PI2_3_2. apply sin_gt_0; lra. }
  assert (f x * sin (high - low) = f low * sin (high - x) + f high * sin (x - low)).
  { replace (f low) with (f (x + - (x - low))) by (f_equal; ring).
    replace (f high) with (f (x + (high - x))) by (f_equal; ring).
    replace (high - low) with (high - x + (x - low)) by ring.
    rewrite !(proj1 (shift x _)), sin_plus, sin_neg, cos_neg. ring. }
  assert (0 < sin (high - low) /\ 0 < sin (high - x) /\ 0 < sin (x - low))
    by (repeat split; apply positive; lra).
  nra.
Qed.

Lemma trough_shows_at_the_ends {f g} low high x :
  is_wave f g -> low <= x <= high -> high - low <= 3 ->
  f x < f low -> f x < f high -> g low <= 0 <= g high.
Proof.
  intros wave [[above | <-] [below | ->]] short ? ?; try lra.
  destruct (mean_slope _ _ wave above) as (p & ? & ?).
  destruct (mean_slope _ _ wave below) as (q & ? & ?).
  assert (g p < 0 < g q) by nra.
  pose proof (stays_positive low q p (slope_is_a_wave wave)).
  pose proof (stays_positive p high q (opposite_is_a_wave (slope_is_a_wave wave))). lra.
Qed.

Definition turns_once (f g : R -> R) (low high x : R) : Prop :=
  (~ (g low <= 0 <= g high) -> lesser_of (f low) (f high) <= f x) /\
  (~ (0 <= g low /\ g high <= 0) -> f x <= greater_of (f low) (f high)).

Lemma wave_turns_once f g low high x :
  is_wave f g -> low <= x <= high -> high - low <= 3 -> turns_once f g low high x.
Proof.
  intros wave inside short.
  pose proof (trough_shows_at_the_ends _ _ _ wave inside short).
  pose proof (trough_shows_at_the_ends _ _ _ (opposite_is_a_wave wave) inside short).
  unfold turns_once, lesser_of, greater_of. split; both_sides; lra.
Qed.

(** The second derivative of a wave is its opposite. *)
Lemma slope_falls_while_positive {f g} low high x :
  is_wave f g -> low <= x <= high -> high - low <= 3 ->
  0 < f low -> 0 < f high -> g high <= g x <= g low.
Proof.
  intros wave inside short ? ?.
  assert (falls : forall a b, low <= a -> a <= b -> b <= high -> g b <= g a).
  { intros a b ? [order | ->] ?; [| lra].
    destruct (mean_slope _ _ (slope_is_a_wave wave) order) as (c & ? & ?).
    assert (0 < f c) by (apply (stays_positive low high c wave); lra). nra. }
  split; apply falls; lra.
Qed.

Definition is_steepest_at_an_end (f g : R -> R) (low high a b slope : R) : Prop :=
  (0 < f low /\ 0 < f high \/ f low < 0 /\ f high < 0) /\
  within (g low) slope /\ within (g high) slope ->
  within (f a - f b) (slope * size (a - b)).

Lemma wave_is_steepest_at_an_end f g low high a b slope :
  is_wave f g -> low <= a <= high -> low <= b <= high -> high - low <= 3 ->
  is_steepest_at_an_end f g low high a b slope.
Proof.
  intros wave ? ? short (sign & [? ?] & [? ?]). rewrite within_Rabs, size_Rabs.
  destruct (MVT_abs f g b a) as (c & -> & between); [intros; apply wave |].
  assert (inside : low <= c <= high) by (unfold Rmin, Rmax in between; destruct Rle_dec; lra).
  pose proof (slope_falls_while_positive _ _ _ wave inside short).
  pose proof (slope_falls_while_positive _ _ _ (opposite_is_a_wave wave) inside short).
  apply Rmult_le_compat_r; [apply Rabs_pos | apply Rabs_le; lra].
Qed.
