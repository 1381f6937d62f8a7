// The server draws and escapes every panel. This script fetches them and posts the forms.

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 60_000;
const LARGEST_UPLOAD = 11 * 2 ** 20; // In base64, this is just within the service's limit.
const FOCUSABLE = "a, button, summary, [tabindex]";

const byId = (id) => document.getElementById(id);
const drawn = new Map();
// The tab's own storage, which no other site can read or make the browser send.
let token = sessionStorage.getItem("token");
let latest = null;
let figuresAt = 0;
let clockOffset = 0;
let posting = false; // Polls wait meanwhile, since an action may replace the token that they use.

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function ask(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MILLISECONDS),
  });
  const reply = await response.json();
  if (!response.ok) throw new Refusal(response.status, reply.error);
  return reply;
}

function say(element, message) {
  if (element.textContent !== message) element.textContent = message;
  element.hidden = !message;
}

function setToken(value) {
  token = value;
  if (value) sessionStorage.setItem("token", value);
  else sessionStorage.removeItem("token");
}

function signOut(why = "") {
  setToken(null);
  [latest, figuresAt] = [null, 0];
  drawn.clear();
  for (const id of ["now", "figures", "done"]) byId(id).replaceChildren();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("secret").querySelector("textarea").value = "";
  byId("study").textContent = "Sign in";
  showSignedIn(false);
  say(byId("trouble"), why);
  byId("sign-in").elements.token.focus();
}

function showSignedIn(signedIn) {
  byId("sign-in").hidden = signedIn;
  byId("signed-in").hidden = byId("account").hidden = !signedIn;
}

// Elements under names that outlast a redrawing.
function keyed(panel, selector) {
  const elements = new Map();
  for (const element of panel.querySelectorAll(selector)) {
    const label = element.ariaLabel ?? (element.querySelector("summary") ?? element).textContent;
    let key = `${element.closest("section, .check")?.firstElementChild.firstChild.textContent} ${label}`;
    while (elements.has(key)) key += "+";
    elements.set(key, element);
  }
  return elements;
}

// Replace a panel, and keep what the reader had opened, scrolled and focused.
function redraw(panel, html) {
  if (drawn.get(panel) === html) return;
  drawn.set(panel, html);
  const folds = [...keyed(panel, "details")].map(([key, fold]) => [key, fold.open]);
  const scrolls = [...keyed(panel, ".scroll")].map(([key, box]) => [key, box.scrollLeft]);
  const focused = [...keyed(panel, FOCUSABLE)].find(([, each]) => each === document.activeElement);
  panel.innerHTML = html;
  const [newFolds, newBoxes] = [keyed(panel, "details"), keyed(panel, ".scroll")];
  for (const [key, open] of folds) newFolds.get(key)?.toggleAttribute("open", open);
  for (const [key, left] of scrolls) if (left) newBoxes.get(key)?.scrollTo(left, 0);
  if (focused) {
    const again = keyed(panel, FOCUSABLE).get(focused[0]) ?? panel.querySelector(FOCUSABLE);
    again?.focus({ preventScroll: true });
  }
}

