#!/usr/bin/env python3
"""Writes the runqlat reports of a made-up fleet, whose single waits are all known.

usage: fleet.py HOSTS INTERVALS [TRUTH]

Every host has the same ten pids. Waits on db3 are 20 times as long as elsewhere. TRUTH gets the
exact figures of all waits, and of each host's.
"""
import collections
import json
import random
import sys

NAMES = "api backup cache cron indexer logger mailer proxy queue search".split()
VARIANTS = 7  # different intervals; more would only make a large fleet slow to write


def bucket(value):
    width = 1 << max(value.bit_length() - 5, 0)
    return value - value % width, value - value % width + width


def figures(waits):
    waits = sorted(waits)
    ranks = {"p50": 500, "p90": 900, "p99": 990, "p999": 999}
    exact = {name: waits[-(-len(waits) * rank // 1000) - 1] for name, rank in ranks.items()}
    counts = collections.Counter(map(bucket, waits))
    return {"count": len(waits), "sum": sum(waits), "max": waits[-1], **exact,
            "buckets": [[*bounds, count] for bounds, count in counts.items()]}


def fields(waits):
    return {"count": len(waits), "latency_ns": figures(waits), "throttled_ns": 0,
            "blamed": [{"pid": 101, "comm": "backup", "wait_ns": sum(waits)}]}


def interval(chance, factor):
    """Returns the end of a report's line, and its waits."""
    rows, all_waits = [], []
    for number, name in enumerate(NAMES):
        waits = [int(factor * chance.lognormvariate(9, 1.2)) + 1 for _ in range(40)]
        rows.append({"pid": 100 + number, "comm": name, "started_ns": 5000, **fields(waits)})
        all_waits += waits
    rest = {"total": fields(all_waits), "rows": rows, "in_flight": [],
            "omitted": {"rows": 0, "in_flight": 0}, "lost": {}, "notes": []}
    return json.dumps(rest, separators=",:")[1:], all_waits


def main(hosts, intervals, truth_path=None):
    chance = random.Random(1)
    usual = [interval(chance, 1) for _ in range(VARIANTS)]
    slow = [interval(chance, 20) for _ in range(VARIANTS)]
    waits_of = collections.defaultdict(list)
    for second in range(int(intervals)):
        start = "2026-12-25T%02d:%02d:%02d.000Z" % (second // 3600, second // 60 % 60, second % 60)
        for host in range(1, int(hosts) + 1):
            rest, waits = (slow if host == 3 else usual)[(host + second) % VARIANTS]
            print('{"schema":1,"command":"runqlat","host":"db%d","kernel":"6.12.0","start":"%s",'
                  '"duration_ns":1000000000,"ended":"interval","target":"whole machine",%s'
                  % (host, start, rest))
            if truth_path:
                waits_of["db%d" % host] += waits
    if truth_path:
        waits_of["all"] = [wait for waits in waits_of.values() for wait in waits]
        with open(truth_path, "w") as truth:
            json.dump({name: figures(waits) for name, waits in waits_of.items()}, truth)


main(*sys.argv[1:])
