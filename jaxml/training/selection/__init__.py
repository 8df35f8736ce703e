"""Choose among runs: folds, the searches for a rate and for λ, the stable rate and the learning curve."""
