for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const way = heading.ariaSort === "ascending" ? -1 : 1;
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (a.dataset.number) return way * (a.dataset.number - b.dataset.number);
      return way * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    });
    body.append(...rows);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = way > 0 ? "ascending" : "descending";
  });
}

for (const controls of document.querySelectorAll(".slider")) {
  const section = controls.closest("section");
  const [slider, more] = controls.querySelectorAll("input");
  slider.addEventListener("input", () => {
    for (const run of section.querySelectorAll("article")) {
      const frames = run.querySelectorAll(".frame");
      const shown = Math.round((slider.value / 100) * (frames.length - 1));
      frames.forEach((frame, index) => (frame.hidden = index !== shown));
    }
  });
  more.addEventListener("change", () => {
    for (const details of section.querySelectorAll("details")) details.open = more.checked;
  });
}
