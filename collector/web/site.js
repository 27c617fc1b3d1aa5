// The address of this browser's session is kept where only this port's pages can read it, so that a plain
// link, or one from a colleague, opens without signing in again.
const { base, mostBytes } = document.documentElement.dataset;
const onward = document.querySelector("[data-onward]")?.dataset.onward;
const hasSignedOut = location.hash === "#signed-out";
try {
  const known = localStorage.getItem("base");
  if (base) localStorage.setItem("base", base);
  else if (hasSignedOut) localStorage.removeItem("base");
  else if (onward && known && !location.pathname.startsWith(`${known}/`)) location.replace(known + onward);
} catch {} // storage is switched off

// Signing out ends the session on the server. Other tabs, and pages kept for Back, must not go on showing it.
const session = new BroadcastChannel("session");
if (hasSignedOut) session.postMessage("ended");
session.onmessage = async () => {
  if (base && (await fetch(`${base}/api/offer`)).status === 401) location.replace(location.pathname + location.search);
};
addEventListener("pageshow", (event) => event.persisted && session.onmessage());

// Parts marked data-part are fetched anew for as long as the page says that something is running.
const isLive = () => document.querySelector("[data-live]");

async function refresh() {
  const stale = document.getElementById("stale");
  const began = performance.now();
  try {
    if (!document.hidden) {
      const answer = await fetch(location.href);
      if (answer.status === 401) return location.reload();
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      const parts = [...document.querySelectorAll("[data-part]")];
      if (!fresh.getElementById(parts[0].id)) throw new Error(answer.statusText);
      for (const part of parts) update(part, fresh.getElementById(part.id));
      stale.hidden = true;
    }
  } catch {
    stale.hidden = false;
  }
  if (isLive()) setTimeout(refresh, Math.min(10_000, Math.max(1000, 3 * (performance.now() - began))));
}

function update(part, fresh) {
  if (!fresh || part.innerHTML === fresh.innerHTML) return;
  const hasFocus = part.contains(document.activeElement);
  if (part.dataset.part === "until-used" && (hasFocus || part.querySelector("select").value)) return;
  const focused = hasFocus && document.activeElement.id;
  const opened = [...part.querySelectorAll("details")].map((each) => each.open);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll("details").forEach((each, number) => (each.open ||= opened[number]));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

if (isLive()) setTimeout(refresh, 500);

// A value and its quote light up together.
function light(event) {
  const names = event.target.closest?.("[data-for]")?.dataset.for.split(" ") ?? [];
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  for (const name of names) {
    for (const part of document.querySelectorAll(`[data-for~="${name}"]`)) part.classList.add("lit");
  }
}
addEventListener("mouseover", light);
addEventListener("focusin", light);

// A real page opens with its menus, so its pane starts at the first quote.
const paper = document.querySelector(".paper");
const quoted = paper?.querySelector(".block:has(mark), .block.whole");
if (quoted?.offsetTop > paper?.clientHeight / 2) paper.scrollTop = quoted.offsetTop - 100;

// Text that is selected on the archived page can be given as a field's right value.
const selected = document.getElementById("selected");
let picks = []; // each stretch that was selected since the form opened

// A list gains an item for each stretch. Any other field takes the last.
function offer() {
  const items = selected.elements.field.selectedOptions[0].dataset.items;
  const words = picks.map((pick) => pick.words);
  const lines = items === undefined ? words.slice(-1) : [...new Set([...items.split("\n"), ...words])].filter(Boolean);
  const isOneWithComma = items !== undefined && lines.length === 1 && /[,;]/.test(lines[0]);
  selected.elements.correction.value = isOneWithComma ? JSON.stringify(lines) : lines.join("\n");
  selected.elements.correction.rows = Math.min(4, selected.elements.correction.value.split("\n").length);
}

// A selection grows as it is dragged, so one that touches an earlier one takes its place.
const touches = (one, other) =>
  one.compareBoundaryPoints(Range.END_TO_START, other) <= 0 && one.compareBoundaryPoints(Range.START_TO_END, other) >= 0;

// The part of one block that a range covers. Places count code points, as Python does.
function covered(text, range) {
  const part = document.createRange();
  part.selectNodeContents(text);
  const lengthTo = (node, offset) => {
    const side = part.comparePoint(node, offset);
    const lead = part.cloneRange();
    if (side === 0) lead.setEnd(node, offset);
    return side < 0 ? 0 : [...lead.toString()].length;
  };
  const [start, end] = [lengthTo(range.startContainer, range.startOffset), lengthTo(range.endContainer, range.endOffset)];
  const words = [...text.textContent].slice(start, end).join("");
  return { block: text.closest(".block").dataset.number, start, end, words };
}

if (selected) {
  document.addEventListener("selectionchange", () => {
    if (getSelection().isCollapsed) return; // the form stays, since a click into it ends the selection
    const range = getSelection().getRangeAt(0);
    const texts = [...document.querySelectorAll(".block .text")].filter((text) => range.intersectsNode(text));
    const parts = texts.map((text) => covered(text, range)).filter((part) => part.words.trim());
    if (!parts.length) return;
    const place = { block: parts[0].block, start: parts[0].start, end_block: parts.at(-1).block, end: parts.at(-1).end };
    for (const [name, value] of Object.entries(place)) selected.elements[name].value = value;
    const words = parts.map((part) => part.words).join("\n").trim();
    picks = [...picks.filter((pick) => !touches(pick.range, range)), { range: range.cloneRange(), words }];
    offer();
    selected.hidden = false;
  });
  selected.elements.field.addEventListener("change", offer);
  selected.addEventListener("reset", () => {
    selected.hidden = true;
    picks = [];
  });
  addEventListener("keydown", (event) => event.key === "Escape" && selected.reset());
}

// A job takes a moment to start, and a second click must not start a second one.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  const tooLarge = document.getElementById("too-large");
  tooLarge.hidden = new URLSearchParams(new FormData(event.target)).toString().length < mostBytes - 100;
  if (!tooLarge.hidden) {
    event.preventDefault();
    return tooLarge.focus();
  }
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
