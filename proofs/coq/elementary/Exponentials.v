(** e^x, e^x - 1 and tanh x. *)

From Coq Require Import Psatz.
From Ulpine Require Import Estimates.

Notation TAYLOR := Exponential_of_coefficients.

(** * The kernel *)

Theorem exp_approximation : forall x, Rabs x <= 0.3466 ->
  exists a b, exp x = 1 + x + x * x * (polynomial TAYLOR x + a) + x * b /\
    Rabs a <= 0.355 * u /\ Rabs b <= / 2 ^ 88.
Proof.
  approximate (terms 19 (fun n => factorial (n + 2))) exp (fun x :
    R => x) (fun x P => 1 + x + x * x * P) x.
  - rewrite exp_0. ring.
  - interval with (i_taylor x, i_degree 20, i_prec 110).
Qed.

Theorem exp_evaluation x : -0.3466 <= x <= 0.3466 ->
  exists e, horner x TAYLOR = polynomial TAYLOR x + e /\ Rabs e <= 0.555 * u.
Proof. intros. assert (Rabs (x - x) <= u * u) by bounded. evaluate (-1420)%Z 1420%Z. Qed.

Lemma first_step x : is_float x -> Rabs x <= 760 ->
  exists k, estimate_nearest_integer (rnd (x * LOG2_E)) = IZR k /\
    is_float (- IZR k * LN_2 + x) /\ Rabs (- IZR k * LN_2 + x) <= 0.3466.
Proof.
  intros float small. destruct (as_a_sum (/ 2 ^ 42) (rnd (x * LOG2_E)) (x * LOG2_E))
    as (e & -> & ?%Rabs_le_inv); [roundings; bounded |]. apply Rabs_le_inv in small.
  destruct (nearest_integer_is_near (x * LOG2_E + e)) as (k & -> & ?%Rabs_le_inv);
    [apply Rabs_le; lra |].
  exists k. repeat split; try (apply Rabs_le; lra).
  apply (reduction_is_float (-54)); try floats; simpl; [| split_Rabs; lra ..].
  intros nonzero%integer_is_not_small. split_Rabs; lra.
Qed.

Lemma exp_of_a_tiny_number x : Rabs x <= 1.1e-13 -> exists q, exp x = 1 + x + x * q /\
  Rabs q <= / 2 ^ 43.
Proof.
  intros. destruct (as_a_multiple (/ 2 ^ 43) (exp x - 1 - x) x) as (q & ? & ?);
    [| lra | exists q; lra].
  apply (grows_gently (fun x => exp x - 1 - x) 1.1e-13); [rewrite exp_0; ring | | easy].
  intros t ?. differentiate. interval.
Qed.

(** The second bound on the miss keeps e^x - 1 accurate near 0. *)
Theorem exp_kernel x : is_wide u x -> Rabs (hi x) <= 760 ->
  exists k tail error,
    let head := - IZR k * LN_2 + hi x in
    let miss := 1 + head + tail - exp (total x) * bpow radix2 (- k) in
    Exponential_of x = Build_Exponential (IZR k) head tail error /\ is_float head /\
      Rabs head <= 0.3466 /\
    0 <= error /\
    exists first_order, Rabs first_order <= 1 * Rabs error /\
      (Rabs (miss - first_order) <= / 2 ^ 85 /\ Rabs tail <= 0.07 /\ Rabs error <= u / 4) /\
      (k = 0%Z -> lo x = 0 ->
        Rabs (miss - first_order) <= / 2 ^ 85 * Rabs head /\ Rabs tail <= 0.2 * Rabs head /\
          Rabs error <= u * Rabs head).
