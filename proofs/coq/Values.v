(** What the nodes of a graph hold, exactly or as a backend computes them.

    A row has the elements from 0 to [last], so it is never empty. *)

From Coq Require Import Reals Lra Lia.

Open Scope R_scope.

Inductive value := Number (r : R) | Infinity | MinusInfinity | Undefined.

(** A range says nothing of a value that is undefined. *)
Definition at_least (low : R) (v : value) : Prop :=
  match v with Number r => low <= r | MinusInfinity => False | _ => True end.
Definition at_most (high : R) (v : value) : Prop :=
  match v with Number r => r <= high | Infinity => False | _ => True end.
Definition between (low high : R) (v : value) : Prop := at_least low v /\ at_most high v.

(** An order of summation. *)
Inductive tree := Leaf (index : nat) | Fork (a b : tree).

Fixpoint has (t : tree) (i : nat) : Prop :=
  match t with Leaf k => i = k | Fork a b => has a i \/ has b i end.

(** All that is assumed of a backend. Any result may overflow, or be NaN. *)
Record arithmetic (last : nat) := {
  rounded : R -> value;
  computed_exp : R -> value;
  computed_expm1 : R -> value;
  order : tree;
  rounding_passes_no_unit : forall c x, c = -1 \/ c = 0 \/ c = 1 ->
    (c <= x -> at_least c (rounded x)) /\ (x <= c -> at_most c (rounded x));
  exp_is_proper : between 1 1 (computed_exp 0) /\ forall x, at_least 0 (computed_exp x);
  expm1_is_proper : between 0 0 (computed_expm1 0) /\ forall x, at_least (-1) (computed_expm1 x);
  order_has_the_row : forall i, has order i <-> (i <= last)%nat
}.
Arguments rounded {_}.
Arguments computed_exp {_}.
Arguments computed_expm1 {_}.
Arguments order {_}.

Fixpoint in_turn (last : nat) : tree :=
  match last with O => Leaf 0 | S before => Fork (in_turn before) (Leaf last) end.

Example exact (last : nat) : arithmetic last.
Proof.
  refine (Build_arithmetic last Number (fun x => Number (exp x)) (fun x => Number (exp x - 1))
    (in_turn last) _ _ _ _); unfold between; simpl.
  - tauto.
  - rewrite exp_0. split; [lra | left; apply exp_pos].
  - rewrite exp_0. split; [lra|]. intro x. pose proof (exp_pos x). lra.
  - abstract (intro i; induction last as [|n earlier]; simpl; rewrite ?earlier; lia).
Defined.

(** * Primitives *)

(** Stands for x/0, and for a logarithm outside its domain. It is opaque, so no proof can use what
    it is. *)
Lemma at_a_pole : value.
Proof. exact Undefined. Qed.

Definition opposite (v : value) : value :=
  match v with
  | Number r => Number (- r)
  | Infinity => MinusInfinity
  | MinusInfinity => Infinity
  | Undefined => Undefined
  end.

Definition size (v : value) : value :=
  match v with Number r => Number (Rabs r) | Undefined => Undefined | _ => Infinity end.

Definition maximum (a b : value) : value :=
  match a, b with
  | Undefined, _ | _, Undefined => Undefined
  | Infinity, _ | _, Infinity => Infinity
  | MinusInfinity, v | v, MinusInfinity => v
  | Number x, Number y => Number (Rmax x y)
  end.

Definition relu (v : value) : value := maximum v (Number 0).

(** A condition is [None] where it is undefined. *)
Definition greater (a b : value) : option bool :=
  match a, b with
  | Undefined, _ | _, Undefined => None
  | MinusInfinity, _ | _, Infinity => Some false
  | Infinity, _ | _, MinusInfinity => Some true
  | Number x, Number y => Some (if Rlt_dec y x then true else false)
  end.

Definition one_hot (label i : nat) : option bool := Some (i =? label).

Definition select (condition : option bool) (yes no : value) : value :=
  match condition with Some true => yes | Some false => no | None => Undefined end.

