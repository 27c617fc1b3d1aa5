"""Drawing a sample for labellers, and scoring what they send back."""
