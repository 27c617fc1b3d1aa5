"""What each identity was sent for the same URL, and how the pages differ."""
