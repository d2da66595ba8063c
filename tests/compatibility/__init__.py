"""Holds that whatever worked with a release still works.

Each release has a folder in tests/data/released, which its own build wrote and nobody edits:

bundles/, shared/, corpus/, shards/   files that the release wrote
calls/, texts/, programs/, include/   what it was given, with its C header
commands/TOPIC.jsonl                  shell lines over those files, and what the release did of each
fields.json                           the JSON fields that it printed for each topic, with types
interface.json                        its flags, variables, exported symbols and Python names

test_releases.py runs the same lines on today's build. Additions and new wording pass; a loss, or
a changed type or value, fails. To add a release, give what is new in it a line in inputs.py or
command_lines.py, build it, and run:

    python -m tests.compatibility.make_fixtures BUILD tests/data/released/VERSION
"""
