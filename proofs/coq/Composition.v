(** Local contracts combine into bounds on outputs, gradients and updates.

    This is about an abstract graph, and not about the code that plans and runs one. The backward
    pass has the form of [sweep] in [core/src/graph/differentiate.rs]. *)

From Coq Require Import List PeanoNat Lia.
Import ListNotations.

(** * Graphs, in any domain of values *)

Record node (operation : Type) := {
  place : nat;
  computes : operation;
  operands : list nat;
  (** For each node that it sends a cotangent to, the operation that makes that from its own
      cotangent, its result and its operands. *)
  pullbacks : list (nat * operation)
}.
Arguments place {_}.
Arguments computes {_}.
Arguments operands {_}.
Arguments pullbacks {_}.

Definition set {T} (all : nat -> T) (at_ : nat) (own : T) : nat -> T :=
  fun id => if id =? at_ then own else all id.

Section Evaluation.
  Context {operation T : Type} (apply : operation -> list T -> T) (addition : operation).

  Definition evaluate (values : nat -> T) (n : node operation) : nat -> T :=
    set values (place n) (apply (computes n) (map values (operands n))).

  Definition forward (graph : list (node operation)) (inputs : nat -> T) : nat -> T :=
    fold_left evaluate graph inputs.

  (** A node that no seed depends on has no cotangent. *)
  Definition accumulate (saved : list T) (pullback : nat * operation) (sums : nat -> option T) :=
    let term := apply (snd pullback) saved in
    let joined sum := apply addition [sum; term] in
    set sums (fst pullback)
      (Some match sums (fst pullback) with Some sum => joined sum | None => term end).

  Definition pull_back (values : nat -> T) (n : node operation) (sums : nat -> option T) :=
    match sums (place n) with
    | Some g => fold_right (accumulate (g :: map values (place n :: operands n))) sums (pullbacks n)
    | None => sums
    end.

  Definition backward graph (inputs : nat -> T) (seeds : nat -> option T) : nat -> option T :=
    fold_right (pull_back (forward graph inputs)) seeds graph.
End Evaluation.

(** * A relation that each operation keeps, a whole graph keeps *)

Definition everywhere {A B} (related : A -> B -> Prop) (a : nat -> A) (b : nat -> B) : Prop :=
  forall id, related (a id) (b id).

Inductive if_any {A B} (related : A -> B -> Prop) : option A -> option B -> Prop :=
| neither : if_any related None None
| both a b : related a b -> if_any related (Some a) (Some b).

Lemma set_keeps {A B} (related : A -> B -> Prop) a b id x y :
  everywhere related a b -> related x y -> everywhere related (set a id x) (set b id y).
Proof. intros all own other. unfold set. destruct (other =? id); auto. Qed.

Lemma reading_keeps {A B} (related : A -> B -> Prop) a b ids :
  everywhere related a b -> Forall2 related (map a ids) (map b ids).
Proof. intro all. induction ids; constructor; auto. Qed.

Section Induction.
  Context {operation A B : Type} (related : A -> B -> Prop) (addition : operation).
  Context (in_A : operation -> list A -> A) (in_B : operation -> list B -> B).
  Hypothesis each_keeps : forall op a b, Forall2 related a b -> related (in_A op a) (in_B op b).

  Lemma forward_keeps graph : forall a b,
    everywhere related a b -> everywhere related (forward in_A graph a) (forward in_B graph b).
  Proof.
    induction graph as [|n graph rest]; intros a b inputs; [exact inputs|].
    apply rest, set_keeps, each_keeps, reading_keeps; exact inputs.
  Qed.

  Lemma accumulate_keeps a b pullback s t :
    Forall2 related a b -> everywhere (if_any related) s t ->
    everywhere (if_any related)
      (accumulate in_A addition a pullback s) (accumulate in_B addition b pullback t).
  Proof.
    intros saved sums. apply set_keeps; [exact sums|]. constructor.
    destruct (sums (fst pullback)); auto.
  Qed.

  Lemma pull_back_keeps a b n s t :
    everywhere related a b -> everywhere (if_any related) s t ->
    everywhere (if_any related) (pull_back in_A addition a n s) (pull_back in_B addition b n t).
  Proof.
    intros values sums. unfold pull_back. destruct (sums (place n)); [exact sums|].
    pose proof (reading_keeps related a b (place n :: operands n) values).
    induction (pullbacks n); [exact sums | apply accumulate_keeps; auto].
  Qed.

  Lemma backward_keeps graph a b s t :
    everywhere related a b -> everywhere (if_any related) s t ->
    everywhere (if_any related)
      (backward in_A addition graph a s) (backward in_B addition graph b t).
  Proof.
    intros values%(forward_keeps graph) seeds. unfold backward. revert values.
    generalize (forward in_A graph a) (forward in_B graph b). intros of_a of_b values.
    induction graph; [exact seeds | apply pull_back_keeps; assumption].
  Qed.
End Induction.

(** * Exact values, computed values and bounds

    A bound may be any description of the exact value. For a running bound it is a radius about the
    computed value, and for a tight one it is a ball that takes no notice of that value. *)

Record arithmetic := {
  operation : Type;
  exact : Type;
  computed : Type;
  bound : Type;
  approximates : exact -> computed * bound -> Prop;
  addition : operation;
  exactly : operation -> list exact -> exact;
  compute : operation -> list computed -> computed;
  rule : operation -> list (computed * bound) -> bound;
  local_contract : forall op xs ys,
    Forall2 approximates xs ys -> approximates (exactly op xs) (compute op (map fst ys), rule op ys)
}.

