"""The two-stage method on a running network: one pair of microphones, separated afresh at every step."""
