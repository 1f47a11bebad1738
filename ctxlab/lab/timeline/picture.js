// The live picture. TAG and STYLE come from view.py. Users' text only ever becomes a text node.
const FULL_SIZE_PIXELS = 5000; // of marks, end to end

function element(name, attributes = {}, ...children) {
  const drawn = ["svg", "path"].includes(name);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}
const filled = (phrase, values) => phrase.replace(/{(\w+)}/g, (_, name) => values[name].toLocaleString("en"));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const swatch = (place) => element("span", { class: "swatch", style: `--colour:${place.colour}` });

// One policy's side of the picture. `view` holds what the sides share: the turn and the open message.
class Panel {
  constructor(view, variant) {
    this.view = view;
    this.data = view.data;
    this.choices = [];
    for (const [, values] of [...this.data.controls].reverse()) {
      this.choices.unshift(variant % values.length);
      variant = Math.floor(variant / values.length);
    }
    this.size = element("span", { class: "size" });
    this.legend = element("div", { class: "legend" });
    this.chart = element("svg", { preserveAspectRatio: "none", role: "img", "aria-label": this.data.words.chart });
    this.chart.onclick = (event) => view.goTo(Math.floor((event.offsetX / this.chart.clientWidth) * this.data.turns.length));
    this.work = element("p", { class: "quiet work" });
    this.reason = element("div", { class: "reason", "aria-live": "polite" });
    const head = element("div", { class: "row head" }, ...this.data.controls.map((each, at) => this.control(at, ...each)), this.size);
    const chart = element("div", {}, this.chart, element("p", { class: "quiet" }, this.data.words.chart), this.work);
    this.node = element("div", { class: "panel" }, head, this.strip(), this.legend, chart, this.reason);
  }

  get variant() {
    return this.data.variants[this.choices.reduce((number, choice, at) => number * this.data.controls[at][1].length + choice, 0)];
  }

  control(at, name, values) {
    if (values.length === 1) return element("b", {}, at ? `${name} ${values[0]}` : values[0]);
    const numeric = typeof values[0] === "number";
    const options = values.map((value, place) => element("option", { value: place }, String(value)));
    const input = numeric ? element("input", { type: "range", max: values.length - 1 }) : element("select", {}, ...options);
    const shown = element("output", {}, numeric ? String(values[this.choices[at]]) : "");
    input.setAttribute("aria-label", name);
    input.value = this.choices[at];
    input.oninput = () => {
      this.choices[at] = Number(input.value);
      if (numeric) shown.textContent = values[this.choices[at]];
      this.draw();
    };
    return element("label", {}, at ? name : "", input, shown);
  }

  strip() {
    this.cells = this.data.messages.map(([, fromUser, width], index) => {
      const cell = element("span", { role: "option", class: fromUser ? "user" : "", style: `--width:${width}px` });
      cell.onclick = () => this.view.open(index);
      return cell;
    });
    const strip = element("div", { class: "strip", role: "listbox", tabindex: 0, "aria-label": this.data.words.help }, ...this.cells);
    // Marks shrink on a long chat, so that all of it stays in view.
    strip.style.setProperty("--scale", Math.min(1, Math.sqrt(FULL_SIZE_PIXELS / sum(this.data.messages.map(([, , width]) => width)))));
    strip.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.view.open(this.view.message + step);
    };
    return strip;
  }

  // The place, whether only a part is sent, and the reason; nothing for a message that is yet to come.
  standing(index) {
    return this.variant.reasons[this.variant.marks[this.view.turn][index]];
  }

  draw() {
    const { data, variant } = this, { turn, message } = this.view;
    this.cells.forEach((cell, index) => {
      const [place, part] = this.standing(index) ?? [];
      const known = data.places[place], [role, , , text] = data.messages[index];
      cell.style.setProperty("--colour", known?.colour ?? "");
      cell.classList.toggle("later", !known);
      cell.classList.toggle("part", Boolean(part));
      cell.dataset.place = known?.key ?? "";
      cell.title = `${data.start + index}. ${known ? `${known.name}. ` : ""}${role}: ${text.slice(0, 80)}`;
      cell.setAttribute("aria-selected", index === message);
    });
    this.size.textContent = filled(data.words.prompt, { tokens: sum(variant.tokens[turn]), budget: variant.budget });
    const totals = data.places.map((place, at) => [place, variant.totals[turn][at]]).filter(([place, total]) => total || place.key !== "system");
    this.legend.replaceChildren(...totals.flatMap(([place, total]) => [
      swatch(place),
      element("b", { "data-total": place.key }, total.toLocaleString("en")),
      element("span", {}, place.name),
      element("span", { class: "quiet" }, place.meaning),
    ]));
    const [compactions, prefill] = variant.work[turn];
    this.work.textContent = filled(data.words.work, { compactions, prefill, state: variant.states[turn] });
    this.drawChart();
    this.drawReason();
  }

  drawChart() {
    const { data, variant } = this, stops = data.turns.length;
    const height = (tokens) => (100 - (86 * tokens) / variant.budget).toFixed(1);
    const layers = data.stack.map((place, layer) => {
      const edge = (count) => variant.tokens.map((tokens) => height(sum(tokens.slice(0, count))));
      const [below, above] = [edge(layer), edge(layer + 1)];
      const outline = above.map((top, x) => `M${x} ${below[x]}V${top}h1V${below[x]}z`).join("");
      return element("path", { d: outline, fill: data.places[place].colour });
    });
    const half = Math.min(0.5, stops / 150);
    const compacted = variant.work.map(([count], x) => (count > (variant.work[x - 1]?.[0] ?? 0) ? `M${x + 0.5} 11l${-half} -9h${2 * half}z` : ""));
    const line = (d, opacity) => element("path", { d, opacity, stroke: "currentColor", "vector-effect": "non-scaling-stroke" });
    this.chart.setAttribute("viewBox", `0 0 ${stops} 100`);
    this.chart.replaceChildren(
      ...layers,
      element("path", { d: compacted.join(""), fill: "currentColor" }),
      line(`M0 ${height(variant.budget)}H${stops}`, 0.35),
      line(`M${this.view.turn + 0.5} 0V100`, 1),
    );
  }

  drawReason() {
    const { data } = this, { turn, message } = this.view;
    const [place, , reason = data.words.later] = this.standing(message) ?? [];
    const known = data.places[place], condensed = ["card", "summary"].includes(known?.key);
    const note = this.variant.notes.findLast(([since, index]) => index === data.start + message && since <= data.turns[turn][0]);
    const heading = filled(data.words.message, { index: data.start + message, role: data.messages[message][0] });
    this.reason.style.setProperty("--colour", known?.colour ?? "");
    this.reason.replaceChildren(element("b", {}, known ? `${heading}: ${known.name}` : heading), element("p", {}, reason), element("q", {}, (condensed && note?.[2]) || ""));
    this.reason.append(element("p", { class: "beginning" }, data.messages[message][3]));
  }
}

