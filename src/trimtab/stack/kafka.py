"""One Kafka node in KRaft mode, broker and controller in one process."""

import socket
import struct
import uuid
from collections.abc import Callable
from pathlib import Path

from trimtab.stack import commands, files, maven
from trimtab.stack.cache import fetch_once, user_cache
from trimtab.stack.java import find_java
from trimtab.stack.ports import LOOPBACK
from trimtab.stack.processes import Processes, kill_strays

NAME = "kafka"

_VERSION = "4.3.2"
_JARS = (f"org.apache.kafka:kafka_2.13:{_VERSION}", "org.slf4j:slf4j-simple:1.7.36")
_SETTINGS_FILE = "server.properties"
_JAVA_OPTIONS = (
    "-Xms64m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # A quick start and idle cores matter more here than peak speed.
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
)

# The quorum is static because a dynamic one stores the controller's port with the data,
# and the port may have to change. The data's path is relative, so it needs no escaping.
_SETTINGS = """\
# Written by trimtab at every start.
node.id=1
process.roles=broker,controller
controller.quorum.voters=1@{host}:{controller_port}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{host}:{port},CONTROLLER://{host}:{controller_port}
advertised.listeners=PLAINTEXT://{host}:{port}
log.dirs=data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=16777216
offsets.topic.num.partitions=4
offsets.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
share.coordinator.state.topic.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=4
transaction.state.log.replication.factor=1
"""

# Metadata (key 3) version 4, with correlation id 0, no client id, no topics and no creation.
_METADATA_REQUEST = struct.pack(">hhihi?", 3, 4, 0, -1, 0, False)
# Size, correlation id, throttle time, number of brokers.
_METADATA_REPLY_START = struct.Struct(">iiii")


class Kafka:
    """The node whose settings and data are in `folder`."""

    def __init__(
        self,
        folder: Path,
        processes: Processes,
        *,
        maven_mirror: str | None,
        progress: Callable[[str], None],
    ) -> None:
        self._folder = folder
        self._processes = processes
        self._maven_mirror = maven_mirror
        self._progress = progress

    def launch(self, port: int, controller_port: int) -> None:
        """Fetch and format what is missing, then start the node without waiting for it."""
        jars = fetch_once(user_cache() / f"kafka-{_VERSION}", self._download)
        java = [str(find_java(self._progress)), *_JAVA_OPTIONS, "-cp", str(jars / "*")]
        settings = _SETTINGS.format(host=LOOPBACK, port=port, controller_port=controller_port)
        kill_strays(self._folder, program="java")
        if not self._folder.exists():
            self._format(java, settings)
        (self._folder / _SETTINGS_FILE).write_text(settings)
        self._progress("Starting Kafka")
        self._processes.start(
            NAME, [*java, "kafka.Kafka", _SETTINGS_FILE], env=_environment(), cwd=self._folder
        )

    def answers(self, port: int) -> bool:
        """Whether a client that asks now is told of a live broker."""
        try:
            with (
                socket.create_connection((LOOPBACK, port), timeout=1) as connection,
                connection.makefile("rb") as reply,
            ):
                connection.sendall(struct.pack(">i", len(_METADATA_REQUEST)) + _METADATA_REQUEST)
                *_, brokers = _METADATA_REPLY_START.unpack(reply.read(_METADATA_REPLY_START.size))
        except (OSError, struct.error):
            return False
        return bool(brokers == 1)

    def delete(self) -> None:
        """Delete the data of a stopped node."""
        kill_strays(self._folder, program="java")
        files.remove_folder(self._folder)
        files.remove_folder(self._draft)

    @property
    def _draft(self) -> Path:
        return self._folder.with_suffix(".new")

    def _download(self, folder: Path) -> None:
        self._progress(f"Downloading Kafka {_VERSION} (44 MB, once)")
        maven.download(_JARS, folder, mirror=self._maven_mirror)

    def _format(self, java: list[str], settings: str) -> None:
        """Build the folder aside, so that an interruption leaves no half-made one."""
        files.remove_folder(self._draft)
        files.make_private_folder(self._draft)
        (self._draft / _SETTINGS_FILE).write_text(settings)
        # An id is 16 bytes in base64. Hex digits are valid there, and never read as a flag.
        cluster_id = uuid.uuid4().hex[:21] + "A"
        commands.run(
            [*java, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", _SETTINGS_FILE],
            purpose="format Kafka's storage",
            env=_environment(),
            cwd=self._draft,
        )
        self._draft.rename(self._folder)


def _environment() -> dict[str, str]:
    # Java decodes file names by the locale, and a path may hold any letter.
    return commands.plain_environment() | {"LC_ALL": "C.UTF-8"}
