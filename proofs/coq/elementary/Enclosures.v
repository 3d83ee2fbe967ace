(** The ten functions of [elementary::enclose], at an argument that meets all their assumptions. *)

From Ulpine Require Import Bounds Source Exponentials Logarithm Arctangent Trigonometric Fits
  ErrorFunction.

Example at_one_half (x := 1 / 2) :
  encloses (exponential_exp x) (exp x) /\ encloses (exponential_exp_m1 x) (exp x - 1) /\
  encloses (exponential_tanh x) (tanh x) /\ encloses (arctangent_atan x) (atan x) /\
  encloses (logarithm_ln x) (ln x) /\ encloses (logarithm_ln_1p x) (ln (1 + x)) /\
  encloses (trigonometric_sin x) (sin x) /\ encloses (trigonometric_cos x) (cos x) /\
  encloses (error_function_erf x) (erf x) /\ encloses (error_function_erfc x) (erfc x).
Proof.
  repeat apply conj;
    [ apply exp_encloses | apply exp_m1_encloses | apply tanh_encloses | apply atan_encloses
    | apply ln_encloses | apply ln_1p_encloses | apply sin_encloses | apply cos_encloses
    | apply erf_encloses | apply erfc_encloses ];
    unfold x; try floats; repeat split; interval with (i_prec 60).
Qed.
