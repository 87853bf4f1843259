// Lets each table be sorted by a column and filtered by words. The page is complete without this.
const FEWEST_TO_FILTER = 6;
const SCALES = {
	"": 1, "%": 1, ns: 1, us: 1e3, ms: 1e6, s: 1e9, h: 3.6e12,
	B: 1, k: 1e3, K: 2 ** 10, M: 2 ** 20, G: 2 ** 30, T: 2 ** 40, P: 2 ** 50, E: 2 ** 60,
};
const collator = new Intl.Collator(undefined, { numeric: true });

// A figure such as 1.20ms or 4K becomes a number, a dash becomes null, and the rest stays text.
function sortKey(cell) {
	const text = cell.textContent;
	const figure = cell.classList.contains("l") ? null : /^(-?[0-9.]+(?:e[-+][0-9]+)?)(.*)$/.exec(text);

	if (text === "-" || text === "")
		return null;
	return figure && figure[2] in SCALES ? figure[1] * SCALES[figure[2]] : text;
}

function sortBy(table, header) {
	const order = header.getAttribute("aria-sort");
	const descends = order ? order === "ascending" : !header.classList.contains("l");
	const body = table.tBodies[0];
	const keyed = Array.from(body.rows, row => [sortKey(row.cells[header.cellIndex]), row]);
	const sorted = document.createDocumentFragment();

	keyed.sort(([a], [b]) => {
		if (a === null || b === null)
			return (a === null) - (b === null);
		const rise = typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);

		return descends ? -rise : rise;
	});
	body.replaceChildren();
	for (const [, row] of keyed)
		sorted.append(row);
	body.append(sorted);
	for (const other of header.parentNode.cells)
		other.removeAttribute("aria-sort");
	header.setAttribute("aria-sort", descends ? "descending" : "ascending");
}

function addFilter(table) {
	const line = document.createElement("p");
	const input = line.appendChild(document.createElement("input"));
	const count = line.appendChild(document.createElement("small"));

	line.className = "filter";
	input.type = "search";
	input.placeholder = input.ariaLabel = "Filter the rows";
	input.addEventListener("input", () => {
		const words = input.value.toLowerCase().split(" ").filter(Boolean);
		const rows = Array.from(table.tBodies[0].rows);

		for (const row of rows) {
			const text = Array.from(row.cells, cell => cell.textContent).join(" ").toLowerCase();

			row.hidden = !words.every(word => text.includes(word));
		}
		count.textContent = words.length ? `${rows.filter(row => !row.hidden).length} of ${rows.length}` : "";
	});
	table.parentNode.before(line);
}

for (const table of document.querySelectorAll(".scroll > table")) {
	for (const header of table.tHead.rows[0].cells) {
		const button = document.createElement("button");

		button.append(...header.childNodes);
		header.append(button);
		header.addEventListener("click", () => sortBy(table, header));
	}
	if (table.tBodies[0].rows.length >= FEWEST_TO_FILTER)
		addFilter(table);
}
