"""Model clients, their budget and their retries."""
