"""The modules of replay.py."""
