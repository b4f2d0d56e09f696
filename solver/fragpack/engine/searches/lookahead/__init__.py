"""Planning each batch together with imagined future jobs."""

from fragpack.engine.searches.lookahead.planner import LookAhead, look_ahead

__all__ = ["LookAhead", "look_ahead"]
