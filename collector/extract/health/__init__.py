"""A job's health: noticing that a site has changed in a way that makes its new records wrong."""
