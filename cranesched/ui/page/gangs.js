import { bar, element, more, nothing, podLink, table } from "./parts.js";

export function gangs({ total, gangs: all }) {
  if (!total) return [nothing("There are no gangs.")];
  const rows = all.map((one) => [
    `${one.namespace}/${one.name}`,
    state(one),
    one.minimum ?? "not declared",
    one.placed,
    one.waiting,
    one.nodes,
    one.minimum ? bar(["used", (100 * (one.placed + one.succeeded)) / one.minimum]) : "",
    one.firstWaiting ? podLink(one.namespace, one.firstWaiting, "Why?") : "",
  ]);
  const headings = ["Gang", "State", ">Minimum", ">Placed", ">Waiting", ">Nodes", "Up to minimum", ""];
  return [element("section", {}, table(headings, rows)), more(all.length, total)];
}

function state({ minimum, placed, succeeded, waiting }) {
  if (!placed) return waiting ? element("b", { className: "trouble" }, "Waiting") : "Finished";
  return placed + succeeded >= (minimum ?? 0) ? "Placed" : element("b", { className: "trouble" }, "Below minimum");
}
