(** The ranges in [core/src/graph/assertion.rs], for rows of any length.

    [prover/claims/assertions.py] translates each expression that the source marks, with the ends
    that the table gives it, and has Coq prove that by the lemma of the same name. The lemma of a
    confined range lets each operation round in its own way. *)

From Coq Require Import Reals Lra Lia.
From Ulpine Require Import Values.

Open Scope R_scope.

Section Confined.
  Context {last : nat}.
  Implicit Types A B C D E F G H : arithmetic last.

  Lemma TanhExponent A B x : at_most 0 (times A (size x) (rounded B (-2))).
  Proof.
    apply times_of_unlike_signs. left.
    split; [apply size_is_not_negative | apply rounding_passes_no_unit; lra].
  Qed.

  Lemma BellExponent A B C x : at_most 0 (times A x (times B x (rounded C (-1 / 2)))).
  Proof.
    assert (at_most 0 (rounded C (-1 / 2))) by (apply rounding_passes_no_unit; lra).
    apply times_of_unlike_signs.
    destruct (has_a_sign x); auto 6 using times_of_unlike_signs, times_of_like_signs.
  Qed.

  Definition below_peak A (x : nat -> value) (i : nat) : value := minus A (x i) (peak last x).

  Lemma BelowPeak A x i : (i <= last)%nat -> at_most 0 (below_peak A x i).
  Proof.
    intro inside. unfold below_peak. rewrite <- (peak_is_no_less last x i inside).
    generalize (peak last x) (x i). intros. unfold minus. by_rounding.
  Qed.

  Lemma some_element_is_the_peak A x : exists k, (k <= last)%nat /\ between 0 0 (below_peak A x k).
  Proof.
    destruct (peak_is_an_element last x) as (k & inside & same). exists k. split; [exact inside|].
    unfold below_peak, minus. rewrite same. generalize (x k). intro. split; by_rounding.
  Qed.

  Definition total A B C x : value := sum A (fun i => power B (below_peak C x i)).

  Lemma TotalOfPowers A B C x : at_least 1 (total A B C x).
  Proof.
    destruct (some_element_is_the_peak C x) as (k & inside & zero).
    apply (sum_with_a_one A _ k); auto using power_is_not_negative, power_of_zero.
  Qed.

  Definition own A B C label x : value :=
    sum A (fun i => select (one_hot label i) (below_peak B x i) (rounded C 0)).
  Definition others A B C D label x : value :=
    sum A (fun i => select (one_hot label i) (rounded B 0) (power C (below_peak D x i))).

  Lemma zero_is_kept A : between 0 0 (rounded A 0).
  Proof. split; apply rounding_passes_no_unit; lra. Qed.

  Lemma LabelBelowPeak A B C label x : at_most 0 (own A B C label x).
  Proof.
    apply (sum_keeps A (at_most 0)); [apply plus_at_most|]. intros i inside.
    apply select_keeps; [exact I | apply BelowPeak, inside | apply zero_is_kept].
  Qed.

  Lemma label_has_the_peak_or_not A B C D E F label x :
    between 0 0 (own A B C label x) /\ at_least 0 (others D E F B label x) \/
    at_least 1 (others D E F B label x).
  Proof.
    assert (forall i,
        at_least 0 (select (one_hot label i) (rounded E 0) (power F (below_peak B x i))))
      by (intro; apply select_keeps; [exact I | apply zero_is_kept | apply power_is_not_negative]).
    destruct (some_element_is_the_peak B x) as (k & inside & zero).
    destruct (Nat.eq_dec k label) as [-> | other%Nat.eqb_neq].
    - left. repeat split; [|apply LabelBelowPeak | apply sum_of_sizes; auto].
      apply sum_of_sizes. intros i _. simpl.
      destruct (Nat.eqb_spec i label) as [->|]; [apply zero | apply zero_is_kept].
    - right. apply (sum_with_a_one D _ k); auto. simpl. rewrite other. apply power_of_zero, zero.
  Qed.

  Lemma CrossEntropyExcess A B C D E F G H label x :
    at_least 0 (plus G (others D E F B label x) (power_less_one H (own A B C label x))).
  Proof.
    destruct (label_has_the_peak_or_not A B C D E F label x) as [[]|];
      [apply (plus_at_least G 0 0 0) | apply (plus_at_least G 0 1 (-1))];
      auto using power_less_one_of_zero, power_less_one_is_bounded; lra.
  Qed.

  Lemma CrossEntropyTotal A B C D E F G H label x :
    at_least 1 (plus G (others D E F B label x) (power H (own A B C label x))).
  Proof.
    destruct (label_has_the_peak_or_not A B C D E F label x) as [[]|];
      [apply (plus_at_least G 1 0 1) | apply (plus_at_least G 1 1 0)];
      auto using power_of_zero, power_is_not_negative; lra.
  Qed.
