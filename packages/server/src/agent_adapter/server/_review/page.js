"use strict";
// Whatever comes from a call is set as text: a model wrote it.
const REFRESH_MS = 3000;
const OUTCOMES = {
  ok: "Approved. The call has run.",
  error: "Approved. The call ran, and failed.",
  started: "Approved. The call has started.",
  approved: "Approved. It runs when its caller comes back.",
  denied: "Denied.",
};
const signIn = document.getElementById("sign-in");
const notice = document.getElementById("notice");
const open = new Map();
const seen = new Set();
let token = "";

async function ask(path, body) {
  const headers = { "content-type": "application/json" };
  if (token) headers.authorization = `Bearer ${token}`;
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const message = answer?.detail ?? "The server's answer is unreadable. Sign in again, and reload.";
  throw Object.assign(new Error(message), { status: response.status, kind: answer?.kind });
}

function close(id, text) {
  const card = open.get(id);
  open.delete(id);
  card.classList.add("closed");
  card.querySelector("textarea").readOnly = true;
  card.querySelector(".outcome").textContent = text;
}

function decisionText(approval, card, approved) {
  const body = JSON.stringify({ approved, reason: card.querySelector("input").value });
  const text = card.querySelector("textarea").value;
  if (!approved || text === approval.arguments_text) return body;
  const edited = JSON.parse(text);
  if (edited?.constructor !== Object) throw new SyntaxError("write an object, in { }");
  // As typed, since parsing rounds long numbers.
  return `${body.slice(0, -1)},"edited_args":${text}}`;
}

async function decide(approval, card, approved) {
  const id = approval.approval_id;
  const setBusy = (busy) => card.querySelectorAll("button").forEach((b) => (b.disabled = busy));
  setBusy(true);
  try {
    const body = decisionText(approval, card, approved);
    const { state, error } = await ask(`approvals/${encodeURIComponent(id)}/decision`, body);
    const wasStopped = state === "approved" && error;
    close(id, wasStopped ? `Approved, but not run: ${error.message}` : OUTCOMES[state]);
  } catch (error) {
    if (["approval-already-decided", "approval-not-found"].includes(error.kind)) {
      return close(id, error.message);
    }
    const lead = error instanceof SyntaxError ? "The arguments are not valid JSON: " : "";
    card.querySelector(".outcome").textContent = lead + error.message;
    setBusy(false);
  }
}

function add(approval) {
  const card = document.querySelector("template").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  const when = (seconds) => new Date(seconds * 1000).toLocaleString();
  const expiry = approval.expires_at ? `; expires ${when(approval.expires_at)}` : "";
  const caller = approval.requested_by || "an unnamed caller";
  part("h2").textContent = approval.tool;
  part(".about").textContent = `From ${caller}, ${when(approval.created_at)}${expiry}`;
  part(".hint").textContent = approval.hint;
  const editor = part("textarea");
  editor.value = approval.arguments_text;
  const deny = part(".deny");
  const approve = part(".approve");
  editor.oninput = () => {
    approve.textContent = editor.value === approval.arguments_text ? "Approve" : "Approve as edited";
  };
  approve.onclick = () => decide(approval, card, true);
  deny.onclick = () => decide(approval, card, false);
  document.querySelector("main").append(card);
  // Tall enough that no argument is out of sight.
  editor.style.height = `${editor.scrollHeight + 4}px`;
  seen.add(approval.approval_id);
  open.set(approval.approval_id, card);
  if (!approval.can_decide) close(approval.approval_id, "You may not decide this call.");
}

async function refresh() {
  try {
    const { approvals, more } = await ask("approvals");
    signIn.hidden = true;
    const waiting = new Set(approvals.map((approval) => approval.approval_id));
    // Cards stay where they are, so that a click never lands on another call.
    for (const [id, card] of open) {
      if (!waiting.has(id) && !card.querySelector("button").disabled) {
        close(id, "Someone else decided this call, or it expired.");
      }
    }
    approvals.filter((approval) => !seen.has(approval.approval_id)).forEach(add);
    notice.textContent = `${approvals.length}${more ? " or more" : ""} waiting`;
  } catch (error) {
    if (error.status !== 401) {
      notice.textContent = `The list may be out of date. ${error.message}`;
      return;
    }
    signIn.hidden = false;
    notice.textContent = token ? "That token was refused." : "Sign in to see the calls.";
  }
}

signIn.onsubmit = (event) => {
  event.preventDefault();
  token = signIn.querySelector("input").value.trim();
  signIn.reset();
  refresh();
};
(async function poll() {
  await refresh();
  setTimeout(poll, REFRESH_MS);
})();
