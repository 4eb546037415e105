// What every page shares. These are classic scripts, and data comes by <script>,
// because a page that is opened from disk may use neither modules nor fetch.
(() => {
  const root = new URL("..", document.currentScript.src).href;
  const Lineage = (window.Lineage ??= { data: new Map(), scripts: new Map() });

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
    return Lineage.data.get(`data/${name}.js`);
  }

  // Children that are strings become text, never markup. A function listens to an event,
  // and a list is of classes.
  function filled(element, attributes = {}, ...children) {
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (Array.isArray(value)) element.setAttribute(name, value.filter(Boolean).join(" "));
      else if (value !== undefined) element.setAttribute(name, value);
    }
    for (const child of children.flat(Infinity)) if (child) element.append(child);
    return element;
  }
  const html = (tag, ...rest) => filled(document.createElement(tag), ...rest);

  Object.assign(Lineage, {
    root,
    script,
    load,
    html,
    svg: (tag, ...rest) =>
      filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest),
    model: () => script("assets/explorer/model.js").then(() => Lineage.openModel()),
    count: (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`,
    naturally: new Intl.Collator("en", { numeric: true }).compare,
    // A long name breaks after its separators.
    wrapped: (name) => name.split(/(?<=[_./])(?![_./])/).map((part) => [part, html("wbr")]),
    readAddress: () => new URLSearchParams(location.hash.slice(1)),
  });

  for (const button of document.querySelectorAll(".lineage [data-copy]")) {
    const label = button.textContent;
    button.hidden = !navigator.clipboard;
    button.addEventListener("click", async () => {
      const code = button.parentElement.querySelector(":scope > code");
      const copying = navigator.clipboard.writeText(code ? code.textContent : location.href);
      button.textContent = await copying.then(
        () => "Copied",
        () => "Not allowed",
      );
      setTimeout(() => (button.textContent = label), 1500);
    });
  }

  // A diagram that is larger than its frame opens on what the page is about.
  for (const frame of document.querySelectorAll(".lineage-diagram .viewport")) {
    const wanted = frame.querySelector(".focus")?.getBoundingClientRect();
    const seen = frame.getBoundingClientRect();
    if (wanted) frame.scrollBy(wanted.x + wanted.width / 2 - seen.x - seen.width / 2, 0);
  }

  // A user's theme has its own switch between light and dark.
  const page = document.documentElement;
  if (page.classList.contains("own")) {
    const remembered = (use) => {
      try {
        return use(localStorage);
      } catch {} // the browser's settings may forbid storage
    };
    const chosen = remembered((storage) => storage.getItem("lineage-theme"));
    if (chosen) page.dataset.theme = chosen;
    const click = () => {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      page.dataset.theme = (page.dataset.theme ?? system) === "dark" ? "light" : "dark";
      remembered((storage) => storage.setItem("lineage-theme", page.dataset.theme));
    };
    const button = html("button", { class: "scheme", "aria-label": "Light or dark", click });
    document.querySelector(".lineage .bar").append(button);
  }

  // These run on every visit, and in order, also under Material's instant navigation.
  const names = [...document.querySelectorAll(".lineage [data-script]")].map(
    (wanted) => wanted.dataset.script,
  );
  if (document.querySelector(".lineage[data-table], .lineage [data-filter]")) names.push("page");
  for (const name of ["explorer/finder", ...names]) {
    const tag = Object.assign(html("script"), { src: `${root}assets/${name}.js`, async: false });
    document.querySelector(".lineage").append(tag);
  }
})();
