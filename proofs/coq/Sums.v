(** What rounding does to a sum of any length, in any order.

    No format here has an upper limit. An overflow leaves the computed sum infinite or NaN. *)

From Coq Require Import Reals Lra Lia List.
From Flocq Require Import Core Relative.
Import ListNotations.

Open Scope R_scope.

(** * Sums over lists *)

Definition sum {T} (f : T -> R) (items : list T) : R := fold_right (fun x s => f x + s) 0 items.

Lemma sum_app {T} (f : T -> R) a b : sum f (a ++ b) = sum f a + sum f b.
Proof. induction a; simpl; lra. Qed.

Lemma sum_map {S T} (f : T -> R) (g : S -> T) a : sum f (map g a) = sum (fun x => f (g x)) a.
Proof. induction a; simpl; lra. Qed.

Lemma sum_times {T} c (f : T -> R) a : sum (fun x => c * f x) a = c * sum f a.
Proof. induction a as [|x a rest]; simpl; [|rewrite rest]; ring. Qed.

Lemma sum_le {T} (f g : T -> R) a : (forall x, In x a -> f x <= g x) -> sum f a <= sum g a.
Proof. induction a; simpl; intro; [lra | apply Rplus_le_compat; auto]. Qed.

Lemma sum_has_no_sign {T} (f : T -> R) a :
  (forall x, In x a -> 0 <= f x) -> 0 <= sum f a /\ forall x, In x a -> f x <= sum f a.
Proof.
  induction a as [|y a rest]; simpl; intro signs; [split; [lra | tauto]|].
  destruct rest as [total each]; [auto|]. pose proof (signs y (or_introl eq_refl)).
  split; [lra|]. intros x [<- | later]; [|apply each in later]; lra.
Qed.

(** * Orders of summation

    A term is exact, so a fused multiply-add is [Rounded (Plus sum (Term k))]. *)

Inductive order := Term (index : nat) | Plus (a b : order) | Rounded (a : order).

Fixpoint result (rounded : R -> R) (x : nat -> R) (t : order) : R :=
  match t with
  | Term k => x k
  | Plus a b => result rounded x a + result rounded x b
  | Rounded a => rounded (result rounded x a)
  end.

(** Each term, with the number of roundings that it passes through. *)
Fixpoint depths (t : order) : list (nat * nat) :=
  match t with
  | Term k => [(k, O)]
  | Plus a b => depths a ++ depths b
  | Rounded a => map (fun own => (fst own, S (snd own))) (depths a)
  end.

Fixpoint terms (t : order) : list nat :=
  match t with Term k => [k] | Plus a b => terms a ++ terms b | Rounded a => terms a end.

Fixpoint roundings (t : order) : nat :=
  match t with
  | Term _ => 0
  | Plus a b => roundings a + roundings b
  | Rounded a => S (roundings a)
  end.

Lemma terms_have_depths t : terms t = map fst (depths t).
Proof. induction t; simpl; rewrite ?map_app, ?map_map; [| congruence |]; auto. Qed.

Lemma has_a_term t : exists k d, In (k, d) (depths t).
Proof.
  induction t as [k | a (k & d & first) b _ | a (k & d & first)]; simpl; eauto using in_or_app.
  exists k, (S d). apply in_map_iff. exists (k, d). auto.
Qed.

Definition each (t : order) (P : nat -> nat -> Prop) : Prop :=
  forall k d, In (k, d) (depths t) -> P k d.

Lemma each_part {a b P} : each (Plus a b) P -> each a P /\ each b P.
Proof. intro all. split; intros k d own; apply all, in_or_app; auto. Qed.

Lemma each_deeper {a P} : each (Rounded a) P -> each a (fun k d => P k (S d)).
Proof. intros all k d own. apply all, in_map_iff. exists (k, d). auto. Qed.

Lemma unrounded_result x t : result (fun w => w) x t = sum x (terms t).
Proof. induction t; simpl; rewrite ?sum_app; lra. Qed.

Lemma size_of_sum {T} (x : T -> R) a : Rabs (sum x a) <= sum (fun k => Rabs (x k)) a.
Proof.
  induction a; simpl; [rewrite Rabs_R0; lra|]. eapply Rle_trans; [apply Rabs_triang | lra].
Qed.

(** * The error term *)

Definition errs_by (rounded : R -> R) (u eta : R) : Prop :=
  0 <= u /\ 0 <= eta /\ rounded 0 = 0 /\ forall w, Rabs (rounded w - w) <= u * Rabs w + eta.

Theorem underflow_may_be_overstated rounded u eta more :
  errs_by rounded u eta -> eta <= more -> errs_by rounded u more.
Proof.
  intros (? & ? & ? & errs) ?. repeat split; try lra. intro w. specialize (errs w). lra.
Qed.

