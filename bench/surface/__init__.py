"""The parts of bench/everything.py."""
