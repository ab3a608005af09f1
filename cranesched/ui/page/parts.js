// What the views are made of. Text only ever enters the page as text nodes and attribute values.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) {
    if (child !== null && child !== false) made.append(child);
  }
  return made;
}

// The view and its settings are kept in the address, so that Back and bookmarks work.
export function place() {
  const [view, query = ""] = location.hash.slice(1).split("?");
  return { view: view || "nodes", settings: Object.fromEntries(new URLSearchParams(query)) };
}

export const address = (view, settings) => `#${view}?${new URLSearchParams(settings)}`;

export function change(settings) {
  const now = place();
  location.replace(address(now.view, { ...now.settings, ...settings }));
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const muted = (text) => element("span", { className: "muted" }, text);
export const nodeLink = (name) => element("a", { href: address("node", { name }) }, name);

export function podLink(namespace, name, text = `${namespace}/${name}`) {
  return element("a", { href: address("pod", { namespace, name }) }, text);
}

export function nothing(text) {
  return element("p", { className: "nothing" }, place().settings.find ? "Nothing has that name." : text);
}

// A heading that starts with ">" is that of a column of numbers.
export function table(headings, rows) {
  const cell = (tag, column, content) =>
    element(tag, { className: headings[column].startsWith(">") ? "figure" : "" }, content);
  const line = (tag, cells) => element("tr", {}, cells.map((content, column) => cell(tag, column, content)));
  return element(
    "table",
    {},
    element("thead", {}, line("th", headings.map((heading) => heading.replace(/^>/, "")))),
    element("tbody", {}, rows.map((cells) => line("td", cells))),
  );
}

// Each segment is a class and the percentage of the bar that it covers.
export function bar(...segments) {
  const parts = segments.map(([className, percent]) => {
    const part = element("span", { className });
    part.style.width = `${Math.min(Math.max(percent, 0), 100)}%`;
    return part;
  });
  return element("span", { className: "bar" }, parts);
}

export function key(...entries) {
  const entry = ([className, text]) => element("span", {}, element("i", { className }), text);
  return element("span", { className: "key" }, entries.map(entry));
}

export function more(shown, total) {
  const onclick = () => change({ limit: shown + 500 });
  const button = element("button", { onclick }, "Show more");
  return shown < total && element("p", {}, muted(`${number(shown)} of ${number(total)} `), button);
}
