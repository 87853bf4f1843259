// Lets the flame graph before this script be zoomed and searched. It is complete without this.
const NARROWEST_LABELLED_PX = 24;
const picture = [...document.querySelectorAll("svg.flames")].pop();
const frames = Array.from(picture.children, node => ({
	node,
	x: parseFloat(node.getAttribute("x")),
	width: parseFloat(node.getAttribute("width")),
	y: +node.getAttribute("y"),
	label: node.lastChild,
	name: node.lastChild.textContent,
}));
let zoomed = frames[0];

function holds(outer, inner) {
	const middle = inner.x + inner.width / 2;

	return outer.x < middle && middle < outer.x + outer.width;
}

function zoom(to) {
	// A closed section of a page has no width yet.
	const pixels = picture.parentNode.clientWidth || innerWidth;

	zoomed = to;
	for (const frame of frames) {
		const isCaller = frame.y > to.y, scale = 100 / to.width;
		const width = isCaller ? 100 : frame.width * scale;
		const isShown = isCaller ? holds(frame, to) : holds(to, frame);

		frame.node.style.display = isShown ? "" : "none";
		frame.node.classList.toggle("caller", isCaller);
		frame.node.setAttribute("x", (isCaller ? 0 : (frame.x - to.x) * scale) + "%");
		frame.node.setAttribute("width", width + "%");
		frame.label.style.display = width * pixels / 100 < NARROWEST_LABELLED_PX ? "none" : "";
	}
}

// Marks the matches and returns their share, in which one above another counts once.
function search(text) {
	let pattern, share = 0, end = 0;

	try {
		pattern = new RegExp(text);
	} catch {
		pattern = { test: name => name.includes(text) };
	}
	for (const frame of [...frames].sort((a, b) => a.x - b.x)) {
		if (!frame.node.classList.toggle("found", !!text && pattern.test(frame.name)))
			continue;
		share += Math.max(0, frame.x + frame.width - Math.max(frame.x, end));
		end = Math.max(end, frame.x + frame.width);
	}
	return share.toFixed(1) + "%";
}

// Each of these two returns where a frame is described, and how to start and to clear a search.
function controlsOfFile() {
	const button = document.getElementById("search"), detail = document.getElementById("detail");
	const show = text => {
		const share = search(text);

		button.textContent = text ? `${text}: ${share}` : "Search";
	};
	const ask = () => show(prompt("Regular expression") || "");

	button.onclick = ask;
	detail.scrollIntoView({ block: "nearest" });
	return { detail, ask, clear: () => show("") };
}

function controlsOfPage() {
	const line = document.createElement("p"), detail = document.createElement("p");
	const input = line.appendChild(document.createElement("input"));
	const result = line.appendChild(document.createElement("small"));
	const show = text => {
		const share = search(input.value = text);

		result.textContent = text ? share : "";
	};

	line.className = "filter";
	input.type = "search";
	input.placeholder = input.ariaLabel = "Search the frames";
	input.addEventListener("input", () => show(input.value));
	detail.className = "aside";
	detail.textContent = "Click a frame to zoom. The key / searches, and Esc resets.";
	picture.before(line);
	picture.after(detail);
	return { detail, ask: () => input.focus(), clear: () => show("") };
}

const controls = document.body ? controlsOfPage() : controlsOfFile();
const hint = controls.detail.textContent;

for (const frame of frames) {
	frame.node.onclick = () => zoom(frame);
	frame.node.onmouseenter = () => controls.detail.textContent = frame.node.firstChild.textContent;
	frame.node.onmouseleave = () => controls.detail.textContent = hint;
}
addEventListener("resize", () => zoom(zoomed));
addEventListener("keydown", event => {
	if (event.key === "/" && event.target.localName !== "input") {
		event.preventDefault();
		controls.ask();
	}
	if (event.key === "Escape") {
		zoom(frames[0]);
		controls.clear();
	}
});
zoom(zoomed);
