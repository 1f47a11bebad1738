for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => {
    const numeric = header.classList.contains("number");
    const order = header.getAttribute("aria-sort");
    const ascending = order ? order === "descending" : !numeric;
    for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const body = header.closest("table").tBodies[0];
    const compare = (first, second) => {
      const [a, b] = [first.cells[header.cellIndex], second.cells[header.cellIndex]];
      const sign = ascending ? 1 : -1;
      if (!numeric) return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
      const missing = ("value" in b.dataset) - ("value" in a.dataset); // last, in either order
      return missing || sign * (a.dataset.value - b.dataset.value) || 0;
    };
    body.append(...[...body.rows].sort(compare));
  });
}
for (const filters of document.querySelectorAll(".filters")) {
  const section = filters.parentNode, counter = filters.querySelector("output");
  const misses = [...section.querySelectorAll(".miss")];
  filters.hidden = false;
  filters.addEventListener("input", () => {
    const chosen = [...filters.querySelectorAll("select")].map((select) => select.value);
    const sought = filters.querySelector("input").value.trim().toLowerCase();
    const filtering = Boolean(sought) || chosen.some(Boolean);
    for (const miss of misses) {
      const agrees = miss.dataset.key.split(" ").every((value, at) => !chosen[at] || chosen[at] === value);
      const texts = [...miss.querySelectorAll("dd")].map((field) => field.textContent.toLowerCase());
      miss.hidden = !agrees || !texts.some((text) => text.includes(sought));
    }
    for (const group of section.querySelectorAll("details")) {
      group.hidden = !group.querySelector(".miss:not([hidden])");
      group.open = filtering;
    }
    const count = misses.filter((miss) => !miss.hidden).length;
    counter.textContent = filtering ? counter.dataset.phrase.replace("{count}", count).replace("{total}", misses.length) : "";
  });
}
for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("a").href = figure.querySelector("img").src;
}
// JupyterLab shows a trusted page in a frame that cannot download, so there a click is passed to JupyterLab's own page.
for (const link of window.frameElement ? document.querySelectorAll("a.save") : []) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    Object.assign(parent.document.createElement("a"), { href: link.href, download: link.download }).click();
  });
}
