#!/usr/bin/env bats
# Folded stacks, flame graphs and pprof.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load browser
load profile

# saved STACK=SAMPLES...: prints a profile with these stacks, as the first release saved one.
saved() {
	jq -c '.omitted = {} | .rows = ($ARGS.positional | map(split("=") | (.[0] / ";") as $stack | (.[1] | tonumber) as $samples
			| {function: $stack[-1], module: "m", $stack, kernel_frames: 0, $samples, cpu_ns: ($samples * 1e7)}))
		| .total = {samples: ([.rows[].samples] | add), cpu_ns: ([.rows[].cpu_ns] | add)}' \
		"$BATS_TEST_DIRNAME/samples/schema1/profile.json" --args "$@"
}

pprof() {
	go tool pprof -symbolize=none "$@"
}

# bats test_tags=host
@test "profile: folded lines begin with the keys, and no name can break them or the picture" {
	cp "$WORKLOADS/stacks" 'a;<b>&"'
	rztool profile --rate 499 -f folded --by process -- './a;<b>&"' deep 2 100 >"$REPORT"
	grep -Eq '^a:<b>&"-[0-9]+;(.*;)?main;descend;descend;hot [0-9]+$' "$REPORT"
	assert_equal "$(sed 's/ [0-9]*$//' "$REPORT" | sort | uniq -d)" ''

	rztool profile --rate 499 -f svg -o flames.svg -- './a;<b>&"' shares 150 50
	python3 - <<-'END'
		import xml.etree.ElementTree as tree
		root = tree.parse("flames.svg").getroot()
		boxes = [(box[2].text, float(box.get("x")[:-1]), float(box.get("width")[:-1]), int(box.get("y")))
		         for box in root.find("*[@id='frames']")]
		for name, x, width, y in boxes[1:]:
		    assert any(at == y + 17 and left - 1e-3 <= x and x + width <= left + span + 1e-3
		               for _, left, span, at in boxes), name + " stands on nothing"
		widths = {name: width for name, _, width, _ in sorted(boxes, key=lambda box: box[2])}
		assert widths["all"] == 100 and widths['a:<b>&"'] >= widths["hot"] > widths["warm"] > 0, widths
		assert not any("href" in key for node in root.iter() for key in node.attrib)
	END
}

# bats test_tags=host
@test "profile: a saved profile prints as the run would have" {
	sample --by comm,stack --interval 100ms -- stacks shares 150 50
	rztool report -f folded "$REPORT" >lines
	check_all '[.[].rows[] | {line: ([.comm] + .stack | join(";")), samples}] | group_by(.line)
		| map("\(.[0].line) \(sum(.[].samples))") | sort == ($folded | split("\n")[:-1] | sort)' \
		--rawfile folded lines
	rztool report -f svg "$REPORT" | grep -q '<title>hot ('
	rztool report -f html "$REPORT" | grep -q '<title>hot ('
	rztool report --by function "$REPORT" | grep -Eq '^hot +stacks +[0-9]+ +[0-9.]+m?s +[0-9]+\.[0-9]$'
	check_fails 2 'have none' report -f svg --by function "$REPORT"
}

# bats test_tags=host
@test "profile: kmalloc's stacks fold too, by bytes" {
	rztool kmalloc -f folded -- allocations vectors 10 100 >"$REPORT" 2>/dev/null
	assert_equal "$(awk '/;iovec_from_user / { sum += $NF } END { print sum }' "$REPORT")" $((10 * 2048))
}

# bats test_tags=host
@test "profile: go tool pprof finds the same stacks, with their files, build IDs and keys" {
	sample --by process,stack -- stacks-pie shares 150 50
	rztool report -f pprof -o profile.pb.gz "$REPORT"
	gzip --test profile.pb.gz
	pprof -traces -sample_index=samples profile.pb.gz |
		awk '/^-+\+/ { if (stack) print stack, count; stack = ""; is_in = 1; next }
			is_in && $1 !~ /:$/ { if (stack) stack = $1 ";" stack; else { count = $1; stack = $2 } }' >traces
	check '[.rows[] | "\(.stack | join(";")) \(.samples)"] | sort == ($traces | split("\n")[:-1] | sort)' \
		--rawfile traces traces
	run -0 pprof -raw profile.pb.gz
	assert_line 'samples/count cpu/nanoseconds[dflt]'
	assert_line --regexp "^1: .* $(realpath "$WORKLOADS/stacks-pie") $(build_id_of "$WORKLOADS/stacks-pie") \[FN\]$"
	assert_line --regexp '^ *[0-9]+: 0x0 M=1 hot '
	assert_line --regexp "comm:\[stacks-pie\] pid:\[$(jq '.rows[0].pid' "$REPORT")\]"
	libc=$(ldd "$WORKLOADS/stacks-pie" | awk '/libc.so/ { print $3 }')
	mapping=$(grep -F " $(build_id_of "$libc") " <<<"$output" | cut -d : -f 1)
	assert_line --regexp "M=$mapping __libc_start_main "
}

