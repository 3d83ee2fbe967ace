(** The radius of one element of a matrix product.

    Z3 proves the premises below of [matmul.rs] and [sizes.rs], for any one term of a product of any
    length. These theorems add the terms up. *)

From Coq Require Import Reals ZArith Lra List.
From Flocq Require Import Core.
From Ulpine Require Import Growth Sums.

Open Scope R_scope.

(** * The radius *)

(** [a] and [b] are the sizes of the midpoints. *)
Definition covers_term (charge a ra b rb u eta depth most : R) : Prop :=
  (growth u depth - 1) * (a * b) + a * rb + ra * (b + rb) <= charge /\ growth u depth <= most /\
  (0 < eta -> 0 < a * b -> 0 < charge).

Definition covers_sum (radius charges count eta most : R) : Prop :=
  charges <= radius /\ (0 < charges -> charges + count * eta * most <= radius).

Lemma spread_of_a_product x a ra y b rb :
  Rabs (x - a) <= ra -> Rabs (y - b) <= rb ->
  Rabs (a * b - x * y) <= Rabs a * rb + ra * (Rabs b + rb).
Proof.
  intros near_a near_b. rewrite Rabs_minus_sym.
  replace (x * y - a * b) with (a * (y - b) + (x - a) * y) by ring.
  eapply Rle_trans; [apply Rabs_triang|]. rewrite !Rabs_mult. pose proof (Rabs_triang_inv y b).
  apply Rplus_le_compat; apply Rmult_le_compat; auto using Rabs_pos; lra.
Qed.

Section Radius.
  Variables (rounded : R -> R) (u eta most radius : R) (t : order).
  Variables x a ra y b rb charge : nat -> R.

  Let of_midpoints k := a k * b k.
  Let of_exact k := x k * y k.
  Let slack own := ((1 + u) ^ snd own - 1) * Rabs (of_midpoints (fst own)).

  Theorem a_product_lies_in_its_ball :
    errs_by rounded u eta ->
    each t (fun k d =>
      Rabs (x k - a k) <= ra k /\ Rabs (y k - b k) <= rb k /\
      covers_term (charge k) (Rabs (a k)) (ra k) (Rabs (b k)) (rb k) u eta (INR d) most) ->
    covers_sum radius (sum charge (terms t)) (INR (roundings t)) eta most ->
    Rabs (result rounded of_midpoints t - sum of_exact (terms t)) <= radius.
  Proof.
    intros errs all [without with_underflow]. pose proof errs as (unit & underflow & keeps & _).
    assert (covered : each t (fun k d =>
      0 <= slack (k, d) /\ slack (k, d) + Rabs (of_midpoints k - of_exact k) <= charge k)).
    { intros k d (near_a & near_b & enough & _)%all. unfold slack, of_midpoints, of_exact; simpl.
      pose proof (spread_of_a_product _ _ _ _ _ _ near_a near_b). pose proof (pow_R1_Rle (1 + u) d).
      rewrite growth_is_a_power, <- Rabs_mult in enough by lra. pose proof (Rabs_pos (a k * b k)).
      nra. }
    assert (total : 0 <= sum slack (depths t) /\ sum slack (depths t)
      + Rabs (sum of_midpoints (terms t) - sum of_exact (terms t)) <= sum charge (terms t)).
    { rewrite terms_have_depths. unfold each in covered. clear - covered.
      induction (depths t) as [|[k d] others rest]; simpl in *; [rewrite Rminus_0_r, Rabs_R0; lra|].
      destruct (covered k d), rest; auto.
      pose proof (R_dist_plus (of_midpoints k) (of_exact k)
        (sum of_midpoints (map fst others)) (sum of_exact (map fst others))).
      unfold R_dist in *. lra. }
    assert (error : Rabs (result rounded of_midpoints t - sum of_midpoints (terms t))
      <= sum slack (depths t) + INR (roundings t) * eta * most).
    { apply error_of_a_sum; [exact errs|]. intros k d (_ & _ & _ & deep & _)%all.
      rewrite <- growth_is_a_power; assumption. }
    eapply Rle_trans; [apply (R_dist_tri _ _ (sum of_midpoints (terms t)))|]. unfold R_dist.
    destruct (Rlt_dec 0 (sum charge (terms t))); [lra|].
    destruct underflow as [underflow | <-]; [|lra].
    (* Nothing is charged for underflow, since every term is 0. *)
    assert (zeros : each t (fun k _ => of_midpoints k = 0)).
    { intros k d own.
      destruct (sum_has_no_sign (fun own => charge (fst own)) (depths t)) as [_ below].
      { intros [j e] other%covered. pose proof (Rabs_pos (of_midpoints j - of_exact j)). simpl. lra.
        }
      specialize (below _ own). rewrite <- sum_map, <- terms_have_depths in below.
      destruct (all _ _ own) as (_ & _ & _ & _ & charged). rewrite <- Rabs_mult in charged.
      destruct (Req_dec (a k * b k) 0) as [|nonzero%Rabs_pos_lt];
        [assumption | simpl in below; lra]. }
    rewrite <- (unrounded_result of_midpoints) at 1.
    rewrite !zeros_sum_to_zero, Rminus_0_r, Rabs_R0 by auto. lra.
  Qed.
