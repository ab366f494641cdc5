"""The demos: two support-ticket routers, and the code that drives the loop around them.

The agents are written as any user's would be. `agent.yaml`, `app.py` and `router.py` route by
embeddings, and `prompt_agent.yaml` by a language model.
"""