Proof.
  destruct x as [high low]. unfold is_wide, total, Exponential_of. fields.
  intros (float & _ & ?) small.
  destruct (first_step high float small) as (k & -> & ? & reduced).
  rewrite (rnd_exact (_ + high)) by easy.
  exists k. do 2 eexists. cbv zeta. split; [reflexivity |]. do 3 (split; [floats |]).
  assert (Rabs low <= 760 * u) by lra.
  assert (Rabs (IZR k) <= 1097) by (apply Rabs_le; apply Rabs_le_inv in small, reduced; lra).
  rewrite bpow_exp, <- exp_plus, opp_IZR. change (IZR radix2) with 2.
  destruct (as_a_sum (/ 2 ^ 107) (ln 2) (LN_2 + LN_2_LOW)) as (cut & -> & ?);
    [interval with (i_prec 130) |].
  replace (high + low + _) with (- IZR k * LN_2 + high + (- IZR k * LN_2_LOW + low - IZR k * cut))
    by ring.
  revert reduced. generalize (- IZR k * LN_2 + high). intros r reduced. rewrite exp_plus.
  remember (- IZR k * LN_2_LOW + low) as c eqn:is_c.
  assert (Rabs c <= 1.099e-13) by (rewrite is_c; interval).
  destruct (exp_of_a_tiny_number (c - IZR k * cut)) as (q & -> & ?); [interval |].
  destruct (exp_approximation r) as (a & b & -> & ? & ?); [easy |].
  rounding_of_the_tail as d2. rounding (r * r) as d1.
  destruct (exp_evaluation r) as (e & -> & ?); [apply Rabs_le_inv in reduced; lra |].
  name (polynomial TAYLOR r) as P in 0.4 0.5635 by (spell_out; interval).
  (* With a second name for one factor of r * r, each term is proportional to r. *)
  assert (exists s, r * r = r * s /\ Rabs s <= 0.3466) as (s & -> & ?) by eauto.
  roundings. exists (r * s * (P * (d1 + d2) + e - a)).
  split; [cancel r; cancel s; as_written |]. split; [repeat split; [bounded | as_written ..] |].
  intros -> ->. replace c with 0 by lra. repeat split; cancel r; bounded.
Qed.

(** * The mantissas *)

Lemma last_addition first_order negligible head tail error y :
  is_float head -> 0 <= error -> / 2 ^ 90 <= negligible -> Rabs first_order <= 1 * Rabs error ->
  Rabs (head + tail - y - first_order) <= negligible / 2.02 * Rabs head /\
    Rabs tail <= 0.49 * Rabs head /\ Rabs error <= 4 * u * Rabs head ->
  estimates u negligible (Estimate_new head (rnd tail) (rnd (Rabs (rnd tail) * U + error))) y.
Proof.
  intros ? ? ? ? (? & ? & ?). rewrite (Rabs_pos_eq error) in * by easy.
  pose proof (rnd_error_by_result tail). pose proof (Rabs_triang_inv (rnd tail) tail).
  pose proof (Rabs_pos head). pose proof (Rabs_pos (rnd tail)).
  pose proof (Rabs_le_inv _ _ (rnd_error (Rabs (rnd tail) * U + error))) as near.
  rewrite (Rabs_pos_eq (_ + error)) in near by floats.
  apply new_estimate; try floats; try lra.
  replace (head + rnd tail - y)
    with (rnd tail - tail + first_order + (head + tail - y - first_order)) by ring.
  eapply Rle_trans; [apply Rabs_triang |]. pose proof (Rabs_triang (rnd tail - tail) first_order).
  nra.
Qed.

Theorem mantissa_estimates x : is_wide u x -> Rabs (hi x) <= 760 ->
  exists k, Exponential_exponent (Exponential_of x) = IZR k /\
    Rabs (- IZR k * LN_2 + hi x) <= 0.3466 /\
    estimates u (/ 2 ^ 83) (Exponential_mantissa (Exponential_of x))
      (exp (total x) * bpow radix2 (- k)).
Proof.
  intros parts small.
  destruct (exp_kernel x parts small)
    as (k & tail & error & -> & _ & reduced & ? & first & ? & (? & ? & ?) & _).
  exists k. do 2 (split; [easy |]). apply (last_addition first); try floats; try lra.
  cbn [Exponential_head Exponential_tail Exponential_tail_error]. rewrite Rabs_R1, <- Rplus_assoc.
  pose proof (Rabs_triang (- IZR k * LN_2 + hi x) tail). lra.
Qed.

Lemma offset k : (-100 <= k)%Z -> exists power cut,
  power_of_two (- clamp (IZR k) (-100) 100) = power /\ is_float power /\
    bpow radix2 (- k) = power + cut /\
  (k = 0%Z /\ power = 1 /\ cut = 0 \/ / 2 <= Rabs (1 + - power) /\ Rabs cut <= / 2 ^ 100).
