import { bar, element, more, muted, nodeLink, nothing, number, table } from "./parts.js";

export function gpus({ total, idle, shared, full, isolated, nodes }) {
  if (!total) return [nothing("No node has a GPU.")];
  const counts = `${number(idle)} idle, ${number(shared)} partly used, ${number(full)} full, ${number(isolated)} isolated`;
  const rows = nodes.map(({ name, cards, isGuessed }) => [
    nodeLink(name),
    [
      element("div", { className: "cards" }, cards.map(card)),
      isGuessed && muted("The kubelet picks cards here, so only their number is known."),
    ],
  ]);
  const heading = element("h2", {}, "Cards ", muted(counts));
  return [element("section", {}, heading, table(["Node", "Cards"], rows), more(nodes.length, total))];
}

function card(one, index) {
  const title = (text) => element("span", {}, muted(`#${index} `), text);
  if (!one) return element("div", { className: "card isolated" }, title("isolated"), bar());
  const hasOwnCompute = one.compute > 0 && one.compute !== one.percent;
  return element(
    "div",
    { className: "card" },
    title(one.memory ?? `${one.percent}%`),
    bar(["used", one.percent]),
    hasOwnCompute && muted(`compute ${one.compute}%`),
  );
}
