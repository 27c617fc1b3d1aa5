"""Finding and masking personal details and keys."""
