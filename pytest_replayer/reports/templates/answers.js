/* An agent's Markdown as elements. Only text nodes and fixed elements are ever made,
   so nothing that an agent wrote can become markup, a link or an image. */
const make = (tag, ...children) => {
  const element = document.createElement(tag);
  for (const child of children.flat()) element.append(child);
  return element;
};

const spans = (text) =>
  text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part[0] === "`" ? make("code", part.slice(1, -1)) : make("strong", spans(part.slice(2, -2)));
  });

const tableRow = (line, tag) => {
  const cells = [""];
  /* A bar that is escaped, or stands in code, belongs to its cell. */
  for (const part of line.trim().split(/(`[^`]*`|\\\||\|)/)) {
    if (part === "|") cells.push("");
    else cells[cells.length - 1] += part.replaceAll("\\|", "|");
  }
  if (!cells[0]) cells.shift();
  if (!cells.at(-1)) cells.pop();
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

function layOut(text) {
  const made = blocks(text.textContent);
  text.replaceChildren();
  for (const block of made) text.append(block);
  text.classList.add("laid-out");
}