End Confined.

Section Exact.
  Variable last : nat.
  Notation E := (exact last).

  Lemma power_is_a_share v : at_most 0 v -> between 0 1 (power E v).
  Proof.
    intro most. by_cases. split; [left; apply exp_pos|]. rewrite <- exp_0.
    destruct most as [| ->]; [left; apply exp_increasing|]; lra.
  Qed.

  Lemma ratio_is_bounded low high a b :
    0 < b -> low * b <= a <= high * b -> low <= a / b <= high.
  Proof. intros. assert (a / b * b = a) by (field; lra). nra. Qed.

  Lemma share_of_a_total a b : between 0 1 a -> at_least 1 b -> between 0 1 (over E a b).
  Proof. intros. by_cases. apply ratio_is_bounded; lra. Qed.

  Lemma Softmax x i :
    (i <= last)%nat -> between 0 1 (over E (power E (below_peak E x i)) (total E E E x)).
  Proof.
    intro. apply share_of_a_total; [apply power_is_a_share, BelowPeak | apply TotalOfPowers]; auto.
  Qed.

  Lemma LogSoftmax x i is_large is_left_out :
    let rest :=
      sum E (fun j => select (is_left_out j) (rounded E 0) (power E (below_peak E x j))) in
    (i <= last)%nat ->
    at_most 0 (minus E (below_peak E x i)
      (select is_large (logarithm E (total E E E x)) (logarithm_of_one_plus E rest))).
  Proof.
    intros rest inside. apply plus_at_most; [apply BelowPeak, inside|].
    apply opposite_of_a_size, select_keeps;
      [exact I | apply logarithm_is_not_negative, TotalOfPowers|].
    apply logarithm_of_one_plus_a_size, sum_of_sizes. intros j _.
    apply select_keeps; [exact I | apply zero_is_kept | apply power_is_not_negative].
  Qed.

  Lemma CrossEntropy label x :
    let excess := plus E (others E E E E label x) (power_less_one E (own E E E label x)) in
    at_least 0 (minus E (logarithm_of_one_plus E excess) (own E E E label x)).
  Proof.
    apply (plus_at_least E 0 0 0); try lra;
      [apply logarithm_of_one_plus_a_size, CrossEntropyExcess|].
    generalize (LabelBelowPeak E E E label x). generalize (own E E E label x). intros. by_cases.
  Qed.

  Definition decay (x : value) : value := power E (opposite (size x)).

  Lemma Sigmoid x is_positive :
    between 0 1 (over E (select is_positive (rounded E 1) (decay x))
      (plus E (decay x) (rounded E 1))).
  Proof.
    assert (share : between 0 1 (decay x))
      by apply power_is_a_share, opposite_of_a_size, size_is_not_negative.
    apply share_of_a_total; [apply select_keeps; [by_cases | by_cases | exact share]|].
    apply (plus_at_least E 1 0 1); [lra | lra | apply share | simpl; lra].
  Qed.

  Lemma Softplus x : at_least 0 (plus E (relu x) (logarithm_of_one_plus E (decay x))).
  Proof.
    apply (plus_at_least E 0 0 0); try lra; [by_cases|].
    apply logarithm_of_one_plus_a_size, power_is_not_negative.
  Qed.

  Lemma Softsign x : between (-1) 1 (over E x (plus E (size x) (rounded E 1))).
  Proof. by_cases; apply ratio_is_bounded; lra. Qed.

  Lemma Huber delta d :
    let half v := times E v (rounded E (1 / 2)) in
    0 < delta ->
    at_least 0 (select (greater (size d) (rounded E delta))
      (times E (minus E (size d) (half (rounded E delta))) (rounded E delta))
      (times E (size d) (half (size d)))).
  Proof.
    intros half positive. subst half. generalize (size_is_not_negative d). generalize (size d).
    clear d. intros. by_cases; nra.
  Qed.

  Definition square_in_asinh (x : value) : value :=
    square E (opposite (maximum (opposite (rounded E 64)) (opposite (size x)))).
  Definition one_in_asinh (x : value) : value :=
    square E (over E (rounded E 1) (maximum (rounded E 1) (over E (size x) (rounded E 64)))).

  Lemma AsinhRadicand x : at_least 1 (plus E (square_in_asinh x) (one_in_asinh x)).
  Proof.
    unfold square_in_asinh, one_in_asinh. generalize (size_is_not_negative x). generalize (size x).
    clear x. intros v sign.
    destruct v as [r| | |]; simpl in *; destruct (Req_EM_T 64 0); try lra; simpl.
    - unfold Rmax. destruct (Rle_dec 1 (r / 64)); by_cases; nra.
    - by_cases.
  Qed.

  Lemma AsinhExcess x :
    at_least 0 (plus E (square_in_asinh x) (minus E (one_in_asinh x) (rounded E 1))).
  Proof.
    generalize (AsinhRadicand x). generalize (square_in_asinh x) (one_in_asinh x). clear x.
    intros. by_cases.
  Qed.

  (** Σ(xᵢ − c)² is not negative for any c, unless an element is not a number. *)
  Definition are_moments (count : R) (first second : value) : Prop :=
    match first, second with
    | Number s, Number q => forall c, 0 <= q - 2 * c * s + count * (c * c)
    | Number _, _ | _, Number _ | _, MinusInfinity => False
    | _, _ => True
    end.

  Lemma moments_of_a_row x n :
    are_moments (INR (S n)) (sum_in E (in_turn n) x)
      (sum_in E (in_turn n) (fun i => square E (x i))).
  Proof.
    induction n as [|n earlier]; cbn [in_turn sum_in].
    - generalize (x O). intro. by_cases. intro c. pose proof (Rle_0_sqr (r - c)). unfold Rsqr in *.
      lra.
    - rewrite (S_INR (S n)). revert earlier. generalize (INR (S n)) as count.
      generalize (sum_in E (in_turn n) x) (sum_in E (in_turn n) (fun i => square E (x i))).
      generalize (x (S n)).
      intros [r| | |] first second count earlier; by_cases.
      intro c. specialize (earlier c). pose proof (Rle_0_sqr (r - c)). unfold Rsqr in *. lra.
  Qed.

  Lemma VarianceInOnePass x :
    at_least 0 (minus E (mean E (fun i => square E (x i))) (square E (mean E x))).
  Proof.
    generalize (moments_of_a_row x last) (lt_0_INR _ (Nat.lt_0_succ last)).
    unfold mean, sum. change (order E) with (in_turn last). generalize (INR (S last)) as count.
    generalize (sum_in E (in_turn last) x) (sum_in E (in_turn last) (fun i => square E (x i))).
    intros [s| | |] [q| | |] count moments positive; by_cases. specialize (moments (s / count)).
    replace (q - _ + _) with (count * (q / count + - (s / count * (s / count)))) in moments
      by (field; lra). nra.
  Qed.
End Exact.
