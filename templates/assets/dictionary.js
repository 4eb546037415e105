// What every page shares. These are classic scripts, and data comes by <script>,
// because a page that is opened from disk may use neither modules nor fetch.
(() => {
  const root = new URL("..", document.currentScript.src).href;
  const Lineage = (window.Lineage ??= { data: new Map(), scripts: new Map() });
  const LAYERS = ["bronze", "silver", "gold"];

  function script(path) {
    if (!Lineage.scripts.has(path)) {
      const loading = new Promise((onload, reject) => {
        const onerror = () => {
          Lineage.scripts.delete(path);
          reject(new Error(`Could not load ${path}. Reload the page.`));
        };
        const tag = document.createElement("script");
        document.head.append(Object.assign(tag, { src: root + path, onload, onerror }));
      });
      Lineage.scripts.set(path, loading);
    }
    return Lineage.scripts.get(path);
  }

  async function load(name) {
    await script(`data/${name}.js`);
    return Lineage.data.get(name);
  }

  // Children that are strings become text, never markup.
  function filled(element, attributes = {}, ...children) {
    for (const [name, value] of Object.entries(attributes)) {
      if (value === undefined) continue;
      if (name === "xlink:href")
        element.setAttributeNS("http://www.w3.org/1999/xlink", name, value);
      else element.setAttribute(name, value);
    }
    element.append(...children.flat().filter((child) => child));
    return element;
  }

  Object.assign(Lineage, {
    LAYERS,
    root,
    script,
    load,
    html: (tag, ...rest) => filled(document.createElement(tag), ...rest),
    svg: (tag, ...rest) =>
      filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest),
    page: (...slugs) => `${root}tables/${slugs.join("/")}/index.html`,
    count: (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`,
    readAddress: () => new URLSearchParams(location.hash.slice(1)),
    writeAddress: (values) =>
      history.replaceState(history.state, "", values.size ? `#${values}` : location.pathname),
  });

  for (const button of document.querySelectorAll(".lineage [data-copy]")) {
    const label = button.textContent;
    button.hidden = !navigator.clipboard;
    button.addEventListener("click", async () => {
      const code = button.parentElement.querySelector("code");
      const copying = navigator.clipboard.writeText(code ? code.textContent : location.href);
      button.textContent = await copying.then(
        () => "Copied",
        () => "Not allowed",
      );
      setTimeout(() => (button.textContent = label), 1500);
    });
  }

  // A diagram that is larger than its frame opens on what the page is about.
  Lineage.centre = (frame) => {
    const focus = frame.querySelector(".field.focus") ?? frame.querySelector(".box.focus");
    if (!focus) return;
    const [wanted, seen] = [focus.getBoundingClientRect(), frame.getBoundingClientRect()];
    frame.scrollBy(
      wanted.x + wanted.width / 2 - seen.x - seen.width / 2,
      wanted.y + wanted.height / 2 - seen.y - seen.height / 2,
    );
  };
  document.querySelectorAll(".lineage-diagram .viewport").forEach(Lineage.centre);

  // As tags of the page, these would run in any order under Material's instant navigation.
  for (const wanted of document.querySelectorAll(".lineage [data-script]")) {
    const src = `${root}assets/${wanted.dataset.script}.js`;
    wanted.replaceWith(Object.assign(document.createElement("script"), { src, async: false }));
  }
})();
