(** The steps of [estimate.rs], which lead from a sum of two floats to an enclosure. *)

From Coq Require Import Psatz.
From Ulpine Require Export Horner Wides.

Notation estimate := Build_Estimate.
Notation high_of e := (hi (Estimate_value e)).

(** The estimate is within its own error of [y], but for [negligible] times its value. [ratio]
    keeps the low part and the error small beside the high part. *)
Definition estimates (ratio negligible : R) (e : Estimate) (y : R) : Prop :=
  is_wide ratio (Estimate_value e) /\
  0 <= Estimate_error e <= 32 * ratio * Rabs (high_of e) /\
  Rabs (total (Estimate_value e) - y) <= Estimate_error e + negligible * Rabs (high_of e).

Lemma estimate_parts ratio negligible x y : estimates ratio negligible x y -> 0 <= ratio ->
  0 <= negligible ->
  exists h l q a b, x = estimate (wide h (h * l)) (Rabs h * q) /\ y = h * (1 + l + q * a + b) /\
    is_float h /\ is_float (h * l) /\ Rabs l <= ratio /\ 0 <= q <= 32 * ratio /\ Rabs a <= 1 /\
      Rabs b <= negligible.
Proof.
  destruct x as [w error]. unfold estimates, total. fields. intros (parts & small & near) ? ?.
  apply wide_parts in parts as (h & l & -> & ? & ? & ?); [| easy]. cbn [hi lo] in *.
  destruct (as_a_multiple (32 * ratio) error h) as (q & is_error & ?);
    [rewrite Rabs_pos_eq; lra | lra |].
  assert (size : error = Rabs h * Rabs q) by (rewrite <- Rabs_mult, <- is_error, Rabs_pos_eq; lra).
  pose proof (Rabs_pos q). rewrite Rabs_minus_sym in near.
  apply as_two_errors in near as (first & second & ? & a & b); [| lra | floats].
  destruct (as_a_multiple 1 first (h * Rabs q)) as (a' & -> & ?);
    [rewrite Rabs_mult, Rabs_Rabsolu; lra | lra |].
  apply as_a_multiple in b as (b & -> & ?); [| easy].
  exists h, l, (Rabs q), a', b. rewrite <- size. repeat split; try easy. lra.
Qed.

(** The converse. [first_order] is at most [limit], which is the error but for its own roundings. *)
Lemma estimate_from_parts q miss first_order limit ratio negligible h l error y :
  is_float h -> is_float (h * l) -> error = Rabs h * q -> y = h * (1 + l + miss) ->
  Rabs first_order <= limit -> 0 <= q ->
  Rabs l <= ratio /\ Rabs q <= 32 * ratio /\ Rabs (q - limit) <= / 2 ^ 90 /\
    Rabs (miss - first_order) <= negligible - / 2 ^ 90 ->
  estimates ratio negligible (estimate (wide h (h * l)) error) y.
Proof.
  intros ? ? -> -> ? ? (? & ?%Rabs_le_inv & ?%Rabs_le_inv & rest). pose proof (Rabs_pos h).
  assert (Rabs miss <= q + negligible) by (pose proof (Rabs_triang_inv miss first_order); lra).
  unfold estimates, is_wide, total. fields. replace (h + h * l - _) with (- (h * miss)) by ring.
  rewrite Rabs_Ropp, !Rabs_mult. repeat split; try easy; nra.
Qed.

Lemma size_of_estimate ratio negligible e y : estimates ratio negligible e y ->
  ratio <= / 2 ^ 42 -> negligible <= / 2 ^ 42 -> Rabs y <= 2 * Rabs (high_of e).
Proof.
  unfold estimates, is_wide, total. intros ((_ & _ & low) & ? & near) ? ?.
  pose proof (Rabs_pos (high_of e)).
  rewrite Rabs_minus_sym in near.
  pose proof (Rabs_triang_inv y (high_of e + lo (Estimate_value e))).
  pose proof (Rabs_triang (high_of e) (lo (Estimate_value e))). nra.
Qed.

Lemma estimates_loosely ratio negligible more e y :
  estimates ratio negligible e y -> negligible <= more -> estimates ratio more e y.
Proof. intros (? & ? & ?) ?. pose proof (Rabs_pos (high_of e)). split; [easy | nra]. Qed.

Lemma estimates_nearby ratio negligible e y z : estimates ratio negligible e y ->
  Rabs (y - z) <= / 2 ^ 85 * Rabs y -> ratio <= / 2 ^ 42 -> negligible <= / 2 ^ 42 ->
  estimates ratio (negligible + / 2 ^ 84) e z.
Proof.
  intros known ? ? ?. pose proof (size_of_estimate _ _ _ _ known). destruct known as (? & ? & ?).
  split; [easy | split; [easy |]]. pose proof (R_dist_tri (total (Estimate_value e)) z y).
  unfold R_dist in *. lra.
Qed.

Lemma new_estimate negligible head tail error y :
  is_float head -> is_float tail -> 0 <= error <= 8 * u * Rabs head -> 0 <= negligible ->
  Rabs tail <= / 2 * Rabs head -> Rabs (head + tail - y) <= error + negligible / 2.01 * Rabs head ->
  estimates u negligible (Estimate_new head tail error) y.
Proof.
  intros ? ? ? ? short ?. pose proof (Rabs_pos head). unfold Estimate_new, estimates. fields.
  rewrite ordered_sum_is_exact, total_is_exact by (easy || lra).
  split; [apply exactly_is_wide; floats |].
  assert (Rabs head <= 2.01 * Rabs (hi (exactly (head + tail)))).
  { simpl. pose proof (rnd_error (head + tail)) as near. clear - near short. split_Rabs; lra. }
  split; nra.
Qed.

(** How each kernel ends. Its error is [first_order], which the source bounds, and a negligible
    rest. *)
Lemma kernel negligible head tail error y :
  is_float head -> is_float tail -> 0 <= error -> 0 <= negligible ->
  (exists first_order,
    Rabs first_order <= 1 * Rabs error /\
    Rabs (head + tail - y - first_order) <= negligible / 2.01 * Rabs head /\
    Rabs tail <= / 2 * Rabs head /\ Rabs error <= 8 * u * Rabs head) ->
  estimates u negligible (Estimate_new head tail error) y.
Proof.
  intros ? ? ? ? (first_order & ? & ? & ? & ?). rewrite (Rabs_pos_eq error) in * by easy.
  apply new_estimate; try easy.
  apply (sum_is_bounded _ first_order (head + tail - y - first_order)); lra.
Qed.

Ltac start_kernel := apply kernel;
  [floats | floats | floats | lra | rewrite ?size_of_rounded_product].

Tactic Notation "rounding_of_the_tail" "as" ident(d) :=
  match goal with |- context [rnd (?a * ?p + ?b)] =>
    lazymatch p with horner _ _ => rounding (a * p + b) as d end
  end.

(** * The last rounding *)

(** There is room for the roundings in the sum of the errors. *)
Definition is_ready (e : Estimate) (y : R) : Prop :=
  is_wide (/ 2 ^ 40) (Estimate_value e) /\ 0 <= Estimate_error e /\
  Rabs (total (Estimate_value e) - y) <=
    (1 - / 2 ^ 50) * Estimate_error e + 0.99 * NEGLIGIBLE * Rabs (high_of e).

Lemma estimates_are_ready ratio negligible e y :
  estimates ratio negligible e y -> ratio <= / 2 ^ 42 -> negligible <= 0.98 * NEGLIGIBLE ->
    is_ready e y.
Proof.
  intros ((? & ? & ?) & ? & ?) ? ?. pose proof (Rabs_pos (high_of e)). repeat split; try easy; nra.
Qed.

Lemma rnd_at_least x : 0 <= x -> (1 - u) * x <= rnd x.
Proof. pose proof (rnd_error x). intros. split_Rabs; lra. Qed.

Lemma rounding_once e y : is_ready e y ->
  exists value error, Estimate_rounded_without_underflow e = (value, error) /\
    is_float value /\ is_float error /\ Rabs (value - y) <= error.
Proof.
  destruct e as [[high low] error]. unfold is_ready, is_wide, total. fields.
  intros ((? & ? & small) & ? & near). pose proof (Rabs_pos high).
  unfold Estimate_rounded_without_underflow. fields. rewrite ordered_sum_is_exact by (easy || lra).
  do 2 eexists. repeat split; try floats.
  set (sum := high + low) in *. pose proof (rnd_error_by_result sum) as lost.
  rewrite Rabs_minus_sym in lost.
  assert (0.999 * Rabs high <= Rabs (rnd sum)) by (unfold sum in *; clear - small lost; split_Rabs;
    lra).
  eapply Rle_trans, rnd_at_least; [| floats].
  pose proof (rnd_at_least (Rabs (sum - rnd sum) + error) ltac:(floats)).
  pose proof (Rabs_triang (rnd sum - sum) (sum - y)) as both.
  replace (rnd sum - sum + (sum - y)) with (rnd sum - y) in both by ring.
  rewrite (Rabs_minus_sym (rnd sum) sum) in both. lra.
Qed.

Theorem rounded_encloses e y : is_ready e y -> encloses (Estimate_rounded e) y.
Proof.
  unfold Estimate_rounded. intros (value & error & -> & ? & ? & near)%rounding_once.
  apply (Rle_trans _ _ _ near), rnd_above; [easy | lra].
Qed.

Lemma nearest_integer_is_near x : Rabs x <= 2 ^ 40 ->
  exists k, estimate_nearest_integer x = IZR k /\ Rabs (x - IZR k) <= / 2.
Proof.
  intros ?%Rabs_le_inv. unfold estimate_nearest_integer.
  edestruct adding_a_shift_rounds_to_an_integer as (k & -> & near); [simpl; lra |].
  exists k. split; [| easy]. apply rnd_exact, integer_is_float, lt_IZR. rewrite abs_IZR. simpl.
  split_Rabs; lra.
Qed.

Lemma power_of_integer k : (-1022 <= k <= 1023)%Z -> power_of_two (IZR k) = bpow radix2 k.
Proof. intros. unfold power_of_two. now rewrite !Rle_bool_true, Zfloor_IZR by now apply IZR_le. Qed.

Theorem scaled_rounding_encloses e y k : is_ready e y -> (-2000 <= k <= 2000)%Z ->
  encloses (Estimate_rounded_times_power_of_two e (IZR k)) (y * bpow radix2 k).
Proof.
  unfold Estimate_rounded_times_power_of_two.
  intros (value & error & -> & ? & ? & near)%rounding_once range.
  assert (-2000 <= IZR k <= 2000) by (split; apply IZR_le; lia).
  rewrite (Rmult_comm (1 / 2)), (rnd_exact (IZR k * _)) by floats.
  destruct (nearest_integer_is_near (IZR k * (1 / 2))) as (half & -> & ?%Rabs_le_inv); [interval |].
  assert (-1001 <= half <= 1001 /\ -1001 <= k - half <= 1001)%Z
    by (repeat split; apply le_IZR; rewrite ?minus_IZR; lra).
  rewrite <- minus_IZR, (rnd_exact (IZR _)), !power_of_integer by (floats || lia).
  rewrite !(rnd_exact (_ * bpow radix2 half)), !(rnd_exact (_ * bpow radix2 (k - half))) by floats.
  rewrite !Rmult_assoc, <- bpow_plus, Zplus_minus. unfold encloses. fields.
  apply (Rle_trans _ (error * bpow radix2 k)); [| apply rnd_above; [floats | lra]].
  rewrite <- Rmult_minus_distr_r. apply product_is_bounded; [easy |].
  rewrite Rabs_pos_eq; [lra | floats].
Qed.

(** * Signs and special values *)

Lemma encloses_with_sign value error y x :
  encloses (value, error) y -> encloses (copysign value x, error) (copysign y x).
Proof. unfold encloses, copysign. simpl. destruct Rlt_bool; split_Rabs; lra. Qed.

Lemma finish_changes_nothing result : estimate_finish result false = result.
Proof. now destruct result. Qed.

Lemma copysign_of_same_sign y x : x < 0 /\ y <= 0 \/ 0 <= x /\ 0 <= y -> copysign y x = y.
Proof. unfold copysign. destruct (Rlt_bool_spec x 0); split_Rabs; lra. Qed.

Lemma copysign_of_odd (f : R -> R) x :
  (forall x, f (- x) = - f x) -> 0 <= f (Rabs x) -> copysign (f (Rabs x)) x = f x.
Proof.
  intros odd positive. unfold copysign. rewrite (Rabs_pos_eq _ positive).
  destruct (Rlt_bool_spec x 0); [rewrite Rabs_left, odd | rewrite Rabs_pos_eq]; lra.
Qed.

Lemma clamp_cases x least most : least <= most ->
  clamp x least most = x /\ least <= x <= most \/
  clamp x least most = least /\ x < least \/ clamp x least most = most /\ most < x.
Proof. unfold clamp, Rmax, Rmin. repeat destruct Rle_dec; lra. Qed.

Lemma clamp_inside x least most : least <= x <= most -> clamp x least most = x.
Proof. pose proof (clamp_cases x least most). lra. Qed.

Lemma clamp_is_float x least most : is_float x -> is_float least -> is_float most ->
  is_float (clamp x least most).
Proof. unfold clamp, Rmax, Rmin. now repeat destruct Rle_dec. Qed.
#[export] Hint Resolve clamp_is_float : floats.
