"""Why a mathematical model gave no answer."""


class StoppedError(Exception):
    """The solve was stopped, or the model's time ran out, before it was solved."""


class TooLargeError(Exception):
    """The model has outgrown what it was allowed."""


class SolverError(RuntimeError):
    """A solver gave up, or gave an answer that cannot be right: a fault in fragpack or OR-Tools."""