# bats test_tags=host
@test "profile: pprof is for every command with stacks, has its unit, and is kept from a terminal" {
	rztool kmalloc -f pprof -o bytes.pb.gz -- allocations vectors 10 100 2>/dev/null
	run -0 pprof -top -unit=bytes bytes.pb.gz
	assert_line --regexp "^ *$((10 * 2048))B .* iovec_from_user$"
	rztool profile --off-cpu -f pprof -- stacks naps 3 5 >blocked.pb.gz 2>"$ERRORS"
	run -0 pprof -raw blocked.pb.gz
	assert_line 'blocked/nanoseconds[dflt] waits/count'
	rztool threads --all -f pprof -o threads.pb.gz -- sleep 0.2
	run -0 pprof -top threads.pb.gz
	assert_line --regexp ' hrtimer_nanosleep$'
	rztool profile --comm nobody-here -d 10ms -f pprof -o empty.pb.gz
	run -0 pprof -comments empty.pb.gz
	assert_line --partial 'No sample found'
	run -2 script --quiet --return --command 'rztool profile -f pprof -d 10ms' /dev/null
	assert_output --partial 'needs -o FILE'
}

# bats test_tags=host
@test "profile: a differential flame graph has what grew, shrank, came and went" {
	saved 'main;same=20' 'main;grew=10' 'main;shrank=50' 'main;<gone>=20' >before
	saved 'main;same=40' 'main;grew=80' 'main;shrank=60' 'main;came=20' >after
	rztool report --diff before after -f svg -o change.svg
	python3 - <<-'END'
		import xml.etree.ElementTree as tree
		boxes = {box[2].text: box for box in tree.parse("change.svg").getroot().find("*[@id='frames']")}
		for name, width, points, hue in (("grew", 25, 30, "5,85"), ("came", 5, 10, "5,85"), ("shrank", 40, -20, "215,85"),
		                                 ("<gone>", 10, -20, "215,85"), ("same", 20, 0, "215,0"), ("main", 100, 0, "215,0")):
		    box = boxes[name]
		    assert float(box.get("width")[:-1]) == width, (name, box.attrib)
		    assert box[0].text.startswith(f"{name} ({points:+.2f} points;"), box[0].text
		    assert box[1].get("fill").startswith(f"hsl({hue}%"), (name, box[1].attrib)
		assert boxes["grew"][0].text.endswith("before 10 samples, 10.00%; after 80 samples, 40.00%)")
	END
	rztool report --diff before after -f html | grep -q '<title>came (+10.00 points'
	check_fails 2 'have none' report --diff before after -f svg --by function
	check_fails 2 'html or svg' report --diff before after -f pprof
}

# bats test_tags=host
@test "profile: in a browser, the flame graph zooms and searches, in a page and on its own" {
	saved 'main;parse;read=10' 'main;parse;scan=15' 'main;serve;read=25' 'main;serve=50' >run
	local helpers='const boxes = [...document.querySelector(".flames").children];
		const shown = () => boxes.filter(box => box.style.display != "none")
			.map(box => box.lastChild.textContent + "=" + Math.round(parseFloat(box.getAttribute("width")))).sort().join(" ");
		const found = () => document.querySelectorAll(".found").length;
		boxes.find(box => box.lastChild.textContent == "parse").dispatchEvent(new Event("click"));
		const zoomed = shown();'
	local reset='const matches = found();
		dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
		return [zoomed, matches, share, found(), shown()].join("|");'
	local expected='"all=100 main=100 parse=100 read=40 scan=60|2|35.0%|0|all=100 main=100 parse=25 read=10 read=25 scan=15 serve=75"'

	rztool report -f html run >"$REPORT"
	assert_equal "$(in_browser 1280 "$helpers"'const input = document.querySelector("figure input");
		input.value = "^rea";
		input.dispatchEvent(new Event("input"));
		const share = input.nextSibling.textContent;'"$reset")" "$expected"
	rztool report -f svg run >"$REPORT"
	assert_equal "$(in_browser 1280 "$helpers"'prompt = () => "^rea";
		dispatchEvent(new KeyboardEvent("keydown", { key: "/" }));
		const share = document.getElementById("search").textContent.split(" ")[1];'"$reset")" "$expected"
}
