// A served page reloads when the model changes, and keeps the reader's place.
(() => {
  const all = (selector) => [...document.querySelectorAll(`.lineage ${selector}`)];
  const [lists, filters] = [all("details"), all("input[data-filter]")];
  const nameOf = ({ dataset, firstChild }) => dataset.more ?? dataset.keep ?? firstChild.textContent;
  const key = `lineage-place ${location.pathname}`;

  addEventListener("pagehide", () => {
    const open = Object.fromEntries(lists.map((list) => [nameOf(list), list.open]));
    const texts = filters.map((input) => input.value);
    sessionStorage.setItem(key, JSON.stringify({ open, texts, top: scrollY }));
  });

  function restore({ open, texts, top }) {
    for (const list of lists) list.open = open[nameOf(list)] ?? list.open;
    filters.forEach((input, at) => {
      input.value = texts[at] ?? "";
      input.dispatchEvent(new Event("input"));
    });
    // The lists that were open fill later, and only then is the page as tall as it was.
    const growth = new ResizeObserver(() => scrollTo(0, top));
    growth.observe(document.body);
    for (const act of ["wheel", "pointerdown", "keydown"]) addEventListener(act, () => growth.disconnect());
  }
  const place = JSON.parse(sessionStorage.getItem(key));
  if (place && performance.getEntriesByType("navigation")[0].type === "reload")
    if (document.readyState === "complete") restore(place);
    else addEventListener("load", () => restore(place));

  // Under `mkdocs serve`, MkDocs reloads the page.
  const { edition } = all("[data-edition]")[0].dataset;
  function listen() {
    const socket = new WebSocket(`${Lineage.root.replace("http", "ws")}editions`);
    socket.onmessage = ({ data }) => data !== edition && location.reload();
    socket.onclose = () => setTimeout(listen, 2000);
  }
  if (document.documentElement.classList.contains("own")) listen();
})();