Proof.
  intros least. replace (clamp _ _ _) with (IZR (Z.min k 100)).
  2: { pose proof (clamp_cases (IZR k) (-100) 100). apply IZR_le in least.
       destruct (Z.min_spec k 100) as [[?%IZR_lt ->] | [?%IZR_le ->]]; lra. }
  rewrite <- opp_IZR, power_of_integer by lia. eexists _, (bpow radix2 (- k) - _).
  split; [reflexivity |]. split; [floats |]. split; [apply eq_sym, Rplus_minus |].
  destruct (Z.eq_dec k 0) as [-> |]; [left; simpl; split; [easy | lra] | right]. split.
  - destruct (Z_lt_le_dec k 0); [pose proof (bpow_le radix2 1 (- Z.min k 100) ltac:(lia)) as order
      | pose proof (bpow_le radix2 (- Z.min k 100) (-1) ltac:(lia)) as order]; simpl in order;
        split_Rabs; lra.
  - destruct (Z.min_spec k 100) as [[_ ->] | [? ->]]; [split_Rabs; lra |].
    pose proof (bpow_le radix2 (- k) (-100) ltac:(lia)). pose proof (bpow_ge_0 radix2 (- k)).
    simpl in *. split_Rabs; lra.
Qed.

Theorem mantissa_m1_estimates x : is_float x -> -60 <= x <= 760 ->
  let power := Exponential_of (Wide_from x) in
  exists k, Exponential_exponent power = IZR k /\ Rabs (- IZR k * LN_2 + x) <= 0.3466 /\
    estimates u (/ 2 ^ 81) (Exponential_mantissa_m1 power) ((exp x - 1) * bpow radix2 (- k)).
Proof.
  intros float ?. cbv zeta. destruct (exp_kernel _ (plain_is_wide x float))
    as (k & tail & error & -> & head_float & reduced & ? & first & ? & far & near);
      [apply Rabs_le; simpl; lra |].
  unfold total in *. cbn [Wide_from hi lo] in *. rewrite Rplus_0_r in *.
  exists k. do 2 (split; [easy |]). unfold Exponential_mantissa_m1.
  cbn [Exponential_exponent Exponential_head Exponential_tail Exponential_tail_error].
  rewrite Rmult_minus_distr_r, Rmult_1_l.
  destruct (offset k) as (power & cut & -> & ? & is_power & cases);
    [apply le_IZR; apply Rabs_le_inv in reduced; lra |].
  rewrite is_power at 2. set (head := - IZR k * LN_2 + x) in *. clearbody head.
  remember (1 + head + tail - _ - first) as rest eqn:is_rest.
  replace (exp x * _) with (1 + head + tail - first - rest) by lra. clear is_rest is_power.
  rewrite sum_is_exact by floats. cbn [exactly hi lo]. rewrite ordered_sum_is_exact; try floats.
  2: { destruct cases as [(_ & -> & _) | [far_off _]];
         [left; apply rnd_to; [ring | floats] | right].
       pose proof (rnd_error (1 + - power)) as lost. clear - lost far_off reduced.
       split_Rabs; lra. }
  cbn [exactly hi lo]. apply (last_addition first); try floats; try lra. roundings.
  destruct cases as [(zero & -> & ->) | [far_off ?]].
  - destruct (near zero eq_refl)
      as ((r & -> & ?)%as_a_multiple & (t & -> & ?)%as_a_multiple & (e & -> & ?)%as_a_multiple);
      try lra. clear far near. repeat split; cancel head; bounded.
  - remember (1 + - power) as o eqn:is_o. replace power with (1 - o) by lra.
    destruct far as (? & ? & ?). clear near.
    destruct (as_a_multiple 0.6932 head o) as (h & -> & ?); [lra .. |].
    destruct (as_a_multiple 0.14 tail o) as (t & -> & ?); [lra .. |].
    destruct (as_a_multiple (u / 2) error o) as (e & -> & ?); [lra .. |].
    destruct (as_a_multiple (/ 2 ^ 84) rest o) as (r & -> & ?); [lra .. |].
    destruct (as_a_multiple (/ 2 ^ 99) cut o) as (c & -> & ?); [lra .. |].
    repeat split; cancel o; bounded.
Qed.

(** * The functions *)

Lemma power_cancels y k : y * bpow radix2 (- k) * bpow radix2 k = y.
Proof. rewrite bpow_opp. field. apply Rgt_not_eq, bpow_gt_0. Qed.

Lemma exponent_is_moderate k x : Rabs (- IZR k * LN_2 + x) <= 0.3466 -> -760 <= x <= 760 ->
  (-2000 <= k <= 2000)%Z.
Proof. intros ?%Rabs_le_inv ?. split; apply le_IZR; lra. Qed.

