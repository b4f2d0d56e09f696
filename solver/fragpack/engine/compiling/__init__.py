"""From an instance to arrays, so that no search knows about any rule singly."""

from fragpack.engine.compiling.problem import changeable_jobs, compile_instance, extra_resources

__all__ = ["changeable_jobs", "compile_instance", "extra_resources"]
