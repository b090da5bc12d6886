"""Notebooks run headlessly, with their figures, tables, verdicts and baselines."""
