import pytest

from fragpack.formats.gpu_products import geometries_fitting, geometry_named
from fragpack.model.geometry import BUILT_IN_GEOMETRIES


@pytest.mark.parametrize("name", BUILT_IN_GEOMETRIES)
def test_a_geometry_is_found_by_its_own_name(name):
    assert geometry_named(name) == geometry_named(name.lower()) == name


@pytest.mark.parametrize(
    ("product", "memory_mib", "geometry"),
    [
        ("NVIDIA A100-SXM4-80GB", None, "A100-80GB"),
        ("NVIDIA-A100-PCIE-40GB", None, "A100-40GB"),
        ("NVIDIA A100 80GB PCIe", None, "A100-80GB"),
        ("a100_80g", None, "A100-80GB"),
        ("A100 (40 GB)", None, "A100-40GB"),
        ("NVIDIA-A100-SXM4-40GB-MIG-1g.10gb", 9856, "A100-40GB"),
        ("nvidia-tesla-a100", 40536, "A100-40GB"),
        ("A100", 81920, "A100-80GB"),
        ("A100", 80e9 / 2**20, "A100-80GB"),
        ("NVIDIA-H100-80GB-HBM3", None, "H100-80GB"),
        ("nvidia-h100-mega-80gb", None, "H100-80GB"),
        ("NVIDIA H100 PCIe", None, "H100-80GB"),
        ("NVIDIA H100 NVL", None, "H100-94GB"),
        ("H100", 81559, "H100-80GB"),
        ("H100", 95830, "H100-94GB"),
        ("NVIDIA H200 NVL", None, "H200"),
        ("nvidia-b200", 183359, "B200"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", None, "RTX-PRO-6000"),
        ("NVIDIA A30", None, "A30"),
    ],
)
def test_products_as_they_are_named(product, memory_mib, geometry):
    assert geometry_named(product, memory_mib) == geometry


@pytest.mark.parametrize(
    "product", ["L4", "A10", "RTX A1000", "RTX A3000", "GH200", "GB200", "RTX 6000", "H100 96GB"]
)
def test_other_cards_have_none(product):
    assert geometries_fitting(product) == []


def test_memory_that_is_open_or_odd_names_none():
    assert geometries_fitting("A100-MIG-1g.10gb") == ["A100-40GB", "A100-80GB"]
    assert geometry_named("A100") is None
    assert geometry_named("H100", 97871) is None