class Picture extends HTMLElement {
  connectedCallback() {
    if (this.shadowRoot) return; // a notebook detaches outputs that scroll away, and attaches them again
    const data = (this.data = JSON.parse(this.dataset.picture));
    this.turn = data.turns.length - 1;
    this.panels = data.opening.map((variant) => new Panel(this, variant));
    this.message = this.mostTelling();
    this.slider = element("input", { type: "range", max: this.turn, value: this.turn, "aria-label": "turn" });
    this.slider.oninput = () => this.goTo(Number(this.slider.value));
    [this.counter, this.heading] = [element("b"), element("b")];
    [this.history, this.latest, this.text] = [element("span", { class: "quiet" }), element("p", { class: "latest" }), element("pre")];
    const earlier = data.start ? ` ${filled(data.words.earlier, { count: data.start })}` : "";
    this.attachShadow({ mode: "open" }).append(
      element("style", {}, STYLE),
      element("div", { class: "row turn" }, this.counter, this.slider, this.history),
      this.latest,
      element("div", { class: "panels" }, ...this.panels.map((panel) => panel.node)),
      element("div", { class: "opened" }, this.heading, this.text),
      element("p", { class: "quiet" }, data.words.help + earlier),
    );
    this.draw();
  }

  // The picture opens on the longest message that was recalled, or else on the latest.
  mostTelling() {
    const { messages, places } = this.data;
    const recalled = [...messages.keys()].filter((index) => places[this.panels[0].standing(index)[0]].key === "recalled");
    return recalled.sort((a, b) => messages[b][2] - messages[a][2])[0] ?? messages.length - 1;
  }

  goTo(turn) {
    this.slider.value = turn; // the slider keeps it within bounds
    this.turn = Number(this.slider.value);
    this.draw();
  }

  open(message) {
    this.message = Math.max(0, Math.min(message, this.data.messages.length - 1));
    this.text.scrollTop = 0;
    this.draw();
  }

  draw() {
    const { words, turns, messages, start } = this.data;
    const [turn, last, tokens] = turns[this.turn];
    const [speaker, , , said] = messages[last - start], [role, , , text] = messages[this.message];
    this.counter.textContent = filled(words.turn, { turn, turns: turns.at(-1)[0] });
    this.history.textContent = filled(words.history, { messages: last + 1, tokens });
    this.latest.replaceChildren(element("b", {}, `${speaker}: `), said || words.hidden);
    this.heading.textContent = filled(words.message, { index: start + this.message, role });
    if (this.text.textContent !== (text || words.hidden)) this.text.textContent = text || words.hidden; // keeps its scroll
    for (const panel of this.panels) panel.draw();
  }
}
if (!customElements.get(TAG)) customElements.define(TAG, Picture);
