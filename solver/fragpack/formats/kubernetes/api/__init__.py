"""The part of the Kubernetes API, and of its schedulers' APIs, that bears on placement.

Every other field is dropped here, so a container's command and image go no further. Of its
environment, only the GPUs that it sees are read.
"""

# ruff: noqa: F403  # The modules are one namespace, `api`, and are apart only for their length.
from fragpack.formats.kubernetes.api.base import *
from fragpack.formats.kubernetes.api.batch import *
from fragpack.formats.kubernetes.api.core import *
from fragpack.formats.kubernetes.api.devices import *
from fragpack.formats.kubernetes.api.operators import *
from fragpack.formats.kubernetes.api.queues import *
from fragpack.formats.kubernetes.api.reservations import *
