"""Limits on spend: what each has left, what is reserved against it, and who is told."""