Section Bounds.
  Variable A : arithmetic.
  Notation bounded := (computed A * bound A)%type.
  Notation close := (approximates A).

  Definition with_bounds op (ys : list bounded) : bounded :=
    (compute A op (map fst ys), rule A op ys).

  Definition exact_gradients := backward (exactly A) (addition A).
  Definition bounded_gradients := backward with_bounds (addition A).

  Theorem spec_8_2_14_local_contracts_bound_every_node graph xs ys :
    everywhere close xs ys ->
    everywhere close (forward (exactly A) graph xs) (forward with_bounds graph ys).
  Proof. apply forward_keeps, local_contract. Qed.

  Theorem spec_8_2_15_local_contracts_bound_every_gradient graph xs ys s t :
    everywhere close xs ys -> everywhere (if_any close) s t ->
    everywhere (if_any close) (exact_gradients graph xs s) (bounded_gradients graph ys t).
  Proof. apply backward_keeps, local_contract. Qed.

  (** So those theorems speak of the values that a run without bounds computes. *)
  Theorem bounds_change_no_computed_value graph cs ys s t :
    let same c (y : bounded) := c = fst y in
    everywhere same cs ys -> everywhere (if_any same) s t ->
    everywhere same (forward (compute A) graph cs) (forward with_bounds graph ys) /\
    everywhere (if_any same)
      (backward (compute A) (addition A) graph cs s) (bounded_gradients graph ys t).
  Proof.
    intros same inputs seeds.
    assert (forall op a b, Forall2 same a b -> same (compute A op a) (with_bounds op b)).
    { intros op a b all. apply (f_equal (compute A op)). induction all; simpl; f_equal; auto. }
    split; [apply forward_keeps | apply backward_keeps]; assumption.
  Qed.

  (** The specification's 8.2.16. An update takes the state, the parameter and its gradient. *)
  Record optimizer := {
    exact_state : Type;
    bounded_state : Type;
    state_is_close : exact_state -> bounded_state -> Prop;
    is_in_domain : bounded_state -> bounded -> bounded -> Prop;
    exact_update : exact_state -> exact A -> exact A -> exact_state * exact A;
    bounded_update : bounded_state -> bounded -> bounded -> bounded_state * bounded;
    update_contract : forall s t p q g h,
      state_is_close s t -> close p q -> close g h -> is_in_domain t q h ->
      state_is_close (fst (exact_update s p g)) (fst (bounded_update t q h)) /\
      close (snd (exact_update s p g)) (snd (bounded_update t q h))
  }.

  Theorem spec_8_2_17_any_optimizer_bounds_its_update O graph xs ys seeds seeds' s t parameter h :
    everywhere close xs ys -> everywhere (if_any close) seeds seeds' -> state_is_close O s t ->
    bounded_gradients graph ys seeds' parameter = Some h -> is_in_domain O t (ys parameter) h ->
    exists g, exact_gradients graph xs seeds parameter = Some g /\
      let after := exact_update O s (xs parameter) g in
      let after' := bounded_update O t (ys parameter) h in
      state_is_close O (fst after) (fst after') /\ close (snd after) (snd after').
  Proof.
    intros inputs seeded state has_gradient in_domain.
    apply (spec_8_2_15_local_contracts_bound_every_gradient graph _ _ _ _ inputs) in seeded.
    destruct (seeded parameter) as [|g h' gradient]; inversion has_gradient; subst.
    exists g. split; [reflexivity | apply update_contract; auto].
  Qed.
End Bounds.

(** * The contracts can be met

    The one operation is a sum of natural numbers that is rounded down to an even one. *)

Example even_sums : arithmetic.
Proof.
  refine {|
    operation := unit;
    approximates x y := fst y <= x <= fst y + snd y;
    addition := tt;
    exactly _ := list_sum;
    compute _ cs := 2 * (list_sum cs / 2);
    rule _ ys := list_sum (map snd ys) + 1
  |}.
  intros _ xs ys all. cbn [fst snd].
  assert (list_sum (map fst ys) <= list_sum xs <= list_sum (map fst ys) + list_sum (map snd ys))
    by (induction all; simpl; lia).
  pose proof (Nat.div_mod (list_sum (map fst ys)) 2).
  pose proof (Nat.mod_upper_bound (list_sum (map fst ys)) 2). lia.
Defined.

Example ascent : optimizer even_sums.
Proof.
  refine (Build_optimizer even_sums unit unit (fun _ _ => True) (fun _ _ _ => True)
    (fun s p g => (s, exactly even_sums tt [p; g]))
    (fun t q h => (t, with_bounds even_sums tt [q; h])) _).
  split; [exact I | apply local_contract; auto].
Defined.

(** With y = x + x and a seed of 3, the gradient is 6, and is computed as 2 + 2. *)
Example a_gradient_with_an_error :
  let graph := [Build_node unit 1 tt [0; 0] [(0, tt); (0, tt)]] in
  exact_gradients even_sums graph (fun _ => 0) (set (fun _ => None) 1 (Some 3)) 0 = Some 6 /\
  bounded_gradients even_sums graph (fun _ => (0, 0)) (set (fun _ => None) 1 (Some (3, 0))) 0
  = Some (4, 5).
Proof. split; reflexivity. Qed.
