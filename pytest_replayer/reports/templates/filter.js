/* The filter of the grid, of the cases that have no row, and of the sections below. */
const OUTCOMES = ["failed", "error", "known", "skipped", "passed"];
const FEW_UNLISTED = 100;

/* Full-width letters and commas, as a Chinese keyboard types them, become the plain ones. */
const fold = (text) => text.normalize("NFKC").toLowerCase();

function readCases(report) {
  const about = (holder) => ({
    outcome: holder.querySelector(".pill").textContent,
    tags: [...holder.querySelectorAll(".tags span")].map((tag) => fold(tag.textContent)),
  });
  const rows = [...report.querySelectorAll(".grid tbody tr")].map((row) => {
    const link = row.querySelector(".id");
    const section = link.hash ? document.getElementById(link.hash.slice(1)) : null;
    return { ...about(row), id: fold(link.textContent), gist: fold(row.querySelector(".gist").textContent), row, section };
  });
  const groups = [...report.querySelectorAll(".unlisted p")].map((group) => {
    const list = group.querySelector(".ids"), shared = about(group);
    return { group, list, cases: list.textContent.split(",\n").map((name) => ({ ...shared, id: fold(name), gist: "", name })) };
  });
  const all = [...rows, ...groups.flatMap((group) => group.cases)];
  return { rows, groups, ids: new Set(all.map((each) => each.id)), tags: new Set(all.flatMap((each) => each.tags)) };
}

/* A case must fit every word. It has only one outcome and one id, so of several of those it must fit one. */
function matcher(typed, { ids, tags }) {
  const outcomes = [], named = [], others = [];
  const hasTag = (word) => (each) => each.tags.some((tag) => tag.includes(word));
  const hasId = (word) => (each) => each.id.includes(word);
  for (const word of fold(typed).split(/[\s,、]+/).filter(Boolean)) {
    const outcome = word === "errors" ? "error" : word;
    if (word.startsWith("tag:")) others.push(hasTag(word.slice(4)));
    else if (word.startsWith("id:")) named.push(hasId(word.slice(3)));
    else if (OUTCOMES.includes(outcome)) outcomes.push((each) => each.outcome === outcome);
    else if (ids.has(word) && !tags.has(word)) named.push(hasId(word));
    else others.push((each) => hasId(word)(each) || hasTag(word)(each) || (!tags.has(word) && each.gist.includes(word)));
  }
  const fitsOne = (tests, each) => !tests.length || tests.some((test) => test(each));
  return (each) => fitsOne(outcomes, each) && fitsOne(named, each) && others.every((test) => test(each));
}

/* Gives a function that sets the filter. */
function startFilter(report) {
  const [field, found, nothing] = ["find", "found", "nothing"].map((id) => document.getElementById(id));
  const unlisted = report.querySelector(".unlisted"), unlistedCount = unlisted?.querySelector("summary span");
  const allUnlisted = unlistedCount?.textContent, total = Number(found.dataset.total);
  const number = (value) => value.toLocaleString("en");
  let cases; /* read at the first key, so that the page opens without it */

  function filterUnlisted(fits, isFiltered) {
    let matching = 0;
    for (const { group, list, cases: alike } of cases.groups) {
      const names = alike.filter(fits).map((each) => each.name);
      group.hidden = !names.length;
      list.textContent = names.join(",\n");
      matching += names.length;
    }
    unlisted.hidden = !matching;
    unlisted.open = isFiltered && matching <= FEW_UNLISTED;
    unlistedCount.textContent = isFiltered ? `${number(matching)} matching` : allUnlisted;
    return matching;
  }

  function filter() {
    cases ??= readCases(report);
    const typed = field.value.trim(), fits = matcher(typed, cases);
    let matching = unlisted ? filterUnlisted(fits, Boolean(typed)) : 0;
    for (const each of cases.rows) {
      each.row.hidden = !fits(each);
      if (each.section) each.section.hidden = each.row.hidden;
      if (!each.row.hidden) matching++;
    }
    document.getElementById("cases").hidden = !cases.rows.some((each) => each.section && !each.row.hidden);
    found.textContent = `${typed ? `${number(matching)} of ` : ""}${number(total)} cases`;
    nothing.hidden = matching > 0;
    nothing.textContent = `No case matches “${typed}”. Try an id, a tag, or an outcome: ${OUTCOMES.join(", ")}.`;
  }

  const setFilter = (text) => {
    field.value = text;
    filter();
  };
  field.parentNode.hidden = total < 2;
  found.textContent = `${number(total)} cases`;
  field.addEventListener("input", filter);
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return; /* an input method has these keys */
    if (event.key === "Escape") setFilter("");
    if (event.key !== "Enter") return;
    event.preventDefault();
    report.querySelector(".grid tr:not([hidden]) a[href]")?.click();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
    event.preventDefault();
    field.select();
    field.focus();
  });
  return setFilter;
}
