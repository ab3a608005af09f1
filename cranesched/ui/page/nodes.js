import { address, bar, change, counted, element, key, muted, nothing, podLink, table } from "./parts.js";

// Each shade's class, its words, and the percentage that it reaches up to.
const SHADES = [
  ["shade-0", "0%", 0],
  ["shade-1", "to 25%", 25],
  ["shade-2", "to 50%", 50],
  ["shade-3", "to 75%", 75],
  ["shade-4", "to 90%", 90],
  ["shade-5", "over 90%", Infinity],
];
const MOST_NAMED = 120;

export function nodes({ by, groupings, colour, colours, pools }) {
  const tiles = pools.flatMap(tilesOf);
  const areNamed = tiles.length <= MOST_NAMED;
  const controls = element(
    "p",
    { className: "controls" },
    menu("Pools by", "by", groupings, by),
    menu("Colour by", "colour", colours, colour),
    key(...SHADES, ["unknown", "no figure"], ["cordoned", "cordoned"]),
  );
  return [controls, ...(tiles.length ? pools.map((one) => pool(one, areNamed)) : [nothing("There are no nodes.")])];
}

const tilesOf = (one) => one.zones.flatMap((zone) => zone.nodes);

function menu(label, setting, choices, chosen) {
  const options = choices.map((value) => element("option", { value, selected: value === chosen }, value));
  const onchange = (event) => change({ [setting]: event.target.value });
  return element("label", {}, `${label} `, element("select", { id: setting, onchange }, options));
}

function pool(one, areNamed) {
  const zones = one.zones.map(({ name, nodes: tiles }) =>
    element(
      "div",
      { className: "zone" },
      element("h3", {}, name || "no zone"),
      element("div", { className: areNamed ? "tiles named" : "tiles" }, tiles.map((own) => tile(own, areNamed))),
    ),
  );
  const known = tilesOf(one).map(([, percent]) => percent).filter((percent) => percent !== null);
  const mean = known.length ? `, ${Math.round(known.reduce((a, b) => a + b) / known.length)}% on average` : "";
  const heading = element("h2", {}, one.name, " ", muted(counted(tilesOf(one).length, "node") + mean));
  return element("section", {}, heading, element("div", { className: "zones" }, zones));
}

function tile([name, percent, isCordoned], isNamed) {
  const shade = percent === null ? "unknown" : SHADES.find(([, , most]) => percent <= most)[0];
  const figure = percent === null ? "no figure" : `${percent}%`;
  return element(
    "a",
    {
      href: address("node", { name }),
      className: `tile ${shade}${isCordoned ? " cordoned" : ""}`,
      title: `${name}: ${figure}${isCordoned ? ", cordoned" : ""}`,
      // Thousands of stops would trap the Tab key. The filter leads to any node.
      tabIndex: isNamed ? 0 : -1,
    },
    isNamed ? [element("span", {}, name), element("b", {}, figure)] : [],
  );
}

export function node({ resources, pods, isCordoned, taints, labels }, { name }) {
  const chips = (texts) => element("p", { className: "chips" }, texts.map((text) => element("code", {}, text)));
  const section = (heading, content) => element("section", {}, element("h2", {}, heading), content);
  const amounts = resources.map((one) => [
    one.name,
    one.requested,
    one.allocatable,
    [bar(["used", one.percent]), ` ${one.percent}%`],
    one.load === null ? "" : `${one.load}%`,
  ]);
  const residents = pods.map((one) => [podLink(one.namespace, one.name), one.cpu, one.memory, one.priority]);
  return [
    section(
      ["Node ", name, isCordoned && muted(" cordoned")],
      table(["Resource", ">Requested", ">Allocatable", "", ">Load"], amounts),
    ),
    section(counted(pods.length, "pod"), pods.length > 0 && table(["Pod", ">CPU", ">Memory", ">Priority"], residents)),
    taints.length > 0 && section("Taints", chips(taints)),
    section("Labels", chips(labels)),
  ];
}
