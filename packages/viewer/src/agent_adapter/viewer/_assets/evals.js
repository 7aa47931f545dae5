const score = (value) => (typeof value === "number" ? value.toFixed(2) : "none");
const verdict = ({ passed, cases, not_run }) => pill(passed === cases ? "ok" : passed + not_run === cases ? "pending" : "failed",
  `${passed} of ${cases}${not_run ? ", interrupted" : ""}`);
const REPORT_COLUMNS = [
  { title: "Eval", kind: "main", show: (report) => h("a.cover", { href: `#/evals/${encodeURIComponent(report.key)}` }, String(report.name)) },
  { title: "Passed", show: verdict },
  { title: "Score", kind: "number", show: (report) => score(report.not_run ? null : report.score) },
  { title: "Took", kind: "number.wide", show: (report) => duration(Number(report.wall_s)) },
  { title: "Started", kind: "number.wide", show: (report) => moment(Date.parse(report.started_at) / 1000) },
];

function caseCard(result) {
  const texts = { Input: result.input, Expected: result.expected, Output: result.output };
  const grades = result.grades || [];
  const reasons = result.error ? [result.error] : grades.filter((grade) => !grade.passed).map((grade) => `${grade.grader}: ${grade.notes || "it did not pass"}`);
  return h("details.card.case", { open: !result.passed },
    h("summary", {}, h("strong", {}, String(result.case_id)), pill(result.passed ? "ok" : "failed", result.passed ? "passed" : "failed"), h("span.faint", {}, score(result.score))),
    !result.passed && reasonBox("failed", reasons.join("\n")),
    Object.entries(texts).filter(([, text]) => text).map(([title, text]) => [h("h3", {}, title), h("pre", {}, pretty(text))]),
    h("ul", {}, grades.map((grade) => h("li", {}, `${grade.grader}: ${score(grade.score)}`, grade.passed && grade.notes && h("span.faint", {}, ` ${grade.notes}`)))),
    h("a", { href: `#/runs/${encodeURIComponent(result.run_id)}` }, "Open the run"));
}

function reportPage(main, key) {
  const show = whenChanged(({ name, cases, not_run, ...report }) => put(main, h(".narrow", {},
    h(".bar", {}, h("a", { href: "#/evals" }, "Evals"), h("span.faint", {}, "/"), h("h1.clip", {}, String(name)),
      verdict({ passed: cases.filter((one) => one.passed).length, cases: cases.length + not_run.length, not_run: not_run.length }),
      !not_run.length && h("span.faint", {}, `score ${score(report.score)}`)),
    not_run.length > 0 && h("p.reason.pending", {}, h("strong", {}, `It was interrupted, and ${count(not_run.length, "case")} did not run: `), not_run.slice(0, 50).join(", ")),
    h(".stack", {}, cases.toSorted((a, b) => a.passed - b.passed).map(caseCard)))));
  return async () => {
    show(await api(`evals/${encodeURIComponent(key)}`));
    return 5000;
  };
}

function evalsPage(main, key) {
  if (key) return reportPage(main, key);
  const reports = table(REPORT_COLUMNS, (report) => report.key);
  const none = h("div", { hidden: true }, empty("No evals yet", "Save a report, and each of its cases opens its run here.", "agent-adapter eval app:agent cases.jsonl --save"));
  put(main, h(".narrow", {}, h(".bar", {}, h("h1", {}, "Evals")), reports.element, none));
  return async () => {
    reports.show(await api("evals"));
    none.hidden = !reports.element.hidden;
    return 5000;
  };
}
