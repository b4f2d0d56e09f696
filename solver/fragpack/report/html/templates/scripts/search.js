// Finding jobs and machines by any of their names, and saying what was found and where, or why it is nowhere.

const MAX_FOUND_NAMED = 3;
const MAX_LISTED = 8;
const HIDDEN = "the GPU type filter hides";

// Each name with its kind.
const jobNames = (job) => [
  ["job", job.id],
  ...["gang", "team", "service", "profile"].map((tag) => [tag, job.tags.get(tag)]),
  ...job.quotas.map((quota) => ["quota", quota]),
];
const machineNames = (machine) => [["", machine.id], ["GPU type", machine.type], ...machine.labels];

function listed(hits) {
  const distinct = [...new Set(hits.map(({ name }) => name))];
  const more = distinct.length - MAX_LISTED;
  return distinct.slice(0, MAX_LISTED).join(", ") + (more > 0 ? ` and ${number(more)} more` : "");
}

class Search {
  constructor(text, cluster) {
    this.cluster = cluster;
    this.query = text.trim().toLowerCase();
    // A whole name finds only itself, so that "j1" is not buried under "j10" to "j1999".
    this.whole = true;
    this.whole = cluster.jobs.some((job) => this.hitsJob(job)) || cluster.plan.machines.some((m) => this.hitsMachine(m));
  }

  // A whole name may follow its kind, as in the map's heading "rack a".
  matches([kind, name]) {
    if (name === undefined) return false;
    if (!this.whole) return name.toLowerCase().includes(this.query);
    return name.toLowerCase() === this.query || `${kind} ${name}`.toLowerCase() === this.query;
  }

  hitsJob(job) {
    return this.query !== "" && jobNames(job).some((name) => this.matches(name));
  }

  hitsMachine(machine) {
    return this.query !== "" && machineNames(machine).some((name) => this.matches(name));
  }

  // For each kind of name that finds something, all that it finds, with those names.
  byKind(things, namesOf) {
    const hits = things.map((thing) => namesOf(thing).filter((name) => this.matches(name)).map(([kind, name]) => ({ thing, kind, name })));
    // A kind that only repeats an earlier one's finds, as a gang's name does in its members', is left out.
    const telling = new Set(hits.map(([first]) => first?.kind));
    return [...groupBy(hits.flat(), ({ kind }) => kind)].filter(([kind]) => telling.has(kind));
  }

  keeps(machine) {
    return !this.query || this.hitsMachine(machine) || machine.tenants.some(({ job }) => this.hitsJob(job));
  }

  findings(view, passesFilter) {
    if (!this.query) return "";
    const inAnyView = this.cluster.jobs.filter((job) => this.hitsJob(job));
    const jobs = inAnyView.filter((job) => view.whereabouts.has(job));
    const sentences = [
      ...this.byKind(jobs, jobNames).flatMap(([kind, hits]) => this.ofJobs(kind, hits, view, passesFilter)),
      ...view.short.filter(([name]) => this.matches(["service", name])).slice(0, MAX_FOUND_NAMED).map((row) => `Service ${row.join(" ")}`),
      ...this.byKind(view.machines, machineNames).flatMap(([kind, hits]) => this.ofMachines(kind, hits, passesFilter)),
    ];
    return sentences.map((sentence) => sentence.replace(/\.?$/, ".")).join(" ") || this.whyNothing(inAnyView);
  }

  whyNothing(jobs) {
    if (!jobs.length) return "Nothing found: no job or machine has that in its name, gang, team, service, GPU type or labels.";
    const firstIn = ({ whereabouts }) => jobs.find((job) => whereabouts.has(job));
    const view = [this.cluster.plan, ...this.cluster.views].find(firstIn);
    return `Not in this view: ${firstIn(view).id} is in the view “${view.name}”.`;
  }

  ofJobs(kind, hits, view, passesFilter) {
    const jobs = [...new Set(hits.map(({ thing }) => thing))];
    const [first, ...rest] =
      jobs.length > MAX_FOUND_NAMED
        ? jobCounts(jobs, view, passesFilter)
        : jobs.map((job) => `${job.id} ${this.whereIs(job, view, passesFilter)}`);
    const title = `${kind[0].toUpperCase()}${kind.slice(1)} ${listed(hits)}`;
    return [kind === "job" ? first : `${title}: ${first}`, ...rest];
  }

  ofMachines(kind, hits, passesFilter) {
    return [...groupBy(hits, ({ thing }) => passesFilter(thing))].map(([shown, rows]) => {
      const names = listed(rows);
      const one = `${names} is a machine of type ${rows[0].thing.type}`;
      const found = kind || rows.length > 1 ? counted(rows.length, "machine") + (kind ? ` with ${kind} ${names}` : `: ${names}`) : one;
      return shown ? found : `${found}, which ${HIDDEN}`;
    });
  }

  whereIs(job, view, passesFilter) {
    const { machine, sentence } = view.whereabouts.get(job);
    if (machine) return `is on ${machine.id}${spotText(job, machine)}${passesFilter(machine) ? "" : ` (${machine.type}), which ${HIDDEN}`}`;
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

function spotText(job, machine) {
  const { slots, starts } = machine.tenants.find((tenant) => tenant.job === job);
  if (!slots.length) return ", with no GPU";
  return starts ? ` [${slots.join(", ")}]${startsText(starts)}, as a ${job.tags.get("profile")}` : "";
}

function jobCounts(jobs, { whereabouts }, passesFilter) {
  const noun = jobs.every((job) => job.tags.get("service")) ? "replica" : "job";
  const stateOf = ({ machine, state }) => state ?? (passesFilter(machine) ? "shown" : "hidden");
  return [...groupBy(jobs, (job) => stateOf(whereabouts.get(job)))].map(([state, alike]) => {
    const [count, first] = [counted(alike.length, noun), whereabouts.get(alike[0])];
    if (state === "waiting") return `${count} still waiting in this view`;
    const sharesCause = alike.every((job) => whereabouts.get(job).sentence === first.sentence);
    if (first.state) return sharesCause ? `${count}; each ${first.sentence}` : `${count} ${state}; for one, ${alike[0].id} ${first.sentence}`;
    const hosts = [...new Set(alike.map((job) => whereabouts.get(job).machine.id))];
    const where = hosts.length > MAX_LISTED ? counted(hosts.length, "machine") : hosts.join(", ");
    return `${count} on ${where}${state === "hidden" ? `, which ${HIDDEN}` : ""}`;
  });
}
