// The server draws every page, and they work without this script. It keeps them up to date, signs
// in from a link, shows local times, prints and copies links.

const POLL_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 60_000;
const FOCUSABLE = "a, button, summary, [tabindex]";

const drawn = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.innerHTML]));
let clockOffset = 0;
let version = "none";

function say(element, message) {
  if (element.textContent !== message) element.textContent = message;
  element.hidden = !message;
}

// A link holds its token after the #, which reaches neither a proxy nor its log.
function signInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const action = `${document.documentElement.dataset.root}dashboard/sign-in`;
  const form = Object.assign(document.createElement("form"), { method: "post", action });
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "token", value: token }));
  document.body.append(form);
  form.submit();
}

// Elements under names that outlast a redrawing.
function keyed(panel, selector) {
  const elements = new Map();
  for (const element of panel.querySelectorAll(selector)) {
    const label = element.ariaLabel ?? (element.querySelector("summary") ?? element).textContent;
    let key = element.href ?? `${element.closest(".check, .reasons")?.firstElementChild.firstChild.textContent} ${label}`;
    while (elements.has(key)) key += "+";
    elements.set(key, element);
  }
  return elements;
}

// Replace a panel, and keep what the reader had opened, scrolled and focused.
function redraw(panel, html) {
  if (drawn.get(panel.id) === html) return;
  drawn.set(panel.id, html);
  const folds = [...keyed(panel, "details")].map(([key, fold]) => [key, fold.open]);
  const scrolls = [...keyed(panel, ".scroll")].map(([key, box]) => [key, box.scrollLeft]);
  const focused = [...keyed(panel, FOCUSABLE)].find(([, each]) => each === document.activeElement);
  panel.innerHTML = html;
  const [newFolds, newBoxes] = [keyed(panel, "details"), keyed(panel, ".scroll")];
  for (const [key, open] of folds) newFolds.get(key)?.toggleAttribute("open", open);
  for (const [key, left] of scrolls) if (left) newBoxes.get(key)?.scrollTo(left, 0);
  if (focused) {
    const again = keyed(panel, FOCUSABLE).get(focused[0]) ?? document.querySelector("main");
    again.focus({ preventScroll: true });
  }
}

function timeLeft(moment) {
  const minutes = Math.floor((moment - Date.now() - clockOffset) / 60_000);
  if (minutes < 1) return minutes < 0 ? "passed" : "in under a minute";
  if (minutes >= 48 * 60) return `in ${Math.floor(minutes / (24 * 60))} days`;
  return minutes < 60 ? `in ${minutes} min` : `in ${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const local = moment.toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
    time.title = moment.toString();
    say(time, "due" in time.dataset ? `${local} (${timeLeft(moment)})` : local);
  }
}

// Each element that has an id and `data-live` follows the server's. Keep forms out of them.
async function refresh() {
  const options = { headers: { "X-Refresh": version }, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) };
  const response = await fetch(location.href, options);
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  if (response.status !== 204) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const panel of document.querySelectorAll("[data-live]")) {
      redraw(panel, fresh.getElementById(panel.id)?.innerHTML ?? "");
    }
    document.title = fresh.title;
    version = response.headers.get("X-Version");
  }
  clockOffset = new Date(response.headers.get("Date")) - Date.now() || 0;
  showTimes();
}

async function keepRefreshing() {
  let trouble = "";
  await refresh().catch(() => {
    trouble = "The service does not answer. This page may be out of date, and keeps trying.";
  });
  say(document.getElementById("trouble"), trouble);
  // A tab in the background still counts what needs a person in its title.
  setTimeout(keepRefreshing, POLL_MILLISECONDS * (document.hidden ? 10 : 1));
}

document.addEventListener("click", async ({ target }) => {
  if ("print" in target.dataset) print();
  if (!("copy" in target.dataset)) return;
  const field = target.previousElementSibling;
  field.select();
  // A page that is served over plain HTTP has no clipboard object.
  await (navigator.clipboard?.writeText(field.value) ?? document.execCommand("copy"));
  target.textContent = "Copied";
  target.focus();
  setTimeout(() => (target.textContent = "Copy"), POLL_MILLISECONDS);
});

// A worklist's cells act like a spreadsheet's: Enter moves down, and pasted cells spread out.
function cellFrom(field, down, right = 0) {
  const cell = field.closest("td");
  return field.closest("table").rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + right]?.firstElementChild;
}

document.addEventListener("keydown", (event) => {
  const below = event.key === "Enter" && event.target.matches(".worklist input") && cellFrom(event.target, 1);
  if (!below) return;
  event.preventDefault();
  below.focus();
});

document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text").replace(/\r?\n$/, "");
  if (!event.target.matches(".worklist input") || !/[\t\n]/.test(text)) return;
  event.preventDefault();
  const cells = text.split(/\r?\n/).flatMap((line, down) =>
    line.split("\t").map((value, right) => [cellFrom(event.target, down, right), value]),
  );
  if (cells.some(([field]) => !field)) return alert("These cells do not fit here, so none was pasted.");
  for (const [field, value] of cells) field.value = value;
});

// The server refuses a form's second copy, and the reader should see the answer to the first.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 5 * POLL_MILLISECONDS);
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
addEventListener("hashchange", signInFromLink);
signInFromLink();
showTimes();
if (drawn.size) setTimeout(keepRefreshing, POLL_MILLISECONDS);
