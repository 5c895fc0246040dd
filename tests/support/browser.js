/* What browser.py measures inside a page. */
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

const shown = (selector, text = "") =>
  [...document.querySelectorAll(selector)].filter((each) => isShown(each) && each.textContent.includes(text));

const textOf = (element) => element.innerText ?? element.textContent;

const texts = (selector, text) => shown(selector, text).map(textOf);

function onScreen(selector, text) {
  const isInWindow = ({ top }) => top > -1 && top < innerHeight;
  return shown(selector, text).filter((each) => isInWindow(each.getBoundingClientRect())).map(textOf);
}

const sideways = () => document.documentElement.scrollWidth - document.documentElement.clientWidth;

function faintText() {
  const parse = (colour) => colour.match(/[\d.]+/g).map(Number);
  const over = ([r, g, b, alpha = 1], below) => [r, g, b].map((part, i) => part * alpha + below[i] * (1 - alpha));
  const grounds = new Map([[null, [255, 255, 255]]]);
  const ground = (element) => {
    if (!grounds.has(element)) {
      grounds.set(element, over(parse(getComputedStyle(element).backgroundColor), ground(element.parentElement)));
    }
    return grounds.get(element);
  };
  const linear = (part) => (part <= 10 ? part / 3294.6 : ((part / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;

  const faint = new Map();
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const { data, parentElement: element } = walker.currentNode;
    if (!data.trim() || !isShown(element)) continue;
    const style = getComputedStyle(element), below = ground(element);
    const ink = parse(element instanceof SVGElement ? style.fill : style.color);
    const [one, other] = [light(over(ink, below)), light(below)];
    const contrast = Math.max(one / other, other / one);
    if (contrast < 4.5) faint.set(`${ink} on ${below}`, `${contrast.toFixed(2)}: ${data.trim().slice(0, 40)}`);
  }
  return [...faint.values()];
}
