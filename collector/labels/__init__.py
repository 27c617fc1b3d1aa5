"""Labels and scores: teaching a classifier, filtering on what it says, and diagnosing a dataset."""
