"""Impulse responses of a real room, from recordings of the chirp."""
