"""Who makes a card and which built-in geometry cuts it, by the card's name."""

import re

# For each model, its geometries by the gigabytes that NVIDIA sells it with.
_GEOMETRIES = {
    "a30": {24: "A30"},
    "a100": {40: "A100-40GB", 80: "A100-80GB"},
    "h100": {80: "H100-80GB", 94: "H100-94GB"},
    "h200": {141: "H200"},
    "b200": {180: "B200"},
    "rtxpro6000": {96: "RTX-PRO-6000"},
}
_MODEL = re.compile(r"(?<![a-z0-9])(?:nvidia)?(a30|a100|h100|h200|b200|rtx.?pro.?6000)(?![0-9x])")
_GIGABYTES = re.compile(r"(?<![a-z0-9.])([0-9]{2,3})(?: ?gi?b?)?(?![a-z0-9])")
_INSTANCE = re.compile(r"[0-9]g\.[0-9]+gb")
# These builds come with one size of memory, which their names leave out.
_BUILDS = {("h100", "nvl"): 94, ("h100", "pcie"): 80}
# A driver reports a little less than is sold, and 80 GB are 74.5 GiB.
_LEAST_SHARE = 0.93
_OTHER_VENDORS = {
    "AMD": re.compile(r"amd|instinct|radeon|(?<![a-z])mi.?[0-9]{2}"),
    "Intel": re.compile(r"intel|gaudi|habana|(?<![a-z])(?:max|flex|arc)[ _-]?[a-z]?[0-9]{2}"),
    "Huawei": re.compile(r"huawei|ascend"),
    "Google": re.compile(r"(?<![a-z])tpu"),
    "AWS": re.compile(r"trainium|inferentia|(?<![a-z])(?:trn|inf)[0-9]"),
}


def vendor_of(name: str) -> str:
    """Of a product, a resource or a driver. A name that tells of no other is NVIDIA's."""
    found = (vendor for vendor, words in _OTHER_VENDORS.items() if words.search(name.lower()))
    return next(found, "NVIDIA")


def geometry_named(product: str, memory_mib: float | None = None) -> str | None:
    """The one built-in geometry that suits, such as A100-80GB for `NVIDIA A100-SXM4-80GB`.

    `memory_mib` is that of a whole card. It decides only where the name does not.
    """
    fitting = geometries_fitting(product, memory_mib)
    return fitting[0] if len(fitting) == 1 else None


def geometries_fitting(product: str, memory_mib: float | None = None) -> list[str]:
    """None for a card that is not built in, and several where its memory is left open."""
    name = _INSTANCE.sub("", product.lower())
    if not (found := _MODEL.search(name)):
        return []
    model, rest = re.sub(r"[^a-z0-9]", "", found[1]), name[found.end() :]
    sizes = _GEOMETRIES[model]
    stated = [int(size) for size in _GIGABYTES.findall(rest)]
    stated += (size for (of, build), size in _BUILDS.items() if of == model and build in rest)
    if len(sizes) == 1 or not (stated or memory_mib):
        return list(sizes.values())
    if stated:
        return [geometry for size, geometry in sizes.items() if size == stated[0]]
    gib = round((memory_mib or 0) / 1024, 1)
    return [geometry for size, geometry in sizes.items() if _LEAST_SHARE * size <= gib <= size]


def whole_type(gpu_type: str) -> str:
    """The type that `A100/mig` was parted from. Any other stays as it is."""
    return re.sub(r"(?i)/mig(/.+)?$", "", gpu_type)
