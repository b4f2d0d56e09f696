"""What all importers share: typed records, stated units, and a process left as it was."""

import gc
import sys
import warnings
from pathlib import Path

import pytest

import fragpack
from fragpack import Units
from fragpack.formats import builder
from fragpack.formats.builder import InstanceBuilder, JobFields, MachineFields, WithheldFor
from fragpack.formats.notes import Notes

SAMPLES = Path(__file__).parents[2] / "instances"
STANDARD = ("millicore", "MiB", "0.001 GPU", "second")


def units(cpu, memory, gpu, time):
    return Units(cpu=cpu, memory=memory, gpu=gpu, time=time)


def from_rows(machine, job):
    return lambda: fragpack.from_records([machine], [job])


IMPORTS = {
    "kubernetes": (
        lambda: fragpack.import_kubernetes(SAMPLES / "kubernetes" / "cluster.yaml"),
        units(*STANDARD[:3], "second"),
    ),
    "slurm": (
        lambda: fragpack.import_slurm(*sorted((SAMPLES / "slurm").iterdir())),
        units(*STANDARD),
    ),
    "tables in MB": (
        from_rows({"cpus": 8, "memory": "64GB", "gpus": 1}, {"memory": "1GB", "duration": "1h"}),
        units(*STANDARD),
    ),
    "tables without a unit": (
        from_rows({"cpus": 8, "memory": 64}, {"memory": 1, "duration": 5, "team": "a"}),
        units("millicore", "0.001 unnamed", "0.001 GPU", None),
    ),
    "native records": (
        from_rows({"cpu_units": 8, "memory_units": 64, "gpu_slots": [4]}, {"gpu_units": 1}),
        units(None, None, None, None),
    ),
}


@pytest.mark.parametrize(("run", "expected"), IMPORTS.values(), ids=IMPORTS)
@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
def test_each_import_states_its_units(run, expected, monkeypatch):
    stated, instance = [], InstanceBuilder.instance

    def spy(self):
        stated.append(self.units)
        return instance(self)

    monkeypatch.setattr(InstanceBuilder, "instance", spy)
    run()
    assert stated == [expected]


@pytest.mark.parametrize("run", [run for run, _ in IMPORTS.values()], ids=IMPORTS)
@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
def test_no_import_changes_the_process_even_for_a_moment(run):
    run()  # Importing a library may add a filter for that library's own warnings.
    filters, seen = warnings.filters, set()
    sys.setprofile(lambda *_: seen.add((gc.isenabled(), warnings.filters is filters)))
    try:
        run()
    finally:
        sys.setprofile(None)
    assert seen == {(True, True)}


@pytest.mark.parametrize(
    ("record", "model"),
    [
        (builder.MachineFields, fragpack.Machine),
        (builder.KindFields, fragpack.MachineKind),
        (builder.JobFields, fragpack.RunningJob),
        (builder.WorkloadTypeFields, fragpack.WorkloadType),
        (builder.GroupFields, fragpack.Group),
        (builder.QuotaFields, fragpack.Quota),
    ],
)
def test_every_field_is_one_of_the_models(record, model):
    assert set(record.__struct_fields__) - {"given_as_free"} <= set(model.model_fields)


def test_the_reason_for_withholding_counts_and_not_its_wording():
    gathered = InstanceBuilder("dump", Units(), Notes())
    gathered.machines.append(MachineFields("m", gpu_slots=[10]))
    for id, share, reason in (("a", 3, WithheldFor.UNLISTED_USE), ("b", 4, WithheldFor.WAITING)):
        job = JobFields(id=id, machine="m", slots=[0], gpu_units=share)
        job.withhold(reason, "the same words")
        job.withhold(WithheldFor.OWN_REASON, "a later reason")
        gathered.running.append(job)
    instance = gathered.build()
    assert [job.withheld for job in instance.running] == ["the same words"] * 2
    assert [kind.gpu_units for kind in instance.workload_types] == [4]
