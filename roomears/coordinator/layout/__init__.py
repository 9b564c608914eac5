"""Poses and places, solved together from how each talker's sound arrives at each node."""