Fixpoint peak (last : nat) (row : nat -> value) : value :=
  match last with O => row O | S before => maximum (peak before row) (row last) end.

Definition times_infinity (sign : R) (infinity : value) : value :=
  if Rlt_dec 0 sign then infinity else if Rlt_dec sign 0 then opposite infinity else Undefined.

Section Rounded.
  Context {last : nat} (A : arithmetic last).

  Definition plus (a b : value) : value :=
    match a, b with
    | Number x, Number y => rounded A (x + y)
    | Number _, v | v, Number _ => v
    | Infinity, Infinity | MinusInfinity, MinusInfinity => a
    | _, _ => Undefined
    end.

  Definition minus (a b : value) : value := plus a (opposite b).

  Definition times (a b : value) : value :=
    match a, b with
    | Undefined, _ | _, Undefined => Undefined
    | Number x, Number y => rounded A (x * y)
    | Number x, v | v, Number x => times_infinity x v
    | Infinity, v => v
    | MinusInfinity, v => opposite v
    end.

  Definition square (v : value) : value := times v v.

  Definition over (a b : value) : value :=
    match a, b with
    | Undefined, _ | _, Undefined => Undefined
    | Number x, Number y => if Req_EM_T y 0 then at_a_pole else rounded A (x / y)
    | Number _, _ => Number 0
    | v, Number y => if Req_EM_T y 0 then at_a_pole else times_infinity y v
    | _, _ => Undefined
    end.

  Definition power (v : value) : value :=
    match v with Number x => computed_exp A x | MinusInfinity => Number 0 | _ => v end.

  Definition power_less_one (v : value) : value :=
    match v with Number x => computed_expm1 A x | MinusInfinity => Number (-1) | _ => v end.

  Definition logarithm (v : value) : value :=
    match v with
    | Number x => if Rlt_dec 0 x then rounded A (ln x) else at_a_pole
    | MinusInfinity => at_a_pole
    | _ => v
    end.

  Definition logarithm_of_one_plus (v : value) : value :=
    logarithm match v with Number x => Number (1 + x) | _ => v end.

  Fixpoint sum_in (t : tree) (row : nat -> value) : value :=
    match t with Leaf k => row k | Fork a b => plus (sum_in a row) (sum_in b row) end.

  Definition sum : (nat -> value) -> value := sum_in (order A).
  Definition mean (row : nat -> value) : value := over (sum row) (rounded A (INR (S last))).
End Rounded.

(** * How ranges pass through them *)

(** Tries every kind of each value, and every outcome of each comparison. *)
Ltac by_cases :=
  repeat match goal with v : value |- _ => destruct v end;
  unfold between in *; simpl in *; unfold times_infinity, Rmax, Rabs; simpl;
  repeat match goal with |- context [if ?test then _ else _] =>
    lazymatch test with context [if _ then _ else _] => fail | _ => destruct test; simpl end
  end;
  try tauto; try lra.

Ltac by_rounding := by_cases; apply rounding_passes_no_unit; nra.

Lemma loosen low high v : high <= low -> at_least low v -> at_least high v.
Proof. by_cases. Qed.

Lemma has_a_sign v : at_least 0 v \/ at_most 0 v.
Proof. by_cases. Qed.

Lemma size_is_not_negative v : at_least 0 (size v).
Proof. by_cases. Qed.

Lemma opposite_of_a_size v : at_least 0 v -> at_most 0 (opposite v).
Proof. by_cases. Qed.

Lemma select_keeps (P : value -> Prop) c yes no :
  P Undefined -> P yes -> P no -> P (select c yes no).
Proof. destruct c as [[]|]; auto. Qed.

Lemma peak_is_an_element last row : exists k, (k <= last)%nat /\ peak last row = row k.
Proof.
  induction last as [|before (k & inside & same)]; simpl; [eauto|].
  assert (forall a b, maximum a b = a \/ maximum a b = b) as either by (intros; by_cases).
  destruct (either (peak before row) (row (S before))) as [-> | ->]; eauto.
Qed.

