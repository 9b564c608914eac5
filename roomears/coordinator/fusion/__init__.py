"""Maps from stored states, by rules that the user chooses."""
