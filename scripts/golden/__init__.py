"""Writes the golden cases.

Expected outputs are computed here in NumPy, with no code in common with the C++ references, so that
each checks the other.
"""
