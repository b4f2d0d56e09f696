"""The mathematical models, and the solvers that they are given to."""
