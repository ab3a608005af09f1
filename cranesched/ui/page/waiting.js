import { counted, element, more, muted, nothing, podLink, table } from "./parts.js";

export function waiting({ groups }) {
  if (!groups.length) return [nothing("No pod is waiting.")];
  return groups.map(({ code, total, pods }) => {
    const rows = pods.map((one) => [podLink(one.namespace, one.name), age(one.minutes), one.priority, one.reason]);
    return element(
      "section",
      {},
      element("h2", {}, code, " ", muted(counted(total, "pod"))),
      table(["Pod", ">Age", ">Priority", "Reason"], rows),
      more(pods.length, total),
    );
  });
}

function age(minutes) {
  if (minutes === null) return "–";
  if (minutes < 120) return minutes ? `${minutes} min` : "< 1 min";
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

export function pod({ sections }) {
  const onclick = () => dispatchEvent(new HashChangeEvent("hashchange"));
  // Tables keep their columns. Sentences and commands wrap.
  const block = (lines) => element("pre", { className: /^[A-Z]+ {3}/m.test(lines.join("\n")) ? "" : "prose" }, lines.join("\n"));
  return [
    ...sections.map(([heading, lines]) => element("section", {}, element("h2", {}, heading), lines.length > 0 && block(lines))),
    element("button", { onclick }, "Explain again"),
  ];
}
