"""The pattern master's linear program, and a simplex method that knows its structure.

A row says that an item's jobs are in patterns or left out, and leaving them out costs more tier by
tier. Each class's machines are dealt to its patterns. One pattern of each class is its key, which
takes the machines that the others leave; so the basis has a row for each item only, however many
classes there are (generalised upper bounds). The solution guides a search and proves nothing.

A search solves it thousands of times, with a few columns changed. On the same programs, from six
cases of the suite, HiGHS 1.16 took 1.5 to 3 times as long with its primal method and 3 to 4.5 times
with its dual one, though it kept its basis and the time to change its model was not counted.
"""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats, Ints

if not cython.compiled:
    from fragpack_heuristics.core.columns import Columns
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        BoolArray,
        Float,
        FloatArray,
        FloatTable,
        Int,
        IntArray,
        Void,
        fabs,
    )

KEY = cython.declare(Int, -2)
LEAST_PIVOT = cython.declare(Float, 1e-7)
FEASIBLE = cython.declare(Float, 1e-8)


@cython.final
@cython.cclass
class Simplex:
    """The first columns are the items' left-out jobs, and then an idle machine of each class."""

    columns: Columns
    rows: Int
    classes: Int
    nudge: FloatArray
    """Added to the supplies, so that few pivots are degenerate."""
    tier_start: IntArray
    tier_cost: FloatArray
    tier_floor: FloatArray
    tier_ceiling: FloatArray
    tier: IntArray
    at_ceiling: BoolArray
    inverse: FloatTable
    basic: IntArray
    value: FloatArray
    key: IntArray
    key_value: FloatArray
    position: IntArray
    """Per column: its row of the basis, `KEY`, or NONE."""
    dual: FloatArray
    class_dual: FloatArray
    reduced: FloatArray
    weight: FloatArray
    """Devex's estimate of each edge's squared length."""
    direction: FloatArray
    key_direction: FloatArray
    along: FloatArray
    """The pivot row."""
    scratch: FloatArray
    nonzero: IntArray
    tolerance: Float
    least_gain: Float
    pivots = cython.declare(Int, visibility="readonly")

    def __init__(
        self, columns: Columns, tiers: tuple[Ints, Floats, Floats], least_gain: float
    ) -> None:
        """`tiers`: where each item's tiers start, and each tier's cost and cheaper jobs."""
        rows, classes, capacity = (
            columns.supply.shape[0],
            columns.machines.shape[0],
            columns.cost.shape[0],
        )
        self.columns, self.rows, self.classes = columns, rows, classes
        self.least_gain, self.pivots = least_gain, 0
        self.nudge = 1e-6 * (1 + np.arange(rows) * 0.618034 % 1)
        self.tier_start, self.tier_cost, self.tier_floor = tiers
        ceiling = np.roll(tiers[2], -1)
        ceiling[tiers[0][1:] - 1] = np.inf
        self.tier_ceiling, self.at_ceiling = ceiling, np.zeros(rows, bool)
        self.tier, self.basic, self.nonzero = np.zeros((3, rows), np.int64)
        self.value, self.dual, self.direction, self.scratch = np.zeros((4, rows))
        self.key, self.position = np.zeros(classes + 1, np.int64), np.full(capacity, NONE)
        self.key_value, self.class_dual, self.key_direction = np.zeros((3, classes + 1))
        self.reduced, self.weight, self.along = np.ones((3, capacity))
        self.reset()

    def reset(self) -> None:
        """Start again from placing nothing."""
        self.inverse = np.eye(self.rows)
        np.asarray(self.position)[:] = NONE
        for row in range(self.rows):
            self.basic[row] = self.position[row] = row
            tier: Int = self.tier_start[row]
            while self.tier_ceiling[tier] < self.columns.supply[row] + self.nudge[row]:
                tier += 1
            self.tier[row], self.columns.cost[row] = tier, self.tier_cost[tier]
        for each in range(self.classes):
            self.key[each] = self.rows + each
            self.position[self.rows + each] = KEY

    def solve(self, most_pivots: Int, least_gain: Float) -> bool:
        """Go on from the last basis, whatever has changed, until no column gains that much.

        Return whether that took no more than these pivots.
        """
        with cython.nogil:
            end: Int = self.pivots + most_pivots
            self._compute_duals()
            sound: Bool = self._compute_values() and self._restore_feasibility(end)
            while sound and self.pivots < end and self._improve(max(least_gain, self.tolerance)):
                pass
            self._compute_duals()
        if not sound:
            self.reset()
        return bool(sound and self.pivots < end)

    # Working out the solution from the basis.

    @cython.cfunc
    @cython.nogil
    def _compute_values(self) -> Bool:
        """Return False if rounding has spoilt the inverse."""
        for row in range(self.rows):
            self.scratch[row] = self.columns.supply[row] + self.nudge[row]
            if self.position[row] == NONE:
                self.scratch[row] -= (
                    self.tier_ceiling[self.tier[row]]
                    if self.at_ceiling[row]
                    else self.tier_floor[self.tier[row]]
                )
        for each in range(self.classes):
            self.key_value[each] = self.columns.machines[each]
            self._subtract(self.key[each], self.key_value[each])
        for row in range(self.rows):
            total: Float = 0.0
            for other in range(self.rows):
                total += self.inverse[row, other] * self.scratch[other]
            self.value[row] = total
        for row in range(self.rows):
            each = self.columns.machine_class[self.basic[row]]
            self._subtract(self.basic[row], self.value[row])
            if each < self.classes:
                self.key_value[each] -= self.value[row]
                self._subtract(self.key[each], -self.value[row])
        for row in range(self.rows):
            if not fabs(self.scratch[row]) < 1e-4:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _subtract(self, column: Int, copies: Float) -> Void:
        for at in range(self.columns.start[column], self.columns.start[column + 1]):
            self.scratch[self.columns.item[at]] -= copies

    @cython.cfunc
    @cython.nogil
    def _compute_duals(self) -> Void:
        for row in range(self.rows):
            self.dual[row] = 0.0
        for row in range(self.rows):
            each = self.columns.machine_class[self.basic[row]]
            cost: Float = self.columns.cost[self.basic[row]]
            cost -= self.columns.cost[self.key[each]] if each < self.classes else 0.0
            for other in range(self.rows):
                self.dual[other] += cost * self.inverse[row, other]
        self.tolerance = self.least_gain
        for row in range(self.rows):
            self.tolerance = max(self.tolerance, 1e-11 * fabs(self.dual[row]))
        for column in range(self.columns.count):
            self.reduced[column], self.weight[column] = self.columns.cost[column], 1.0
            for at in range(self.columns.start[column], self.columns.start[column + 1]):
                self.reduced[column] -= self.dual[self.columns.item[at]]
        for each in range(self.classes):
            self.class_dual[each] = self.reduced[self.key[each]]
        for column in range(self.columns.count):
            self.reduced[column] -= self.class_dual[self.columns.machine_class[column]]

    # The primal method.

    @cython.cfunc
    @cython.nogil
    def _improve(self, least_gain: Float) -> Bool:
        entering: Int = NONE
        steepest: Float = 0.0
        for row in range(self.rows):
            if self.position[row] == NONE:
                self._face(row, True)
                if self.reduced[row] >= 0:
                    self._face(row, False)
                gain = self.reduced[row] if self.at_ceiling[row] else -self.reduced[row]
                if gain > least_gain and gain * gain > steepest * self.weight[row]:
                    entering, steepest = row, gain * gain / self.weight[row]
        for column in range(self.rows, self.columns.count):
            gain = -self.reduced[column]
            if (
                gain > least_gain
                and gain * gain > steepest * self.weight[column]
                and self.columns.possible[column]
                and self.position[column] == NONE
            ):
                entering, steepest = column, gain * gain / self.weight[column]
        if entering != NONE:
            self._enter(entering)
        return entering != NONE

    @cython.cfunc
    @cython.nogil
    def _enter(self, entering: Int) -> Void:
        """Raise a column, or lower one that is at a ceiling, until something else is at a bound."""
        sign: Float = -1.0 if entering < self.rows and self.at_ceiling[entering] else 1.0
        self._compute_direction(entering)
        step: Float = INFINITY
        leaving: Int = entering
        if entering < self.rows:
            step = self.tier_ceiling[self.tier[entering]] - self.tier_floor[self.tier[entering]]
        for row in range(self.rows + 1):
            column: Int = self.basic[row] if row < self.rows else entering
            if (
                row < self.rows
                and self._longest_step(column, self.value[row], sign * self.direction[row]) < step
            ):
                step, leaving = (
                    self._longest_step(column, self.value[row], sign * self.direction[row]),
                    column,
                )
            each = self.columns.machine_class[column]
            if (
                each < self.classes
                and self._longest_step(
                    self.key[each], self.key_value[each], sign * self.key_direction[each]
                )
                < step
            ):
                leaving = self.key[each]
                step = self._longest_step(
                    leaving, self.key_value[each], sign * self.key_direction[each]
                )
        self.pivots += 1
        if step == INFINITY:
            self.reduced[entering] = 0.0
        elif leaving == entering:
            self._advance(entering, sign * step)
            self.at_ceiling[entering] = sign > 0
        elif self.position[leaving] == KEY and not self._demote_key(
            self.columns.machine_class[leaving]
        ):
            self._advance(entering, step)
            self._replace_key(entering)
        else:
            row = self.position[leaving]
            self._compute_pivot_row(row)
            self._pivot(entering, row, sign * step, sign * self.direction[row] < 0)

    @cython.cfunc
    @cython.nogil
    def _longest_step(self, column: Int, value: Float, fall: Float) -> Float:
        """A little slack favours large pivots among near-ties."""
        if fall > LEAST_PIVOT:
            return (max(value - self._floor(column), 0.0) + 1e-11) / fall
        if fall < -LEAST_PIVOT:
            return (max(self._ceiling(column) - value, 0.0) + 1e-11) / -fall
        return INFINITY

    # The dual method, for when machines have been fixed.

    @cython.cfunc
    @cython.nogil
    def _restore_feasibility(self, end: Int) -> Bool:
        for each in range(self.classes):
            if self._violation(
                self.key[each], self.key_value[each]
            ) > FEASIBLE and not self._demote_key(each):
                self._replace_key(self._cheapest_of(each))
        self._compute_values()
        while self.pivots < end:
            worst: Float = FEASIBLE
            leaving: Int = NONE
            for row in range(self.rows):
                if self._violation(self.basic[row], self.value[row]) > worst:
                    worst, leaving = (
                        self._violation(self.basic[row], self.value[row]),
                        self.basic[row],
                    )
            for each in range(self.classes):
                if self._violation(self.key[each], self.key_value[each]) > worst:
                    worst, leaving = (
                        self._violation(self.key[each], self.key_value[each]),
                        self.key[each],
                    )
            if leaving == NONE:
                return True
            self.pivots += 1
            each = self.columns.machine_class[leaving]
            if self.position[leaving] == KEY and not self._demote_key(each):
                self._replace_key(self._cheapest_of(each))
                self._compute_values()
            elif not self._leave(self.position[leaving]):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    def _leave(self, row: Int) -> Bool:
        """Bring a basic column back to the bound that it has crossed, at the least cost."""
        too_high: Bool = self.value[row] > self._ceiling(self.basic[row])
        bound: Float = self._ceiling(self.basic[row]) if too_high else self._floor(self.basic[row])
        self._compute_pivot_row(row)
        entering: Int = NONE
        lowest: Float = INFINITY
        for column in range(self.columns.count):
            help: Float = self.along[column] if too_high else -self.along[column]
            if (
                fabs(help) < 100 * LEAST_PIVOT
                or self.position[column] != NONE
                or not self.columns.possible[column]
            ):
                continue
            if column < self.rows:
                self._face(column, help > 0)
            if help > 0 or (column < self.rows and self.at_ceiling[column]):
                ratio = max(self.reduced[column] / help, 0.0) + self.tolerance / fabs(help)
                if ratio < lowest:
                    entering, lowest = column, ratio
        if entering != NONE:
            self._compute_direction(entering)
            self._pivot(entering, row, (self.value[row] - bound) / self.direction[row], too_high)
        return entering != NONE

    @cython.cfunc
    @cython.nogil
    def _violation(self, column: Int, value: Float) -> Float:
        return max(self._floor(column) - value, value - self._ceiling(column))

    @cython.cfunc
    @cython.nogil
    def _cheapest_of(self, machine_class: Int) -> Int:
        best: Int = self.rows + machine_class
        for column in range(self.rows + self.classes, self.columns.count):
            if (
                self.columns.machine_class[column] == machine_class
                and self.columns.possible[column]
                and self.reduced[column] < self.reduced[best]
            ):
                best = column
        return best

    # What both methods do.

    @cython.cfunc
    @cython.nogil
    def _floor(self, column: Int) -> Float:
        return self.tier_floor[self.tier[column]] if column < self.rows else 0.0

    @cython.cfunc
    @cython.nogil
    def _ceiling(self, column: Int) -> Float:
        if column < self.rows:
            return self.tier_ceiling[self.tier[column]]
        return INFINITY if self.columns.possible[column] else 0.0

    @cython.cfunc
    @cython.nogil
    def _face(self, row: Int, upward: Bool) -> Void:
        """Between two tiers, count a row's left-out jobs to the one above or the one below."""
        if upward == self.at_ceiling[row] and (upward or self.tier[row] > self.tier_start[row]):
            self.tier[row] += 1 if upward else -1
            self.at_ceiling[row] = not upward
            self.reduced[row] += self.tier_cost[self.tier[row]] - self.columns.cost[row]
            self.columns.cost[row] = self.tier_cost[self.tier[row]]

    @cython.cfunc
    @cython.nogil
    def _compute_direction(self, entering: Int) -> Void:
        """How fast each basic column and key falls as this one rises."""
        own: Int = self.columns.machine_class[entering]
        key: Int = self.key[own] if own < self.classes else entering
        for row in range(self.rows):
            self.key_direction[self.columns.machine_class[self.basic[row]]] = 0.0
        self.key_direction[own] = 1.0
        for row in range(self.rows):
            fall: Float = self._dot(row, entering)
            fall -= self._dot(row, key) if own < self.classes else 0.0
            self.direction[row] = fall if fabs(fall) > 1e-11 else 0.0
            self.key_direction[self.columns.machine_class[self.basic[row]]] -= fall

    @cython.cfunc
    @cython.nogil
    def _dot(self, row: Int, column: Int) -> Float:
        total: Float = 0.0
        for at in range(self.columns.start[column], self.columns.start[column + 1]):
            total += self.inverse[row, self.columns.item[at]]
        return total

    @cython.cfunc
    @cython.nogil
    def _compute_pivot_row(self, row: Int) -> Void:
        for each in range(self.classes):
            self.class_dual[each] = self._dot(row, self.key[each])
        for column in range(self.columns.count):
            self.along[column] = (
                self._dot(row, column) - self.class_dual[self.columns.machine_class[column]]
            )

    @cython.cfunc
    @cython.nogil
    def _advance(self, entering: Int, step: Float) -> Void:
        self.key_value[self.columns.machine_class[entering]] -= step
        for row in range(self.rows):
            self.value[row] -= step * self.direction[row]
            self.key_value[self.columns.machine_class[self.basic[row]]] += (
                step * self.direction[row]
            )

    @cython.cfunc
    @cython.nogil
    def _pivot(self, entering: Int, row: Int, step: Float, to_ceiling: Bool) -> Void:
        leaving: Int = self.basic[row]
        self._advance(entering, step)
        self.value[row] = step
        if entering < self.rows:
            self.value[row] += (
                self._ceiling(entering) if self.at_ceiling[entering] else self._floor(entering)
            )
        if leaving < self.rows:
            self.at_ceiling[leaving] = to_ceiling
        self.basic[row], self.position[entering], self.position[leaving] = entering, row, NONE
        scale: Float = 1.0 / self.direction[row]
        gain: Float = self.reduced[entering] * scale
        length: Float = self.weight[entering] * scale * scale
        for column in range(self.columns.count):
            self.reduced[column] -= gain * self.along[column]
            self.weight[column] = max(
                self.weight[column], length * self.along[column] * self.along[column]
            )
        self.weight[leaving] = max(length, 1.0)
        self._eliminate(row, scale)

    @cython.cfunc
    @cython.nogil
    def _eliminate(self, row: Int, scale: Float) -> Void:
        count: Int = 0
        for other in range(self.rows):
            entry = self.inverse[row, other] * scale
            kept: Int = fabs(entry) > 1e-12
            self.inverse[row, other] = entry if kept else 0.0
            self.nonzero[count], self.scratch[count] = other, entry
            count += kept
        for step in range(self.rows):
            # Back and forth, so that the rows last touched are still in the cache.
            target: Int = step if self.pivots & 1 else self.rows - 1 - step
            factor = self.direction[target]
            if target == row or not factor:
                continue
            if 5 * count > 2 * self.rows:
                self._add_row(target, row, -factor)
                continue
            for at in range(count):
                self.inverse[target, self.nonzero[at]] -= factor * self.scratch[at]

    @cython.cfunc
    @cython.nogil
    def _add_row(self, target: Int, source: Int, factor: Float) -> Void:
        for other in range(self.rows):
            self.inverse[target, other] += factor * self.inverse[source, other]

    @cython.cfunc
    @cython.nogil
    def _demote_key(self, machine_class: Int) -> Bool:
        """Swap the key with another basic pattern of its class, if there is one."""
        chosen: Int = NONE
        for row in range(self.rows):
            if self.columns.machine_class[self.basic[row]] == machine_class and (
                chosen == NONE or self.value[row] > self.value[chosen]
            ):
                chosen = row
        if chosen == NONE:
            return False
        for row in range(self.rows):
            if row != chosen and self.columns.machine_class[self.basic[row]] == machine_class:
                self._add_row(chosen, row, 1.0)
        for other in range(self.rows):
            self.inverse[chosen, other] *= -1.0
        self.key[machine_class], self.basic[chosen] = self.basic[chosen], self.key[machine_class]
        self.position[self.key[machine_class]], self.position[self.basic[chosen]] = KEY, chosen
        self.key_value[machine_class], self.value[chosen] = (
            self.value[chosen],
            self.key_value[machine_class],
        )
        self.direction[chosen] = self.key_direction[machine_class]
        return True

    @cython.cfunc
    @cython.nogil
    def _replace_key(self, entering: Int) -> Void:
        """For a class with no other basic pattern, which leaves the inverse as it is."""
        own: Int = self.columns.machine_class[entering]
        gain: Float = self.reduced[entering]
        self.position[self.key[own]] = NONE
        self.key[own], self.position[entering] = entering, KEY
        self.key_value[own] = self.columns.machines[own]
        for column in range(self.rows, self.columns.count):
            self.reduced[column] -= gain if self.columns.machine_class[column] == own else 0.0

    # The solution.

    def drop_columns(self, most_kept: int) -> None:
        """Drop the impossible patterns, and the least promising, but none of the basis."""
        self._compute_duals()
        count, position = self.columns.count, np.asarray(self.position)
        promise = np.where(np.asarray(self.columns.possible)[:count], self.reduced_costs, np.inf)
        keep = promise < (
            np.partition(promise, most_kept)[most_kept] if count > most_kept else np.inf
        )
        keep |= position[:count] != NONE
        keep[: self.rows + self.classes] = True
        number = keep.cumsum() - 1
        self.columns.retain(keep)
        position[: self.columns.count], position[self.columns.count :] = (
            position[:count][keep],
            NONE,
        )
        self.basic, self.key = number[np.asarray(self.basic)], number[np.asarray(self.key)]

    @property
    def usage(self) -> Floats:
        """Per column, its value."""
        usage = np.zeros(self.columns.count)
        tiers = np.asarray(self.tier)
        bounds = np.asarray(self.tier_ceiling)[tiers], np.asarray(self.tier_floor)[tiers]
        usage[: self.rows] = np.where(np.asarray(self.at_ceiling), *bounds)
        usage[np.asarray(self.basic)] = self.value
        usage[np.asarray(self.key)[: self.classes]] = np.asarray(self.key_value)[: self.classes]
        return usage

    @property
    def reduced_costs(self) -> Floats:
        return np.array(self.reduced)[: self.columns.count]

    @property
    def duals(self) -> tuple[Floats, Floats]:
        """What a job of each item is worth, and the dual price of a machine of each class."""
        return np.array(self.dual), np.array(self.class_dual)[: self.classes]
