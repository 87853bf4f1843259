#!/usr/bin/env python3
"""Checks that reports merged in any grouping give the same as one merge of all.

usage: groupings.py RZTOOL SEED ROUNDS SAMPLE...

Each sample is the pattern for a made-up fleet. Its hosts start at different times and miss
intervals, and their rows come and go, change their names, and lack some figures.
"""
import copy
import datetime
import json
import random
import subprocess
import sys

MS = 10**6
EPOCH_MS = 1798156800000
NAMES = ["api", "backup", "cache"]
NOTES = ["a table was full", "no sensor", "a hook was late"]
IDS = {"pid", "tid", "started_ns", "rank", "symptom_of", "id", "lport", "rport", "kernel_frames"}
IDS |= {"port", "dport", "netns", "peer_pid", "peer_netns", "worker_pid"}
OFTEN_NULL = {"unanswered_ns", "unread_ns", "accept_queue", "accept_limit", "connecting_ns"}
MAY_BE_NULL = {"cpu_pressure_pct", "throttled_ns", "sent_segments", "rss_bytes", "steal_ns"}
REALS = {"avg_threads", "mean", "p50", "p90", "p99", "max", "load1", "load5", "load15"}
PERIODS = [1008 * 10**3, 10 * MS, 20 * MS]
TOLERANCE = 0.01  # reals are saved with three decimals, and up to 27 rows may be added

# What the samples lack.
THREAD = {"pid": 1, "tid": 1, "comm": "api", "started_ns": 1}
EVENT = {"time": "", **THREAD, "latency_ns": 1}
HANG = {**THREAD, "age_ns": 1, "finished": False}
MORE = {
    "runqlat": {"events": EVENT, "in_flight": HANG},
    "syscalls": {"events": EVENT, "in_flight": HANG},
    "fslat": {"events": EVENT, "in_flight": HANG},
    "biosize": {"events": EVENT, "in_flight": HANG},
    "waits": {"events": {"time": "", **THREAD, "wait": "pipe", "blocked_ns": 1}, "in_flight": HANG},
    "threads": {"in_flight": HANG, "samples": {"time": "", "weight_ns": 1, "pid": 1, "tid": 1}},
    "counters": {"bursts": {"name": "cpu.busy", "device": None, "unit": "percent", "start": "",
                            "duration_ns": 1, "peak": 1.5, "usual": 1.5}},
    "tcpretrans": {"rows": {"laddr": "192.0.2.1", "lport": 1, "raddr": "192.0.2.2", "rport": 1,
                            "netns": 1, "state": "ESTABLISHED", "count": 1, "segments": 1,
                            "failed": 1, "kinds": {"syn": 1, "synack": 1, "data": 1}}},
}
CHOICES = {"comm": NAMES, "state": ["running", "sleeping"], "remark": [None, "why", "because"],
           "power_profile": [None, "balanced", "quiet"], "device": [None, "sda", "sdb"]}


