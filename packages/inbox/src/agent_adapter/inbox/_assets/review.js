// The inbox on its own. The reviewer is whoever the server takes them for: by a login cookie, or by a token.

const [header, banner] = [h("header", { hidden: true }), h("p.banner", { role: "alert" })];
const TOKEN_KEY = `token ${location.pathname}`;
const ask = (path, body) => fetchJson(path, sessionStorage[TOKEN_KEY], body);
const openId = () => decodeURIComponent(location.hash.split("/")[2] ?? "");
let currentMain = h("main"), inbox;

function freshMain() {
  const main = h("main");
  currentMain.replaceWith(main);
  put(banner);
  return (currentMain = main);
}

function showSignIn(why) {
  delete sessionStorage[TOKEN_KEY];
  [inbox, header.hidden] = [null, true];
  put(header);
  const [token, note] = [h("input", { type: "password", autocomplete: "off", required: true }), h("p.note", { role: "alert" }, why)];
  const submit = attempt(note, () => {
    if (/[^ -~]/.test(token.value.trim())) throw new Error("That is no token: it has other characters than ASCII.");
    sessionStorage[TOKEN_KEY] = token.value.trim();
    return start();
  });
  const toLogin = () => location.assign(`${DATA.sign_in_url}?next=${encodeURIComponent(`/review${location.hash}`)}`);
  const login = DATA.sign_in_url && h("button.primary", { type: "button", onclick: toLogin }, "Sign in with your account");
  const byToken = !DATA.hides_token && [h("label", {}, "Access token", token), h(login ? "button" : "button.primary", {}, "Sign in")];
  put(freshMain(), h("form.card.sign-in", { onsubmit: submit }, h("h1", {}, "Sign in to review calls"), login, byToken, note));
  (login || token).focus();
}

function showFailure(error) {
  if (error?.status === 401) showSignIn("You are no longer signed in.");
  else put(banner, error?.message);
}

async function start() {
  const hasToken = TOKEN_KEY in sessionStorage;
  let reviewer;
  try {
    reviewer = await ask("reviewer");
  } catch (error) {
    if (error.status === 401) return showSignIn(hasToken && "That token was refused.");
    showFailure(error);
    return setTimeout(start, 3000);
  }
  const signOut = () => {
    showSignIn();
    if (!hasToken) location.assign(reviewer.sign_out_url);
  };
  put(header, h("strong.wide", {}, "Agent Adapter"), h("span.who.faint.clip", {}, `Signed in as ${reviewer.id}`),
    (hasToken || reviewer.sign_out_url) && h("button", { onclick: signOut }, "Sign out")).hidden = false;
  inbox = inboxPage(freshMain(), { ask });
  inbox.open(openId());
  poll(currentMain, inbox.refresh, showFailure);
}

document.title = "Approvals · Agent Adapter";
document.body.append(header, banner, currentMain);
addEventListener("hashchange", () => inbox?.open(openId()));
start();
