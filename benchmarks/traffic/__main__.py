"""Print what came of each scenario as a Markdown table, and exit with 1 if a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.traffic.simulation import figures, simulate
from tests.support.timeline import open_timeline, postgres_alone


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("--each", type=int, default=20, help="experiments for each scenario")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.each < 1:
        parser.error("--each must be at least 1")
    with (
        tempfile.TemporaryDirectory(prefix="trimtab-traffic-") as home,
        postgres_alone(Path(home)) as server,
        open_timeline(server, seed=options.seed) as timeline,
    ):
        agents = simulate(timeline, options.each)
    found = list(figures(agents))
    print("| Case | Measured | Target | |\n|---|---|---|---|")
    for figure in found:
        result = "met" if figure.met else "MISSED"
        print(f"| {figure.case} | {figure.measured} | {figure.target} | {result} |")
    runs = sum(len(agent.starts) for group in agents.values() for agent in group)
    print(f"\n{runs:,} runs in all.")
    return int(not all(figure.met for figure in found))


if __name__ == "__main__":
    sys.exit(main())