End Radius.

(** * Products that are exact *)

Definition lies_in (low width : Z) (x : R) : Prop :=
  is_multiple low x /\ Rabs x < bpow radix2 (low + width).

Theorem narrow_factors_never_round p rounded low_a width_a low_b width_b a b t :
  holds_multiples p rounded (low_a + low_b) ->
  each t (fun k _ => lies_in low_a width_a (a k) /\ lies_in low_b width_b (b k)) ->
  INR (length (terms t)) <= bpow radix2 (p - width_a - width_b) ->
  result rounded (fun k => a k * b k) t = result (fun w => w) (fun k => a k * b k) t.
Proof.
  intros holds all room. apply (short_multiples_never_round p _ _ _ _ holds).
  { intros k d [[[m ->] _] [[n ->] _]]%all. exists (m * n)%Z. rewrite mult_IZR, bpow_plus. ring. }
  set (most := bpow radix2 (low_a + width_a) * bpow radix2 (low_b + width_b)).
  apply Rlt_le_trans with (INR (length (terms t)) * most).
  - clear room. induction t as [k | x left y right | x inner]; simpl.
    + destruct (all k O) as [[_ small_a] [_ small_b]]; [simpl; auto|].
      rewrite Rabs_mult, Rplus_0_r, Rmult_1_l. apply Rmult_le_0_lt_compat; auto using Rabs_pos.
    + destruct (each_part all) as [of_x%left of_y%right]. rewrite sum_app, app_length, plus_INR.
      lra.
    + exact (inner (each_deeper all)).
  - replace (p + _)%Z
      with (p - width_a - width_b + (low_a + width_a + (low_b + width_b)))%Z by ring.
    unfold most. rewrite <- bpow_plus, (bpow_plus _ (p - _ - _)).
    apply Rmult_le_compat_r; [apply bpow_ge_0 | exact room].
Qed.

(** The radius of such a product is then that for a format with no error. *)
Example no_rounding : errs_by (fun w => w) 0 0.
Proof. repeat split; try lra. intro w. replace (w - w) with 0 by ring. rewrite Rabs_R0. lra. Qed.

(** * The sum of the charges, which is itself computed as a product *)

(** [term] is a product of two entries, and [narrow] that of what they are converted to. *)
Definition is_converted (term narrow scale least : R) : Prop :=
  term <= scale * narrow /\ (narrow = 0 \/ least <= narrow).

Definition regains (bound computed scale u deepest : R) : Prop :=
  0 <= scale /\ scale * (growth u deepest * computed) <= bound.

