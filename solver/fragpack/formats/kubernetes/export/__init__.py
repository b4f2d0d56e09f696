"""A plan in the forms that `kubectl` takes."""

from fragpack.formats.kubernetes.export.manifests import binding_text, patch_text
from fragpack.formats.kubernetes.export.script import script_text
from fragpack.formats.kubernetes.export.steps import PodSteps
from fragpack.formats.notes import Notes
from fragpack.model import InputError, Instance, Plan


def export_kubernetes(
    instance: Instance, plan: Plan, *, bindings: bool = False, script: bool = False
) -> str:
    """A plan as patches that pin each pod to its node, or in one of two other forms.

    Raises `InputError` if the plan is not legal.

    Args:
        bindings: As `Binding` objects, which start pods at once, without their scheduler.
        script: As a shell script that needs only `kubectl`. It checks that the cluster is as it
            was, and carries out the evictions and moves too.
    """
    if bindings and script:
        raise InputError("choose bindings or a script, not both")
    notes = Notes()
    write = script_text if script else binding_text if bindings else patch_text
    text = write(PodSteps(instance, plan, notes), notes)
    notes.report()
    return text
