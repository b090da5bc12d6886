"""Predictions of the region of interest: the papers' Bayes rule, its modules, and the learnt one."""
