// Finding tables, columns, consumers, routines and the site's other pages.
// MiniSearch indexes each distinct text once, however many columns share it. An entry's score is
// then put together from those of its texts.
(() => {
  const { load, model, root, script } = Lineage;
  const FIELDS = { name: 10, otherNames: 6, tagText: 5, owner: 3, about: 2 };
  const [PLURAL, PREFIX, INSIDE, TYPO] = [0.85, 0.7, 0.45, 0.4];
  const SMALL_WORDS = new Set(["a", "an", "and", "by", "for", "in", "of", "per", "the", "to"]);

  const words = (text) =>
    text
      .normalize("NFKD")
      .replace(/\p{Diacritic}(?<=\p{M})/gu, "")
      .replace(/(\p{Ll}(?=\p{Lu})|\p{Lu}(?=\p{Lu}\p{Ll}{2})|\p{Script=Han})/gu, "$1 ")
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

  // A name is also found without its separators, and by the parts around its digits.
  function terms(text) {
    const parts = words(text);
    if (text.includes(" ")) return parts;
    const pairs = parts.slice(1).map((part, place) => parts[place] + part);
    const pieces = parts.flatMap((part) => part.match(/\d+|\D+/g));
    return [...new Set([...parts, ...pairs, parts.join(""), ...pieces])].filter(Boolean);
  }

  // Without the plugin, the site's pages are known only from the index of its theme.
  async function sitePages() {
    const written = await load("site");
    const settings = document.getElementById("__config");
    if (written || !settings || location.protocol === "file:") return written ?? [];
    const base = new URL(`${JSON.parse(settings.textContent).base}/`, location.href);
    const isZensical = document.querySelector("meta[name=generator][content*=zensical]");
    const answer = await fetch(base + (isZensical ? "search.json" : "search/search_index.json"));
    const index = answer.ok ? await answer.json() : {};
    const plain = (text) =>
      new DOMParser().parseFromString(text.replaceAll("><", "> <"), "text/html").body.textContent;
    return (index.docs ?? index.items ?? []).map((page) => [
      plain(page.title),
      base + page.location,
      plain(page.text),
    ]);
  }

  async function read() {
    const [{ tables }, listed, pages] = await Promise.all([model(), load("search"), sitePages()]);
    const { texts } = listed;
    const number = (text) => texts.push(text) - 1;
    const nothing = number("");
    const slugOf = new Map(listed.slugs);
    const entries = [];
    // Each field is the number of a text.
    const add = (
      name,
      about,
      type,
      boost,
      table,
      place,
      otherNames,
      tagText,
      owner,
      isField = false,
    ) =>
      entries.push({ name, about, type, boost, table, place, otherNames, tagText, owner, isField });
    for (const table of tables.values()) {
      const [about = number(table.about ?? ""), ...columns] = listed.tables[table.order] ?? [];
      const spellings = number([table.name, ...table.names].join(" "));
      const owner = number(`${table.name}.${table.label}`);
      // Of equal names, readers mostly want the finished table, or the one that others build on.
      const weight = (table.layer === "gold") / 2 + Math.log2(1 + table.outputs.length) / 10;
      const tags = number(table.tags.join(" "));
      const name = number(table.label);
      add(name, about, number(table.kind), 3 + weight, table, table.href, spellings, tags, owner);
      for (let at = 0; at < columns.length; at += 5) {
        const [name, type, about, tags, extra] = columns.slice(at, at + 5);
        if (texts[extra] === "hidden") continue;
        add(name, about, type, weight, table, "", nothing, tags, owner, texts[extra] === "field");
      }
    }
    const others = [
      ...listed.routines.map(([name, kind, at, about]) => [name, `${at}index.html`, about, kind]),
      ...pages,
    ];
    for (const [name, place, about, kind = "page"] of others) {
      const url = new URL(place, root);
      if (url.protocol === "file:") url.pathname = url.pathname.replace(/\/$/, "/index.html");
      add(number(name), number(about), number(kind), 1, null, url.href, nothing, nothing, nothing);
    }

    const shown = ({ name, about, type, tagText, table, place }) => ({
      table,
      isColumn: !place,
      name: texts[name],
      about: texts[about],
      type: texts[type],
      tags: texts[tagText] ? texts[tagText].split("\0") : [],
      href:
        place || `${root}tables/${table.slug}/${slugOf.get(texts[name]) ?? texts[name]}/index.html`,
    });
    return { entries, texts, shown };
  }

  // It gives way to the page after each chunk, so that typing goes on meanwhile.
  async function indexed() {
    const [{ texts }] = await Promise.all([catalog(), script("assets/vendor/minisearch.min.js")]);
    const index = new MiniSearch({ fields: ["text"], tokenize: terms });
    const documents = texts.map((text, id) => ({ id, text }));
    await index.addAllAsync(documents, { chunkSize: 300 });
    const names = documents.filter(({ text }) => !text.includes(" "));
    return { index, names, lengths: new Uint16Array(texts.length) };
  }

  // How well each text holds this word: wholly, as a part of one, or but for a typo.
  function matches({ index, names, lengths }, word, tolerant) {
    const quality = new Float32Array(lengths.length);
    const mark = (query, options, value) => {
      for (const { id } of index.search(query, { tokenize: (text) => text.split(" "), ...options }))
        quality[id] = value;
    };
    if (tolerant && word.length > 2 && /\D{3}/.test(word)) {
      // To swap two letters is one slip of the hand, but two edits.
      const swapped = [...word.slice(1)].map(
        (letter, at) => word.slice(0, at) + letter + word[at] + word.slice(at + 2),
      );
      if (word.length > 6) mark(word, { fuzzy: 2 }, TYPO / 2);
      if (word.length > 3) mark(word, { fuzzy: 1 }, TYPO);
      mark(swapped.join(" "), { prefix: word.length > 4 }, TYPO);
    }
    // Most engines fold `refundAmount` to one word.
    if (word.length > 3 || tolerant)
      for (const { id, text } of names) if (text.toLowerCase().includes(word)) quality[id] = INSIDE;
    mark(word, { prefix: true }, PREFIX);
    if (word.length > 3) mark(word.endsWith("s") ? word.slice(0, -1) : `${word}s`, {}, PLURAL);
    mark(word, {}, 1);
    return quality;
  }

  // The entries that have all the words, best first. Typos count if fewer than `enough` have.
  async function find(typed, among, enough = 1) {
    const [{ entries, texts }, prepared] = await Promise.all([catalog(), prepare()]);
    const { lengths } = prepared;
    const query = typed.trim();
    const all = [...new Set(words(query))];
    const telling = all.filter((word) => !SMALL_WORDS.has(word));
    const lower = query.toLowerCase();
    const fields = Object.keys(FIELDS);

    function exactness({ name, table, place }) {
      const text = texts[name].toLowerCase();
      if (text === lower) return texts[name] === query ? 21 : 20;
      if (!table || (!place && !lower.endsWith(`.${text}`))) return 0;
      const owner = place ? lower : lower.slice(0, -text.length - 1);
      const names = [table.name, table.label, ...table.names];
      return names.some((one) => `.${one.toLowerCase()}`.endsWith(`.${owner}`)) ? 20 : 0;
    }

    function scored(tolerant) {
      const qualities = all.map((word) => matches(prepared, word, tolerant));
      const needed = all.map((word) => !telling.length || telling.includes(word));
      const found = [];
      for (const entry of among ?? entries) {
        // This runs for every column, before the browser has compiled it: it makes no arrays.
        let score = 0;
        let inName = 0;
        let ownWords = !all.length && texts[entry.name].includes(query);
        for (let at = 0; at < all.length && score >= 0; at += 1) {
          let best = 0;
          for (let next = 0; next < fields.length; next += 1) {
            const quality = qualities[at][entry[fields[next]]];
            if (!quality) continue;
            best = Math.max(best, FIELDS[fields[next]] * quality);
            ownWords ||= fields[next] !== "owner";
          }
          score = best || !needed[at] ? score + (needed[at] ? best : best / 10) : -1;
          inName += qualities[at][entry.name];
        }
        // A table's name alone finds the table, and not each of its columns.
        if (score < 0 || !(ownWords || among || entry.place) || !(all.length || ownWords)) continue;
        const length = (lengths[entry.name] ||= words(texts[entry.name]).length || 1);
        score += 8 * Math.min(1, inName / length) + entry.boost + exactness(entry);
        found.push({ entry, score });
      }
      return found;
    }

    let found = scored(false);
    if (found.length < enough) found = scored(true);
    return found.sort((a, b) => b.score - a.score).map(({ entry }) => entry);
  }

  // What fails to load is tried again at the next keystroke.
  function once(make) {
    let made;
    return () =>
      (made ??= make().catch((error) => {
        made = null;
        throw error;
      }));
  }
  const [catalog, prepare] = [once(read), once(indexed)];
  Lineage.search = { catalog, prepare, find };
})();
