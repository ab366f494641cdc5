"""Runs the demo's loop, on the real stack, with a random queue as each ticket's right answer.

No version can be better than another, so every promotion is a false one. Exits with 1 if more than
one seed in ten promotes anything.
"""

import argparse
import asyncio
import dataclasses
import random
import sys
from pathlib import Path

from trimtab.demo import lifecycle, routing_demo, tickets
from trimtab.settings import load_settings


class Tally:
    """A display that only counts the gate's attempts."""

    def __init__(self):
        self.attempts = 0

    def say(self, message):
        pass

    def update(self, progress):
        pass

    def decided(self, decision):
        self.attempts += decision.kind == "evaluated"


def mislabelled(data, seed):
    split = tickets.load(data, None, seed=seed, text=None, label=None)
    chance, queues = random.Random(seed), split.queues
    stream = [ticket._replace(queue=chance.choice(queues)) for ticket in split.stream]
    return dataclasses.replace(split, stream=stream, holdout=split.holdout[:10])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="labelled tickets; by default the demo's own")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()

    fooled = 0
    with lifecycle.stack(load_settings(), Tally(), keep=False) as settings:
        for seed in range(options.seeds):
            tally, split = Tally(), mislabelled(options.data, seed)
            report = asyncio.run(routing_demo.run(settings, split, tally, drill=False))
            fooled += report.promotions > 0
            print(f"seed {seed}: {report.promotions} of {tally.attempts} promoted", flush=True)
    print(f"{fooled} of {options.seeds} seeds promoted anything")
    sys.exit(fooled * 10 > options.seeds)


if __name__ == "__main__":
    main()
