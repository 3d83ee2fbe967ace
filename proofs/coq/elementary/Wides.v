(** The operations of [wide.rs], on sums of two floats. *)

From Ulpine Require Export Bounds Source.

Notation hi := Wide_high.
Notation lo := Wide_low.
Notation wide := Build_Wide.

Definition total (w : Wide) : R := hi w + lo w.

(** Two floats, of which the second is at most [ratio] times the first. *)
Definition is_wide (ratio : R) (w : Wide) : Prop :=
  is_float (hi w) /\ is_float (lo w) /\ Rabs (lo w) <= ratio * Rabs (hi w).

Ltac fields := cbn [hi lo Estimate_value Estimate_error fst snd].

Lemma wide_parts ratio w : is_wide ratio w -> 0 <= ratio ->
  exists h l, w = wide h (h * l) /\ is_float h /\ is_float (h * l) /\ Rabs l <= ratio.
Proof.
  destruct w as [h low]. intros (? & ? & small) ?. simpl in *.
  apply as_a_multiple in small as (l & -> & ?); eauto 6.
Qed.

(** * Exact operations *)

Definition exactly (x : R) : Wide := wide (rnd x) (x - rnd x).

Lemma total_is_exact x : total (exactly x) = x.
Proof. unfold total. simpl. ring. Qed.

Lemma exactly_is_wide x : is_float (x - rnd x) -> is_wide u (exactly x).
Proof. repeat split; simpl; try floats. rewrite Rabs_minus_sym. apply rnd_error_by_result. Qed.

Lemma exact_parts x : is_float (x - rnd x) ->
  exists h l, exactly x = wide h (h * l) /\ x = h * (1 + l) /\ is_float h /\ is_float (h * l) /\
    Rabs l <= u.
Proof.
  intros (h & l & parts & ?)%exactly_is_wide%wide_parts; [| lra]. exists h, l.
  repeat split; try tauto. rewrite <- (total_is_exact x), parts. unfold total. simpl. ring.
Qed.

Lemma sum_is_exact a b : is_float a -> is_float b -> Wide_sum a b = exactly (a + b).
Proof.
  intros A B. pose proof (knuths_sum a b A B). unfold Wide_sum, exactly. cbv zeta in *. f_equal.
  lra.
Qed.

Lemma ordered_sum_is_exact a b : is_float a -> is_float b -> a = 0 \/ Rabs b <= Rabs a ->
  Wide_ordered_sum a b = exactly (a + b).
Proof.
  intros A B [-> | order]; unfold Wide_ordered_sum, exactly; f_equal.
  - rewrite Rplus_0_l, Rminus_0_r, !(rnd_exact b B). apply rnd_exact.
    rewrite Rminus_diag_eq; [floats | easy].
  - pose proof (dekkers_sum a b A B order). lra.
Qed.

Lemma product_is_exact a b : is_float a -> is_float b -> Wide_product a b = exactly (a * b).
Proof.
  intros. unfold Wide_product, exactly. f_equal. now apply rnd_exact, error_of_product_is_float.
Qed.

Lemma scaling_is_exact h l factor : is_float h -> is_float l -> is_scale factor ->
  Wide_scaled (wide h l) factor = wide (h * factor) (l * factor).
Proof. intros. unfold Wide_scaled. simpl. now rewrite !rnd_exact by floats. Qed.

(** * Operations that round

    The result stands for [y] within the relative error [error]. The ratio of its parts is within
    [roundings] times u of [ratio], which it inherits from the operands. *)

Definition stands_for (y : R) (w : Wide) (ratio roundings error : R) : Prop :=
  exists h m e, w = wide h (h * (ratio + m)) /\ y = h * (1 + (ratio + m) + e) /\
    is_float h /\ is_float (h * (ratio + m)) /\ Rabs m <= roundings * u /\ Rabs e <= error.

(** Both parts and [y] are written as multiples of one [scale]. *)
Lemma stands_for_by_scale scale high low exact y w ratio roundings error :
  is_float (hi w) -> is_float (lo w) ->
  hi w = scale * high /\ lo w = scale * low /\ y = scale * exact -> high <> 0 ->
  Rabs (low / high - ratio) <= roundings * u -> Rabs ((exact - low) / high - 1) <= error ->
  stands_for y w ratio roundings error.
Proof.
  destruct w as [h l]. simpl. intros ? ? (-> & -> & ->) ? ? ?.
  exists (scale * high), (low / high - ratio), ((exact - low) / high - 1).
  replace (scale * high * (ratio + _)) with (scale * low) by now field.
  repeat split; try easy. now field.
Qed.

Lemma addition a l b q : is_float a -> is_float b ->
  a = (a + b) * q -> Rabs q <= 4 -> Rabs l <= 8 * u ->
  stands_for (a * (1 + l) + b) (Wide_add (wide a (a * l)) b) (q * l) 1.01 (/ 2 ^ 98).
