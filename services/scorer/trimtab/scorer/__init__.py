"""The scorer: stores runs and traces, joins feedback to them, and runs verifiers.

ingest/     stores the events that it consumes
scoring/    runs verifiers: fast ones at once, slow ones in worker pools
maturity/   the watermark, and the work that waits for it
retention/  expiry and erasure
batch       the transaction in which any of them scores runs
timers      what wakes deferred work
"""

from trimtab.settings import extras

extras.require("server")
