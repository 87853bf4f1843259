# The page or picture in $REPORT, in Chromium. Load it after helpers.
# shellcheck shell=bash

# in_browser WIDTH SCRIPT: what SCRIPT returns on the page, as JSON. The frame sets the width.
in_browser() {
	local as_root=() page=page.html end='</body></html>'

	[[ $(tail -n 1 "$REPORT") != '</svg>' ]] || page=page.svg end='</svg>'

	((EUID != 0)) || as_root=(--no-sandbox)
	{
		sed '$d' "$REPORT"
		printf '<script>//<![CDATA[\n%s\n//]]></script>%s\n' \
			"parent.postMessage(JSON.stringify((() => { $2 })()), '*')" "$end"
	} >"$page"
	echo "<script>onmessage = event => document.title = event.data</script>
		<iframe src='$page' width='$1' height='800'></iframe>" >frame.html
	chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
		--disable-component-update --disable-sync "${as_root[@]}" --user-data-dir=browser \
		--virtual-time-budget=5000 --dump-dom "file://$PWD/frame.html" 2>"$ERRORS" | sed -n 's|.*<title>\(.*\)</title>.*|\1|p'
}
