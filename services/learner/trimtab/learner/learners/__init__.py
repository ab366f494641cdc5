"""The built-in learners.

Each is a module or package here with a function `learn(lesson)`, and is listed under the same name
in `trimtab.agentfile.learners.BUILT_IN`.
"""
