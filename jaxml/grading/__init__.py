"""Check a learner's functions against the course's formulas, one at a time or a whole exercise at once.

exercises.py lists the parts of each exercise. A part asks questions (questions/), and search.py finds how a function
must be called to answer one. Nothing is imported here, so that a learner's process starts without JAX.
"""
