"""Cohort studies: a table of cases in; masks, scores, statistics and a report out. See docs/cohorts.md."""
