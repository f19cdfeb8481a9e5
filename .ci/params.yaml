# What .ci/gate allows. The cascade repeats itself across processors, and is held to the usual tolerance.
# A network's training follows the processor's rounding and its bfloat16 support, so another machine is like another
# seed: its tolerance catches a broken network, not a slightly worse one. Calcifications have tpr_mean's.
gate:
  tolerances: {tpr_mean: 0.03, breast_auc: 0.03}
  models:
    curriculum:
      tolerances: {tpr_mean: 0.2, breast_auc: 0.2}
    dense:
      tolerances: {tpr_mean: 0.15, breast_auc: 0.15}
