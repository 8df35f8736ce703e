"""What jaxml can ask of a learner's function, one file for each kind of question."""
