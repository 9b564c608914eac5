"""What several experiments share: rooms, scenes, steps of separation, and plots."""