Lemma grown_sizes_bound_the_error rounded u eta x t : errs_by rounded u eta -> forall most,
  each t (fun _ d => (1 + u) ^ d <= most) ->
  Rabs (result rounded x t - sum x (terms t)) + sum (fun k => Rabs (x k)) (terms t)
  <= sum (fun own => (1 + u) ^ snd own * Rabs (x (fst own))) (depths t)
     + INR (roundings t) * eta * most.
Proof.
  intros (unit & underflow & _ & errs).
  induction t as [k | a left b right | a inner]; intros most all.
  - simpl. replace (_ - _) with 0 by ring. rewrite Rabs_R0. lra.
  - destruct (each_part all) as [of_a of_b]. apply left in of_a. apply right in of_b.
    simpl. rewrite !sum_app, plus_INR.
    eapply Rle_trans; [apply Rplus_le_compat_r, R_dist_plus | unfold R_dist; lra].
  - assert (1 <= most).
    { destruct (has_a_term (Rounded a)) as (k & d & first). apply all in first.
      pose proof (pow_R1_Rle (1 + u) d). lra. }
    assert (below : each a (fun _ d => (1 + u) ^ d <= most / (1 + u))).
    { intros k d own. apply (each_deeper all) in own. simpl in own.
      apply (Rmult_le_reg_l (1 + u)); [lra|]. replace (_ * (most / _)) with most by (field; lra).
      lra. }
    apply inner, (Rmult_le_compat_l (1 + u)) in below; [|lra].
    cbn [result terms depths roundings]. rewrite sum_map, S_INR.
    replace (sum _ (depths a)) with
      ((1 + u) * sum (fun own => (1 + u) ^ snd own * Rabs (x (fst own))) (depths a))
      by (induction (depths a) as [|own others rest] in |- *; simpl in *; lra).
    pose proof (size_of_sum x (terms a)).
    set (w := result rounded x a) in *. set (s := sum x (terms a)) in *.
    pose proof (errs w). pose proof (R_dist_tri (rounded w) s w). pose proof (Rabs_triang_inv w s).
    assert ((1 + u) * (INR (roundings a) * eta * (most / (1 + u))) = INR (roundings a) * eta * most)
      by (field; lra).
    unfold R_dist in *. nra.
Qed.

(** With γ = (1 + u)^d − 1 for a term at depth d, the error is at most Σγ|x| + nη(1 + max γ). *)
Theorem error_of_a_sum rounded u eta x t most :
  errs_by rounded u eta -> each t (fun _ d => (1 + u) ^ d <= most) ->
  Rabs (result rounded x t - sum x (terms t))
  <= sum (fun own => ((1 + u) ^ snd own - 1) * Rabs (x (fst own))) (depths t)
     + INR (roundings t) * eta * most.
Proof.
  intros errs all. pose proof (grown_sizes_bound_the_error _ _ _ x _ errs _ all) as bound.
  rewrite (terms_have_depths t) in bound at 2. rewrite sum_map in bound.
  enough (sum (fun own => (1 + u) ^ snd own * Rabs (x (fst own))) (depths t)
    = sum (fun own => ((1 + u) ^ snd own - 1) * Rabs (x (fst own))) (depths t)
      + sum (fun own => Rabs (x (fst own))) (depths t)) by lra.
  induction (depths t) in |- *; simpl; lra.
Qed.

Lemma zeros_sum_to_zero rounded x t :
  rounded 0 = 0 -> each t (fun k _ => x k = 0) -> result rounded x t = 0.
Proof.
  intro keeps. induction t as [k | a left b right | a inner]; intro all; simpl.
  - apply (all k O). simpl; auto.
  - destruct (each_part all). rewrite left, right; auto. ring.
  - rewrite inner; [exact keeps | exact (each_deeper all)].
Qed.

(** * Binary formats

    A format has p digits, and its least positive number is 2^emin. *)