Proof.
  intros ? ? share ? ?. unfold Wide_add. fields. rewrite sum_is_exact by easy. unfold exactly.
  destruct (rnd_relative (a + b)) as (d & high & ?).
  destruct (rnd_relative (a + b - rnd (a + b) + a * l)) as (d' & low & ?).
  apply (stands_for_by_scale (a + b) (1 + d) ((q * l - d) * (1 + d')) (1 + q * l));
    fields; try floats; [| interval | bounded ..].
  rewrite low, high. replace (a * (1 + l) + b) with (a + b + a * l) by ring.
  replace (a * l) with ((a + b) * q * l) by now rewrite <- share. repeat split; ring.
Qed.

Lemma multiplication a k b l : is_float a -> is_float b -> Rabs k <= 2 * u -> Rabs l <= 2 * u ->
  stands_for (a * (1 + k) * (b * (1 + l))) (Wide_mul (wide a (a * k)) (wide b (b * l))) (k + l) 1.01
    (/ 2 ^ 98).
Proof.
  intros. unfold Wide_mul. fields. rewrite product_is_exact by easy. unfold exactly.
  destruct (rnd_relative (a * b)) as (d & high & ?).
  destruct (rnd_relative (a * k * b + (a * b - rnd (a * b)))) as (d1 & inner & ?).
  destruct (rnd_relative (a * (b * l) + rnd (a * k * b + (a * b - rnd (a * b))))) as (d2 & low & ?).
  apply (stands_for_by_scale (a * b) (1 + d) ((l + (k - d) * (1 + d1)) * (1 + d2))
    ((1 + k) * (1 + l)));
    fields; try floats; [| interval | bounded ..].
  rewrite low, inner, high. repeat split; ring.
Qed.

Lemma division a k e b l f : b <> 0 ->
  Rabs k <= 4 * u -> Rabs l <= 4 * u -> Rabs e <= / 2 ^ 98 -> Rabs f <= / 2 ^ 98 ->
  stands_for (a * (1 + k + e) / (b * (1 + l + f))) (Wide_div (wide a (a * k)) (wide b (b * l)))
    (k - l) 2.01 (/ 2 ^ 95).
Proof.
  intros. set (w := Wide_div _ _).
  assert (parts : is_float (hi w) /\ is_float (lo w)) by (split; apply rnd_is_float).
  revert parts. unfold w, Wide_div. fields.
  next_rounding as d1. next_rounding as d2. next_rounding as d3.
  next_rounding as d4. next_rounding as d5. next_rounding as d6. intros [? ?].
  (* Short names for the two parts keep the products small when they are multiplied out. *)
  destruct (as_a_sum (2.001 * u) ((1 + d1) * (1 + d2)) 1) as (p & high & ?); [bounded |].
  destruct (as_a_sum (/ 2 ^ 99)
    (((- p * (1 + d3) + k) * (1 + d4) - (1 + p) * l) * (1 + d5) * (1 + d1) * (1 + d6)) (k - l - p))
    as (s & low & ?); [bounded |].
  apply (stands_for_by_scale (a / b) (1 + p) (k - l - p + s) ((1 + k + e) / (1 + l + f)));
    try easy; fields; [| interval | bounded ..].
  rewrite <- low. replace p with ((1 + d1) * (1 + d2) - 1) by lra. repeat split; field; plainly.
Qed.

Lemma renormalising y w ratio : stands_for y w ratio 2.01 (/ 2 ^ 95) -> Rabs ratio <= 4 * u ->
  exists h l e, Wide_ordered_sum (hi w) (lo w) = wide h (h * l) /\ y = h * (1 + (l + e)) /\
    is_float h /\ Rabs l <= u /\ Rabs e <= / 2 ^ 94.
Proof.
  intros (a & m & e & -> & -> & ? & ? & ? & ?) ?. fields.
  rewrite ordered_sum_is_exact; try easy; [| right; rewrite <- (Rmult_1_l (Rabs a)); cancel a;
    as_written].
  destruct (exact_parts (a + a * (ratio + m))) as (h & l & -> & same & ? & _ & ?); [floats |].
  exists h, l, ((1 + l) * e / (1 + (ratio + m))). repeat split; try easy; [| interval].
  transitivity ((a + a * (ratio + m)) * (1 + e / (1 + (ratio + m)))); [| rewrite same]; field;
    interval.
Qed.

Lemma same_size a k b l : a * k = b * l -> Rabs (k - 1) <= 16 * u -> Rabs (l - 1) <= 16 * u ->
  exists z, a = b * (1 + z) /\ Rabs z <= 33 * u.
Proof.
  intros same (p & -> & ?)%as_a_sum (q & -> & ?)%as_a_sum. exists ((q - p) / (1 + p)).
  split; [| interval].
  apply Rmult_eq_reg_r with (1 + p); [rewrite same; field |]; interval.
Qed.

Lemma plain_is_wide x : is_float x -> is_wide u (Wide_from x).
Proof. intros. repeat split; simpl; try floats. rewrite Rabs_R0. floats. Qed.
