const STATUSES = ["ok", "pending", "running", "failed", "denied", "interrupted"];
const filter = { query: "", status: "" };

const searchable = (rule) => rule.replace(/\s+/g, "-");

function matchesQuery(run, query) {
  const words = [run.name, run.run_id, run.owner, run.source, ...run.names, ...run.tags].join("\n").toLowerCase();
  return query.toLowerCase().split(/\s+/).every((term) => {
    const [, field, value] = term.match(/^(status|tag|source|shadow):(.*)$/) || [];
    if (!field) return words.includes(term);
    const held = { status: [run.status], tag: run.tags, source: [run.source], shadow: run.shadow.map(searchable) }[field];
    return held.some((text) => text.toLowerCase() === value);
  });
}

const RUN_COLUMNS = [
  { title: "Run", kind: "main", show: (run) => [
    h("a.cover", { href: `#/runs/${run.key}` }, run.name || run.run_id),
    run.tags.map((tag) => h("span.tag", {}, tag)),
    h(".faint.clip", {}, [run.owner.replace(/^user:/, ""), ...run.names.filter((name) => name !== run.name)].filter(Boolean).slice(0, 6).join(" · ")),
  ] },
  { title: "Status", show: (run) => pill(run.status) },
  { title: "Calls", kind: "number.wide", show: (run) => run.calls.toLocaleString("en") },
  { title: "Tokens", kind: "number.wide", show: (run) => run.tokens.toLocaleString("en") },
  { title: "Cost", kind: "number.wide", show: cost },
  { title: "Took", kind: "number.wide", show: (run) => duration(run.updated - run.started) },
  { title: "Started", kind: "number", show: (run) => moment(run.started) },
];

function runsPage(main) {
  let data = { runs: [], problems: {} };
  const list = h("div");
  const search = h("input", {
    type: "search", value: filter.query, "aria-label": "Search runs",
    placeholder: "Search tools, status:failed, tag:vip",
    oninput: () => { filter.query = search.value; draw(); },
  });
  const status = h("select", { "aria-label": "Status", onchange: () => { filter.status = status.value; draw(); } },
    h("option", { value: "" }, "Any status"),
    STATUSES.map((name) => h("option", { selected: name === filter.status }, name)));
  const shadows = h("div");
  put(main, h(".bar", {}, h("h1", {}, "Runs"), search, status), h(".stack", {}, shadows, list));

  const find = (rule) => { filter.query = search.value = `shadow:${searchable(rule)}`; draw(); };
  const shadowColumns = [
    { title: "Rule in shadow", kind: "main", show: ({ rule }) => h("button", { onclick: () => find(rule) }, rule) },
    { title: "Would have", show: ({ decision }) => ({ deny: "denied", confirm: "asked about", allow: "allowed" })[decision] },
    { title: "Calls", kind: "number", show: ({ calls }) => calls.toLocaleString("en") },
  ];
  const showShadows = whenChanged((rules) => {
    shadows.hidden = !rules.length;
    put(shadows, rules.length > 0 && h(".card", {}, table(shadowColumns, rules)));
  });

  const show = whenChanged(([runs, total, problems]) => {
    const none = total
      ? empty("No run matches", "Try fewer words, or another status.")
      : empty("No runs yet", "Record your executor, and each run appears here as it happens.",
        "from agent_adapter.viewer import record\n\nrecord(executor)");
    put(list, runs.length ? h(".card", {}, table(RUN_COLUMNS, runs)) : none,
      Object.entries(problems).map(([file, why]) => h("p.faint", {}, `${file} is left out: ${why}.`)));
  });

  function draw() {
    const runs = data.runs.filter((run) => ["", run.status].includes(filter.status) && matchesQuery(run, filter.query));
    show([runs, data.runs.length, data.problems]);
    showShadows(data.shadowed ?? []);
  }

  return async () => {
    data = await api("runs");
    draw();
  };
}