Section Format.
  Variables p emin : Z.
  Context {has_digits : Prec_gt_0 p}.

  Definition least_normal : R := bpow radix2 (emin + p - 1).
  Definition nearest : R -> R := round radix2 (FLT_exp emin p) ZnearestE.
  Definition flushed (w : R) : R :=
    if Rlt_dec (Rabs (nearest w)) least_normal then 0 else nearest w.

  Lemma half_of_a_power e : / 2 * bpow radix2 (e + 1) = bpow radix2 e.
  Proof. rewrite bpow_plus. simpl. lra. Qed.

  Lemma nearest_keeps_normal w : least_normal <= Rabs w -> least_normal <= Rabs (nearest w).
  Proof.
    apply abs_round_ge_generic; auto with typeclass_instances.
    apply generic_format_FLT_bpow; unfold Prec_gt_0 in *; lia.
  Qed.

  Theorem nearest_errs_by : errs_by nearest (bpow radix2 (- p)) (bpow radix2 (emin - 1)).
  Proof.
    repeat split; try apply bpow_ge_0; [apply round_0; auto with typeclass_instances|]. intro w.
    destruct (error_N_FLT radix2 emin p has_digits (fun n => negb (Z.even n)) w)
      as (delta & eta & relative & absolute & _ & same).
    replace emin with (emin - 1 + 1)%Z in absolute at 1 by ring. rewrite half_of_a_power in *.
    unfold nearest. rewrite same. replace (_ - w) with (delta * w + eta) by ring.
    eapply Rle_trans; [apply Rabs_triang|]. rewrite Rabs_mult. pose proof (Rabs_pos w). nra.
  Qed.

  Theorem flushed_errs_by : errs_by flushed (bpow radix2 (- p)) least_normal.
  Proof.
    destruct nearest_errs_by as (unit & underflow & keeps & errs).
    assert (bpow radix2 (emin - 1) <= least_normal) by (apply bpow_le; unfold Prec_gt_0 in *; lia).
    unfold flushed. repeat split; try lra; [destruct Rlt_dec; auto|]. intro w.
    destruct Rlt_dec; [|specialize (errs w); lra]. rewrite Rminus_0_l, Rabs_Ropp.
    pose proof (nearest_keeps_normal w). pose proof (Rabs_pos w). nra.
  Qed.

  (** ** Sums of sizes *)

  Definition is_normal_size (w : R) : Prop := w = 0 \/ least_normal <= w.

  Lemma nearest_loses_little u w :
    bpow radix2 (- p) <= u -> is_normal_size w ->
    is_normal_size (nearest w) /\ w <= (1 + u) * nearest w.
  Proof.
    destruct nearest_errs_by as (_ & _ & keeps & _). unfold is_normal_size.
    intros unit [-> | normal]; [rewrite keeps; lra|].
    assert (0 < least_normal) by apply bpow_gt_0.
    assert (sign : 0 <= nearest w)
      by (rewrite <- keeps; apply round_le; auto with typeclass_instances; lra).
    rewrite <- (Rabs_pos_eq w) in normal by lra.
    pose proof (nearest_keeps_normal w normal) as stays.
    apply (relative_error_N_FLT_round radix2 emin p has_digits (fun n => negb (Z.even n)))
      in normal.
    apply Rabs_le_inv in normal. fold (nearest w) in normal.
    rewrite half_of_a_power, (Rabs_pos_eq _ sign) in *. split; [auto | nra].
  Qed.

  (** Where no term underflows, the computed sum falls short by a factor alone. *)
  Theorem shortfall_of_a_sum_of_sizes u x t : bpow radix2 (- p) <= u -> forall most,
    each t (fun k d => is_normal_size (x k) /\ (1 + u) ^ d <= most) ->
    is_normal_size (result nearest x t) /\ sum x (terms t) <= most * result nearest x t.
  Proof.
    intro unit. assert (0 < least_normal) by apply bpow_gt_0. pose proof (bpow_gt_0 radix2 (- p)).
    induction t as [k | a left b right | a inner]; intros most all; simpl.
    - destruct (all k O) as [size deep]; simpl in *; auto. split; [auto | destruct size; nra].
    - destruct (each_part all) as [of_a of_b]. apply left in of_a. apply right in of_b.
      rewrite sum_app. unfold is_normal_size in *. lra.
    - assert (0 <= most).
      { destruct (has_a_term (Rounded a)) as (k & d & first). apply all in first.
        pose proof (pow_R1_Rle (1 + u) d). lra. }
      assert (same : most / (1 + u) * (1 + u) = most) by (field; lra).
      destruct (inner (most / (1 + u))) as [size short].
      { intros k d own. apply (each_deeper all) in own. simpl in own. split; [tauto | nra]. }
      destruct (nearest_loses_little u _ unit size). split; [assumption|].
      assert (0 <= most / (1 + u)) by nra. rewrite <- same. nra.
  Qed.

  (** ** Sums that are exact *)

  Definition is_multiple (e : Z) (w : R) : Prop := exists m, w = IZR m * bpow radix2 e.

  Definition holds_multiples (rounded : R -> R) (e : Z) : Prop :=
    forall w, is_multiple e w -> Rabs w < bpow radix2 (p + e) -> rounded w = w.

  Theorem nearest_holds_multiples e : (emin <= e)%Z -> holds_multiples nearest e.
  Proof.
    intros coarse w [m ->] small. apply round_generic; auto with typeclass_instances.
    apply generic_format_FLT, (FLT_spec _ _ _ _ (Float radix2 m e)); auto. apply lt_IZR.
    rewrite IZR_Zpower, abs_IZR by (unfold Prec_gt_0 in *; lia). pose proof (bpow_gt_0 radix2 e).
    rewrite Rabs_mult, (Rabs_pos_eq (bpow _ _)), bpow_plus in small by lra. simpl. nra.
  Qed.

  Theorem flushed_holds_multiples e : (emin + p - 1 <= e)%Z -> holds_multiples flushed e.
  Proof.
    intros coarse w multiple small. unfold flushed.
    rewrite (nearest_holds_multiples e) by (auto; unfold Prec_gt_0 in *; lia).
    destruct Rlt_dec as [tiny|]; [|reflexivity]. destruct multiple as [m ->].
    apply (bpow_le radix2) in coarse. pose proof (bpow_gt_0 radix2 e). apply Rabs_lt_inv in tiny.
    assert (-1 < m < 1)%Z by (unfold least_normal in tiny; split; apply lt_IZR; nra).
    replace m with 0%Z by lia. ring.
  Qed.

  Theorem short_multiples_never_round rounded e x t :
    holds_multiples rounded e -> each t (fun k _ => is_multiple e (x k)) ->
    sum (fun k => Rabs (x k)) (terms t) < bpow radix2 (p + e) ->
    result rounded x t = result (fun w => w) x t /\ is_multiple e (result rounded x t).
  Proof.
    intro holds. induction t as [k | a left b right | a inner]; intros all small; simpl in *.
    - split; [reflexivity | apply (all k O); simpl; auto].
    - destruct (each_part all). rewrite sum_app in small.
      pose proof (size_of_sum x (terms a)). pose proof (Rabs_pos (sum x (terms a))).
      pose proof (size_of_sum x (terms b)). pose proof (Rabs_pos (sum x (terms b))).
      destruct left as [<- [m ->]]; auto; [lra|]. destruct right as [<- [n ->]]; auto; [lra|].
      split; [reflexivity|]. exists (m + n)%Z. rewrite plus_IZR. ring.
    - destruct (inner (each_deeper all) small) as [same multiple]. rewrite holds; auto.
      rewrite same, unrounded_result. pose proof (size_of_sum x (terms a)). lra.
  Qed.
