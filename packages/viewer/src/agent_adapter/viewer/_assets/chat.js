function bubble(said, isLive) {
  return h(`.said.${said.role}`, {},
    said.calls.length > 0 && h(".chips", {}, said.calls.map((call) => pill(call.status === "error" ? "failed" : call.status, call.status === "ok" ? call.tool : `${call.tool}: ${call.status}`)),
      said.calls.map((call) => call.review && h("a", { href: `#/${call.review}` }, "Review it"))),
    (said.text || (isLive && !said.approvals.length)) && h(".words", {}, said.text || "…"),
    said.files.length > 0 && h(".chips", {}, said.files.map((name) => h("span.tag", {}, name))),
    said.error && h("p.note", {}, said.error),
    said.run && !isLive && h("a.faint", { href: `#/runs/${said.run}` }, "Open the run"));
}

function chatPage(main, id) {
  if (!DATA.chat) {
    put(main, h(".narrow", {}, h(".bar", {}, h("h1", {}, "Chat")), empty("No agent to chat with", "Start the viewer with an agent, or with a model and its tools.",
      "agent-adapter ui --agent app:chat\nagent-adapter ui --model openai:gpt-5.4 --registry app:registry")));
    return null;
  }
  let files = [], isBusy = false;
  const [titles, past, live, cards, chosen] = [h("nav.titles", { "aria-label": "Chats" }), h(".stack"), h(".stack"), h(".stack"), h(".chips")];
  const log = h(".log", { role: "log", tabindex: 0, "aria-label": "Conversation" }, past, live, cards);
  const note = h("p.note", { role: "alert" });
  const send = attempt(note, async () => {
    if (isBusy || (!input.value.trim() && !files.length)) return;
    const chat = id || (await api("chats", {}));
    const upload = (file) => api(`chats/${chat}/files?${new URLSearchParams({ name: file.name, type: file.type })}`, file);
    if (files.some((file) => file.size > 20 * 2 ** 20)) throw new Error("A file may have 20 MiB.");
    await api(`chats/${chat}/messages`, { text: input.value, files: await Promise.all(files.map(upload)) });
    input.value = "";
    choose([]);
    if (id) await refresh();
    else location.hash = `#/chat/${chat}`;
  });
  const input = h("textarea", { rows: 2, placeholder: "Write a message", "aria-label": "Message", onkeydown: (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !isBusy) send(event);
  } });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => { choose([...files, ...picker.files]); picker.value = ""; } });
  const button = h("button.primary", { onclick: send }, "Send");
  const stop = h("button.stop", { hidden: true, onclick: attempt(note, () => api(`chats/${id}/stop`, {})) }, "Stop");
  const remove = attempt(note, async () => {
    if (!confirm("Delete this chat and its files?")) return;
    await api(`chats/${id}/delete`, {});
    location.hash = "#/chat";
  });
  put(main, h(".chat", {},
    h(".side", {}, h(".actions", {}, h("a.button", { href: "#/chat" }, "New chat"), id && h("button", { onclick: remove }, "Delete")), titles),
    h(".talk", {}, log, note, stop, chosen, h(".composer", {}, input, picker, h("button", { onclick: () => picker.click() }, "Attach"), button))));
  input.focus();

  function choose(wanted) {
    files = wanted;
    put(chosen, files.map((file) => h("span.tag", {}, file.name,
      h("button", { "aria-label": `Remove ${file.name}`, onclick: () => choose(files.filter((other) => other !== file)) }, "×"))));
  }

  const showTitles = (chats) => keyed(titles, chats, (chat) => chat.id, (chat) => h("a.clip", { href: `#/chat/${chat.id}`, "aria-current": chat.id === id && "page" }, chat.title));
  const showPast = (said) => keyed(past, said.length ? said : [null], (one, place) => place,
    (one) => (one ? bubble(one) : empty("Start a chat", "Each turn is recorded as a run, and calls that need approval ask you here.")));
  const ask = (path, body) => api(`chats/${id}/${path}`, body);
  const showLive = whenChanged((turn) => put(live, turn && bubble(turn, true)));

  async function refresh() {
    if (!isBusy) showTitles(await api("chats"));
    const { said, turn } = id ? await api(`chats/${encodeURIComponent(id)}`) : { said: [], turn: null };
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
    showPast(said);
    showLive(turn);
    keyed(cards, turn?.approvals || [], (request) => request.approval_id, (request) => requestCard(request, { ask }).element, () => "");
    button.disabled = isBusy = Boolean(turn);
    stop.hidden = !isBusy;
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
    return isBusy ? 80 : 400;
  }

  return refresh;
}
