"""`spancost demo`."""

import argparse


def register(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    demo = commands.add_parser("demo", help="run a small agent and show its costs; needs no API key")
    demo.set_defaults(command=_demo)


def _demo(arguments: argparse.Namespace) -> None:
    from spancost.demo.runs import run_demo

    run_demo()
