// Shows the view that the address names, and keeps it fresh.

import { gangs } from "./gangs.js";
import { gpus } from "./gpus.js";
import { node, nodes } from "./nodes.js";
import { change, counted, element, number, place } from "./parts.js";
import { quotas } from "./quotas.js";
import { pod, waiting } from "./waiting.js";

const VIEWS = new Map(Object.entries({ nodes, node, gpus, quotas, gangs, waiting, pod }));
const PARENTS = { node: "nodes", pod: "waiting" };
const PERIOD_MS = 2000;
const main = document.querySelector("main");
const [find, counts, alarm, notes] = ["find", "counts", "alarm", "notes"].map((id) => document.getElementById(id));

let shown = "";
let timer;
let latest = 0;

async function refresh(isAskedFor) {
  const turn = ++latest;
  const { view, settings } = place();
  clearTimeout(timer);
  if (!VIEWS.has(view)) return location.replace("#nodes");
  const began = performance.now();
  let answer;
  try {
    const response = await fetch(`api/${view}?${new URLSearchParams(settings)}`);
    if (!response.ok) throw new Error(`it answered with status ${response.status}`);
    answer = await response.json();
  } catch (error) {
    warn(`No answer from cranesched ui (${error.message}). What is shown may be out of date.`);
  }
  if (turn !== latest) return;
  if (answer) show(view, settings, answer, isAskedFor);
  // An explanation takes hundreds of trials, and is read at leisure.
  if (view !== "pod" || !answer) timer = setTimeout(tick, Math.max(PERIOD_MS, 3 * (performance.now() - began)));
}

function tick() {
  if (document.hidden) timer = setTimeout(tick, PERIOD_MS);
  else refresh(false);
}

function show(view, settings, { summary, view: data }, isAskedFor) {
  counts.textContent = `${counted(summary.nodes, "node")} · ${counted(summary.placed, "pod")} placed · ${number(summary.waiting)} waiting`;
  warn(summary.isStale ? "The API server has gone quiet. What is shown may be out of date." : "");
  if (notes.textContent !== summary.notes.join("")) {
    notes.replaceChildren(...summary.notes.map((note) => element("li", {}, note)));
  }
  const state = JSON.stringify([view, settings, data]);
  // Drawing anew would close a menu or drop a selection under the user's hand.
  const isInUse = isChoosing() || !getSelection().isCollapsed;
  if (state === shown || (isInUse && !isAskedFor)) return;
  shown = state;
  const focused = document.activeElement.id;
  const parts = data.error ? [element("p", { className: "nothing" }, data.error)] : VIEWS.get(view)(data, settings);
  main.replaceChildren(element("div", { id: view }, parts));
  if (focused) document.getElementById(focused)?.focus();
}

// A browser that cannot tell an open menu from a closed one is kept waiting while a menu has the focus.
const isChoosing = () => main.querySelector(CSS.supports("selector(:open)") ? "select:open" : "select:focus");

function warn(text) {
  alarm.textContent = text;
  alarm.hidden = !text;
}

function arrive() {
  const { view, settings } = place();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${PARENTS[view] ?? view}` ? "page" : null;
  }
  find.hidden = view in PARENTS;
  if (document.activeElement !== find) find.value = settings.find ?? "";
  if (main.firstChild?.id !== view || view in PARENTS) {
    main.replaceChildren(element("p", { className: "nothing" }, view === "pod" ? "Trying changes…" : "Reading…"));
    shown = "";
  }
  refresh(true);
}

find.addEventListener("input", () => change({ find: find.value }));
addEventListener("hashchange", arrive);
arrive();
