# The lab's own ledger. From the top of the repository:
#   fineness-lab verify --ledger tests/self_check/ledger.yaml --import tests/self_check/lab_checks.py
components:
  independent_error:
    estimand: the standard error of a mean of independent draws
    level: L3
    evidence: [error_of_a_mean_matches_scipy, error_follows_the_scale_of_the_draws]
    scope: two or more independent draws of finite variance
  interval:
    estimand: the 95% interval of a mean
    level: L2
    inputs: [independent_error]
    evidence: [interval_of_five_draws_covers]
  rate_interval:
    level: L2
    evidence: [rate_interval_matches_scipy]
  paired_error:
    estimand: the standard error of a difference of paired means
    level: L3
    inputs: [independent_error]
    evidence: [paired_error_matches_scipy, an_estimate_minus_itself_is_exactly_zero]
    scope: draws that pair by position
  clustered_error:
    estimand: the standard error of a mean over groups
    level: L2
    evidence: [clustered_error_matches_the_spread]
  serial_error:
    estimand: the standard error of a mean of autocorrelated draws
    level: L2
    evidence: [serial_error_matches_the_spread]
  ratio_error:
    estimand: the standard error of a ratio, by the delta method
    level: L2
    inputs: [paired_error]
    evidence: [error_of_a_ratio_matches_the_spread]

  accuracy:
    level: L3
    evidence: [accuracy_matches, metrics_ignore_the_order_of_rows]
    scope: two or three classes, one fitted model
  accuracy_error:
    level: L2
    inputs: [accuracy, independent_error]
    evidence: [accuracy_error_is_honest]
  auc:
    level: L3
    evidence: [auc_matches, metrics_ignore_the_order_of_rows]
    scope: two or three classes, one fitted model
  auc_error:
    level: L2
    inputs: [auc, independent_error]
    evidence: [auc_error_is_honest]
  log_loss:
    level: L3
    evidence: [log_loss_matches, metrics_ignore_the_order_of_rows]
    scope: two or three classes, one fitted model
  log_loss_error:
    level: L2
    inputs: [log_loss, independent_error]
    evidence: [log_loss_error_is_honest]
  brier:
    level: L3
    evidence: [brier_matches, metrics_ignore_the_order_of_rows]
    scope: two or three classes, one fitted model
  brier_error:
    level: L2
    inputs: [brier, independent_error]
    evidence: [brier_error_is_honest]
  rmse:
    level: L3
    evidence: [rmse_matches, metrics_ignore_the_order_of_rows]
    scope: one numeric target, one fitted model
  rmse_error:
    level: L2
    inputs: [rmse, independent_error]
    evidence: [rmse_error_is_honest]
  mae:
    level: L3
    evidence: [mae_matches, metrics_ignore_the_order_of_rows]
    scope: one numeric target, one fitted model
  mae_error:
    level: L2
    inputs: [mae, independent_error]
    evidence: [mae_error_is_honest]
  r2:
    level: L3
    evidence: [r2_matches, metrics_ignore_the_order_of_rows]
    scope: one numeric target, one fitted model
  r2_error:
    level: L2
    inputs: [r2, independent_error]
    evidence: [r2_error_is_honest]
  ece:
    level: L3
    evidence: [ece_matches, metrics_ignore_the_order_of_rows]
    scope: ten equal bins, one fitted model
  ece_interval:
    level: L2
    inputs: [ece, independent_error]
    evidence: [ece_interval_holds_zero_when_calibrated]