function timeLeft(moment) {
  const minutes = Math.floor((moment - Date.now() - clockOffset) / 60_000);
  if (minutes < 1) return minutes < 0 ? "passed" : "in under a minute";
  if (minutes >= 48 * 60) return `in ${Math.floor(minutes / (24 * 60))} days`;
  return minutes < 60 ? `in ${minutes} min` : `in ${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function showTimes() {
  for (const time of byId("now").querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const local = moment.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    say(time, "due" in time.dataset ? `${local} (${timeLeft(moment)})` : local);
  }
}

async function refreshNow() {
  const asking = token;
  const reply = await ask("dashboard/now");
  if (asking !== token || reply.events < latest?.events) return;
  latest = reply;
  clockOffset = new Date(reply.time) - Date.now();
  document.title = `${reply.study}: labquota dashboard`;
  say(byId("study"), reply.study);
  say(byId("role"), reply.role === "operator" ? "Operator" : "Viewer");
  byId("actions").hidden = reply.role !== "operator";
  redraw(byId("now"), reply.html);
  showTimes();
  showSignedIn(true);
  say(byId("trouble"), "");
}

async function refreshFigures() {
  if (!latest || latest.events === figuresAt) return;
  const asking = token;
  const reply = await ask(`dashboard/figures?shown=${figuresAt}`);
  if (asking !== token || reply.html === null) return;
  figuresAt = reply.events;
  redraw(byId("figures"), reply.html);
}

async function attempt(work) {
  const asking = token;
  try {
    if (token) await work();
  } catch (error) {
    if (asking !== token) return;
    const why = error instanceof Refusal ? error.message : "The service does not answer.";
    if ([401, 403].includes(error.status)) signOut(why);
    else say(byId("trouble"), `${why} This page may be out of date, and keeps trying.`);
  }
}

async function keepDoing(work) {
  if (!document.hidden && !posting) await attempt(work);
  setTimeout(keepDoing, POLL_MILLISECONDS, work);
}

function offerReadouts(form) {
  const labels = () =>
    (latest.choices.readouts[form.elements.job.value] ?? []).map((name) => {
      const input = Object.assign(document.createElement("input"), { type: "number", step: "any" });
      const label = document.createElement("label");
      input.dataset.readout = name;
      label.append(name, input);
      return label;
    });
  form.querySelector("[data-readouts]")?.replaceChildren(...labels());
}

function openForm(action, given) {
  const dialog = byId(`form-${action}`);
  const form = dialog.querySelector("form");
  form.reset();
  for (const select of form.querySelectorAll("[data-choices]")) {
    const names = ["", ...latest.choices[select.name]];
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  const known = { who: sessionStorage.getItem("who") ?? "", ...given };
  for (const [name, value] of Object.entries(known)) form.elements[name].value = value;
  offerReadouts(form);
  say(form.querySelector(".alert"), "");
  dialog.showModal();
}

function inBase64(file) {
  if (file.size > LARGEST_UPLOAD) throw new Refusal(413, "The file is larger than 11 MB.");
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Refusal(400, "The file cannot be read. Choose it again."));
    reader.readAsDataURL(file);
  });
}

async function bodyOf(form) {
  const body = {};
  for (const field of form.querySelectorAll("input, select")) {
    if (field.value === "") continue;
    if (field.type === "file") {
      body.filename = field.files[0].name;
      body.content = await inBase64(field.files[0]);
    } else if ("readout" in field.dataset) {
      body.values = { ...body.values, [field.dataset.readout]: field.valueAsNumber };
    } else {
      body[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
    }
  }
  return body;
}

function showSecrets({ token: issued, url, trials = [] }) {
  const links = trials.map((trial) => `${trial.campaign}, wave ${trial.wave}: ${trial.url}`);
  const lines = [issued, url, ...links].filter(Boolean);
  if (!lines.length) return;
  byId("secret").querySelector("textarea").value = lines.join("\n");
  byId("secret").showModal();
}

async function post(form) {
  const button = form.querySelector(".main");
  button.disabled = posting = true;
  try {
    const body = await bodyOf(form);
    const reply = await ask(`actions/${form.dataset.posts}`, body);
    sessionStorage.setItem("who", body.who);
    if (body.role === "operator") setToken(reply.token);
    form.closest("dialog").close();
    byId("done").textContent = `${button.textContent}: recorded as event ${reply.sequence}.`;
    showSecrets(reply);
    await attempt(refreshNow);
  } catch (error) {
    const unsure = "No answer came. Check what the operator has done lately before you try again.";
    say(form.querySelector(".alert"), error instanceof Refusal ? error.message : unsure);
  } finally {
    button.disabled = posting = false;
  }
}

async function saveReport() {
  const { html } = await ask("dashboard/report");
  const href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  Object.assign(document.createElement("a"), { href, download: "report.html" }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MILLISECONDS);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { action, given = "{}" } = button.dataset;
  if (action) openForm(action, JSON.parse(given));
  else if ("closes" in button.dataset) button.closest("dialog").close();
  else if (button.id === "save-report") attempt(saveReport);
  else if (button.id === "sign-out") signOut();
});

// The button that opened a dialog may have been redrawn since, and cannot take the focus back.
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => {
    const lost = document.activeElement === document.body || dialog.contains(document.activeElement);
    if (lost) byId("now").querySelector(FOCUSABLE)?.focus({ preventScroll: true });
  });
}

document.addEventListener("change", ({ target }) => {
  if (target.name === "job") offerReadouts(target.form);
});

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.dataset.posts) return post(form);
  // Quotes and a comma are easily copied along from the links file.
  const typed = form.elements.token.value.replace(/[^A-Za-z0-9]/g, "");
  form.reset();
  if (!typed) return signOut("That is not a token.");
  setToken(typed);
  await attempt(refreshNow);
  await attempt(refreshFigures);
});

if (!token) signOut();
keepDoing(refreshNow);
keepDoing(refreshFigures);