def timestamp(ms):
    moment = datetime.datetime.fromtimestamp((EPOCH_MS + ms) // 1000, datetime.timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%S") + ".%03dZ" % (ms % 1000)


class Maker:
    """Makes the reports of one interval of one host."""

    def __init__(self, chance, host, start_ms, duration_ns, renames):
        self.chance, self.host, self.start_ms, self.duration_ns = chance, host, start_ms, duration_ns
        self.renames = renames
        self.period_ns = chance.choice(PERIODS)

    def buckets(self):
        lows = sorted(self.chance.sample(range(1, 32), 3))
        return [[low, low + 1, self.chance.randint(1, 9)] for low in lows]

    def distribution(self):
        buckets = self.buckets()
        return {"count": sum(count for _, _, count in buckets), "max": buckets[-1][0],
                "sum": sum(low * count for low, _, count in buckets), "buckets": buckets}

    def value(self, name, value):
        chance = self.chance
        if name in CHOICES:
            return chance.choice(CHOICES[name])
        if name in MAY_BE_NULL and chance.random() < 0.05:
            return None
        if name in OFTEN_NULL:
            return chance.choice([None, chance.randint(1, 999)])
        if name in ("time", "start", "max_at"):
            return timestamp(self.start_ms + chance.randrange(3))
        if name == "buckets":
            return self.buckets()
        if isinstance(value, dict):
            return self.distribution() if "count" in value and "buckets" in value else self.row(value)
        if isinstance(value, list):
            return self.rows(value) if value and isinstance(value[0], dict) else value
        if isinstance(value, bool):
            return chance.random() < 0.5
        if name in IDS:
            return value and (5 if name == "started_ns" else chance.randint(1, 3))
        if name in REALS or name.endswith("_pct"):
            return value if value is None else chance.choice([100, chance.randrange(10**5) / 1000])
        return chance.randint(1, 999) if isinstance(value, int) else value

    def row(self, pattern):
        row = {name: self.value(name, value) for name, value in pattern.items()}
        if row.get("pid") and "comm" in row and not self.renames:
            row["comm"] = NAMES[row["pid"] % 2]
        if row.get("sent_segments", 0) is None:
            row["retransmit_pct"] = None
        if "samples" in row and "cpu_ns" in row:
            row["cpu_ns"] = row["samples"] * self.period_ns
        return row

    def rows(self, patterns, are_keyed=True):
        rows = [self.row(self.chance.choice(patterns)) for _ in range(self.chance.randrange(5))]
        if not are_keyed:
            return rows
        # A report has one row for each set of keys, and a process one name.
        names = ("pid", "name", "device", "function", "kind", "program")
        return list({tuple(row.get(name) for name in names): row for row in rows}.values())

    def report(self, sample):
        chance, report = self.chance, copy.deepcopy(sample)
        for name, pattern in MORE.get(sample["command"], {}).items():
            report[name] = [pattern]
        for name in ("rows", "chains", "overhead", "files", "events", "in_flight", "bursts", "samples"):
            if report.get(name):
                report[name] = self.rows(report[name], name in ("rows", "chains", "overhead", "files"))
        for index, event in enumerate(report.get("events", [])):
            event["time"] = timestamp(self.start_ms + 5 + index // 2)
        if "findings" in report:
            report["findings"] = [
                {**finding, "rank": rank, "time": timestamp(self.start_ms),
                 "symptom_of": chance.randrange(rank) or None}
                for rank, finding in enumerate(self.rows(report["findings"], False), 1)]
        if "total" in report:
            report["total"] = self.row(report["total"])
        if "reports" in report:
            report["reports"] = {name: self.report(part) for name, part in report["reports"].items()}
        report.update(host=self.host, start=timestamp(self.start_ms), duration_ns=self.duration_ns,
                      ended=chance.choice(["interval", "signal"]), kernel=chance.choice(["6.1"] * 9 + ["6.6"]),
                      notes=chance.sample(NOTES, chance.randrange(2)), omitted={},
                      lost=chance.choice([{}, {"skipped": 2}]))
        return report


def make_fleet(chance, sample, renames):
    """Returns (host, interval, line) for each report."""
    fleet = []
    for host in "abc":
        start_ms = chance.choice([0, 0, 137])
        for interval in range(4):
            length_ms = chance.choice([1000, 1000, 250])
            if chance.random() < 0.85:
                duration_ns = length_ms * MS + chance.choice([0, 40123])
                maker = Maker(chance, host, start_ms, duration_ns, renames)
                fleet.append((host, interval, json.dumps(maker.report(sample)) + "\n"))
            start_ms += length_ms
    return fleet


def nest(chance, lines):
    if len(lines) < 3:
        return lines
    cut = chance.randrange(1, len(lines))
    return [nest(chance, lines[:cut]), nest(chance, lines[cut:])]


def groupings(chance, fleet):
    """A list stands for the merge of its items."""
    def split(key):
        keys = [key(report) for report in fleet]
        return [[line for (_, _, line), own in zip(fleet, keys) if own == each]
                for each in sorted(set(keys))]

    shuffled = chance.sample([line for _, _, line in fleet], len(fleet))
    return {"shuffled": shuffled, "by host": split(lambda report: report[0]),
            "by interval": split(lambda report: report[1]),
            "at random": split(lambda report: chance.randrange(3)),
            "nested": nest(chance, shuffled)}


def merge(rztool, items, options, inner_options):
    text = "".join(item if isinstance(item, str) else merge(rztool, item, inner_options, inner_options)
                   for item in items)
    run = subprocess.run([rztool, "report", "--json", *options], input=text, text=True,
                         capture_output=True, check=False)
    if run.returncode:
        sys.exit("report %s exited with %d: %s" % (options, run.returncode, run.stderr))
    return run.stdout


def differences(path, once, steps):
    if isinstance(once, dict) and isinstance(steps, dict):
        for name in sorted({*once, *steps}):
            yield from differences("%s.%s" % (path, name), once.get(name), steps.get(name))
    elif isinstance(once, list) and isinstance(steps, list) and len(once) == len(steps):
        for index, pair in enumerate(zip(once, steps)):
            yield from differences("%s[%d]" % (path, index), *pair)
    elif isinstance(once, float) and isinstance(steps, float):
        if abs(once - steps) > TOLERANCE:
            yield "%s: %r, not %r" % (path, steps, once)
    elif once != steps:
        yield "%s: %.300r, not %.300r" % (path, steps, once)


def ways_to_merge(sample):
    """The options of the last merge, and those of the merges before it."""
    row = (sample["rows"] or [{}])[0]
    ways = [([], []), (["--by", "host"], ["--by", "host"])]
    if "pid" in row:
        ways += [(["--by", "comm"], ["--by", "comm"]), (["--by", "comm"], []), (["--by", "host"], [])]
    if "tid" in row:
        ways += [(["--by", "process"], ["--by", "process"]), (["--by", "process"], [])]
    return ways


def check(rztool, seed, path):
    with open(path) as file:
        sample = json.loads(file.readline())
    chance = random.Random("%d %s" % (seed, sample["command"]))
    for options, inner_options in ways_to_merge(sample):
        # A merge by process leaves each only its latest name, which no later one can undo.
        fleet = make_fleet(chance, sample, "comm" not in options or "comm" in inner_options)
        once = json.loads(merge(rztool, [line for _, _, line in fleet], options, None))
        for name, items in groupings(chance, fleet).items():
            steps = json.loads(merge(rztool, items, options, inner_options))
            found = list(differences("", once, steps))
            if found:
                print("%s, seed %d, %s %s and then %s:" % (sample["command"], seed, name, inner_options, options),
                      *found[:5], sep="\n  ")
                return False
    return True


def main(rztool, seed, rounds, *paths):
    seeds = range(int(seed), int(seed) + int(rounds))
    results = [all(check(rztool, each, path) for each in seeds) for path in paths]
    sys.exit(not all(results))


main(*sys.argv[1:])
