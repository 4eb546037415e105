// The panel beside the page: why this value, and what became of this line. The server writes it.
(() => {
  const { html } = Lineage;
  const { view, go, onView, load, stop, ask, value } = Lineage.browse;
  const MEMBERS = ["table", "row", "why", "via", "file", "line", "list", "start"];
  const own = (members) => Object.fromEntries(MEMBERS.map((name) => [name, members[name] ?? null]));
  const isCovering = () => panel.offsetLeft === 0;
  const close = () => go(own({}));

  const [status, saving, story] = [html("div"), html("div"), html("div", { class: "story" })];
  const personal = html("input", { type: "checkbox", change: () => tell() });
  const asking = () => ({ ...own(view()), personal: personal.checked });
  const tell = () => load(status, view().why ? "Tracing" : "Following", "story", asking(), show);
  function saver(label, request, name, type) {
    const save = (text) => {
      const href = URL.createObjectURL(new Blob([type === "csv" ? "\ufeff" : "", text], { type: `text/${type}` }));
      html("a", { href, download: `${view().why ?? "line"}-${name}.${type}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
    const click = () => load(saving, "Saving", request, asking(), save);
    return html("button", { click }, label);
  }
  const [report, csv] = [saver("Save report", "report", "trace", "html"), saver("Records as CSV", "records", "records", "csv")];
  const choice = html("label", { title: "In this story, and in the files that you save of it" }, personal, "Show personal values");
  const tools = html("div", { class: "keep" }, report, csv, choice, html("button", { class: "close", "aria-label": "Close", click: close }, "✕"));

  const files = html("datalist", { id: "loaded-files" });
  const file = html("input", { name: "file", list: files.id, required: "", autocomplete: "off" });
  const line = html("input", { name: "line", type: "number", min: 1, required: "" });
  const submit = (event) => (event.preventDefault(), go(own({ file: file.value, line: line.value })));
  const form = html("form", { submit }, html("label", {}, "File", file), html("label", {}, "Line", line), html("button", {}, "Follow"), files);
  const panel = html("aside", { class: "teller", "aria-label": "Story", tabindex: -1, hidden: "" }, tools, saving, form, status, story);
  document.querySelector(".lineage").append(panel);
  document.querySelector(".lineage .bar > a:last-of-type").after(html("a", { href: "?file=", click: follow }, "Follow a line"));

  // A mask inside a link takes the first click for itself.
  function follow(event) {
    const link = event.target.closest('a[href^="?"]');
    if (event.target.closest(".masked")) event.preventDefault();
    else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      go(own(Object.fromEntries(new URLSearchParams(link.search))));
    }
  }
  story.addEventListener("click", follow, true);
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && !panel.hidden && close());

  function show(answer) {
    story.innerHTML = answer.html;
    for (const mask of story.querySelectorAll("[data-masked]")) mask.replaceWith(value({ masked: mask.dataset.masked }));
    for (const frame of story.querySelectorAll(".viewport")) frame.scrollTo(frame.scrollWidth, (frame.scrollHeight - frame.clientHeight) / 2);
    // Where the panel covers the page, a row opens without it.
    for (const link of isCovering() ? story.querySelectorAll('a[href*="only="]') : [])
      link.search = new URLSearchParams({ only: new URLSearchParams(link.search).get("only") });
    choice.hidden = !(personal.checked || story.querySelector(".masked"));
    [report.hidden, csv.hidden] = [false, !view().why];
  }

  let shown;
  onView((members) => {
    const asked = own(members);
    if (shown === (shown = JSON.stringify(asked))) return;
    const hadFocus = panel.contains(document.activeElement);
    panel.hidden = asked.row === null && asked.file === null;
    form.hidden = asked.file === null;
    report.hidden = csv.hidden = choice.hidden = true;
    [file.value, line.value, personal.checked] = [asked.file ?? "", asked.line ?? "", false];
    [status, saving].forEach(stop);
    story.replaceChildren();
    if (panel.hidden) return;
    if (asked.file === "") file.focus();
    else if (hadFocus || isCovering()) panel.focus();
    if (asked.row || asked.line) tell();
    if (!form.hidden && !files.children.length)
      ask("files", {}).then((answer) => files.replaceChildren(...answer.files.map((name) => new Option(name))), () => {});
  });
})();
