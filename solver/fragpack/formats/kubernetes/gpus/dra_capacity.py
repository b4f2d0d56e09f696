"""What a claim takes of a device that several claims may share."""

from collections.abc import Mapping

from fragpack.formats.builder import divide_up
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus.schemes import WHOLE_CARD


def consumed(driver: str, device: api.Device, asked: Mapping[str, int]) -> dict[str, int] | None:
    """Of each of its capacities, once its policy has rounded; None if it refuses the request."""
    asked = {name.removeprefix(f"{driver}/"): amount for name, amount in asked.items()}
    amounts = {}
    for name, capacity in device.capacity.items():
        amount = asked.pop(name.removeprefix(f"{driver}/"), None)
        if device.allow_multiple_allocations:
            amount = _by_policy(capacity, amount)
        if (amount or 0) > capacity.value:
            return None
        amounts[name] = amount or 0
    return None if asked else amounts


def _by_policy(capacity: api.DeviceCapacity, amount: int | None) -> int:
    policy, too_much = capacity.request_policy, capacity.value + 1
    if amount is None:
        return capacity.value if policy.default is None else policy.default
    if policy.valid_values:
        return min((valid for valid in policy.valid_values if valid >= amount), default=too_much)
    if (valid := policy.valid_range) is None:
        return amount
    step = valid.step or 1
    amount = valid.min + divide_up(max(0, amount - valid.min), step) * step
    return too_much if valid.max is not None and amount > valid.max else amount


def units_of(device: api.Device, amounts: Mapping[str, int] | None) -> int:
    """The largest of its parts of the capacities, so that none is overfilled."""
    if amounts is None or not device.allow_multiple_allocations:
        return WHOLE_CARD
    parts = (_part(own, amounts.get(name, own.value)) for name, own in device.capacity.items())
    return min(max(parts, default=1), WHOLE_CARD)


def _part(capacity: api.DeviceCapacity, amount: int) -> int:
    """One of three steps is 333 units, which is safe as there is no amount between steps."""
    valid = capacity.request_policy.valid_range
    step = valid.step if valid and valid.step and not valid.min % valid.step else 1
    steps, taken = capacity.value // step, divide_up(amount, step)
    return max(WHOLE_CARD * taken // max(1, steps), WHOLE_CARD * taken // (steps + 1) + 1)
