// The map's data, read into jobs, machines and views.

// A column holds each distinct value once, and for each row its place in that list, or -1.
const valuesAt = (columns, row) => new Map(columns.map(({ name, values, rows }) => [name, values[rows[row]]]));

function readCluster(data) {
  const quotasAt = (row) => data.quotas.values[data.quotas.rows[row]];
  const jobs = data.jobs.map(([id, cpu, memory, ...notes], row) => ({ id, cpu, memory, notes, quotas: quotasAt(row), tags: valuesAt(data.tags, row) }));
  const machines = data.machines.map((machine, row) => ({ ...machine, bought: row >= data.owned, labels: valuesAt(data.labels, row) }));
  const views = data.views.map((view) => readView(view, jobs, machines));
  return { jobs, views, plan: views[data.shown] };
}

// `whereabouts` has each job's machine, or the sentence that says why it has none.
// It lacks the shapes and replicas that only other views have.
function readView(view, jobs, machines) {
  const whereabouts = new Map();
  for (const [state, sentence, rows] of view.absent) for (const row of rows) whereabouts.set(jobs[row], { state, sentence });
  const filled = machines.map((machine, at) => {
    const { tenants: rows, lost, slices, cordoned = false } = view.machines[at];
    const tenants = rows.map(([row, state, units, slots, starts, span]) => ({ job: jobs[row], state: STATES[state], units, slots, starts, span }));
    tenants.sort(slices ? byPosition : (a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
    const slots = machine.sizes.map((size, slot) => {
      const here = tenants.filter(({ slots }) => slots.includes(slot));
      const left = size - sum(here.map(({ units }) => units));
      return { size, tenants: here, left, lost: Math.min(lost[slot], left), parts: slices && size ? partsOf(here, slot, slices[slot]) : undefined };
    });
    const used = (resource) => sum(tenants.map(({ job }) => job[resource]));
    const result = { ...machine, cordoned, tenants, slots, used: { cpu: used("cpu"), memory: used("memory") } };
    for (const { job } of tenants) whereabouts.set(job, { machine: result });
    return result;
  });
  return { name: view.name, stateNames: view.states, machines: filled, whereabouts, short: view.short };
}

const byPosition = (a, b) => (a.slots[0] ?? Infinity) - (b.slots[0] ?? Infinity) || (a.starts?.[0] ?? 0) - (b.starts?.[0] ?? 0);

// A cut card from its first slice on: each instance, and each free slice with the share of it that is lost.
function partsOf(tenants, slot, lostShares) {
  const parts = [];
  for (let start = 0; start < lostShares.length; start += parts.at(-1).span) {
    const tenant = tenants.find(({ slots, starts }) => starts[slots.indexOf(slot)] === start);
    const span = tenant?.span ?? 1;
    parts.push({ tenant, start, span, share: span / lostShares.length, lost: lostShares[start] });
  }
  return parts;
}

const unitsOf = (machines, kind) => sum(machines.map(({ slots }) => sum(slots.map((slot) => slot[kind]))));

function shareRange(machines, resource) {
  const shares = machines.map((machine) => machine.used[resource] / (machine[resource] || 1)).sort((a, b) => a - b);
  return [shares[0], shares.at(-1)];
}