End Format.

(** * The orders of [Accumulation]

    A chain has the terms from [start] to [start + last]. [in_blocks] has [whole] chains of [S len]
    terms, and then one of [S last]. With no whole ones, it is a chain. *)

Fixpoint chain (start last : nat) : order :=
  match last with
  | O => Rounded (Term start)
  | S before => Rounded (Plus (chain start before) (Term (start + last)))
  end.

Fixpoint in_blocks (len whole last : nat) : order :=
  match whole with
  | O => chain 0 last
  | S before => Rounded (Plus (in_blocks len before len) (chain (whole * S len) last))
  end.

Close Scope R_scope.

Lemma shape_of_a_chain start last :
  terms (chain start last) = seq start (S last) /\ roundings (chain start last) = S last /\
  each (chain start last) (fun k d => start <= k <= start + last /\ k + d = start + S last).
Proof.
  induction last as [|before (indices & count & all)].
  - do 2 (split; [reflexivity|]). intros k d [[= <- <-] | []]. lia.
  - cbn [chain terms roundings]. rewrite indices, count, (seq_S (S before)).
    split; [reflexivity|]. split; [lia|]. intros k d ([k' d'] & [= <- <-] & own)%in_map_iff.
    apply in_app_or in own as [own%all | [[= <- <-] | []]]; lia.
Qed.

Theorem shape_of_blocks len whole : forall last,
  let t := in_blocks len whole last in
  terms t = seq 0 (whole * S len + S last) /\ roundings t = whole * S len + S last + whole /\
  each t (fun k d => exists block place, let length := S (if block =? whole then last else len) in
    block <= whole /\ place < length /\ k = block * S len + place /\
    d + place + Nat.max block 1 = length + S whole).
Proof.
  induction whole as [|before earlier]; intro last; cbn [in_blocks terms roundings].
  - destruct (shape_of_a_chain 0 last) as (-> & -> & all). split; [reflexivity|]. split; [lia|].
    intros k d own%all. exists 0, k. simpl. lia.
  - destruct (earlier len) as (-> & -> & all).
    destruct (shape_of_a_chain (S before * S len) last) as (-> & -> & in_last).
    split; [rewrite (seq_app (S before * S len)); do 2 f_equal; lia|]. split; [lia|].
    intros k d ([k' d'] & [= <- <-] & own)%in_map_iff. apply in_app_or in own as [own | own].
    + destruct (all _ _ own) as (block & place & old). exists block, place. cbv zeta in *.
      destruct (block =? before), (Nat.eqb_spec block (S before)); lia.
    + apply in_last in own. exists (S before), (k' - S before * S len). rewrite Nat.eqb_refl. lia.
Qed.
