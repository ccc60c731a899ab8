"""A module an op: its definition, named as the op, then its `witnesses` and `seeded` cases."""
