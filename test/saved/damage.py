#!/usr/bin/env python3
"""Feeds damaged copies of saved reports to an rztool that was built with sanitizers.

usage: damage.py RZTOOL ROUNDS SAMPLE...

Each must be read or refused, without a crash or a leak. The seed is fixed, so a failure repeats.
"""
import json
import random
import subprocess
import sys

ODD_VALUES = [None, True, -1, 0, 1, 0.5, 2**63 - 1, 2.0**64, 1e17, "", "\x1b<&;", [], {}, [[]], [{}],
              "1970-01-01T00:00:00.000Z", "2199-12-31T23:59:59.999Z"]
OPTIONS = [[], ["-j"], ["-fcsv"], ["-fprom"], ["-fhtml"], ["--by", "host"], ["--each"],
           ["--by", "host", "-fhtml"], ["--by", "comm"]]


def places(value):
    for key in (value if isinstance(value, dict) else range(len(value))):
        yield value, key
        if isinstance(value[key], (dict, list)) and key != "buckets":
            yield from places(value[key])


def damage_values(chance, line):
    report = json.loads(line)
    report["host"] = chance.choice("ab")
    for _ in range(chance.randint(1, 2)):
        parent, key = chance.choice(list(places(report)))
        if chance.random() < 0.3:
            del parent[key]
        else:
            parent[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))
    return json.dumps(report).encode() + b"\n"


def damage_bytes(chance, line):
    at = chance.randrange(len(line))
    return line[:at] + bytes([chance.choice(b'\0\n"\\{}[]\xff')]) + line[at + chance.randrange(9):]


def main(rztool, rounds, *paths):
    chance = random.Random(1)
    samples = [open(path, "rb").readline() for path in paths]
    for _ in range(int(rounds)):
        sample = chance.choice(samples)
        damage = damage_values if chance.random() < 0.8 else damage_bytes
        lines = [damage(chance, sample), sample]
        chance.shuffle(lines)
        command = [rztool, "report", *chance.choice(OPTIONS)]
        run = subprocess.run(command, input=b"".join(lines), capture_output=True, check=False)
        if run.returncode not in (0, 2):
            sys.exit("%s: status %d on\n%r\n%s"
                     % (command, run.returncode, lines, run.stderr.decode(errors="replace")))


main(*sys.argv[1:])
