// The forms under a request. Each is given `send(route, body)`, and a `note` for its failures.

const SETTLE_MS = 600;

/** For a moment it takes no click, since one so soon was meant for what stood in its place. */
function guarded(selector, properties, label) {
  const button = h(selector, { type: "button", disabled: true, ...properties }, label);
  setTimeout(() => (button.disabled = false), SETTLE_MS);
  return button;
}

/** A body with one more field, whose JSON goes as it was typed: parsing it would round long numbers. */
function withTyped(body, name, text, what) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} not valid JSON: ${error.message}`);
  }
  return `${JSON.stringify(body).slice(0, -1)},"${name}":${text}}`;
}

function decisionForm(request, grants, send, note) {
  const original = request.arguments_text;
  const shown = h("pre", { tabindex: 0, "aria-label": "Arguments" }, original);
  const reason = h("input", { placeholder: "Reason (optional; the caller sees it)", "aria-label": "Reason", maxlength: 2000 });
  const editor = h("textarea.code", { hidden: true, "aria-label": "Edited arguments", spellcheck: "false", autocapitalize: "off", oninput: fit });
  const isEdited = () => !editor.hidden && editor.value !== original;
  const reach = reachForm(request, grants);

  function fit() {
    editor.style.height = `${Math.max(editor.scrollHeight + 2, editor.offsetHeight)}px`;
    approve.hidden = request.has_voted && !isEdited();
    put(approve, isEdited() ? "Approve as edited" : "Approve");
    reach.element.hidden = isEdited();
  }

  const answer = attempt(note, ({ currentTarget }) => {
    const body = { approved: currentTarget === approve, reason: reason.value, seen: request.revision };
    if (!body.approved) return send("decision", body);
    if (!isEdited()) return send("decision", { ...body, grant: reach.grant() });
    if (!editor.value.trim().startsWith("{")) throw new Error("The arguments must be a JSON object, in { }.");
    return send("decision", withTyped(body, "edited_args", editor.value, "The arguments are"));
  });
  const approve = guarded("button.primary", { onclick: answer, hidden: request.has_voted }, "Approve");
  const edit = h("button", { onclick: () => {
    [shown.hidden, editor.hidden, editor.value] = [editor.hidden, shown.hidden, original];
    put(edit, editor.hidden ? "Edit" : "Undo edit");
    fit();
    editor.focus();
  } }, "Edit");
  return [h("h3", {}, request.edited ? "Arguments, as an approver has edited them" : "Arguments"), shown, editor, asAsked(request.original_text), reach.element,
    h(".actions", {}, reason, edit, guarded("button.danger", { onclick: answer }, "Deny"), approve)];
}

const asAsked = (text) => text && h("details", {}, h("summary", {}, "As they were asked for"), h("pre", {}, text));

/** Which later calls an approval covers too. */
function reachForm(request, { offered, numbers } = { offered: [] }) {
  const option = (value, label) => (!value || offered.includes(value)) && h("option", { value }, label);
  const choices = Object.keys(request.arguments).map((name) => [name, h("select", {},
    option("", "The same value"), numbers?.includes(name) && option("up_to", "The same or lower"), option("any_of", "Any value"))]);
  const terms = h(".terms", { hidden: true }, choices.map(([name, select]) => h("label", {}, h("code", {}, name), select)));
  const covers = h("select", { onchange: () => (terms.hidden = covers.value !== "like") },
    option("", "Only this call"), option("run", "This tool, for the rest of this run"), option("like", "Calls like this, for an hour"));
  const named = (way) => choices.filter(([, select]) => select.value === way).map(([name]) => name);
  return {
    element: h("div", {}, offered.length > 0 && [h("label", {}, h("span.faint", {}, "The approval covers"), covers), terms]),
    grant: () => ({ run: { covers: "run" }, like: { covers: "like", any_of: named("any_of"), up_to: named("up_to") } })[covers.value],
  };
}

/** An input for a value of this schema, and what gives the JSON text of its value, if it has one. */
function fieldFor(schema, root) {
  const given = schema.anyOf?.filter((part) => part.type !== "null") ?? [schema];
  const { type, enum: values, format } = given.length > 1 ? {} : root.$defs?.[given[0].$ref?.split("/").pop()] ?? given[0];
  if (values || type === "boolean") {
    const options = values?.map((value) => [value, String(value)]) ?? [[true, "Yes"], [false, "No"]];
    const select = h("select", {}, h("option"), options.map(([value, label]) => h("option", { value: JSON.stringify(value) }, label)));
    return [select, () => select.value];
  }
  const isNumber = type === "integer" || type === "number";
  const input = h("input", { type: format === "date" && "date", inputmode: isNumber && "decimal", placeholder: !isNumber && type !== "string" && "JSON" });
  return [input, () => (type === "string" ? input.value && JSON.stringify(input.value) : input.value.trim())];
}

function answerForm(request, send, note) {
  const schema = request.question.answer_schema;
  const fields = Object.entries(schema.properties ?? { Answer: schema }).map(([name, part]) => [name, part, ...fieldFor(part, schema)]);
  const answer = attempt(note, () => {
    const given = fields.map(([name, , , text]) => [name, text()]).filter(([, text]) => text);
    for (const [name, text] of given) withTyped({}, name, text, `${name} is`);
    const text = schema.properties ? `{${given.map(([name, value]) => `${JSON.stringify(name)}:${value}`)}}` : given[0]?.[1] ?? "null";
    return send("decision", withTyped({ approved: true }, "answer", text, "The answer is"));
  });
  return [
    fields.map(([name, part, input]) => h("label", {}, part.title ?? name, part.description && h("span.faint", {}, ` ${part.description}`), input)),
    h(".actions", {}, guarded("button.danger", { onclick: attempt(note, () => send("decision", { approved: false })) }, "Decline"), guarded("button.primary", { onclick: answer }, "Answer")),
  ];
}

function settlementForm(request, send, note) {
  const ways = {
    value: ["It worked", "The result that its caller gets"],
    error: ["It failed", "What its caller is told"],
    rerun: ["It had no effect, and may run again"],
  };
  let way;
  const text = h("input", { hidden: true, maxlength: 2000 });
  const choose = (name) => {
    const label = ways[(way = name)][1];
    filled(text, { placeholder: label, "aria-label": label }, []).hidden = !label;
  };
  const settle = attempt(note, () => {
    if (!way) throw new Error("Choose what became of the call.");
    if (way === "error" && !text.value.trim()) throw new Error("Say why it failed.");
    return send("settle", { [way]: way === "rerun" || text.value });
  });
  return [
    h("h3", {}, "What became of it?"),
    h("p.faint", {}, "It may still be running. Check the system that it changes before you settle it."),
    Object.entries(ways).map(([name, [label]]) => h("label", {}, h("input", { type: "radio", name: request.approval_id, onchange: () => choose(name) }), ` ${label}`)),
    h(".actions", {}, text, guarded("button.primary", { onclick: settle }, "Settle")),
  ];
}