Theorem exp_encloses x : is_float x -> -746 <= x <= 710 -> x <> 0 ->
  encloses (exponential_exp x) (exp x).
Proof.
  intros float ? ?. unfold exponential_exp.
  rewrite clamp_inside, Req_bool_false, finish_changes_nothing by easy.
  destruct (mantissa_estimates _ (plain_is_wide x float)) as (k & -> & reduced & known);
    [apply Rabs_le; simpl; lra |].
  unfold total in known. cbn [Wide_from hi lo] in *. rewrite Rplus_0_r in known.
  rewrite <- (power_cancels (exp x) k). apply scaled_rounding_encloses.
  - apply (estimates_are_ready _ _ _ _ known); lra.
  - apply (exponent_is_moderate _ _ reduced). lra.
Qed.

Theorem exp_m1_encloses x : is_float x -> x <= 710 -> x <> 0 ->
  encloses (exponential_exp_m1 x) (exp x - 1).
Proof.
  intros float ? ?. unfold exponential_exp_m1. rewrite Req_bool_false by easy.
  pose proof (clamp_cases x (-60) 710 ltac:(lra)) as cases.
  destruct (mantissa_m1_estimates (clamp x (-60) 710)) as (k & -> & reduced & known);
    [floats | lra |].
  apply (estimates_nearby _ _ _ _ ((exp x - 1) * bpow radix2 (- k))) in known; try lra.
  - apply estimates_are_ready, (scaled_rounding_encloses _ _ k) in known; try lra;
      [| apply (exponent_is_moderate _ _ reduced); lra].
    destruct Estimate_rounded_times_power_of_two. rewrite power_cancels in known.
    apply (encloses_with_sign _ _ _ x) in known. rewrite (copysign_of_same_sign (_ - 1)) in known;
      [easy |].
    pose proof (exp_le x 0). pose proof (exp_le 0 x). rewrite exp_0 in *. lra.
  - generalize (bpow radix2 (- k)). intros scale. cancel scale.
    destruct cases as [[-> _] | [[-> ?] | ?]]; [rewrite Rminus_diag_eq, Rabs_R0; [floats | easy]
      | | lra].
    name (exp x) as y in 0 (exp (-60)) by (split; [apply Rlt_le, exp_pos | apply exp_le; lra]).
    bounded.
Qed.

Lemma tanh_by_exp x : tanh x = (exp (2 * x) - 1) / (exp (2 * x) + 1).
Proof.
  replace (2 * x) with (x + x) by ring. unfold tanh, sinh, cosh. rewrite exp_plus, exp_Ropp.
  pose proof (exp_pos x). field. nra.
Qed.

Lemma quotient_estimates e y c : estimates u (/ 2 ^ 81) e y -> 0 <= y -> is_float c -> 0 < c ->
  let denominator := Wide_add (Estimate_value e) c in
  estimates (16 * u) (1.1 / 2 ^ 81)
    (estimate (Wide_div (Estimate_value e) denominator)
      (rnd (Estimate_error e * rnd (1 / hi denominator))))
    (y / (y + c)).
