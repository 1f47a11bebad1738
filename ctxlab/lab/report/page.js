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
for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("a").href = figure.querySelector("img").src;
}
