(** Tactics that bound an error.

    Each rounding becomes a factor 1 + d, with an unknown |d| <= u. Multiplying everything out then
    cancels what cancels exactly, and Interval bounds the terms that are left. *)

From Coq Require Export Reals Lra Lia.
From Coquelicot Require Export Hierarchy Derive AutoDerive.
From Flocq Require Export Core.
From Interval Require Export Tactic.
From Ulpine Require Export Model Floats.
#[global] Open Scope R_scope.

Tactic Notation "rounding" constr(x) "as" ident(d) := destruct (rnd_relative x) as (d & -> & ?).

(** Takes the first rounding in the goal that has no other inside it. *)
Tactic Notation "next_rounding" "as" ident(d) :=
  match goal with
  | |- context [rnd ?x] => lazymatch x with context [rnd] => fail | _ => rounding x as d end
  end.

Ltac roundings := repeat (let d := fresh "d" in next_rounding as d).

(** Proves a side condition, such as that a divisor is not 0. *)
Ltac plainly := repeat split; first [assumption | lra | interval].

(** The source's long constants would make every term of a product long. *)
Ltac name_constants :=
  repeat match goal with
  | |- context [IZR ?m / IZR ?n] =>
      lazymatch eval vm_compute in (n <=? 1024)%Z with true => fail | false => idtac end;
      let c := fresh "c" in
      set (c := IZR m / IZR n);
      assert (IZR m / IZR n <= c <= IZR m / IZR n) by (split; apply Rle_refl); clearbody c
  end.

(** Proves [Rabs x <= limit]. *)
Ltac bounded :=
  name_constants; match goal with |- Rabs ?x <= _ => try field_simplify x end;
  [apply Rminus_le; interval | plainly ..].

Lemma cancel_a_scale (f g : R -> R) scale factor c :
  f scale = factor * f 1 -> g scale = factor * g 1 ->
  Rabs (f 1) <= c * Rabs (g 1) -> Rabs (f scale) <= c * Rabs (g scale).
Proof. intros -> -> ?. rewrite !Rabs_mult. pose proof (Rabs_pos factor). nra. Qed.

(** Sets [scale] to 1 in [Rabs x <= c * Rabs y], where x and y are proportional to [factor]. *)
Ltac cancel_factor scale factor :=
  match goal with |- Rabs ?x <= ?c * Rabs ?y =>
    match eval pattern scale in x with ?f _ =>
      match eval pattern scale in y with ?g _ =>
        apply (cancel_a_scale f g scale factor c); [field; plainly | field; plainly |]
      end
    end
  end.

Ltac cancel scale := cancel_factor scale scale.

(** Proves [Rabs x <= c * Rabs y] as it is written, which keeps the cancellations that it shows. *)
Ltac as_written := apply Rminus_le; interval.

(** Forgets all about [x] but its range. *)
Tactic Notation "name" constr(x) "as" ident(y) "in" constr(least) constr(most) "by" tactic3(how) :=
  let range := fresh in
  assert (range : least <= x <= most) by how; revert range; generalize x; intros y ?.

Lemma as_a_multiple c x y : Rabs x <= c * Rabs y -> 0 <= c -> exists q, x = y * q /\ Rabs q <= c.
Proof.
  intros small ?. destruct (Req_dec y 0) as [-> | nonzero].
  - exists 0. rewrite Rabs_R0 in *. split; [split_Rabs; lra | easy].
  - exists (x / y). split; [now field |]. apply Rabs_pos_lt in nonzero as positive.
    apply Rmult_le_reg_r with (Rabs y); [easy |]. rewrite <- Rabs_mult.
    now replace (x / y * y) with x by now field.
Qed.

Lemma as_a_sum c x y : Rabs (x - y) <= c -> exists e, x = y + e /\ Rabs e <= c.
Proof. exists (x - y). split; [ring | easy]. Qed.

Lemma as_a_share x y : 0 <= x -> 0 < y -> exists q, x = (x + y) * q /\ 0 <= q <= 1.
Proof.
  intros. assert (x = (x + y) * (x / (x + y))) by (field; lra). exists (x / (x + y)). nra.
Qed.

(** Two bounds on an error, as two errors. *)
Lemma as_two_errors x p q :
  Rabs x <= p + q -> 0 <= p -> 0 <= q -> exists a b, x = a + b /\ Rabs a <= p /\ Rabs b <= q.
Proof.
  intros. exists (clamp x (- p) p), (x - clamp x (- p) p). split; [ring |].
  unfold clamp, Rmax, Rmin. repeat destruct Rle_dec; split_Rabs; lra.
Qed.

(** * The mean value theorem *)

Lemma moves_gently (f f' : R -> R) least most slope a b :
  (forall x, least <= x <= most -> is_derive f x (f' x) /\ Rabs (f' x) <= slope) ->
  least <= a <= most -> least <= b <= most -> Rabs (f a - f b) <= slope * Rabs (a - b).
Proof.
  intros gentle ? ?.
  assert (inside : forall x, Rmin b a <= x <= Rmax b a -> least <= x <= most)
    by (unfold Rmin, Rmax; destruct Rle_dec; intros; lra).
  destruct (MVT_abs f f' b a) as (c & -> & between).
  - intros. apply is_derive_Reals, gentle. auto.
  - apply Rmult_le_compat_r, gentle; auto using Rabs_pos.
Qed.

Lemma grows_gently (f : R -> R) reach slope :
  f 0 = 0 ->
  (forall x, - reach <= x <= reach -> exists s, is_derive f x s /\ Rabs s <= slope) ->
  forall x, Rabs x <= reach -> Rabs (f x) <= slope * Rabs x.
Proof.
  intros start gentle x near%Rabs_le_inv.
  replace (f x) with (f x - f 0) by lra. replace x with (x - 0) at 2 by ring.
  apply (moves_gently f (Derive f) (- reach) reach); try lra.
  intros t (s & derivative & ?)%gentle. now rewrite (is_derive_unique _ _ _ derivative).
Qed.

(** Leaves the bound of [exists s, is_derive f x s /\ Rabs s <= slope]. *)
Ltac differentiate := eexists; split; [auto_derive; [repeat split; interval | reflexivity] |].
