"""The `enrich` and `show` commands: OTLP JSON files through the core, in bounded memory.

`source` opens a file, `cursor` streams its JSON, and `otlp` finds the spans in it. `traces` gathers and
enriches them. `edits` then writes the additions into a copy of the text, or `show` draws each trace.

`logs` reads what `import` takes, and `invoice` what `statement --invoice` takes.
"""
