"""The rules of a job with shapes and of a service, and what their unmet demand costs."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.covers import ServiceDemand
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.terms import Costs, Terms, Values, each, negated
from fragpack_heuristics.arrays import NONE, Ints

# With more, the rule against spare replicas is left out of the model, which only relaxes it.
MOST_DOMAINS_COMPARED = 32


def add_need_rules(
    rules: JobRules, costs: dict[int, Costs], services: list[ServiceDemand]
) -> Iterator[None]:
    """Add each need's rules to the model, its costs to their levels', and each service's demand."""
    problem, needs = rules.problem, rules.problem.choices.needs
    for alike in rules.cohorts.alike_needs:
        need = alike[0]
        if needs.is_service[need]:
            service = ServiceRules(rules, need)
            unmet = service.unmet()
            services.append(service.demand(unmet[-1][0]))
        else:
            unmet = [(_each_job_has_one_shape(rules, need, len(alike)), 1.0)]
        for level, cost in (
            (int(needs.stage[need]), needs.stage_cost[need]),
            (problem.stage_count, needs.penalty[need]),
        ):
            costs[level] += [(count, share * cost) for count, share in unmet]
        yield


def taken_by_other_shapes(rules: JobRules, value: Values) -> Counter[int]:
    """Per cohort, how many of its first submissions are of jobs that get an earlier shape."""
    taken: Counter[int] = Counter()
    for need, *others in rules.cohorts.alike_needs:
        count = 0
        for at in _cohorts_of(rules, rules.problem.jobs_of_need(need)) if others else ():
            taken[at], count = count, count + value(rules.counts[at].entered)
    return taken


def _cohorts_of(rules: JobRules, jobs: Ints) -> list[int]:
    return list(np.unique(rules.cohorts.index[jobs]).tolist())


def _each_job_has_one_shape(rules: JobRules, need: int, jobs: int) -> IntVar:
    """For so many alike jobs. Return how many of them are left out."""
    model, problem, chosen = rules.model, rules.problem, []
    for option in problem.choices.options_of(need):
        members = problem.jobs_of_option(option)
        cohorts = _cohorts_of(rules, members)
        entered = [(rules.counts[at].entered, rules.cohorts.all[at].gang_size) for at in cohorts]
        chosen.append(model.integer(jobs, model.at_start(entered) // len(members)))
        model.equal([*entered, (chosen[-1], -len(members))])
    out = model.integer(jobs, jobs - model.at_start(each(chosen)))
    model.equal(each([*chosen, out]), jobs)
    return out


class ServiceRules:
    """One covering row, and to survive, one more for the loss of each domain."""

    def __init__(self, rules: JobRules, need: int) -> None:
        self._model, problem = rules.model, rules.problem
        choices, scope = problem.choices, int(problem.choices.needs.scope[need])
        self._demand, self._survives = int(choices.needs.demand[need]), scope != NONE
        self._supply: dict[int, Terms] = defaultdict(list)
        """Per domain."""
        self._fixed: Counter[int] = Counter()
        self._new: list[tuple[IntVar, int, int]] = []
        """Each count of new replicas, with its domain and the supply of one."""
        for _, domain, supply in choices.fixed[choices.fixed[:, 0] == need].tolist():
            self._fixed[domain * self._survives] += supply
        for at in _cohorts_of(rules, problem.jobs_of_need(need)):
            job = rules.cohorts.all[at].example
            home, supply = problem.jobs.home[job], int(choices.supply[problem.jobs.option[job]])
            staying = [] if home == NONE else [(rules.counts[at].stays, home)]
            for count, machine in [*rules.entries(at), *staying]:
                domain = int(problem.groups.domain[scope, machine]) * self._survives
                self._supply[domain].append((count, supply))
                self._new += [(count, domain, supply)] * bool(home == NONE)
        self._domains = sorted({*self._supply, *self._fixed})
        self._total = [term for terms in self._supply.values() for term in terms]
        # A spare replica is taken out afterwards, which costs nothing unless it fills a sliver
        # or justifies an eviction.
        is_of_use = problem.may_justify[problem.jobs_of_need(need)].any()
        is_of_use |= problem.estimator.stranded_cost.any()
        if is_of_use and len(self._domains) <= MOST_DOMAINS_COMPARED:
            self._no_replica_is_spare()

    def unmet(self) -> Costs:
        """Terms that sum to at least the share that is not met. The last lacks the most."""
        now = self._lacking([(self._total, self._fixed.total())])
        if not self._survives:
            return [(now, 1 / self._demand)]
        model, total = self._model, self._total
        if len(self._domains) > MOST_DOMAINS_COMPARED:  # So that the rows stay short.
            total = [(model.integer(model.peak(total), model.at_start(total)), 1)]
            model.equal(total + negated(self._total))
        survivors = [
            (total + negated(self._supply[lost]), self._fixed.total() - self._fixed[lost])
            for lost in self._domains
        ]
        after = self._lacking(survivors or [([], 0)])
        return [(now, 0.5 / self._demand), (after, 0.5 / self._demand)]

    def demand(self, lacking: IntVar) -> ServiceDemand:
        model = self._model
        is_short = model.integer(1, model.at_start([(lacking, 1)]) > 0)
        model.at_most([(is_short, 1), (lacking, -1)], 0)
        domains = [(self._fixed[each], self._supply[each]) for each in self._domains]
        new = {count.index for count, _, _ in self._new}
        return ServiceDemand(self._demand, self._survives, domains, new, is_short)

    def _lacking(self, supplies: list[tuple[Terms, int]]) -> IntVar:
        """At least what each of these, with its fixed part, leaves of the demand."""
        model = self._model
        least = min(model.at_start(terms) + fixed for terms, fixed in supplies)
        lacking = model.integer(self._demand, max(self._demand - least, 0))
        for terms, fixed in supplies:
            model.at_most([*negated(terms), (lacking, -1)], fixed - self._demand)
        return lacking

    def _no_replica_is_spare(self) -> None:
        """Without it the demand is not met: now, or after a loss that becomes the worst."""
        model, most = self._model, self._demand - 1 - self._fixed.total()
        for count, own, supply in self._new:
            reasons = [model.flag([(self._total, most + supply)])]
            for lost in self._domains if self._survives else ():
                if lost != own:
                    gone, lead = negated(self._supply[lost]), self._fixed[lost] - self._fixed[own]
                    is_short = self._total + gone, most + supply + self._fixed[lost]
                    is_worst = self._supply[own] + gone, lead + supply - 1
                    reasons.append(model.flag([is_short, is_worst]))
            model.add(count == 0).only_enforce_if([~reason for reason in reasons])
