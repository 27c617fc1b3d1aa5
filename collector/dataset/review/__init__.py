"""Reviewers' verdicts on extracted values, and the corrections that they settle."""
