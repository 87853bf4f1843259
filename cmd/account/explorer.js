// The latency explorer. It reads the list that plot.c has written before it, and takes its place.
const source = document.currentScript.previousElementSibling;
const parts = source.dataset.parts.split(" ");
const cells = Array.from(source.children, item => {
	const [from, count, ...ns] = item.dataset.figures.split(" ").map(Number);

	return { name: item.textContent, largest: parts.indexOf(item.dataset.largest), from, count, ns };
}).filter(cell => cell.largest >= 0 && cell.count > 0);
const names = [...new Set(cells.map(cell => cell.name))].sort();
const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);
const countOf = list => sum(list, cell => cell.count);
const HEIGHT = 150;
const RANGES_PER_DOUBLING = 4;

function add(parent, tag, text = "", style = "") {
	const element = parent.appendChild(document.createElement(tag));

	element.textContent = text;
	element.style.cssText = style;
	return element;
}

function showTime(ns) {
	const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([least]) => ns >= least) ?? [1, "ns"];
	const value = ns / size;

	return ns ? value.toFixed(size === 1 || value >= 100 ? 0 : value >= 10 ? 1 : 2) + unit : "0";
}

// Every range between the fastest and the slowest, so that the empty ones take their room.
const edges = [cells.reduce((least, cell) => Math.min(least, cell.from), Infinity)];
const slowest = cells.reduce((most, cell) => Math.max(most, cell.from), 0);

while (edges.at(-1) <= slowest)
	edges.push(edges.at(-1) + Math.max(4, 2 ** Math.floor(Math.log2(edges.at(-1))) / RANGES_PER_DOUBLING));
for (const cell of cells)
	cell.range = edges.findLastIndex(edge => edge <= cell.from);

const figure = document.createElement("figure");

figure.className = "explorer";
add(add(figure, "figcaption", "Latency explorer"), "small",
	"Actions by latency, in the colour of their largest part. The hatched range is selected; drag across the bars to change it.");

const controls = add(figure, "p");

function addChoice(label, name, options) {
	const select = add(add(controls, "label", `${label} `, "display: inline-block; margin: 0 1em .3em 0"),
		"select", "", "font: inherit; max-width: 14em");

	select.name = name;
	for (const [value, text] of options)
		add(select, "option", text).value = value;
	select.addEventListener("change", () => draw());
	return select;
}

const largestParts = [...parts.entries()].filter(([part]) => cells.some(cell => cell.largest === part));
const action = addChoice("Action", "action", [[-1, "all"], ...names.entries()]);
const largest = addChoice("Largest part", "largest", [[-1, "any"], ...largestParts]);
const first = addChoice("From", "from", edges.slice(0, -1).map(showTime).entries());
const last = addChoice("Below", "below", edges.slice(1).map(showTime).entries());
const scale = add(figure, "small");
const chart = add(figure, "div", "", "display: flex; cursor: crosshair; user-select: none; touch-action: pan-y;" +
	`height: ${HEIGHT + 20}px; overflow: hidden; border-bottom: 1px solid var(--soft)`);
const axis = add(figure, "div", "", "position: relative; height: 1.6em");
const verdict = add(figure, "p");
const table = add(figure, "table", "", "width: 100%; max-width: 60em");
const ranges = edges.length - 1;

chart.className = "chart";
verdict.ariaLive = "polite";
for (let range = 0; range < ranges * .88; range += Math.ceil(ranges / 6))
	add(axis, "small", showTime(edges[range]),
		`position: absolute; left: ${100 * range / ranges}%; border-left: 1px solid; padding-left: 2px`);