Lemma peak_is_no_less last row i :
  (i <= last)%nat -> maximum (peak last row) (row i) = peak last row.
Proof.
  assert (again : forall a b, maximum (maximum a b) b = maximum a b) by (intros; by_cases).
  assert (swap : forall a b c, maximum (maximum a b) c = maximum (maximum a c) b)
    by (intros; by_cases; f_equal; lra).
  induction 1 as [|before _ earlier]; simpl; [|rewrite swap, earlier; reflexivity].
  destruct i; simpl; [generalize (row O); intro; by_cases | apply again].
Qed.

Section Ranges.
  Context {last : nat} (A : arithmetic last).

  Lemma plus_at_least low low_a low_b a b :
    low = 0 \/ low = 1 -> low <= low_a + low_b -> at_least low_a a -> at_least low_b b ->
    at_least low (plus A a b).
  Proof. intros. by_rounding. Qed.

  Lemma plus_at_most a b : at_most 0 a -> at_most 0 b -> at_most 0 (plus A a b).
  Proof. intros. by_rounding. Qed.

  Lemma times_of_unlike_signs a b :
    at_least 0 a /\ at_most 0 b \/ at_most 0 a /\ at_least 0 b -> at_most 0 (times A a b).
  Proof. intros. by_rounding. Qed.

  Lemma times_of_like_signs a b :
    at_least 0 a /\ at_least 0 b \/ at_most 0 a /\ at_most 0 b -> at_least 0 (times A a b).
  Proof. intros. by_rounding. Qed.

  Lemma power_is_not_negative v : at_least 0 (power A v).
  Proof. by_cases. apply exp_is_proper. Qed.

  Lemma power_of_zero v : between 0 0 v -> at_least 1 (power A v).
  Proof. intro. by_cases. replace r with 0 by lra. apply exp_is_proper. Qed.

  Lemma power_less_one_is_bounded v : at_least (-1) (power_less_one A v).
  Proof. by_cases. apply expm1_is_proper. Qed.

  Lemma power_less_one_of_zero v : between 0 0 v -> at_least 0 (power_less_one A v).
  Proof. intro. by_cases. replace r with 0 by lra. apply expm1_is_proper. Qed.

  Lemma logarithm_is_not_negative v : at_least 1 v -> at_least 0 (logarithm A v).
  Proof.
    intro least. by_cases. apply rounding_passes_no_unit; [lra|]. rewrite <- ln_1.
    destruct least as [| <-]; [left; apply ln_increasing|]; lra.
  Qed.

  Lemma logarithm_of_one_plus_a_size v : at_least 0 v -> at_least 0 (logarithm_of_one_plus A v).
  Proof. intro. apply logarithm_is_not_negative. by_cases. Qed.

  Lemma sum_keeps (P : value -> Prop) row :
    (forall a b, P a -> P b -> P (plus A a b)) -> (forall i, (i <= last)%nat -> P (row i)) ->
    P (sum A row).
  Proof.
    intros step all. assert (each : forall i, has (order A) i -> P (row i))
      by (intros i own; apply all, (order_has_the_row _ A), own).
    unfold sum. induction (order A); simpl in *; auto 7.
  Qed.

  Lemma sum_of_sizes row :
    (forall i, (i <= last)%nat -> at_least 0 (row i)) -> at_least 0 (sum A row).
  Proof. apply sum_keeps. intros a b. apply plus_at_least; lra. Qed.

  Lemma sum_with_a_one row k :
    (forall i, at_least 0 (row i)) -> (k <= last)%nat -> at_least 1 (row k) ->
    at_least 1 (sum A row).
  Proof.
    intros sizes inside%(order_has_the_row _ A) one.
    assert (partial : forall t, at_least 0 (sum_in A t row))
      by (induction t; simpl; [|apply (plus_at_least 0 0 0)]; auto; lra).
    unfold sum. induction (order A); simpl in *; [congruence|].
    destruct inside; [apply (plus_at_least 1 1 0) | apply (plus_at_least 1 0 1)]; auto; lra.
  Qed.
End Ranges.
