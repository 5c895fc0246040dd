/* The lists of the history and patterns pages. What a row matches is decided by filter.js, as in the report. */
function readList(list) {
  const rows = [...list.querySelectorAll("[data-about]")].map((row) => {
    const { ids, tags, outcome, words } = JSON.parse(row.dataset.about);
    const section = document.getElementById(row.dataset.section);
    return { row, section, outcome, ids: ids.map(fold), id: fold(ids.join(" ")), tags: tags.map(fold), gist: fold(words) };
  });
  return { rows, ids: new Set(rows.flatMap((each) => each.ids)), tags: new Set(rows.flatMap((each) => each.tags)) };
}

function startList(list) {
  const [field, found, nothing] = ["input", ".found", ".nothing"].map((part) => list.querySelector(part));
  const read = readList(list), { noun } = found.dataset;

  function filter(text) {
    const typed = text.trim(), fits = matcher(typed, read);
    for (const each of read.rows) {
      each.row.hidden = !fits(each);
      if (each.section) each.section.hidden = each.row.hidden;
    }
    const [matching, total] = [read.rows.filter(fits), read.rows].map((rows) => rows.length.toLocaleString("en"));
    found.textContent = `${typed ? `${matching} of ` : ""}${total} ${noun}s`;
    nothing.hidden = matching !== "0";
    nothing.textContent = `No ${noun} matches “${typed}”. Try an id, a tag, or an outcome: ${OUTCOMES.join(", ")}.`;
  }

  const clear = () => filter((field.value = ""));
  field.parentNode.hidden = read.rows.length < 2;
  clear();
  field.addEventListener("input", () => filter(field.value));
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") clear();
    const first = read.rows.find((each) => !each.row.hidden);
    if (event.key === "Enter" && first) location.assign(`#${(first.section ?? first.row).id}`);
  });

  /* The browser cannot jump to what the filter hides. */
  const reveal = (hash) => {
    const hidden = read.rows.flatMap((each) => [each.row, each.section]).find((each) => each?.hidden && `#${each.id}` === hash);
    if (hidden) clear();
    return hidden;
  };
  document.addEventListener("click", ({ target }) => reveal(target.closest("a")?.getAttribute("href")));
  addEventListener("hashchange", () => reveal(location.hash)?.focus());
  return field;
}

const fields = [...document.querySelectorAll(".filtered")].map(startList);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  const field = event.target.closest("#replayer > section")?.querySelector(".finder input") ?? fields[0];
  field?.select();
  field?.focus();
});
