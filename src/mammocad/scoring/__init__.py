"""A saved model, files and exams in, answers out. It needs no MLflow, DVC or Optuna."""