Proof.
  intros (h & l & q & a & b & -> & -> & ? & ? & ? & ? & ? & ?)%estimate_parts ? ? ?; try lra.
  fields.
  assert (0 < 1 + l + q * a + b) by interval. assert (0 <= h) by nra.
  destruct (as_a_share h c) as (share & is_share & ?); try easy.
  destruct (addition h l c share) as (d & m & e & -> & sum & _ & _ & ? & ?); try easy;
    [interval .. |].
  assert (0 < 1 + (share * l + m) + e) by interval. assert (0 < 1 + l) by interval.
  assert (0 < d) by nra.
  destruct (division h l 0 d (share * l + m) e) as (t & n & f & -> & quotient & ? & ? & ? & ?);
    [plainly .. |].
  fields. set (ratio := l - (share * l + m) + n) in *.
  assert (Rabs ratio <= 6 * u) by (unfold ratio; interval).
  destruct (same_size h (1 + l) (t * d) ((1 + ratio + f) * (1 + (share * l + m) + e)))
    as (z & is_h & ?);
    [| bounded | clearbody ratio; bounded |].
  { transitivity (t * (1 + ratio + f) * (d * (1 + (share * l + m) + e)));
      [rewrite <- quotient; field; lra | ring]. }
  assert (0 < 1 + z) by interval. assert (0 <= t) by (replace t with (h / d / (1 + z))
    by (rewrite is_h; field; lra); repeat apply Rle_mult_inv_pos; easy).
  (* A relative change in y moves the quotient by that times [damping]. *)
  set (miss := q * a + b). assert (Rabs miss <= / 2 ^ 47) by (unfold miss; interval).
  assert (exists damping, h * (1 + l + q * a + b) / (h * (1 + l + q * a + b) + c) =
    t * (1 + ratio + f) * (1 + miss * damping) /\
    Rabs damping <= 1 + / 2 ^ 45) as (damping & -> & (most & excess & -> & ? & ?)%as_two_errors);
      try lra.
  { exists ((1 - share) / ((1 + share * (l + miss)) * (1 + l))). split; [| interval].
    rewrite <- quotient, <- sum. replace (1 + l + q * a + b) with (1 + l + miss) in *
      by (unfold miss; ring).
    replace share with (h / (h + c)) by (rewrite is_share at 1; field; lra). field.
    assert (0 <= h * (1 + l) /\ 0 <= h * (1 + l + miss)) by (split; [floats | easy]). lra. }
  rewrite Rabs_pos_eq by easy. next_rounding as d1. next_rounding as d2.
  apply (estimate_from_parts (q * ((1 + z) * (1 + d1) * (1 + d2)))
           ((1 + ratio + f) * (1 + miss * (most + excess)) - 1 - ratio) (q * (a * most)) (q * 1));
             try easy.
  - rewrite Rabs_pos_eq, is_h by easy. field. lra.
  - ring.
  - apply product_is_bounded; [rewrite Rabs_pos_eq; lra | rewrite <- Rmult_1_r;
      now apply product_is_bounded].
  - apply Rmult_le_pos; [lra | interval].
  - clearbody ratio. unfold miss. repeat split; bounded.
Qed.

Theorem tanh_encloses x : is_float x -> x <> 0 -> encloses (exponential_tanh x) (tanh x).
Proof.
  intros float ?. unfold exponential_tanh. rewrite Req_bool_false by easy. pose proof (Rabs_pos x).
  pose proof (clamp_cases (Rabs x) 0 30 ltac:(lra)) as cases.
  assert (is_float (2 * clamp (Rabs x) 0 30)) by (rewrite Rmult_comm; apply (power_is_scale 1);
    floats).
  set (size := clamp _ _ _) in *. rewrite (rnd_exact (2 * size)) by easy. cbv zeta.
  destruct (mantissa_m1_estimates (2 * size)) as (k & -> & ?%Rabs_le_inv & known); [easy | lra |].
  assert (-1 <= k <= 100)%Z by (split; apply le_IZR; lra).
  rewrite <- minus_IZR, (rnd_exact (IZR _)), power_of_integer by (floats || lia).
  assert (grows : forall t, 0 <= t -> 1 <= exp (2 * t)) by (intros; rewrite <- exp_0; apply exp_le;
    lra).
  pose proof (grows size). pose proof (bpow_gt_0 radix2 (- k)).
  apply (quotient_estimates _ _ (bpow radix2 (1 - k))) in known; [| nra | floats | apply bpow_gt_0].
  replace (_ / (_ + bpow radix2 (1 - k))) with (tanh size) in known
    by (unfold Z.sub; rewrite tanh_by_exp, bpow_plus; change (bpow radix2 1) with 2; field; nra).
  apply (estimates_nearby _ _ _ _ (tanh (Rabs x))) in known; try lra.
  - apply estimates_are_ready, rounded_encloses in known; try lra. destruct Estimate_rounded.
    apply (encloses_with_sign _ _ _ x) in known. rewrite (copysign_of_odd tanh) in known;
      [easy | |].
    + intros t. unfold tanh, sinh, cosh. rewrite Ropp_involutive. pose proof (exp_pos t).
    pose proof (exp_pos (- t)). field. lra.
    + rewrite tanh_by_exp. pose proof (grows (Rabs x)). apply Rle_mult_inv_pos; lra.
  - destruct cases as [[-> _] | [? | [-> ?]]]; [rewrite Rminus_diag_eq, Rabs_R0; [floats | easy]
      | lra |].
    rewrite !tanh_by_exp. assert (large : exp 60 <= exp (2 * Rabs x)) by (apply exp_le; lra).
    revert large. generalize (exp (2 * Rabs x)). intros y ?.
    replace ((y - 1) / (y + 1)) with (1 - 2 / (y + 1)) by (field; interval).
    apply Rminus_le. interval with (i_prec 120).
Qed.
