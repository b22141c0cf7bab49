"""The PDF report on one patient."""
