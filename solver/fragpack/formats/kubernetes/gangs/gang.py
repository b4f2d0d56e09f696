"""A gang, in terms that every scheduler's form is turned into."""

from dataclasses import dataclass, field

from fragpack.formats.kubernetes import api


@dataclass(frozen=True, slots=True)
class Locality:
    """Where some pods must be, or would rather be, in relation to one another."""

    required: tuple[str, ...] = ()
    preferred: tuple[str, ...] = ()
    slices: tuple[tuple[str, int], ...] = ()
    """A label, and how many consecutive pods must share a value of it."""
    unmodelled: tuple[str, ...] = ()

    def __add__(self, other: "Locality") -> "Locality":
        return Locality(
            tuple(dict.fromkeys(self.required + other.required)),
            tuple(dict.fromkeys(self.preferred + other.preferred)),
            tuple(dict.fromkeys(self.slices + other.slices)),
            tuple(dict.fromkeys(self.unmodelled + other.unmodelled)),
        )


ANYWHERE = Locality()


def required(label: str) -> Locality:
    return Locality(required=(label,)) if label else ANYWHERE


def preferred(label: str) -> Locality:
    return Locality(preferred=(label,)) if label else ANYWHERE


def unmodelled(rule: str) -> Locality:
    return Locality(unmodelled=(rule,))


@dataclass(slots=True)
class Role:
    """Some pods of a gang, or all of them. Those that have succeeded count towards the minimum."""

    pods: list[api.Pod]
    minimum: int = 0
    topology: Locality = ANYWHERE


def missing_part() -> Role:
    """Stands for a part of a gang that has no pods in the dump, and keeps it from starting."""
    return Role([], 1)


@dataclass(slots=True, eq=False)
class PodGang:
    """It starts when each of its roles has its minimum."""

    id: str
    roles: list[Role] = field(default_factory=list)
    pod_group: api.PodGroup | None = None
    priority: int | None = None
    priority_class: str = ""
    never_preempts: bool = False
    is_disrupted_whole: bool = False
    binds: bool = False
    """Whether any rule ties its members together."""
