// Numbers come before words, whichever way a column is sorted.
function order(a, b, way) {
  const [first, second] = [a, b].map((cell) => Number(cell.dataset.number ?? NaN));
  if (isNaN(first) !== isNaN(second)) return isNaN(first) ? 1 : -1;
  return way * (isNaN(first) ? a.textContent.localeCompare(b.textContent, undefined, { numeric: true }) : first - second);
}

for (const table of document.querySelectorAll(".sortable")) {
  const body = table.tBodies[0];
  const ranked = [...body.rows]; // equal cells keep this order
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => {
      const way = heading.ariaSort === "ascending" ? -1 : 1;
      body.append(...ranked.toSorted((a, b) => order(a.cells[heading.cellIndex], b.cells[heading.cellIndex], way)));
      for (const other of heading.parentElement.cells) other.ariaSort = null;
      heading.ariaSort = way > 0 ? "ascending" : "descending";
    });
  }
}

for (const controls of document.querySelectorAll(".controls")) {
  const runs = [...controls.closest("section").querySelectorAll("article")];
  const extras = runs.flatMap((run) => [...run.querySelectorAll("details")]);
  const [slider, more] = controls.querySelectorAll("input");
  const most = Math.max(...runs.map((run) => run.querySelectorAll(".frame").length));
  slider.max = slider.value = Math.max(most - 1, 0); // so that every move shows another picture
  slider.parentElement.hidden = most < 2;
  more.parentElement.hidden = !extras.length;
  slider.addEventListener("input", () => {
    for (const run of runs) {
      const frames = run.querySelectorAll(".frame");
      const shown = Math.round((slider.value / slider.max) * (frames.length - 1));
      frames.forEach((frame, index) => (frame.hidden = index !== shown));
    }
  });
  more.addEventListener("change", () => extras.forEach((details) => (details.open = more.checked)));
}

const dialog = document.querySelector("dialog");
for (const sheet of document.querySelectorAll("button.sheet")) {
  sheet.addEventListener("click", () => {
    dialog.querySelector(".sheet").replaceChildren(...sheet.cloneNode(true).children);
    dialog.showModal();
  });
}
dialog.addEventListener("click", () => dialog.close());
