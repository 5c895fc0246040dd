/* Jumps and copy buttons. The page is complete without its scripts. */
const report = document.getElementById("replayer");
const setFilter = startFilter(report);

async function copy(code, button) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    /* A page from plain HTTP, or in a frame, has no such clipboard. */
    getSelection().selectAllChildren(code);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function addCopyButton(code) {
  const button = Object.assign(make("button", "Copy"), { type: "button", className: "copy", ariaLive: "polite" });
  button.addEventListener("click", () => copy(code, button));
  code.after(button);
  code.classList.add("has-button");
}

/* Only what has been opened is prepared: doing it for all, in every run, would be slow. */
function prepare(opening) {
  const opened = (selector) => [...opening.querySelectorAll(selector)].filter((each) => !each.closest("details:not([open])"));
  for (const note of opened(".same:only-child")) {
    note.after(...document.getElementById(note.querySelector("a").hash.slice(1)).cloneNode(true).children);
  }
  opened(".agent > .text:not(.laid-out)").forEach(layOut);
  opened(":is(.commands code, .command):not(.has-button)").forEach(addCopyButton);
}

function go(hash, checkbox = -1) {
  const target = document.getElementById(hash.slice(1)), section = target?.closest("#replayer .case");
  if (!section) return;
  if (section.hidden) setFilter("");
  for (let each = target.closest("details"); each; each = each.parentNode.closest("details")) each.open = true;
  prepare(section);
  const place = section.querySelectorAll(".body > .rubric > li")[checkbox] ?? target;
  const focus = place.matches("details") ? place.firstElementChild : Object.assign(place, { tabIndex: -1 });
  focus.focus({ preventScroll: true });
  place.scrollIntoView();
}

report.addEventListener("toggle", ({ target }) => target.open && prepare(target), true);
report.addEventListener("click", (event) => {
  const tag = event.target.closest(".grid .tags span");
  if (tag) return setFilter(tag.textContent.split(/\s+/).map((word) => `tag:${word}`).join(" "));
  const link = event.target.closest("a") ?? event.target.closest(".grid tr")?.querySelector("a");
  if (!link?.matches('[href^="#case-"]') || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (!link.contains(event.target) && !getSelection().isCollapsed) return; /* the row's text is being selected */
  event.preventDefault();
  link.focus({ preventScroll: true });
  if (link.hash !== location.hash) {
    origins.set(location.hash, link);
    history.pushState(null, "", link.hash);
  }
  const box = event.target.closest(".box");
  go(link.hash, box ? [...box.parentNode.children].indexOf(box) : -1);
});

/* The link by which each address was left, so that Back returns the focus to it. */
const origins = new Map();
addEventListener("hashchange", () => {
  const origin = origins.get(location.hash);
  origins.delete(location.hash);
  if (origin?.checkVisibility()) origin.focus();
  else go(location.hash);
});

/* Inside pytest-html's page, come first and fold the rest away. */
addEventListener("DOMContentLoaded", () => {
  if (report.parentNode !== document.body) {
    report.remove();
    const rest = make("details", make("summary", "pytest's own table and environment"), make("div", [...document.body.children]));
    rest.id = "pytest-details";
    document.body.append(report, rest);
  }
  report.querySelectorAll(".case[open]").forEach(prepare);
});
/* Any sooner, and the browser's own jump to the address would take the focus away again. */
addEventListener("load", () => go(location.hash));