Theorem a_product_of_sizes_is_bounded p emin u deepest scale bound term narrow t :
  Prec_gt_0 p -> bpow radix2 (- p) <= u ->
  each t (fun k d => INR d <= deepest /\
  is_converted (term k) (narrow k) scale (least_normal p emin)) ->
  regains bound (result (nearest p emin) narrow t) scale u deepest ->
  sum term (terms t) <= bound.
Proof.
  intros has_digits unit all [sign enough]. pose proof (bpow_gt_0 radix2 (- p)).
  destruct (shortfall_of_a_sum_of_sizes p emin u narrow t unit (growth u deepest)) as [_ short].
  { intros k d (deep & _ & normal)%all. split; [exact normal|]. rewrite <- growth_is_a_power by lra.
    apply growth_rises. pose proof (pos_INR d). lra. }
  enough (sum term (terms t) <= scale * sum narrow (terms t)) by nra.
  rewrite <- sum_times, terms_have_depths, !sum_map. apply sum_le. intros [k d] own.
  apply (all k d own).
Qed.

(** * Depths *)

(** Of the term at [place] in block number [block], which has [length] terms. *)
Definition is_depth (depth blocks block length place : R) : Prop :=
  (block = 0 -> depth = length - place + blocks - 1) /\ (1 <= block ->
  depth = length - place + blocks - block).

Definition is_count (count blocks length : R) : Prop := count = length + blocks - 1.

Theorem depths_in_blocks len whole last :
  let t := in_blocks len whole last in
  is_count (INR (roundings t)) (INR (S whole)) (INR (length (terms t))) /\
  each t (fun k d => exists block place, let length := S (if block =? whole then last else len) in
    (block <= whole /\ place < length /\ k = block * S len + place)%nat /\
    is_depth (INR d) (INR (S whole)) (INR block) (INR length) (INR place)).
Proof.
  destruct (shape_of_blocks len whole last) as (indices & count & all). split.
  - unfold is_count. rewrite indices, count, seq_length, plus_INR, (S_INR whole). ring.
  - intros k d (block & place & before & inside & index & depth)%all. exists block, place.
    split; [auto|]. apply (f_equal INR) in depth. rewrite !plus_INR in depth.
    destruct block as [|earlier].
    + change (INR (Nat.max 0 1)) with 1 in depth. change (INR 0) with 0. split; lra.
    + rewrite Nat.max_l in depth by apply le_n_S, Nat.le_0_l.
      pose proof (S_INR earlier). pose proof (pos_INR earlier). split; lra.
Qed.

(** * The one fact about f32 that Z3 assumes here *)

Theorem f32_loses_little_of_a_size x :
  let r := nearest 24 (-149) x in
  (x = 0 -> r = 0) /\
  (bpow radix2 (-149) <= x -> bpow radix2 (-149) <= r) /\
  (bpow radix2 (-63) <= x -> bpow radix2 (-63) <= r) /\
  (x <= bpow radix2 (-126) -> r <= bpow radix2 (-126)) /\
  (bpow radix2 (-126) <= x -> x <= (1 + bpow radix2 (-24)) * r).
Proof.
  assert (has_digits : Prec_gt_0 24) by reflexivity.
  repeat split; intro range; [rewrite range; apply round_0 | apply round_ge_generic ..
    | apply round_le_generic | apply (nearest_loses_little 24 (-149)); [apply Rle_refl | right]];
    auto with typeclass_instances; apply generic_format_FLT_bpow; easy.
Qed.

(** * The premises can be met *)

Example one_times_one :
  covers_term 1 1 0 1 0 1 1 1 2 /\ covers_sum 3 1 1 1 2 /\ is_converted 1 1 1 1 /\
  regains 2 1 1 1 1.
Proof.
  destruct (growth_starts_at_one 1 0) as (_ & once & _); [lra|].
  unfold covers_term, covers_sum, is_converted, regains. rewrite once. lra.
Qed.
