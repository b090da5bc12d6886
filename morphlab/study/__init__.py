"""Studies: notebooks run headlessly, validation, and cohorts."""
