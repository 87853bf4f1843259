# Makes a report of `run --target --save` fit for test/incidents/reports. It drops the verdict, which
# the tests make again, and all that names a process or a path outside the case.
(.reports.top.rows | map(.pid)) as $members
| def is_own($pid; $comm):
	$comm == null or ($pid | IN($members[])) or ($comm | test("^(stage|bindfs)$|^(kworker|ksoftirqd|jbd2)/"));
  def is_own: is_own(.pid; .comm);
  def drop_waker: if is_own(.waker_pid; .waker_comm) then . else .waker_pid = null | .waker_comm = null end;
del(.findings, .leads, .reports.kmalloc.rows[])
| .rows = []
| .total += {victims: [], culprits: []}
| .failures |= map(select(.path // "" | test("^$|^[^/]|rztool-incident")))
| (.reports.runqlat | (.rows[], .in_flight[], .total).blamed | arrays) |= map(select(is_own))
| (.reports.waits | .rows[], .in_flight[]) |= drop_waker
| .reports.waits.chains |= map(select(all(.hops[], .root; is_own)))
| .reports.top.limits |= map(select(is_own and (.object | test("rztool-incident|^pid |^machine$|endpoint|:"))))
| (., .reports[]) |= . + {host: "stage", kernel: "any"}
| (.. | strings | select(startswith(env.HOME + "/"))) |= "~" + ltrimstr(env.HOME)
