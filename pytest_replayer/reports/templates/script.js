/* The page is complete without this script. It only ever adds text nodes and fixed elements,
   so nothing that an agent wrote can become markup, a link or an image. */
(() => {
  const report = document.getElementById("replayer");

  const make = (tag, ...children) => {
    const element = document.createElement(tag);
    for (const child of children.flat()) element.append(child);
    return element;
  };

  /* Answers are laid out when their case is opened: doing it for all, in every run, would be slow. */
  const spans = (text) =>
    text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, index) => {
      if (index % 2 === 0) return part;
      return part[0] === "`" ? make("code", part.slice(1, -1)) : make("strong", spans(part.slice(2, -2)));
    });

  const tableRow = (line, tag) => {
    const cells = line.trim().replace(/^\||\|$/g, "").split("|");
    return make("tr", cells.map((cell) => make(tag, spans(cell.trim()))));
  };

  function blocks(text) {
    const lines = text.split("\n"), made = [];
    let at = 0, found, paragraph = null;
    const takeWhile = (holds) => {
      const start = at;
      while (at < lines.length && holds(lines[at])) at++;
      return lines.slice(start, at);
    };
    while (at < lines.length) {
      const line = lines[at++], before = paragraph;
      paragraph = null;
      if ((found = /^\s*(`{3,}|~{3,})[^`]*$/.exec(line))) {
        made.push(make("pre", takeWhile((next) => !next.trim().startsWith(found[1])).join("\n")));
        at++;
      } else if ((found = /^#{1,6} (.*)/.exec(line))) {
        made.push(make("h4", spans(found[1])));
      } else if (/^([-*_])\1{2,}\s*$/.test(line)) {
        made.push(make("hr"));
      } else if ((found = /^(\s*)([-*+]|\d+[.)]) (.*)/.exec(line))) {
        const point = make("div", make("span", found[2].length > 1 ? found[2] : "•"), make("span", spans(found[3])));
        point.className = "point";
        point.style.marginLeft = `${Math.min(found[1].length, 12) * 8}px`;
        made.push(point);
      } else if (line.includes("|") && /^[\s|:-]+$/.test(lines[at] ?? "") && /\|/.test(lines[at]) && /-/.test(lines[at])) {
        at++;
        const rows = takeWhile((next) => next.includes("|"));
        made.push(make("table", tableRow(line, "th"), rows.map((row) => tableRow(row, "td"))));
      } else if (line.startsWith("> ")) {
        made.push(make("blockquote", spans(line.slice(2))));
      } else if (line.trim()) {
        paragraph = before ?? made[made.push(make("p")) - 1];
        paragraph.append(before ? "\n" : "", make("span", spans(line)));
      }
    }
    return made;
  }

  function layOut(section) {
    for (const text of section.querySelectorAll(".agent > .text:not(.laid-out)")) {
      const made = blocks(text.textContent);
      text.replaceChildren();
      for (const block of made) text.append(block);
      text.classList.add("laid-out");
    }
  }

  function go(hash, checkbox = -1) {
    const section = document.getElementById(hash.slice(1));
    if (!section?.matches("#replayer .case")) return;
    section.open = true;
    layOut(section);
    (section.querySelectorAll(".rubric > li")[checkbox] ?? section).scrollIntoView();
  }

  report.querySelectorAll(".case[open]").forEach(layOut);
  report.addEventListener("toggle", ({ target }) => target.matches(".case[open]") && layOut(target), true);
  report.addEventListener("click", (event) => {
    const link = event.target.closest("a") ?? event.target.closest(".grid tr")?.querySelector("a");
    if (!link?.matches('[href^="#case-"]')) return;
    event.preventDefault();
    history.pushState(null, "", link.hash);
    const box = event.target.closest(".box");
    go(link.hash, box ? [...box.parentNode.children].indexOf(box) : -1);
  });
  addEventListener("hashchange", () => go(location.hash));

  const find = document.getElementById("find");
  const rows = report.querySelectorAll(".grid tbody tr");
  if (find && rows.length > 15) {
    find.hidden = false;
    find.addEventListener("input", () => {
      const wanted = find.value.trim().toLowerCase();
      for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
    });
  }

  /* Inside pytest-html's page, come first and fold the rest away. */
  addEventListener("DOMContentLoaded", () => {
    if (report.parentNode !== document.body) {
      report.remove();
      const rest = make("details", make("summary", "pytest's own table and environment"), [...document.body.children]);
      rest.id = "pytest-details";
      document.body.append(report, rest);
    }
    go(location.hash);
  });
})();
