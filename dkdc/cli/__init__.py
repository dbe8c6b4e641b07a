"""The command line: a thin layer over the Python API."""

import atexit
import gc
import io
import sys
from importlib import import_module

import click

from dkdc.base.errors import DkdcError
from dkdc.base.terminal_text import printable

_COMMAND_MODULES = {
    "build": "build",
    "inspect": "inspect",
    "simulate": "simulate",
    "train": "train",
    "distill": "distill",
    "tune": "tune",
    "paper": "paper",
    "import": "import_model",
    "export": "export",
    "predict": "predict",
    "score": "score",
    "bench": "bench",
    "compare": "compare",
    "explain": "explain",
    "report": "report",
    "accept": "accept",
    "mute": "mute",
    "history": "history",
    "boards": "boards",
    "tagmap": "tagmap",
    "firmware": "firmware",
    "flash": "flash",
    "watch": "watch",
}


class _Commands(click.Group):
    """Imports a command only when it is asked for, and turns users' mistakes into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_MODULES:
            return None
        command: click.Command = import_module(f"dkdc.cli.{_COMMAND_MODULES[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a tag name's letters
        atexit.register(gc.freeze)  # else Python takes half a second to collect torch's objects as it ends
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except click.UsageError as error:
            message = error.format_message()
            if printable(message) == message:
                raise
            raise click.UsageError(printable(message)) from error
        except DkdcError as error:
            raise click.ClickException(printable(str(error))) from error
        except OSError as error:
            where = f"Cannot use {error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}.")) from error
        except KeyboardInterrupt:
            print("\nInterrupted. The last finished run is still whole.", file=sys.stderr)
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dkdc")
def main() -> None:
    """Turn a plant's sensor log into an intrusion detector for a microcontroller.

    Start with `dkdc build`, which needs no log: it then uses a simulated water plant.
    """
