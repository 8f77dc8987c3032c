"""The halogen command. Only the module of the subcommand that is run gets imported."""

from __future__ import annotations

from importlib import import_module

import click

from halogen_build.support.collector import tune_collector_for_a_command

_INTERRUPTED = 130  # What a shell reports for a process that Ctrl-C has ended.
_COMMANDS = (
    "new",
    "build",
    "run",
    "bench",
    "check",
    "explain",
    "tune",
    "list",
    "targets",
    "matrix",
    "cache",
    "cmake-dir",
    "generate",
)


def _module_of(command: str) -> str:
    return command.replace("-", "_")


def _summary_of(command: str) -> str:
    """Read from its source, since importing every command would load NumPy and LLVM."""
    import ast
    from pathlib import Path

    source = Path(__file__).with_name(f"{_module_of(command)}.py").read_text("utf-8")
    functions = (each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef))
    text = next(ast.get_docstring(each) for each in functions if each.name == "command")
    return str(text).partition("\n")[0]


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"halogen_build.cli.{_module_of(cmd_name)}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary_of(name)) for name in _COMMANDS])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            from halogen_build.cli.usage_advice import advice_for

            if advice := advice_for(error, _COMMANDS):
                raise click.UsageError(f"{error.format_message()}\n{advice}", error.ctx) from None
            raise
        except KeyboardInterrupt:  # click would give 1, which is the status of a finding.
            click.echo("\nInterrupted.", err=True)
            ctx.exit(_INTERRUPTED)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="halogen-build", prog_name="halogen")
def _commands() -> None:
    """Compiles image and array pipelines, written in Python, to libraries for C and C++.

    \b
    Example:
      halogen build blur.py
      g++ -std=c++17 app.cpp -I build/host build/host/blur.a
    """


def main() -> None:
    tune_collector_for_a_command()
    _commands(prog_name="halogen")
