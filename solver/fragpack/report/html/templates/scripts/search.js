// Finding jobs, gangs, teams, services, profiles and machines, and saying where they are, also if the map hides them.

const MAX_FOUND_NAMED = 3;
const HIDDEN = "the GPU type filter hides";

const jobNames = (job) => [job.id, ...["gang", "team", "service", "profile"].map((tag) => job.tags.get(tag))];
const machineNames = (machine) => [machine.id, ...machine.labels.values()];

class Search {
  constructor(text, cluster) {
    this.cluster = cluster;
    this.query = text.trim().toLowerCase();
    // A whole name finds only itself, so that "j1" is not buried under "j10" to "j1999".
    this.whole = true;
    this.whole = cluster.jobs.some((job) => this.hitsJob(job)) || cluster.plan.machines.some((m) => this.hitsMachine(m));
  }

  hits(names) {
    const matches = (name) => (this.whole ? name === this.query : name.includes(this.query));
    return names.some((name) => name !== undefined && matches(name.toLowerCase()));
  }

  hitsJob(job) {
    return this.query !== "" && this.hits(jobNames(job));
  }

  hitsMachine(machine) {
    return this.query !== "" && this.hits(this.whole ? machineNames(machine) : [machine.id]);
  }

  keeps(machine) {
    return !this.query || this.hitsMachine(machine) || machine.tenants.some(({ job }) => this.hitsJob(job));
  }

  findings(view, passesFilter) {
    if (!this.query) return "";
    const inAnyView = this.cluster.jobs.filter((job) => this.hitsJob(job));
    const jobs = inAnyView.filter((job) => view.whereabouts.has(job));
    const noun = jobs.every((job) => job.tags.get("service")) ? "replica" : "job";
    const machines = view.machines.filter((machine) => this.hitsMachine(machine));
    const sentences = [
      ...(jobs.length > MAX_FOUND_NAMED
        ? jobCounts(jobs.map((job) => view.whereabouts.get(job)), noun, passesFilter)
        : jobs.map((job) => `${job.id} ${this.whereIs(job, view, passesFilter)}`)),
      ...machineCounts(machines, passesFilter),
    ];
    return sentences.map((sentence) => sentence.replace(/\.?$/, ".")).join(" ") || `Nothing found${inAnyView.length ? " in this view" : ""}.`;
  }

  whereIs(job, view, passesFilter) {
    const { machine, sentence } = view.whereabouts.get(job);
    if (machine) return `is on ${machine.id}${instanceText(job, machine)}${passesFilter(machine) ? "" : ` (${machine.type}), which ${HIDDEN}`}`;
    const { plan } = this.cluster;
    // There it may have another shape, and be a gang.
    const rows = [...plan.whereabouts];
    const itself = rows.filter(([other]) => other.id === job.id);
    const later = (itself.length ? itself : rows.filter(([other]) => other.tags.get("gang") === job.id)).map(([, where]) => where);
    if (view === plan || !later.length || later[0].sentence === sentence) return sentence;
    const hosts = later.length > 1 ? counted(later.length, "machine") : later[0].machine?.id;
    return `${sentence}. In the view “${plan.name}” it ${later[0].sentence ?? `is on ${hosts}`}`;
  }
}

function instanceText(job, machine) {
  const { slots, starts } = machine.tenants.find((tenant) => tenant.job === job);
  return starts ? ` [${slots.join(", ")}]${startsText(starts)}, as a ${job.tags.get("profile")}` : "";
}

function jobCounts(whereabouts, noun, passesFilter) {
  const byState = groupBy(whereabouts, ({ machine, state }) => state ?? (passesFilter(machine) ? "shown" : "hidden"));
  return [...byState].map(([state, rows]) => {
    const jobs = counted(rows.length, noun);
    if (rows[0].state) return `${jobs} ${state} in this view`;
    const hosts = counted(new Set(rows.map(({ machine }) => machine)).size, "machine");
    return `${jobs} on ${hosts}${state === "hidden" ? ` that ${HIDDEN}` : ""}`;
  });
}

function machineCounts(machines, passesFilter) {
  return [...groupBy(machines, passesFilter)].map(([shown, rows]) => {
    if (shown) return counted(rows.length, "machine");
    return rows.length > 1 ? `${counted(rows.length, "machine")} that ${HIDDEN}` : `${rows[0].id} is ${rows[0].type}, which ${HIDDEN}`;
  });
}
