"""The kinds of object that make pods, and the pods that each would make."""
