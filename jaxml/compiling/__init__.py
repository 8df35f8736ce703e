"""Compile a function once: in memory for this process and, if it is all jaxml's own code, on disk for the next."""
