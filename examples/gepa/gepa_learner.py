"""A learner that has GEPA evolve a prompt agent's prompt from runs with a known right answer."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gepa

from trimtab.plugins import Draft, Lesson, NoChange, Observation, Template

REFLECTION = """\
An assistant has this prompt template:
```
<curr_param>
```
These are some of its answers, with feedback:
```
<side_info>
```
Write a better template, between ``` marks. Keep every {{variable}} and every existing rule as it
is. Describe patterns in your own words, and quote no message."""


@dataclass
class Replay:
    """GEPA's adapter: it makes a recorded run again, with a candidate for its prompt."""

    ask: Callable[..., str]
    strategy: str
    propose_new_texts = None  # GEPA's own reflection writes the candidates.

    def evaluate(
        self, batch: list[Observation], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        template = Template.parse(candidate[self.strategy])
        outputs, scores, traces = [], [], []
        for seen in batch:
            variables = defaultdict(str, seen.run.prompts[self.strategy].variables)
            output = self.ask(str(seen.run.input), system=template.render(variables)).strip()
            outputs.append(output)
            scores.append(float(output == seen.expected))
            traces.append({"Input": seen.run.input, "Answer": output, "Wanted": seen.expected})
        return gepa.EvaluationBatch(outputs, scores, traces if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: dict[str, str], evaluated: Any, components: list[str]
    ) -> dict[str, Any]:
        return {self.strategy: evaluated.trajectories}


async def learn(lesson: Lesson) -> Draft | NoChange:
    model, strategy, loop = lesson.model, lesson.active.strategy, asyncio.get_running_loop()
    assert model is not None
    recent = await lesson.runs.recent(100)
    runs = [seen for seen in recent if seen.expected is not None and strategy in seen.run.prompts]
    if len(runs) < 10:
        return NoChange(f"Only {len(runs)} runs have a right answer, and GEPA needs 10.")

    def ask(user: Any, system: str = "") -> str:
        """GEPA is synchronous, so it runs in a thread and hands its questions to the loop."""
        return asyncio.run_coroutine_threadsafe(model.ask(user, system=system), loop).result().text

    result: Any = await asyncio.to_thread(
        gepa.optimize,
        seed_candidate={strategy: lesson.active.content},
        trainset=runs[0::2],
        valset=runs[1::2],
        adapter=Replay(ask, strategy),
        reflection_lm=ask,
        reflection_prompt_template=REFLECTION,
        max_metric_calls=lesson.settings.get("max_metric_calls", 150),
    )
    before, after = result.val_aggregate_scores[0], result.val_aggregate_scores[result.best_idx]
    if after <= before:
        return NoChange("GEPA found nothing better than the active version.")
    return Draft(
        content=result.best_candidate[strategy],
        summary="A prompt evolved by GEPA",
        rationale=f"On GEPA's validation runs, {after:.0%} are right, up from {before:.0%}.",
        source_runs=tuple(seen.run.id for seen in runs),
    )
