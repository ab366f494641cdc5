def served(agent, strategy="system", unit=None):
    """What the agent would serve now. The run is dry, so it is no evidence.

    With no `unit`, each call draws an arm afresh during a canary or a watch.
    """
    with agent.run(dry_run=True, unit=unit) as run:
        return run.served(strategy)
