"""Skills: finds what agents keep repeating, turns it into tested procedures, and runs them.

Nothing here talks to Kafka, a database or a model. Learning flows through `episodes`,
`extraction`, `statistics`, `rubric` and `generation`, which `miner` joins. Agents use `matcher`
and `interpreter`. `activity` and `inventory` say how skills are doing, and `evolution`,
`share_rules` and `escalation` what should follow.
"""