function drawChart(shown, isSelected) {
	const columns = edges.slice(1).map(() => []);

	for (const cell of shown)
		columns[cell.range].push(cell);

	const tallest = Math.max(...columns.map(countOf));

	scale.textContent = `The tallest bar is ${tallest} of ${countOf(shown)} actions.`;
	chart.replaceChildren();
	for (const [range, inside] of columns.entries()) {
		const column = add(chart, "div", "", "flex: 1; display: flex; flex-direction: column-reverse;" +
			(isSelected(range) ? "background: repeating-linear-gradient(45deg, var(--line) 0 1px, #0000 1px 7px)" : ""));

		column.title = `${showTime(edges[range])} to ${showTime(edges[range + 1])}: ${countOf(inside)}`;
		for (const [part] of largestParts) {
			const count = countOf(inside.filter(cell => cell.largest === part));

			// One action in the tail may be the whole incident, so it always shows.
			if (count)
				add(column, "i", "", `margin-right: 1px; height: ${Math.max(3, HEIGHT * count / tallest)}px`)
					.className = `c${part}`;
		}
	}
}

function drawComparison(selected, rest) {
	const counts = [selected, rest].map(countOf);
	const means = [...parts.keys()].map(part => ({
		part,
		ns: [selected, rest].map((set, side) => counts[side] && sum(set, cell => cell.ns[part]) / counts[side]),
	})).filter(({ ns }) => ns[0] || ns[1]).sort((a, b) => b.ns[0] - b.ns[1] - (a.ns[0] - a.ns[1]));
	const longest = Math.max(...means.flatMap(({ ns }) => ns));
	const excess = counts[0] && counts[1] && means.length ? means[0].ns[0] - means[0].ns[1] : 0;

	verdict.textContent = `${counts[0]} selected, ${counts[1]} others.` + (excess >= 1 ?
		` The selected spend ${showTime(excess)} more in ${parts[means[0].part]}, on average.` : "");
	table.replaceChildren();

	const head = add(table, "tr");

	for (const title of ["Part", "Mean of the selected", "Mean of the others"])
		add(head, "th", title, "text-align: left; white-space: normal");
	for (const { part, ns } of means) {
		const row = add(table, "tr");
		const name = add(row, "td", "", "text-align: left");

		add(name, "i", "", "display: inline-block; width: .9em; height: .9em; margin-right: .4em").className = `c${part}`;
		name.append(parts[part]);
		for (const [side, value] of ns.entries()) {
			const box = add(row, "td", "", "text-align: left; width: 40%");

			add(box, "i", "", `display: inline-block; height: .9em; margin-right: .4em; width: ${50 * value / longest}%`)
				.className = `c${part}`;
			box.append(counts[side] ? showTime(value) : "-");
		}
	}
}

function draw() {
	const [low, high] = [+first.value, +last.value].sort((a, b) => a - b);
	const isSelected = range => range >= low && range <= high;
	const named = cells.filter(cell => action.value < 0 || cell.name === names[action.value]);
	const isShown = cell => largest.value < 0 || cell.largest === +largest.value;
	const isChosen = cell => isShown(cell) && isSelected(cell.range);

	drawChart(named.filter(isShown), isSelected);
	drawComparison(named.filter(isChosen), named.filter(cell => !isChosen(cell)));
}

function rangeAt(event) {
	const box = chart.getBoundingClientRect();

	return Math.max(0, Math.min(ranges - 1, Math.floor((event.clientX - box.left) / box.width * ranges)));
}

let anchor = null;

function dragTo(event) {
	if (anchor === null)
		return;
	first.value = Math.min(anchor, rangeAt(event));
	last.value = Math.max(anchor, rangeAt(event));
	draw();
}

chart.addEventListener("pointerdown", event => {
	anchor = rangeAt(event);
	// The bars are drawn anew under the pointer, so the chart itself must keep it.
	if (event.isTrusted)
		chart.setPointerCapture(event.pointerId);
	dragTo(event);
});
chart.addEventListener("pointermove", dragTo);
for (const end of ["pointerup", "pointercancel"])
	chart.addEventListener(end, () => anchor = null);

// It opens on the ranges that hold the slowest 1%.
let start = ranges - 1;

while (start > 0 && countOf(cells.filter(cell => cell.range >= start)) < countOf(cells) / 100)
	start--;
first.value = start;
last.value = ranges - 1;
if (cells.length) {
	draw();
	source.replaceWith(figure);
}
