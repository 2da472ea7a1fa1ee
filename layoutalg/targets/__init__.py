"""What each GPU has and does."""
