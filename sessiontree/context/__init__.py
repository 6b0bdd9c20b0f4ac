"""What the model sees. Everything here is pure: entries go in, values come out."""
