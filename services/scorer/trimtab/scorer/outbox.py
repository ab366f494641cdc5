"""Queues what one transaction of the scorer has to tell the other services."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from trimtab.bus.chunks import pack
from trimtab.ledger import mailbox
from trimtab.schemas import limits
from trimtab.schemas.progress import Progress
from trimtab.schemas.scores import Score, ScoreBatch
from trimtab.scorer import tables


async def announce(
    connection: AsyncConnection, agents: Iterable[str], scores: Iterable[tuple[str, Score]] = ()
) -> None:
    """Queue the scores, and one `Progress` for each agent, in a single statement."""
    now = datetime.now(UTC)
    progress = (Progress(agent=agent, at=now) for agent in sorted(set(agents)))
    await mailbox.enqueue(connection, tables.outbox, [*_batches(scores), *progress])


def _batches(scores: Iterable[tuple[str, Score]]) -> Iterator[ScoreBatch]:
    by_agent = defaultdict(list)
    for agent, score in scores:
        by_agent[agent].append(score)
    for agent, found in by_agent.items():
        for piece in pack(found, size=limits.EVENT_BYTES // 2, count=2000):
            yield ScoreBatch(id=uuid.uuid4().hex, agent=agent, scores=piece)
