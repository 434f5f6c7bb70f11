// The filter searches the text in the first columns, which hold names.
const SEARCHED_COLUMN_COUNT = 3;

function parseEmbeddedJson(element) {
  return JSON.parse(element.querySelector("script").textContent);
}

function renderChart(container) {
  const { data, layout } = parseEmbeddedJson(container);
  container.style.height = `${layout.height}px`;
  Plotly.newPlot(container, data, layout, { responsive: true, displayModeBar: false });
}

// Adds sorting, filtering and pagination. The DOM holds one page, so 100,000 rows stay responsive.
function initializeTable(container, pageSize = 15) {
  const { columns, data, decimals } = parseEmbeddedJson(container);
  const [previousButton, nextButton] = container.querySelectorAll("nav button");
  const filterInput = container.querySelector("input");
  const isNumeric = columns.map((_, i) => data.some((row) => typeof row[i] === "number"));
  const compareText = new Intl.Collator(undefined, { numeric: true }).compare;
  let startIndex = 0;

  function filterRows() {
    const query = filterInput.value.toLowerCase();
    if (!query) return data;
    return data.filter((row) => row.slice(0, SEARCHED_COLUMN_COUNT).some(
      (value) => typeof value === "string" && value.toLowerCase().includes(query)));
  }

  function appendRow(tableBody, row) {
    const rowElement = tableBody.insertRow();
    row.forEach((value, i) => {
      const cell = rowElement.insertCell();
      const decimalCount = decimals[columns[i]] ?? 0;
      cell.textContent = (isNumeric[i] ? value?.toFixed(decimalCount) : value) ?? "";
      cell.classList.toggle("number", isNumeric[i]);
    });
  }

  function renderPage(newStartIndex) {
    startIndex = newStartIndex;
    const matchingRows = filterRows();
    const pageRows = matchingRows.slice(startIndex, startIndex + pageSize);
    const tableBody = container.querySelector("tbody");
    tableBody.replaceChildren();
    for (const row of pageRows) appendRow(tableBody, row);
    container.querySelector("output").textContent = matchingRows.length
      ? `${startIndex + 1}–${startIndex + pageRows.length} of ${matchingRows.length.toLocaleString("en")}`
      : "Nothing matches";
    previousButton.disabled = startIndex === 0;
    nextButton.disabled = startIndex + pageSize >= matchingRows.length;
  }

  function sortByColumn(header, i) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const otherHeader of container.querySelectorAll("th")) otherHeader.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // Empty cells are last in either direction.
    data.sort((a, b) => (a[i] === null) - (b[i] === null)
      || sign * (isNumeric[i] ? a[i] - b[i] : compareText(a[i], b[i])));
    renderPage(0);
  }

  columns.forEach((name, i) => {
    const header = container.querySelector("thead tr").appendChild(document.createElement("th"));
    header.classList.toggle("number", isNumeric[i]);
    header.appendChild(document.createElement("button")).textContent = name;
    header.onclick = () => sortByColumn(header, i);
  });
  filterInput.oninput = () => renderPage(0);
  previousButton.onclick = () => renderPage(startIndex - pageSize);
  nextButton.onclick = () => renderPage(startIndex + pageSize);
  renderPage(0);
}

for (const container of document.querySelectorAll(".chart")) renderChart(container);

for (const container of document.querySelectorAll(".paged-table")) initializeTable(container);
