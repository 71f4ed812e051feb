"""A search for better settings, judged on validation rows alone. Only `trying` needs Optuna."""
