// What the scripts of `lineage browse` share: the address of the view, requests, and values.
(() => {
  const { html, root } = Lineage;
  const RETRY_AFTER = 1000;

  // The view is the query of the page's address. Anchors keep the fragment.
  const view = () => Object.fromEntries(new URLSearchParams(location.search));
  function address(changes) {
    const members = Object.entries({ ...view(), ...changes }).filter(([, value]) => value != null);
    return location.pathname + (members.length ? `?${new URLSearchParams(members)}` : "");
  }
  const announce = () => dispatchEvent(new Event("lineage-view"));
  // A null removes a member. `state` is for what must stay out of the address.
  function go(changes, { replace = false, state = history.state } = {}) {
    const same =
      address(changes) === address({}) && JSON.stringify(state) === JSON.stringify(history.state);
    history[replace || same ? "replaceState" : "pushState"](state, "", address(changes));
    announce();
  }
  function onView(show) {
    addEventListener("lineage-view", () => show(view()));
    show(view());
  }
  addEventListener("popstate", announce);
  if ("token" in view()) history.replaceState(null, "", address({ token: null }) + location.hash);

  // Gives the answer's JSON, or the text of a file. It waits while a run has the database.
  async function ask(name, asked, { signal, waiting } = {}) {
    for (;;) {
      const options = {
        method: "POST",
        body: JSON.stringify(asked),
        signal,
        referrerPolicy: "same-origin",
      };
      const answer = await fetch(`${root}ask/${name}`, options).catch((error) => {
        throw signal?.aborted
          ? error
          : failure("the server does not answer", "start `lineage browse` again");
      });
      const isJson = answer.headers.get("Content-Type").includes("json");
      const body = await (isJson ? answer.json() : answer.text());
      if (answer.ok) return body;
      if (answer.status === 403)
        throw failure("the server has a new token", "open the address that it printed");
      if (!isJson) throw failure("the server failed", "its terminal says why");
      if (answer.status !== 503) throw failure(body.error, body.fix);
      waiting?.();
      await new Promise((wake) => setTimeout(wake, RETRY_AFTER));
    }
  }
  const failure = (message, fix) => Object.assign(new Error(message), { fix });
  const sentence = (text) =>
    text
      ? text
          .replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1))
          .replace(/[^.?]$/, "$&.")
      : "";

  // Asks, and gives the answer to `show`. Meanwhile `place` has the progress and Cancel, and then
  // any failure. A place has one request at a time: the next one, or `stop`, cancels it.
  const pending = new WeakMap();
  function stop(place) {
    pending.get(place)?.abort();
    pending.delete(place);
    place.replaceChildren();
  }
  async function load(place, label, name, asked, show) {
    stop(place);
    const control = new AbortController();
    pending.set(place, control);
    const [words, clock, started] = [
      html("span", {}, label),
      html("time", { "aria-hidden": true }),
      Date.now(),
    ];
    const ticking = setInterval(
      () => (clock.textContent = `${Math.round((Date.now() - started) / 1000)} s`),
      1000,
    );
    const cancel = html("button", { click: () => control.abort() }, "Cancel");
    place.append(
      html(
        "p",
        { class: "working", role: "status" },
        html("progress", { "aria-label": label }),
        words,
        clock,
        cancel,
      ),
    );
    const waiting = () =>
      (words.textContent = "A run or another program has the database. Waiting for it to end…");
    try {
      const answer = await ask(name, asked, { signal: control.signal, waiting });
      if (pending.get(place) !== control) return;
      place.replaceChildren();
      show(answer);
    } catch (error) {
      if (pending.get(place) !== control) return;
      const again = html(
        "button",
        { click: () => load(place, label, name, asked, show) },
        "Try again",
      );
      const said = control.signal.aborted
        ? "Cancelled."
        : `${sentence(error.message)} ${sentence(error.fix)}`;
      place.replaceChildren(
        html("p", { class: "doubt mild failure", role: "alert" }, html("span", {}, said), again),
      );
    } finally {
      clearInterval(ticking);
    }
  }

  // An element for a value as the server sends it: text, null, or a mask that a click lifts.
  function value(sent) {
    if (sent === null || sent === "")
      return html("i", { class: "absent" }, sent === null ? "NULL" : "empty");
    if (typeof sent === "string") return html("span", { class: "datum" }, sent);
    const mask = html(
      "button",
      {
        class: "masked",
        title: "Personal. Click to show it.",
        "aria-label": "Show the masked value",
      },
      "•••••",
    );
    mask.addEventListener("click", async (event) => {
      event.stopPropagation();
      try {
        const shown = value((await ask("reveal", sent)).value);
        if (mask === document.activeElement) mask.parentElement.closest("[tabindex]")?.focus();
        mask.replaceWith(shown);
      } catch {
        mask.textContent = "Reload the page";
      }
    });
    return mask;
  }

  Lineage.browse = { view, address, go, onView, ask, load, stop, value };
})();
