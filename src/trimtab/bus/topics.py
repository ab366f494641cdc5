"""Creates topics, and compares them with what trimtab needs."""

from collections.abc import Iterable, Iterator, Mapping

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code
from msgspec import Struct

from trimtab.bus import clients
from trimtab.schemas import limits
from trimtab.schemas.catalog import TASKS, TOPICS, Topic
from trimtab.settings import Settings, SettingsError

COMPACTION_SECONDS = 3600
"""How long a replaced record may wait for compaction, provided that the topic is written to."""

_COMPACTION = {
    "cleanup.policy": "compact",
    # Only closed segments are compacted, and every new reader replays the open one.
    "segment.bytes": str(16 * 2**20),
    "max.compaction.lag.ms": str(COMPACTION_SECONDS * 1000),
    # Time for the promoter to overwrite a stale record, before it displaces the right one.
    "min.compaction.lag.ms": str(10 * 60 * 1000),
}
# By a producer's clock, Kafka refuses a record that is an hour ahead and soon deletes an old one.
_BROKER_TIME = {"message.timestamp.type": "LogAppendTime"}


class TopicError(SettingsError):
    """The broker refuses to create a topic. Trying again will not help."""


class TopicState(Struct, frozen=True, kw_only=True):
    """A topic as the broker has it. One that is missing, or hidden by ACLs, has no partitions."""

    name: str
    partitions: int = 0
    replication: int = 0
    cleanup: str = ""
    problems: tuple[str, ...] = ()


def named(settings: Settings, agents: Iterable[str] = ()) -> dict[str, Topic]:
    """The shared topics and these agents' task topics, by their full names."""
    shared = {settings.prefix + topic.name: topic for topic in TOPICS if topic is not TASKS}
    return shared | {settings.prefix + TASKS.name.format(agent=agent): TASKS for agent in agents}


async def ensure_topics(
    settings: Settings, agents: Iterable[str] = (), *, role: str | None = None
) -> None:
    """Create whichever are missing of the shared topics and these agents' task topics.

    A `role` needs only its own. ACLs hide the others from it, and it may not create them.
    """
    wanted = named(settings, agents)
    needed = {name for name, topic in wanted.items() if role is None or topic.serves(role)}
    async with clients.admin(settings) as admin:
        missing = wanted.keys() - set(await admin.list_topics())
        if not missing & needed:
            return
        response = await admin.create_topics(
            [_new(name, wanted[name], settings) for name in sorted(missing)]
        )
    for name, code, *message in sorted(response.topic_errors):
        if code and code != TopicAlreadyExistsError.errno and name in needed:
            raise _refusal(name, code, message[0] if message else "")


async def inspect_topics(settings: Settings, agents: Iterable[str] = ()) -> list[TopicState]:
    wanted = named(settings, agents)
    async with clients.admin(settings) as admin:
        # Asking for a missing topic by name could create it, without compaction.
        layouts = {t["topic"]: t["partitions"] for t in await admin.describe_topics()}
        configs = await _configs(admin, wanted.keys() & layouts.keys())
    states = []
    for name, topic in wanted.items():
        if name not in layouts:
            problem = "is missing, or these credentials may not see it: run `trimtab topics`"
            states.append(TopicState(name=name, problems=(problem,)))
            continue
        replication = min(len(partition["replicas"]) for partition in layouts[name])
        partitions, config = len(layouts[name]), configs[name]
        states.append(
            TopicState(
                name=name,
                partitions=partitions,
                replication=replication,
                cleanup=config.get("cleanup.policy", ""),
                problems=tuple(problems(topic, settings, partitions, replication, config)),
            )
        )
    return states


def problems(
    topic: Topic, settings: Settings, partitions: int, replication: int, config: Mapping[str, str]
) -> Iterator[str]:
    if not topic.compacted and partitions < settings.partitions:
        yield f"has {partitions} partitions, and the setting is {settings.partitions}"
    if replication < settings.replication:
        yield f"has {replication} replicas, and the setting is {settings.replication}"
    if not config:
        yield "has settings that these credentials may not read: use the `migration` role's"
        return
    policy = "compact" if topic.compacted else "delete"
    if config["cleanup.policy"] != policy:
        yield f"has cleanup.policy={config['cleanup.policy']}: set it to {policy}"
    lag = _COMPACTION["max.compaction.lag.ms"]
    if topic.compacted and int(config.get("max.compaction.lag.ms", lag)) > int(lag):
        yield f"may keep erased content for ever: set max.compaction.lag.ms={lag}"
    for name, wanted in _BROKER_TIME.items():
        if config.get(name, wanted) != wanted:
            yield f"trusts its producers' clocks: set {name}={wanted}"
    if int(config.get("max.message.bytes", limits.EVENT_BYTES)) < limits.EVENT_BYTES:
        yield f"refuses large events: set max.message.bytes above {limits.EVENT_BYTES}"
    if int(config.get("min.insync.replicas", 1)) > replication:
        yield f"needs more replicas in sync than its {replication}: lower min.insync.replicas"


async def _configs(admin: AIOKafkaAdminClient, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each topic's configuration, which is empty where ACLs forbid reading it."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    return {
        resource["resource_name"]: {
            entry["config_names"]: entry["config_value"] for entry in resource["config_entries"]
        }
        for response in await admin.describe_configs(resources)
        for resource in response.to_object()["resources"]
    }


def _refusal(name: str, code: int, message: str) -> Exception:
    error = for_code(code)
    if error is TopicAuthorizationFailedError:
        return TopicError(
            f"The topic {name} is missing or hidden, and these credentials may not create it. "
            "Run `trimtab topics` with some that may, and grant the ACLs that it prints."
        )
    kind = error if error.retriable else TopicError
    refusal: Exception = kind(f"Kafka cannot create the topic {name}: {message}")
    return refusal


def _new(name: str, topic: Topic, settings: Settings) -> NewTopic:
    cleanup = _COMPACTION if topic.compacted else {"cleanup.policy": "delete"}
    new = NewTopic(
        name,
        num_partitions=1 if topic.compacted else settings.partitions,
        replication_factor=1,
        topic_configs=_BROKER_TIME | cleanup,
    )
    # Brokers take -1 as "your default", but aiokafka's constructor refuses it.
    new.replication_factor = settings.replication
    return new
