"""Runs the loop of `trimtab demo --llm` on several draws, and on a task of extraction.

Replies are kept between runs, so its times say nothing: the demo itself keeps none.
"""

import argparse
import asyncio
import os
from pathlib import Path

import yaml
from msgspec import structs

from benchmarks.language_model import expenses, gepa_baseline, proxy
from trimtab.demo import lifecycle, prompt_demo, tickets
from trimtab.schemas.quantities import fraction
from trimtab.settings import load_settings
from trimtab.stack.cache import user_cache

EXTRACTION = Path(__file__).parents[2] / "examples/extraction"


class Log:
    """A display that counts the calls from each lesson's first ticket to its proposal."""

    def __init__(self):
        self.server = None
        self.lessons = 0
        self.learning_calls = 0
        self._lesson_began = 0

    def say(self, message):
        print(f"  {message}", flush=True)
        if message.startswith("Lesson"):
            self.lessons, self._lesson_began = self.lessons + 1, self.server.calls
        elif message.startswith("The learner proposed nothing"):
            self.learning_calls += self.server.calls - self._lesson_began

    def decided(self, decision):
        print(f"  {decision.kind}: {decision.reason}", flush=True)
        if decision.kind == "proposed":
            self.learning_calls += self.server.calls - self._lesson_began

    def update(self, progress):
        pass


def improve(title, settings, server, keys, split):
    print(title, flush=True)
    log, [provider] = Log(), settings.model_providers
    log.server = server
    with lifecycle.stack(settings, log, keep=False) as started:
        report = asyncio.run(prompt_demo.run(started, keys, split, log, model=provider.model))
    print(report.why.version.content, report.why.version.reason, sep="\n")
    print(
        f"{title}: {report.baseline_accuracy:.1%} -> {report.final_accuracy:.1%}, "
        f"{report.promotions} promoted in {log.lessons} lesson(s) of {log.learning_calls} calls",
        flush=True,
    )
    return log


def routing(options, settings, server):
    [provider] = settings.model_providers
    for seed in options.seeds:
        loaded = tickets.load(options.data, options.holdout, seed=seed, text=None, label=None)
        split = loaded.among(prompt_demo.QUEUES, seed)
        keys = prompt_demo.agent_keys(split, provider.name)
        strategy = keys["strategies"]["system"]
        strategy["examples_from_runs"] = options.examples
        log = improve(f"Seed {seed}", settings, server, keys, split)
        if options.gepa:
            _, rest = split.apart(keys["agent"], fraction(keys["evaluation"]["reserve"]))
            accuracy, calls, best = gepa_baseline.holdout_accuracy(
                server,
                provider.model,
                strategy["content"].replace("{{queues}}", keys["config"]["queues"]),
                split,
                rest[: log.lessons * prompt_demo.TICKETS_PER_LESSON],
                log.learning_calls,
            )
            print(f"{best}\nSeed {seed}, gepa: {accuracy:.1%} after {calls} calls", flush=True)


def extraction(options, settings, server):
    [provider] = settings.model_providers
    os.environ |= {"EXPENSES_URL": provider.url, "EXPENSES_MODEL": provider.model}
    settings = structs.replace(settings, imports=("expenses",), import_path=(str(EXTRACTION),))
    keys = yaml.safe_load((EXTRACTION / "agent.yaml").read_text())
    for seed in options.seeds:
        split = expenses.split(seed, notes=72, holdout=24)
        improve(f"Extraction, seed {seed}", settings, server, keys, split)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["routing", "extraction"])
    parser.add_argument("--data", type=Path, help="labelled tickets; by default the demo's own")
    parser.add_argument("--holdout", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--examples", action="store_true", help="allow worked examples")
    parser.add_argument("--gepa", action="store_true", help="also run gepa, with as many calls")
    options = parser.parse_args()

    settings = structs.replace(load_settings(), model_providers=(), prompt_agents=("*",))
    with (
        lifecycle.model_provider(settings, Log(), keep=False) as provider,
        proxy.serving(provider.url, user_cache() / "benchmark-replies") as server,
    ):
        proxied = structs.replace(provider, url=server.url)
        settings = structs.replace(settings, model_providers=(proxied,))
        {"routing": routing, "extraction": extraction}[options.task](options, settings, server)


if __name__ == "__main__":
    main()
